#include "jobs/text/jinja/syntax.h"
#include "jobs/text/newlines.h"

enum { MAX_SOURCE_BYTES = 1 << 20 };

void jinja_report(const JinjaTemplate *template, size_t offset, GError **error, const char *format,
                  va_list arguments) {
    if (*error)
        return;
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset; i += span_char_length(span_of_buffer(template->source), i)) {
        bool line_ends = template->source->str[i] == '\n';
        line += line_ends;
        column = line_ends ? 1 : column + 1;
    }
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    bad_input(error, "%s:%zu:%zu: %s", template->name, line, column, cause);
}

// Jinja reads every kind of line end as "\n", and drops the last one.
static GString *unify_line_ends(TextSpan source) {
    GString *text = g_string_new_len(source.data, (gssize)source.length);
    unify_newlines(text);
    return g_string_truncate(text, text->len - span_ends_with(span_of_buffer(text), span_of("\n")));
}

static void free_node(void *pointer) {
    Node *node = pointer;
    g_ptr_array_unref(node->children);
    g_free(node);
}

JinjaTemplate *jinja_parse(TextSpan source, const char *name, GError **error) {
    if (source.length > MAX_SOURCE_BYTES) {
        bad_input(error, "%s: a template may take at most %d MiB", name, MAX_SOURCE_BYTES >> 20);
        return NULL;
    }
    if (!source.length) {
        bad_input(error, "%s: the template is empty", name);
        return NULL;
    }
    const char *valid_end = NULL;
    if (!g_utf8_validate_len(source.data, source.length, &valid_end)) {
        bad_input(error, "%s: the template %s at byte %td", name, *valid_end ? "is not UTF-8" : "holds a NUL",
                  valid_end - source.data + 1);
        return NULL;
    }
    g_autoptr(JinjaTemplate) template = g_new0(JinjaTemplate, 1);
    template->name = g_strdup(name);
    template->source = unify_line_ends(source);
    template->texts = g_string_chunk_new(4096);
    template->nodes = g_ptr_array_new_with_free_func(free_node);
    g_autoptr(GArray) lexemes = jinja_lex(template, error);
    if (!lexemes || !jinja_parse_lexemes(template, (const Lexeme *)lexemes->data, error))
        return NULL;
    return g_steal_pointer(&template);
}

void jinja_free(JinjaTemplate *template) {
    if (!template)
        return;
    g_free(template->name);
    g_string_free(template->source, TRUE);
    g_string_chunk_free(template->texts);
    g_ptr_array_unref(template->nodes);
    g_free(template);
}

TextSpan jinja_source(const JinjaTemplate *template) {
    return span_of_buffer(template->source);
}

bool jinja_mentions(const JinjaTemplate *template, const char *name) {
    for (guint i = 0; i < template->nodes->len; i++) {
        const Node *node = template->nodes->pdata[i];
        if (node->kind == NODE_NAME && span_equal(node->text, span_of(name)))
            return true;
    }
    return false;
}
