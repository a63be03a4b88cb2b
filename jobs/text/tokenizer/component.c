#include "jobs/text/tokenizer/component.h"

static bool refuse(const char *key, TextSpan value, GError **error) {
    g_autofree char *quoted = span_quote(value);
    return bad_input(error, "%s %s is not implemented", key, quoted);
}

static bool read_component(const ComponentFamily *family, const Json *component, void *target,
                           GError **error) {
    TextSpan type;
    if (!component_text(component, "type", &type, error))
        return false;
    if (span_equal(type, span_of("Sequence"))) {
        const Json *members = json_get(component, family->sequence_key);
        if (json_kind(members) != JSON_ARRAY)
            return bad_input(error, "Sequence: \"%s\" must be a list", family->sequence_key);
        for (size_t i = 0; i < json_length(members); i++)
            if (!read_component(family, json_at(members, i), target, error))
                return false;
        return true;
    }
    for (const ComponentReader *reader = family->readers; reader->type; reader++) {
        if (!span_equal(type, span_of(reader->type)))
            continue;
        if (!reader->read || reader->read(target, component, error))
            return true;
        g_prefix_error(error, "%s: ", reader->type);
        return false;
    }
    return refuse("type", type, error);
}

bool components_read(const ComponentFamily *family, const Json *file, void *target, GError **error) {
    const Json *component = json_get(file, family->key);
    if (!component || read_component(family, component, target, error))
        return true;
    g_prefix_error(error, "%s: ", family->key);
    return false;
}

bool component_text(const Json *component, const char *key, TextSpan *text, GError **error) {
    const Json *value = json_get(component, key);
    *text = span_of_json(value);
    return json_string(value) ||
           bad_input(error, "\"%s\" must be a string, not %s", key, json_kind_name(value));
}

int component_choice(const Json *component, const char *key, const char *const *names, GError **error) {
    TextSpan value;
    if (!component_text(component, key, &value, error))
        return -1;
    for (int i = 0; names[i]; i++)
        if (span_equal(value, span_of(names[i])))
            return i;
    refuse(key, value, error);
    return -1;
}

bool component_metaspace(const Json *component, TextSpan *replacement, MetaspaceScheme *scheme,
                         GError **error) {
    static const char *const schemes[] = {"always", "first", "never", NULL};
    if (!component_text(component, "replacement", replacement, error))
        return false;
    if (replacement->length != span_char_length(*replacement, 0))
        return bad_input(error, "\"replacement\" must be one character");
    int choice = METASPACE_ALWAYS;
    if (json_get(component, "prepend_scheme"))
        choice = component_choice(component, "prepend_scheme", schemes, error);
    if (choice < 0)
        return false;
    *scheme = choice;
    if (!json_flag(json_get(component, "add_prefix_space"), true) && *scheme != METASPACE_NEVER)
        return bad_input(error, "\"add_prefix_space\" is false, so \"prepend_scheme\" must be \"never\"");
    return true;
}
