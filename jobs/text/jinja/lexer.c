// Cuts a template into text and the words of its tags, with trim_blocks and lstrip_blocks on.
#include "jobs/text/jinja/syntax.h"

typedef struct {
    JinjaTemplate *template;
    TextSpan source; // ends in its only NUL
    size_t offset;
    GArray *lexemes;
    GError *error;
} Lexer;

G_GNUC_PRINTF(3, 4) static void fail(Lexer *lexer, size_t offset, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    jinja_report(lexer->template, offset, &lexer->error, format, arguments);
    va_end(arguments);
}

static TextSpan rest(const Lexer *lexer) {
    return span_from(lexer->source, lexer->offset);
}

static bool skip(Lexer *lexer, const char *text) {
    bool found = span_starts_with(rest(lexer), span_of(text));
    lexer->offset += found ? strlen(text) : 0;
    return found;
}

static void skip_space(Lexer *lexer) {
    lexer->offset = lexer->source.length - span_trim_start(rest(lexer), is_python_space).length;
}

static void add(Lexer *lexer, LexemeKind kind, TextSpan text, size_t offset) {
    text.data = g_string_chunk_insert_len(lexer->template->texts, text.data, (gssize)text.length);
    g_array_append_vals(lexer->lexemes, &(Lexeme){kind, text, offset}, 1);
}

static void take(Lexer *lexer, LexemeKind kind, size_t length) {
    add(lexer, kind, span_cut(rest(lexer), 0, length), lexer->offset);
    lexer->offset += length;
}

static void read_code_point(Lexer *lexer, int base, int min_digits, int max_digits, GString *value) {
    size_t start = lexer->offset;
    gunichar c = 0;
    int digits = 0;
    for (; digits < max_digits; digits++, lexer->offset++) {
        int digit = g_ascii_xdigit_value(*rest(lexer).data);
        if (digit < 0 || digit >= base)
            break;
        c = c * base + digit;
    }
    if (digits >= min_digits && g_unichar_validate(c))
        g_string_append_unichar(value, c);
    else
        fail(lexer, start, "this escape names no character");
}

// Python's escapes. After a backslash that starts none, both characters stay.
static void read_escape(Lexer *lexer, GString *value) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = *rest(lexer).data;
    const char *simple = letter ? strchr(letters, letter) : NULL;
    int hex_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    lexer->offset += simple || hex_digits;
    if (simple)
        g_string_append_c(value, meanings[simple - letters]);
    else if (hex_digits)
        read_code_point(lexer, 16, hex_digits, hex_digits, value);
    else if (letter >= '0' && letter <= '7')
        read_code_point(lexer, 8, 1, 3, value);
    else if (letter == 'N')
        fail(lexer, lexer->offset, "the escape \\N is not implemented");
    else if (!skip(lexer, "\n"))
        g_string_append_c(value, '\\');
}

static void read_string(Lexer *lexer) {
    size_t start = lexer->offset++;
    g_autoptr(GString) value = g_string_new(NULL);
    while (rest(lexer).length) {
        char c = lexer->source.data[lexer->offset++];
        if (c == lexer->source.data[start]) {
            add(lexer, LEXEME_STRING, span_of_buffer(value), start);
            return;
        }
        if (c == '\\')
            read_escape(lexer, value);
        else
            g_string_append_c(value, c);
    }
    fail(lexer, start, "this string is never closed");
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_')
        length++;
    return length;
}

static size_t number_length(const char *text) {
    size_t whole = word_length(text);
    return text[whole] == '.' && g_ascii_isdigit(text[whole + 1]) ? whole + 1 + word_length(text + whole + 1)
                                                                  : whole;
}

static size_t symbol_length(TextSpan text) {
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "//", "**"};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (span_starts_with(text, span_of(pairs[i])))
            return 2;
    return span_char_length(text, 0);
}

// Passes the end of a tag and the white space that goes with it.
static void skip_after_close(Lexer *lexer, char sign, bool is_output) {
    if (sign == '-')
        skip_space(lexer);
    else if (sign != '+' && !is_output)
        skip(lexer, "\n");
}

static bool read_close(Lexer *lexer, bool is_output) {
    char sign = *rest(lexer).data;
    size_t sign_length = sign == '-' || (sign == '+' && !is_output);
    if (!span_starts_with(span_from(rest(lexer), sign_length), span_of(is_output ? "}}" : "%}")))
        return false;
    take(lexer, LEXEME_CLOSE, sign_length + 2);
    skip_after_close(lexer, sign, is_output);
    return true;
}

static void read_tag(Lexer *lexer, size_t start, bool is_output) {
    add(lexer, is_output ? LEXEME_OPEN_OUTPUT : LEXEME_OPEN_STATEMENT,
        span_cut(lexer->source, start, start + 2), start);
    int open_braces = 0;
    for (skip_space(lexer); rest(lexer).length; skip_space(lexer)) {
        const char *next = rest(lexer).data;
        if (open_braces <= 0 && read_close(lexer, is_output))
            return;
        open_braces += (*next == '{') - (*next == '}');
        if (*next == '"' || *next == '\'')
            read_string(lexer);
        else if (g_ascii_isdigit(*next))
            take(lexer, LEXEME_NUMBER, number_length(next));
        else if (word_length(next))
            take(lexer, LEXEME_NAME, word_length(next));
        else
            take(lexer, LEXEME_SYMBOL, symbol_length(rest(lexer)));
    }
    fail(lexer, start, "this tag is never closed");
}

static void read_comment(Lexer *lexer, size_t start) {
    size_t end = span_find(lexer->source, lexer->offset, span_of("#}"));
    if (end == lexer->source.length) {
        fail(lexer, start, "this comment is never closed");
        return;
    }
    char sign = end > lexer->offset ? lexer->source.data[end - 1] : '#';
    lexer->offset = end + 2;
    skip_after_close(lexer, sign, false);
}

static bool is_indentation(gunichar c) {
    return c != '\n' && is_python_space(c);
}

// Adds the text up to the next tag, less the white space that the tag removes, and returns the tag's offset.
static size_t read_text(Lexer *lexer) {
    const char *source = lexer->source.data, *tag = rest(lexer).data;
    while (*tag && !(tag[0] == '{' && tag[1] && strchr("{%#", tag[1])))
        tag++;
    TextSpan text = span_cut(lexer->source, lexer->offset, tag - source);
    if (*tag && tag[2] == '-') {
        text = span_trim_end(text, is_python_space);
    } else if (*tag && tag[1] != '{' && tag[2] != '+') {
        TextSpan unindented = span_trim_end(text, is_indentation);
        const char *end = unindented.data + unindented.length;
        if (end == source || end[-1] == '\n')
            text = unindented;
    }
    if (text.length)
        add(lexer, LEXEME_TEXT, text, lexer->offset);
    return tag - source;
}

GArray *jinja_lex(JinjaTemplate *template, GError **error) {
    g_autoptr(GArray) lexemes = g_array_new(FALSE, FALSE, sizeof(Lexeme));
    Lexer lexer = {.template = template, .source = span_of_buffer(template->source), .lexemes = lexemes};
    while (!lexer.error) {
        size_t start = read_text(&lexer);
        if (start == lexer.source.length) {
            add(&lexer, LEXEME_END, span_of(""), start);
            return g_steal_pointer(&lexemes);
        }
        const char *tag = lexer.source.data + start;
        lexer.offset = start + 2 + (tag[2] == '-' || tag[2] == '+');
        if (tag[1] == '#')
            read_comment(&lexer, start);
        else
            read_tag(&lexer, start, tag[1] == '{');
    }
    g_propagate_error(error, lexer.error);
    return NULL;
}
