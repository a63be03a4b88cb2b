#include "jobs/settings/syntax.h"

#include <string.h>

enum { MAX_DOTS = 8 };

// A comma or a number in the value of such a key is part of it.
static bool holds_one_text(ShortForm form, const char *key) {
    static const char *const everywhere[] = {"label", "system", "data", "prompt", "id", NULL};
    return g_strv_contains(everywhere, key) || (form.text_keys && g_strv_contains(form.text_keys, key));
}

// These hold a mapping, which is written whole or as "key.member=value".
static bool names_mapping(const char *text) {
    g_autofree char *head = g_strndup(text, strspn(text, G_CSET_a_2_z "_"));
    return strcmp(head, "config") == 0 || strcmp(head, "template_arguments") == 0;
}

static size_t key_length(const char *text) {
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_' || text[length] == '-' ||
           (text[length] == '.' && names_mapping(text)))
        length++;
    return length;
}

static bool ends_value(const char *text) {
    if (*text != ',')
        return !*text;
    text += 1 + strspn(text + 1, " ");
    return key_length(text) > 0 && text[key_length(text)] == '=';
}

// The end of a value that starts with a quote or a bracket.
static const char *skip_enclosed(const char *c) {
    int depth = 0;
    for (char quote = 0; *c && (quote || depth > 0 || !ends_value(c)); c++) {
        if (quote == '"' && *c == '\\' && c[1])
            c++;
        else if (quote)
            quote = *c == quote ? 0 : quote;
        else if (*c == '"' || *c == '\'')
            quote = *c;
        else
            depth += (*c == '[' || *c == '{') - (*c == ']' || *c == '}');
    }
    return c;
}

static char *read_bare_item(const char **at, bool keep_commas) {
    static const char escapes[] = "nt\\,", meanings[] = "\n\t\\,";
    GString *item = g_string_new(NULL);
    const char *c = *at;
    for (; !ends_value(c) && (keep_commas || *c != ','); c++) {
        const char *escape = *c == '\\' && c[1] ? strchr(escapes, c[1]) : NULL;
        g_string_append_c(item, escape ? meanings[escape - escapes] : *c);
        c += escape != NULL;
    }
    *at = c;
    return g_string_free(item, FALSE);
}

static Json *read_bare(Document *document, const char **at, const char *key, bool one_text, Place place) {
    bool texts = one_text || strcmp(key, "stop") == 0;
    g_autoptr(Json) items = json_new_array();
    for (;; (*at)++) {
        g_autofree char *item = read_bare_item(at, one_text);
        Json *typed = texts ? NULL : syntax_scalar(g_strstrip(item));
        document_append(document, items, typed ? typed : json_new_string(item), place);
        if (ends_value(*at))
            return json_ref(json_length(items) == 1 ? json_at(items, 0) : items);
    }
}

// The mapping that holds the last part of a dotted key, which `key` is moved to. Stops at a part whose value
// is not a mapping.
static Json *descend(Document *document, Json *object, char **key, Place place) {
    char *dot = NULL;
    for (int depth = 0; depth < MAX_DOTS && (dot = strchr(*key, '.')); depth++, *key = dot + 1) {
        *dot = '\0';
        if (!json_has(object, *key))
            document_set(document, object, *key, json_new_object(), place);
        if (json_kind(json_get(object, *key)) != JSON_OBJECT)
            break;
        object = json_get(object, *key);
    }
    return object;
}

static bool read_setting(Document *document, Json *object, const char **at, ShortForm form, Place place,
                         GError **error) {
    *at += strspn(*at, " ");
    g_autofree char *path = g_strndup(*at, strcspn(*at, "=,"));
    *at += strlen(path);
    char *key = path;
    bool in_mapping = names_mapping(path);
    if (in_mapping)
        object = descend(document, object, &key, place);
    if (json_has(object, key)) {
        g_autofree char *shown = printable(key);
        return bad_input_at(error, place, "the key '%s' is given twice", shown);
    }
    // A key with no value gets the empty text, which its reader refuses with better words than are known
    // here.
    *at += **at == '=';
    Json *value = NULL;
    bool one_text = holds_one_text(form, key);
    if (**at == '"' || **at == '\'' || (**at == '[' && !one_text) || (in_mapping && !ends_value(*at))) {
        g_autofree char *enclosed = g_strndup(*at, skip_enclosed(*at) - *at);
        *at += strlen(enclosed);
        if (!syntax_read_yaml(document, enclosed, place, &value, error))
            return false;
    } else {
        value = read_bare(document, at, key, one_text, place);
    }
    document_set(document, object, key, value, place);
    return true;
}

Json *syntax_read_short(Document *document, const char *text, ShortForm form, Place place, GError **error) {
    g_autoptr(Json) object = json_new_object();
    const char *at = text + strcspn(text, ":");
    document_set(document, object, form.name_key, json_new_string_len(text, at - text), place);
    if (*at && form.leading_key && at[1 + strcspn(at + 1, "=,")] != '=') {
        at++;
        document_set(document, object, form.leading_key,
                     read_bare(document, &at, form.leading_key, false, place), place);
    }
    while (*at) {
        at++;
        if (!read_setting(document, object, &at, form, place, error))
            return NULL;
    }
    return g_steal_pointer(&object);
}
