#include "common/json.h"

#include "common/decimal.h"
#include "common/files.h"
#include "common/json_slice.h"

#include <json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 64 };

static void report_at(const char *text, size_t offset, const char *name, size_t line, const char *cause,
                      GError **error) {
    size_t column = 1;
    for (size_t i = 0; i < offset; i++) {
        if (text[i] == '\n')
            line++, column = 1;
        else if ((text[i] & 0xC0) != 0x80)
            column++;
    }
    bad_input(error, "%s:%zu:%zu: not valid JSON: %s", name, line, column, cause);
}

// The library's strict mode cannot be used: in version 0.18 it refuses every non-ASCII string, and the
// 31-digit integer that many tokenizer configs hold. This finds what the lax mode lets through in text that
// it parsed up to `*end`, and moves `*end` there.
static const char *find_laxness(const char *text, size_t length, size_t *end) {
    char previous = 0;
    for (size_t at = 0; at < length; at++) {
        char next = text[at];
        if (g_ascii_isspace(next))
            continue;
        const char *cause = at >= *end     ? "more text follows the value"
                            : next == '/'  ? "comments are not allowed"
                            : next == '\'' ? "strings take double quotes"
                            : previous == ',' && (next == '}' || next == ']')
                                ? "a comma comes before the closing bracket"
                                : NULL;
        if (cause) {
            *end = at;
            return cause;
        }
        if (next == '"')
            at = json_closing_quote(text, length, at);
        previous = next;
    }
    return NULL;
}

Json *json_parse(const char *text, size_t length, const char *name, size_t first_line, GError **error) {
    size_t bom = bom_length(text, length);
    text += bom, length -= bom;
    if (length > INT_MAX) {
        bad_input(error, "%s:%zu: one JSON value may take at most 2 GiB", name, first_line);
        return NULL;
    }
    const char *valid_end = NULL;
    if (!g_utf8_validate_len(text, length, &valid_end)) {
        report_at(text, valid_end - text, name, first_line, "the text is not UTF-8", error);
        return NULL;
    }
    json_tokener *tokener = json_tokener_new_ex(MAX_NESTING);

    g_autoptr(Json) value = json_tokener_parse_ex(tokener, text, (int)length);
    enum json_tokener_error status = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    bool is_container = json_kind(value) == JSON_OBJECT || json_kind(value) == JSON_ARRAY;
    const char *cause = is_container                      ? find_laxness(text, length, &end)
                        : status == json_tokener_success  ? "expected an object or an array"
                        : status == json_tokener_continue ? "the text ends too early"
                                                          : json_tokener_error_desc(status);
    if (!cause)
        return g_steal_pointer(&value);
    report_at(text, MIN(end, length), name, first_line, cause, error);
    return NULL;
}

Json *json_load(const char *path, GError **error) {
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, error))
        return NULL;
    return json_parse(text, length, path, 1, error);
}

Json *json_ref(Json *value) {
    return json_object_get(value);
}

void json_unref(Json *value) {
    json_object_put(value);
}

JsonType json_kind(const Json *value) {
    static const JsonType kinds[] = {
        [json_type_null] = JSON_NULL,     [json_type_boolean] = JSON_BOOL,  [json_type_int] = JSON_INT,
        [json_type_double] = JSON_REAL,   [json_type_string] = JSON_STRING, [json_type_array] = JSON_ARRAY,
        [json_type_object] = JSON_OBJECT,
    };
    return kinds[json_object_get_type(value)];
}

const char *json_kind_name(const Json *value) {
    static const char *const names[] = {"null",     "true or false", "a whole number", "a number",
                                        "a string", "a list",        "a mapping"};
    return names[json_kind(value)];
}

bool json_is_number(const Json *value) {
    return json_kind(value) == JSON_INT || json_kind(value) == JSON_REAL;
}

Json *json_get(const Json *object, const char *key) {
    return json_object_object_get(object, key);
}

bool json_has(const Json *object, const char *key) {
    return json_object_object_get_ex(object, key, NULL);
}

Json *json_at(const Json *array, size_t index) {
    return json_kind(array) == JSON_ARRAY ? json_object_array_get_idx(array, index) : NULL;
}

size_t json_length(const Json *value) {
    switch (json_kind(value)) {
    case JSON_ARRAY:
        return json_object_array_length(value);
    case JSON_OBJECT:
        return json_object_object_length(value);
    case JSON_STRING:
        return json_object_get_string_len(value);
    default:
        return 0;
    }
}

const char *json_string(const Json *value) {
    return json_kind(value) == JSON_STRING ? json_object_get_string((Json *)value) : NULL;
}

bool json_string_is(const Json *value, const char *text) {
    return json_string(value) && strcmp(json_string(value), text) == 0;
}

bool json_flag(const Json *value, bool fallback) {
    return json_kind(value) == JSON_BOOL ? json_object_get_boolean(value) : fallback;
}

int64_t json_int(const Json *value, int64_t fallback) {
    return json_kind(value) == JSON_INT ? json_object_get_int64(value) : fallback;
}

double json_number(const Json *value, double fallback) {
    return json_is_number(value) ? json_object_get_double(value) : fallback;
}

static JsonMember member_of(const struct lh_entry *entry) {
    return entry ? (JsonMember){lh_entry_k(entry), lh_entry_v(entry), entry} : (JsonMember){0};
}

const char *json_text_in(const Json *object, const char *key, const char *fallback) {
    const char *text = json_string(json_get(object, key));
    return text ? text : fallback;
}

double json_number_in(const Json *object, const char *key) {
    return json_number(json_get(object, key), NAN);
}

JsonMember json_first(const Json *object) {
    return member_of(json_kind(object) == JSON_OBJECT ? json_object_get_object(object)->head : NULL);
}

JsonMember json_next(JsonMember member) {
    return member_of(((const struct lh_entry *)member.entry)->next);
}

Json *json_new_object(void) {
    return json_object_new_object();
}

Json *json_new_array(void) {
    return json_object_new_array();
}

Json *json_new_keys(const Json *object) {
    Json *keys = json_new_array();
    for (JsonMember member = json_first(object); member.key; member = json_next(member))
        json_append(keys, json_new_string(member.key));
    return keys;
}

Json *json_new_bool(bool value) {
    return json_object_new_boolean(value);
}

Json *json_new_int(int64_t value) {
    return json_object_new_int64(value);
}

Json *json_new_string(const char *text) {
    return text ? json_object_new_string(text) : NULL;
}

Json *json_new_valid_string(const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return json_new_string(valid);
}

Json *json_new_string_len(const char *text, size_t length) {
    return json_object_new_string_len(text, (int)length);
}

static Json *new_real(double value, Decimal decimal) {
    if (!strpbrk(decimal.text, ".e"))
        g_strlcat(decimal.text, ".0", sizeof decimal.text);
    return json_object_new_double_s(value, decimal.text);
}

Json *json_new_double(double value) {
    return isfinite(value) ? new_real(value, decimal_of_double(value)) : NULL;
}

Json *json_new_float(float value) {
    return isfinite(value) ? new_real(value, decimal_of_float(value)) : NULL;
}

Json *json_set(Json *object, const char *key, Json *value) {
    json_object_object_add(object, key, value);
    return value;
}

void json_set_from(Json *object, const Json *from, const char *key) {
    json_set(object, key, json_ref(json_get(from, key)));
}

Json *json_child(Json *object, const char *key, Json *(*make)(void)) {
    Json *member = json_get(object, key);
    return member ? member : json_set(object, key, make());
}

void json_set_all(Json *object, const Json *from) {
    for (JsonMember member = json_first(from); member.key; member = json_next(member))
        json_set(object, member.key, json_ref(member.value));
}

Json *json_append(Json *array, Json *value) {
    json_object_array_add(array, value);
    return value;
}

static char *format_with(const Json *value, int flags) {
    // The library prints into a buffer that it keeps on the value.
    G_LOCK_DEFINE_STATIC(buffer);
    G_LOCK(buffer);
    char *text =
        g_strdup(json_object_to_json_string_ext((Json *)value, flags | JSON_C_TO_STRING_NOSLASHESCAPE));
    G_UNLOCK(buffer);
    return text;
}

char *json_format(const Json *value) {
    return format_with(value, JSON_C_TO_STRING_PLAIN);
}

char *json_format_pretty(const Json *value) {
    return format_with(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

char *json_spell(const Json *value) {
    return json_string(value) ? g_strdup(json_string(value)) : json_format(value);
}

bool json_equal(const Json *a, const Json *b) {
    g_autofree char *first = json_format(a), *second = json_format(b);
    return strcmp(first, second) == 0;
}
