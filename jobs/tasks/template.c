#include "jobs/tasks/template.h"

#include "jobs/data/row.h"
#include "jobs/settings/document.h"

#include <string.h>

// Literal text and field names in turn, starting and ending with text.
struct Template {
    GPtrArray *parts;
};

static size_t slot_length(const char *name) {
    size_t length = strcspn(name, "{}\"\n");
    return name[length] == '}' ? length : 0;
}

Template *template_parse(const char *text, GError **error) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) literal = g_string_new(NULL);
    for (const char *c = text; *c; c++) {
        bool brace = *c == '{' || *c == '}';
        if (!brace || c[1] == *c) {
            g_string_append_c(literal, *c);
            c += brace;
        } else if (*c == '{' && slot_length(c + 1)) {
            g_ptr_array_add(parts, g_strdup(literal->str));
            g_ptr_array_add(parts, g_strndup(c + 1, slot_length(c + 1)));
            g_string_truncate(literal, 0);
            c += slot_length(c + 1) + 1;
        } else {
            g_autofree char *shown = printable(c);
            bad_input(error, "the brace at '%s' is not part of a {field}; write %c%c for a plain one", shown,
                      *c, *c);
            return NULL;
        }
    }
    g_ptr_array_add(parts, g_strdup(literal->str));
    Template template = {g_steal_pointer(&parts)};
    return g_memdup2(&template, sizeof template);
}

Template *template_of_key(Fields *fields, const char *key, const char *text) {
    g_autoptr(GError) error = NULL;
    Template *template = template_parse(text, &error);
    if (error)
        fields_fail(fields, fields_place(fields, key), "in '%s', %s", key, error->message);
    return template;
}

void template_free(Template *template) {
    g_ptr_array_unref(template->parts);
    g_free(template);
}

static const char *part(const Template *template, guint index) {
    return g_ptr_array_index(template->parts, index);
}

void template_digest(const Template *template, Digest *digest) {
    for (guint i = 0; i < template->parts->len; i++)
        digest_text(digest, part(template, i));
}

bool template_has_slot(const Template *template, const char *field) {
    for (guint i = 1; i < template->parts->len; i += 2)
        if (strcmp(part(template, i), field) == 0)
            return true;
    return false;
}

bool template_ends_with_slot(const Template *template, const char *field) {
    guint count = template->parts->len;
    if (count == 1 || strcmp(part(template, count - 2), field) != 0)
        return false;
    const char *rest = part(template, count - 1);
    return !rest[strspn(rest, " \t\r\n")];
}

bool template_fill(const Template *template, const Json *row, GString *text, const char *field,
                   size_t *field_end, GError **error) {
    for (guint i = 0; i < template->parts->len; i++) {
        if (i % 2 == 0) {
            g_string_append(text, part(template, i));
            continue;
        }
        if (!row_append_text(row, part(template, i), text, error))
            return false;
        if (strcmp(part(template, i), field) == 0)
            *field_end = text->len;
    }
    return true;
}
