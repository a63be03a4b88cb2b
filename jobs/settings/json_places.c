// The JSON library keeps no line numbers and lets a repeated key win in silence, so a second pass walks the
// text, now known to be valid, beside the tree.
#include "common/files.h"
#include "jobs/settings/syntax.h"

#include <string.h>

typedef struct {
    Document *document;
    const char *at;
    Place place;
    size_t values;
    GError **error;
} Walk;

static void skip_separators(Walk *walk) {
    for (; g_ascii_isspace(*walk->at) || *walk->at == ',' || *walk->at == ':'; walk->at++)
        walk->place.line += *walk->at == '\n';
}

static void skip_string(Walk *walk) {
    for (walk->at++; *walk->at != '"'; walk->at += *walk->at == '\\' ? 2 : 1)
        walk->place.line += *walk->at == '\n';
    walk->at++;
}

static char *read_key(Walk *walk) {
    const char *start = walk->at;
    if (*start != '"') {
        bad_input_at(walk->error, walk->place, "not valid JSON: a key needs double quotes");
        return NULL;
    }
    skip_string(walk);
    g_autoptr(GString) wrapped = g_string_append_len(g_string_new("["), start, walk->at - start);
    g_string_append_c(wrapped, ']');
    g_autoptr(Json) list = json_parse(wrapped->str, wrapped->len, "", 1, NULL);
    const char *key = json_string(json_at(list, 0));
    if (key && strlen(key) == json_length(json_at(list, 0)))
        return g_strdup(key);
    bad_input_at(walk->error, walk->place, "a key must be plain text");
    return NULL;
}

static bool walk_value(Walk *walk, const Json *value);

static bool walk_members(Walk *walk, const Json *object) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (skip_separators(walk); *walk->at != '}'; skip_separators(walk)) {
        char *key = read_key(walk);
        if (!key)
            return false;
        if (!g_hash_table_add(seen, key)) {
            g_autofree char *shown = printable(key);
            return bad_input_at(walk->error, walk->place, "the key '%s' is given twice", shown);
        }
        document_mark_key(walk->document, object, key, walk->place);
        if (!walk_value(walk, json_get(object, key)))
            return false;
    }
    walk->at++;
    return true;
}

static bool walk_items(Walk *walk, const Json *array) {
    size_t index = 0;
    for (skip_separators(walk); *walk->at != ']'; skip_separators(walk), index++) {
        document_mark_item(walk->document, array, index, walk->place);
        if (!walk_value(walk, json_at(array, index)))
            return false;
    }
    walk->at++;
    return true;
}

static bool walk_value(Walk *walk, const Json *value) {
    skip_separators(walk);
    if (++walk->values > DOCUMENT_MAX_VALUES)
        return bad_input_at(walk->error, walk->place, "a job may hold at most %d values",
                            DOCUMENT_MAX_VALUES);
    switch (*walk->at) {
    case '{':
        walk->at++;
        return walk_members(walk, value);
    case '[':
        walk->at++;
        return walk_items(walk, value);
    case '"':
        skip_string(walk);
        return true;
    case '\'':
        return bad_input_at(walk->error, walk->place, "not valid JSON: a string needs double quotes");
    default:
        walk->at += strcspn(walk->at, ",]} \t\r\n");
        return true;
    }
}

bool syntax_read_json(Document *document, const char *text, Place place, Json **value, GError **error) {
    g_autoptr(Json) root = json_parse(text, strlen(text), place.source, place.line, error);
    Walk walk = {document, text + bom_length(text, strlen(text)), place, 0, error};
    if (!root || !walk_value(&walk, root))
        return false;
    *value = g_steal_pointer(&root);
    return true;
}
