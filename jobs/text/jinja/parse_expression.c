// Jinja's expressions, from the tightest binding to the loosest.
#include "jobs/text/jinja/parser.h"

static bool accept_any(JinjaParser *parser, const char *const *words) {
    for (; *words; words++)
        if (parser_accept(parser, *words))
            return true;
    return false;
}

static bool next_is_any(const JinjaParser *parser, const char *const *words) {
    return parser->next->kind != LEXEME_STRING && g_strv_contains(words, parser->next->text.data);
}

static Node *refuse(Node *node, const char *feature) {
    node->kind = NODE_REFUSED;
    node->text = span_of(feature);
    return node;
}

// Adds the comma-separated items before `close` to the node.
static Node *parse_items(JinjaParser *parser, Node *node, void (*item)(JinjaParser *parser, Node *node),
                         const char *close) {
    while (!lexeme_is(parser->next, close)) {
        item(parser, node);
        if (!parser_accept(parser, ","))
            break;
    }
    parser_expect(parser, close);
    return node;
}

static void parse_item(JinjaParser *parser, Node *node) {
    g_ptr_array_add(node->children, parser_expression(parser));
}

static void parse_pair(JinjaParser *parser, Node *node) {
    parse_item(parser, node);
    parser_expect(parser, ":");
    parse_item(parser, node);
}

static void parse_argument(JinjaParser *parser, Node *call) {
    if (accept_any(parser, (const char *const[]){"*", "**", NULL}))
        refuse(call, "unpacking arguments with *");
    if (parser->next->kind != LEXEME_NAME || !lexeme_is(parser->next + 1, "=")) {
        parse_item(parser, call);
        return;
    }
    Node *keyword = parser_node(parser, NODE_KEYWORD, NULL);
    parser->next += 2;
    parse_item(parser, keyword);
    g_ptr_array_add(call->children, keyword);
}

static Node *parse_name(JinjaParser *parser, Node *node) {
    node->number = accept_any(parser, (const char *const[]){"true", "True", NULL});
    if (node->number || accept_any(parser, (const char *const[]){"false", "False", NULL}))
        node->kind = NODE_BOOL;
    else if (accept_any(parser, (const char *const[]){"none", "None", NULL}))
        node->kind = NODE_NONE;
    else
        parser_expect_kind(parser, LEXEME_NAME, "a value");
    return node;
}

static Node *parse_number(JinjaParser *parser, Node *node) {
    node->kind = NODE_INTEGER;
    if (g_ascii_string_to_signed(parser->next++->text.data, 10, 0, INT64_MAX, &node->number, NULL))
        return node;
    return refuse(node, "a number other than a whole decimal one of 64 bits");
}

// Strings side by side are one string.
static Node *parse_strings(JinjaParser *parser, Node *node) {
    g_autoptr(GString) text = g_string_new(NULL);
    while (parser->next->kind == LEXEME_STRING)
        span_append(text, parser->next++->text);
    node->kind = NODE_STRING;
    node->text = (TextSpan){g_string_chunk_insert_len(parser->template->texts, text->str, (gssize)text->len),
                            text->len};
    return node;
}

static Node *parse_primary(JinjaParser *parser) {
    Node *node = parser_node(parser, NODE_NAME, NULL);
    if (parser->next->kind == LEXEME_STRING)
        return parse_strings(parser, node);
    if (parser->next->kind == LEXEME_NUMBER)
        return parse_number(parser, node);
    if (parser->next->kind != LEXEME_SYMBOL)
        return parse_name(parser, node);
    node->kind = lexeme_is(parser->next, "{") ? NODE_MAP : NODE_LIST;
    if (parser_accept(parser, "{"))
        return parse_items(parser, node, parse_pair, "}");
    if (parser_accept(parser, "["))
        return parse_items(parser, node, parse_item, "]");
    if (!parser_accept(parser, "("))
        parser_fail_expecting(parser, "a value");
    if (!lexeme_is(parser->next, ")"))
        node = parser_tuple(parser, parser_expression);
    parser_expect(parser, ")");
    return node;
}

static Node *parse_subscript(JinjaParser *parser, Node *object) {
    Node *node = parser_node(parser, NODE_INDEX, object);
    g_ptr_array_add(node->children, lexeme_is(parser->next, ":") ? NULL : parser_expression(parser));
    while (node->children->len < 4 && parser_accept(parser, ":")) {
        node->kind = NODE_SLICE;
        bool omitted = next_is_any(parser, (const char *const[]){":", "]", NULL});
        g_ptr_array_add(node->children, omitted ? NULL : parser_expression(parser));
    }
    parser_expect(parser, "]");
    return node;
}

static Node *parse_attribute(JinjaParser *parser, Node *object) {
    bool is_index = parser->next->kind == LEXEME_NUMBER;
    Node *node = parser_node(parser, is_index ? NODE_INDEX : NODE_ATTRIBUTE, object);
    if (is_index)
        g_ptr_array_add(node->children, parse_primary(parser));
    else
        parser_expect_kind(parser, LEXEME_NAME, "a name");
    return node;
}

static Node *parse_call(JinjaParser *parser, Node *callee) {
    if (callee->kind == NODE_NAME)
        callee->kind = NODE_CALL;
    else if (callee->kind == NODE_ATTRIBUTE)
        callee->kind = NODE_METHOD;
    else
        refuse(callee, "calling a computed value");
    return parse_items(parser, callee, parse_argument, ")");
}

static Node *parse_postfix(JinjaParser *parser) {
    Node *node = parse_primary(parser);
    for (;;) {
        if (parser_accept(parser, "."))
            node = parse_attribute(parser, node);
        else if (parser_accept(parser, "["))
            node = parse_subscript(parser, node);
        else if (parser_accept(parser, "("))
            node = parse_call(parser, node);
        else
            return node;
    }
}

// A sign is arithmetic with zero on the left.
static Node *parse_signed(JinjaParser *parser) {
    if (!next_is_any(parser, (const char *const[]){"-", "+", NULL}))
        return parse_postfix(parser);
    Node *node = parser_node(parser, NODE_OPERATOR, parser_node(parser, NODE_INTEGER, NULL));
    parser->next++;
    g_ptr_array_add(node->children, parser_descend(parser, parse_signed));
    return node;
}

// A test may take one argument without brackets, as in `x is divisibleby 3`.
static bool at_bare_argument(const JinjaParser *parser) {
    LexemeKind kind = parser->next->kind;
    if (kind == LEXEME_NAME)
        return !next_is_any(parser, (const char *const[]){"else", "or", "and", NULL});
    return kind == LEXEME_STRING || kind == LEXEME_NUMBER ||
           next_is_any(parser, (const char *const[]){"[", "{", NULL});
}

static Node *parse_application(JinjaParser *parser, NodeKind kind, Node *value) {
    Node *node = parser_node(parser, kind, value);
    parser_expect_kind(parser, LEXEME_NAME, "a name");
    if (parser_accept(parser, "("))
        parse_items(parser, node, parse_argument, ")");
    else if (kind == NODE_TEST && at_bare_argument(parser))
        g_ptr_array_add(node->children, parse_postfix(parser));
    return node;
}

static Node *parse_filtered(JinjaParser *parser) {
    Node *node = parse_signed(parser);
    for (;;) {
        if (parser_accept(parser, "|"))
            node = parse_application(parser, NODE_FILTER, node);
        else if (!parser_accept(parser, "is"))
            return node;
        else if (parser_accept(parser, "not"))
            node = parser_node(parser, NODE_NOT, parse_application(parser, NODE_TEST, node));
        else
            node = parse_application(parser, NODE_TEST, node);
    }
}

// Operands joined, from the left, by any of the operators.
static Node *parse_chain(JinjaParser *parser, NodeKind kind, const char *const *operators,
                         Node *(*operand)(JinjaParser *parser)) {
    Node *node = operand(parser);
    while (next_is_any(parser, operators)) {
        node = parser_node(parser, kind, node);
        parser->next++;
        g_ptr_array_add(node->children, operand(parser));
    }
    return node;
}

static Node *parse_product(JinjaParser *parser) {
    return parse_chain(parser, NODE_OPERATOR, (const char *const[]){"*", "/", "//", "%", "**", NULL},
                       parse_filtered);
}

static Node *parse_concatenation(JinjaParser *parser) {
    return parse_chain(parser, NODE_OPERATOR, (const char *const[]){"~", NULL}, parse_product);
}

static Node *parse_sum(JinjaParser *parser) {
    return parse_chain(parser, NODE_OPERATOR, (const char *const[]){"+", "-", NULL}, parse_concatenation);
}

static Node *parse_comparison(JinjaParser *parser) {
    static const char *const operators[] = {"==", "!=", "<", "<=", ">", ">=", "in", NULL};
    Node *node = parse_sum(parser);
    for (bool chained = false;; chained = true) {
        bool negated = lexeme_is(parser->next, "not") && lexeme_is(parser->next + 1, "in");
        parser->next += negated;
        if (!next_is_any(parser, operators))
            return node;
        node = parser_node(parser, NODE_OPERATOR, node);
        parser->next++;
        g_ptr_array_add(node->children, parse_sum(parser));
        if (chained)
            refuse(node, "a chain of comparisons");
        if (negated)
            node = parser_node(parser, NODE_NOT, node);
    }
}

static Node *parse_negation(JinjaParser *parser) {
    if (parser_accept(parser, "not"))
        return parser_node(parser, NODE_NOT, parser_descend(parser, parse_negation));
    return parse_comparison(parser);
}

static Node *parse_conjunction(JinjaParser *parser) {
    return parse_chain(parser, NODE_AND, (const char *const[]){"and", NULL}, parse_negation);
}

Node *parser_condition(JinjaParser *parser) {
    return parse_chain(parser, NODE_OR, (const char *const[]){"or", NULL}, parse_conjunction);
}

static Node *parse_choice(JinjaParser *parser) {
    Node *node = parser_condition(parser);
    while (parser_accept(parser, "if")) {
        node = parser_node(parser, NODE_CHOICE, node);
        g_ptr_array_add(node->children, parser_condition(parser));
        if (parser_accept(parser, "else"))
            parse_item(parser, node);
    }
    return node;
}

Node *parser_expression(JinjaParser *parser) {
    return parser_descend(parser, parse_choice);
}
