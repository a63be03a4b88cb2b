#include "jobs/text/jinja/parser.h"

enum { MAX_NESTING = 100 };

void parser_fail(JinjaParser *parser, const char *format, ...) {
    static const Lexeme end = {LEXEME_END, {"", 0}, 0};
    va_list arguments;
    va_start(arguments, format);
    jinja_report(parser->template, parser->next->offset, &parser->error, format, arguments);
    va_end(arguments);
    parser->next = &end;
}

void parser_fail_expecting(JinjaParser *parser, const char *expected) {
    g_autofree char *found = span_quote(parser->next->text);
    parser_fail(parser, "expected %s, not %s", expected,
                parser->next->kind == LEXEME_END ? "the end of the template" : found);
}

bool lexeme_is(const Lexeme *lexeme, const char *word) {
    return (lexeme->kind == LEXEME_NAME || lexeme->kind == LEXEME_SYMBOL) &&
           strcmp(lexeme->text.data, word) == 0;
}

bool parser_accept(JinjaParser *parser, const char *word) {
    bool found = lexeme_is(parser->next, word);
    parser->next += found;
    return found;
}

void parser_expect(JinjaParser *parser, const char *word) {
    if (parser_accept(parser, word))
        return;
    g_autofree char *quoted = span_quote(span_of(word));
    parser_fail_expecting(parser, quoted);
}

TextSpan parser_expect_kind(JinjaParser *parser, LexemeKind kind, const char *description) {
    if (parser->next->kind == kind)
        return parser->next++->text;
    parser_fail_expecting(parser, description);
    return span_of("");
}

Node *parser_descend(JinjaParser *parser, Node *(*rule)(JinjaParser *parser)) {
    if (++parser->depth > MAX_NESTING)
        parser_fail(parser, "the template is nested more than %d deep", MAX_NESTING);
    Node *node = rule(parser);
    parser->depth--;
    return node;
}

Node *parser_node(JinjaParser *parser, NodeKind kind, Node *first_child) {
    Node *node = g_new(Node, 1);
    *node = (Node){kind, parser->next->offset, parser->next->text, 0, g_ptr_array_new()};
    if (first_child)
        g_ptr_array_add(node->children, first_child);
    g_ptr_array_add(parser->template->nodes, node);
    return node;
}

Node *parser_tuple(JinjaParser *parser, Node *(*item)(JinjaParser *parser)) {
    Node *first = item(parser);
    if (!lexeme_is(parser->next, ","))
        return first;
    Node *tuple = parser_node(parser, NODE_LIST, first);
    while (parser_accept(parser, ",") && parser->next->kind != LEXEME_CLOSE && !lexeme_is(parser->next, ")"))
        g_ptr_array_add(tuple->children, item(parser));
    return tuple;
}
