// What the statement and expression parsers share. The first error sticks, and from then on the parser sees
// only the end of the template, so that every rule returns a node and none needs to check.
#pragma once

#include "jobs/text/jinja/syntax.h"

typedef struct {
    JinjaTemplate *template;
    const Lexeme *next;
    int depth;
    int open_loops;
    GError *error;
} JinjaParser;

// Fails at the next lexeme.
void parser_fail(JinjaParser *parser, const char *format, ...) G_GNUC_PRINTF(2, 3);
void parser_fail_expecting(JinjaParser *parser, const char *expected);

// Whether `word`, a name or a symbol, comes next.
bool lexeme_is(const Lexeme *lexeme, const char *word);
bool parser_accept(JinjaParser *parser, const char *word);
void parser_expect(JinjaParser *parser, const char *word);
TextSpan parser_expect_kind(JinjaParser *parser, LexemeKind kind, const char *description);

// Runs a rule one level deeper, within the limit on nesting.
Node *parser_descend(JinjaParser *parser, Node *(*rule)(JinjaParser *parser));

// A node placed at the next lexeme, with a first child unless that is NULL.
Node *parser_node(JinjaParser *parser, NodeKind kind, Node *first_child);

Node *parser_expression(JinjaParser *parser);
Node *parser_condition(JinjaParser *parser); // an expression with no inline `if`

// One item, or a tuple of items with commas between them.
Node *parser_tuple(JinjaParser *parser, Node *(*item)(JinjaParser *parser));
