#include "jobs/settings/fields.h"

#include "common/files.h"
#include "jobs/settings/nearest.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LABEL_MAX_BYTES = 1024 };

Fields fields_begin(Document *document, Json *given, Place place, Json *resolved) {
    return (Fields){document, given, resolved, place, g_ptr_array_new(), NULL};
}

static bool is_known(const Fields *fields, const char *key) {
    return g_ptr_array_find_with_equal_func(fields->known, key, g_str_equal, NULL);
}

const char *fields_first_unknown(const Fields *fields) {
    JsonMember member = json_first(fields->given);
    while (member.key && is_known(fields, member.key))
        member = json_next(member);
    return member.key;
}

bool fields_finish(Fields *fields, GError **error) {
    const char *key = fields_first_unknown(fields);
    if (key) {
        g_ptr_array_add(fields->known, NULL);
        g_autofree char *message = unknown_name("key", key, (const char *const *)fields->known->pdata);
        g_clear_error(&fields->problem);
        fields_fail(fields, fields_place(fields, key), "%s", message);
    }
    return fields_abandon(fields, error);
}

bool fields_abandon(Fields *fields, GError **error) {
    g_ptr_array_unref(g_steal_pointer(&fields->known));
    if (!fields->problem)
        return true;
    g_propagate_error(error, g_steal_pointer(&fields->problem));
    return false;
}

void fields_fail(Fields *fields, Place place, const char *format, ...) {
    if (fields->problem)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    bad_input_at(&fields->problem, place, "%s", cause);
}

Place fields_place(const Fields *fields, const char *key) {
    return document_key_place(fields->document, fields->given, key, fields->place);
}

Item fields_item(Fields *fields, const char *key) {
    if (!is_known(fields, key))
        g_ptr_array_add(fields->known, (gpointer)key);
    return (Item){key, json_get(fields->given, key), fields_place(fields, key)};
}

GArray *fields_items(Fields *fields, const char *key) {
    GArray *items = g_array_new(FALSE, FALSE, sizeof(Item));
    Item whole = fields_item(fields, key);
    if (json_kind(whole.value) != JSON_ARRAY)
        return whole.value ? g_array_append_val(items, whole) : items;
    if (json_length(whole.value) == 0)
        fields_fail(fields, whole.place, "'%s' is an empty list", key);
    for (size_t i = 0; i < json_length(whole.value); i++) {
        Item item = {key, json_at(whole.value, i),
                     document_item_place(fields->document, whole.value, i, whole.place)};
        g_array_append_val(items, item);
    }
    return items;
}

static void refuse(Fields *fields, Item item, const char *wanted) {
    if (fields->problem)
        return;
    bool nested = json_kind(item.value) == JSON_ARRAY || json_kind(item.value) == JSON_OBJECT;
    g_autofree char *text = nested ? g_strdup(json_kind_name(item.value)) : json_format(item.value);
    g_autofree char *shown = printable(text);
    fields_fail(fields, item.place, "'%s' must be %s, not %s", item.key, wanted, shown);
}

int64_t item_int(Fields *fields, Item item, int64_t min, int64_t max) {
    int64_t value = json_int(item.value, 0);
    if (json_kind(item.value) == JSON_INT && value >= min && value <= max)
        return value;
    g_autofree char *wanted = g_strdup_printf("a whole number from %" PRId64 " to %" PRId64, min, max);
    refuse(fields, item, wanted);
    return min;
}

double item_number(Fields *fields, Item item, double min, double max) {
    double value = json_number(item.value, NAN);
    if (value >= min && value <= max)
        return value;
    g_autofree char *wanted = g_strdup_printf("a number from %g to %g", min, max);
    refuse(fields, item, wanted);
    return min;
}

bool item_flag(Fields *fields, Item item) {
    if (json_kind(item.value) != JSON_BOOL)
        refuse(fields, item, "true or false");
    return json_flag(item.value, false);
}

const char *item_text(Fields *fields, Item item) {
    const char *text = json_string(item.value);
    if (!item.value)
        fields_fail(fields, item.place, "'%s' is missing", item.key);
    else if (!text)
        refuse(fields, item, "text (put it in quotes)");
    else if (!g_utf8_validate_len(text, json_length(item.value), NULL))
        refuse(fields, item, "UTF-8 text with no NUL");
    else if (!*text)
        fields_fail(fields, item.place, "'%s' is empty", item.key);
    else
        return text;
    return "";
}

int item_choice(Fields *fields, Item item, const char *const *choices) {
    const char *text = item_text(fields, item);
    for (int i = 0; choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            return i;
    if (!fields->problem) {
        g_autofree char *message = unknown_name(item.key, text, choices);
        fields_fail(fields, item.place, "%s", message);
    }
    return -1;
}

Json *item_mapping(Fields *fields, Item item, ShortForm form) {
    if (json_kind(item.value) == JSON_OBJECT)
        return json_ref(item.value);
    if (json_kind(item.value) != JSON_STRING)
        refuse(fields, item, "a name or a mapping, or a list of them");
    const char *text = item_text(fields, item);
    if (fields->problem)
        return NULL;
    return syntax_read_short(fields->document, text, form, item.place, &fields->problem);
}

int64_t fields_int(Fields *fields, const char *key, int64_t fallback, int64_t min, int64_t max) {
    Item item = fields_item(fields, key);
    int64_t value = item.value ? item_int(fields, item, min, max) : fallback;
    json_set(fields->resolved, key, value < min ? NULL : json_new_int(value));
    return value;
}

double fields_number(Fields *fields, const char *key, double fallback, double min, double max) {
    Item item = fields_item(fields, key);
    double value = item.value ? item_number(fields, item, min, max) : fallback;
    json_set(fields->resolved, key, json_new_double(value));
    return value;
}

bool fields_flag(Fields *fields, const char *key, bool fallback) {
    Item item = fields_item(fields, key);
    bool value = item.value ? item_flag(fields, item) : fallback;
    json_set(fields->resolved, key, json_new_bool(value));
    return value;
}

int fields_choice(Fields *fields, const char *key, int fallback, const char *const *choices) {
    Item item = fields_item(fields, key);
    int index = item.value ? item_choice(fields, item, choices) : -1;
    index = index < 0 ? fallback : index;
    json_set(fields->resolved, key, json_new_string(choices[index]));
    return index;
}

static bool is_identifier(const char *text) {
    return *text && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")];
}

Json *fields_mapping(Fields *fields, const char *key) {
    Item item = fields_item(fields, key);
    if (item.value && json_kind(item.value) != JSON_OBJECT)
        refuse(fields, item, "a mapping");
    for (JsonMember member = json_first(item.value); member.key; member = json_next(member)) {
        g_autofree char *shown = printable(member.key);
        if (!is_identifier(member.key))
            fields_fail(fields, document_key_place(fields->document, item.value, member.key, item.place),
                        "in '%s', '%s' is not a key's name; write {key: value}, with a space after the colon",
                        key, shown);
    }
    return json_set(fields->resolved, key, json_first(item.value).key ? json_ref(item.value) : NULL);
}

char *fields_text(Fields *fields, const char *key, const char *fallback) {
    Item item = fields_item(fields, key);
    const char *text = item.value ? item_text(fields, item) : fallback;
    json_set(fields->resolved, key, json_new_string(text));
    return g_strdup(text);
}

char *fields_label(Fields *fields, const char *key, const char *fallback) {
    char *label = fields_text(fields, key, fallback);
    bool plain = !label || strlen(label) <= LABEL_MAX_BYTES;
    for (const char *c = label; plain && c && *c; c = g_utf8_next_char(c))
        plain = !g_unichar_iscntrl(g_utf8_get_char(c));
    if (!plain)
        fields_fail(fields, fields_place(fields, key),
                    "'%s' may take at most %d bytes, with no control characters", key, LABEL_MAX_BYTES);
    return label;
}

char *fields_path(Fields *fields, const char *key) {
    Item item = fields_item(fields, key);
    char *path = expand_path(item_text(fields, item), item.place.folder);
    json_set(fields->resolved, key, json_new_string(path));
    return path;
}
