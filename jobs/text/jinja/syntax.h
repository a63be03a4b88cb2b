// A template's source, tokens and tree.
#pragma once

#include "jobs/text/jinja/jinja.h"

typedef enum {
    LEXEME_END, // of the template
    LEXEME_TEXT,
    LEXEME_OPEN_OUTPUT,
    LEXEME_OPEN_STATEMENT,
    LEXEME_CLOSE,
    LEXEME_NAME,
    LEXEME_STRING, // with its escapes resolved
    LEXEME_NUMBER,
    LEXEME_SYMBOL,
} LexemeKind;

typedef struct {
    LexemeKind kind;
    TextSpan text; // ends in a NUL
    size_t offset;
} Lexeme;

// Children are listed in order; those marked "?" may be NULL.
typedef enum {
    NODE_BLOCK,     // statements
    NODE_OUTPUT,    // value
    NODE_IF,        // condition and block in turn, then an else block if there is one
    NODE_FOR,       // target, items, condition?, block, else block?
    NODE_SET,       // target, value
    NODE_BREAK,     //
    NODE_CONTINUE,  //
    NODE_CAPTURE,   // block, whose output is the value
    NODE_STRING,    // text
    NODE_INTEGER,   // number
    NODE_BOOL,      // number
    NODE_NONE,      //
    NODE_NAME,      // text
    NODE_LIST,      // items; also a tuple
    NODE_MAP,       // key and value in turn
    NODE_ATTRIBUTE, // object; text names it
    NODE_INDEX,     // object, key
    NODE_SLICE,     // object, start?, stop?, step?
    NODE_CALL,      // arguments; text names the function
    NODE_METHOD,    // object, arguments; text names the method
    NODE_FILTER,    // value, arguments; text names the filter
    NODE_TEST,      // value, arguments; text names the test
    NODE_KEYWORD,   // value; text names the argument
    NODE_NOT,       // value
    NODE_AND,       // left, right
    NODE_OR,        // left, right
    NODE_OPERATOR,  // left, right; text is the operator
    NODE_CHOICE,    // value, condition, other value?
    NODE_REFUSED,   // text names the feature; it is an error only when it is evaluated
} NodeKind;

typedef struct {
    NodeKind kind;
    size_t offset;
    TextSpan text; // ends in a NUL
    int64_t number;
    GPtrArray *children;
} Node;

static inline const Node *node_child(const Node *node, size_t index) {
    return index < node->children->len ? node->children->pdata[index] : NULL;
}

struct JinjaTemplate {
    char *name;
    GString *source; // with line ends made "\n"
    GStringChunk *texts;
    GPtrArray *nodes;
    Node *root;
};

// Sets an error at a byte offset of the source, unless one is set already.
void jinja_report(const JinjaTemplate *template, size_t offset, GError **error, const char *format,
                  va_list arguments) G_GNUC_PRINTF(4, 0);

// The source's Lexemes, with white space control applied and a LEXEME_END last.
GArray *jinja_lex(JinjaTemplate *template, GError **error);

// Sets template->root.
bool jinja_parse_lexemes(JinjaTemplate *template, const Lexeme *lexemes, GError **error);
