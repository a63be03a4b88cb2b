// Python's methods of strings and mappings.
#include "jobs/text/jinja/builtins.h"

static bool strips(Rendering *rendering, TextSpan character, Value characters) {
    if (characters.kind == VALUE_NONE)
        return is_python_space(g_utf8_get_char(character.data));
    TextSpan set = value_expect_string(rendering, "strip", characters);
    return rendering_spend(rendering, characters) && span_find(set, 0, character) < set.length;
}

Value builtin_strip(Rendering *rendering, const BuiltinCall *call) {
    TextSpan text = value_text(rendering, call->self);
    while (text.length && !g_str_equal(call->name, "rstrip")) {
        TextSpan first = span_cut(text, 0, span_char_length(text, 0));
        if (!strips(rendering, first, call->arguments[0]))
            break;
        text = span_from(text, first.length);
    }
    while (text.length && !g_str_equal(call->name, "lstrip")) {
        TextSpan last = span_from(text, g_utf8_prev_char(text.data + text.length) - text.data);
        if (!strips(rendering, last, call->arguments[0]))
            break;
        text.length -= last.length;
    }
    return value_string(text);
}

static bool is_not_space(gunichar c) {
    return !is_python_space(c);
}

static void split_at_spaces(Rendering *rendering, TextSpan text, int64_t cuts, Value parts) {
    for (text = span_trim_start(text, is_python_space); text.length && !rendering->error; cuts--) {
        size_t end = text.length - (cuts ? span_trim_start(text, is_not_space).length : 0);
        value_push(rendering, parts, value_string(span_cut(text, 0, end)));
        text = span_trim_start(span_from(text, end), is_python_space);
    }
}

static void split_at(Rendering *rendering, TextSpan text, TextSpan separator, int64_t cuts, Value parts) {
    if (!separator.length)
        rendering_fail(rendering, "splitting at or replacing an empty string is not implemented");
    for (size_t start = 0; start <= text.length && !rendering->error; cuts--) {
        size_t end = cuts ? span_find(text, start, separator) : text.length;
        value_push(rendering, parts, value_string(span_cut(text, start, end)));
        start = end + separator.length;
    }
}

// Negative when there is no limit.
static int64_t most_cuts(Rendering *rendering, const BuiltinCall *call, Value limit) {
    int64_t cuts = limit.kind == VALUE_NONE ? -1 : value_expect_integer(rendering, call->name, limit);
    return MAX(cuts, -1);
}

static Value split(Rendering *rendering, const BuiltinCall *call) {
    Value parts = value_container(rendering, VALUE_LIST), separator = call->arguments[0];
    int64_t cuts = most_cuts(rendering, call, call->arguments[1]);
    if (separator.kind == VALUE_NONE)
        split_at_spaces(rendering, call->self.text, cuts, parts);
    else
        split_at(rendering, call->self.text, value_expect_string(rendering, call->name, separator), cuts,
                 parts);
    return parts;
}

Value value_join(Rendering *rendering, Value items, TextSpan separator) {
    GString *joined = rendering_buffer(rendering);
    Value list = value_to_list(rendering, items);
    for (size_t i = 0; i < value_count(list) && !rendering->error; i++) {
        if (i > 0)
            rendering_write(rendering, joined, separator);
        rendering_write(rendering, joined, value_text(rendering, value_at(list, i)));
    }
    return value_string(span_of_buffer(joined));
}

static Value join(Rendering *rendering, const BuiltinCall *call) {
    return value_join(rendering, call->arguments[0], call->self.text);
}

Value builtin_replace(Rendering *rendering, const BuiltinCall *call) {
    Value parts = value_container(rendering, VALUE_LIST);
    TextSpan old = value_expect_string(rendering, call->name, call->arguments[0]);
    TextSpan replacement = value_expect_string(rendering, call->name, call->arguments[1]);
    split_at(rendering, value_text(rendering, call->self), old,
             most_cuts(rendering, call, call->arguments[2]), parts);
    return value_join(rendering, parts, replacement);
}

// Templates change the case of role names. Beyond ASCII, Python's rules depend on context.
Value builtin_change_case(Rendering *rendering, const BuiltinCall *call) {
    GString *text = rendering_buffer(rendering);
    rendering_write(rendering, text, value_text(rendering, call->self));
    bool upper = g_str_equal(call->name, "upper"), capitalize = g_str_equal(call->name, "capitalize");
    bool title = g_str_equal(call->name, "title");
    for (size_t i = 0; i < text->len; i++) {
        char *c = &text->str[i];
        if (*c & 0x80)
            return rendering_fail(rendering, "\"%s\" beyond ASCII is not implemented", call->name);
        bool raise = upper || (capitalize && i == 0) || (title && (i == 0 || !g_ascii_isalpha(c[-1])));
        *c = raise ? g_ascii_toupper(*c) : g_ascii_tolower(*c);
    }
    return value_string(span_of_buffer(text));
}

// startswith and endswith, which take one string or a tuple of them.
static Value has_affix(Rendering *rendering, const BuiltinCall *call) {
    bool (*has)(TextSpan, TextSpan) =
        g_str_equal(call->name, "startswith") ? span_starts_with : span_ends_with;
    Value affixes = call->arguments[0];
    if (affixes.kind != VALUE_LIST)
        return value_bool(has(call->self.text, value_expect_string(rendering, call->name, affixes)));
    for (size_t i = 0; i < value_count(affixes) && rendering_spend(rendering, value_at(affixes, i)); i++)
        if (has(call->self.text, value_expect_string(rendering, call->name, value_at(affixes, i))))
            return value_bool(true);
    return value_bool(false);
}

const Builtin jinja_string_methods[] = {
    {"strip", builtin_strip, {""}},
    {"lstrip", builtin_strip, {""}},
    {"rstrip", builtin_strip, {""}},
    {"split", split, {"sep", "maxsplit"}},
    {"join", join, {""}},
    {"replace", builtin_replace, {"", "", ""}},
    {"startswith", has_affix, {""}},
    {"endswith", has_affix, {""}},
    {"upper", builtin_change_case, {NULL}},
    {"lower", builtin_change_case, {NULL}},
    {"capitalize", builtin_change_case, {NULL}},
    {"title", builtin_change_case, {NULL}},
    {NULL, NULL, {NULL}},
};

Value builtin_items(Rendering *rendering, const BuiltinCall *call) {
    if (call->self.kind != VALUE_MAP && call->self.kind != VALUE_UNDEFINED)
        return value_refuse(rendering, call->name, call->self);
    Value pairs = value_container(rendering, VALUE_LIST);
    for (size_t i = 0; i < value_count(call->self); i += 2) {
        Value pair = value_container(rendering, VALUE_LIST);
        value_push(rendering, pair, value_at(call->self, i));
        value_push(rendering, pair, value_at(call->self, i + 1));
        value_push(rendering, pairs, pair);
    }
    return pairs;
}

static Value map_keys(Rendering *rendering, const BuiltinCall *call) {
    return value_to_list(rendering, call->self);
}

static Value map_values(Rendering *rendering, const BuiltinCall *call) {
    Value values = value_container(rendering, VALUE_LIST);
    for (size_t i = 1; i < value_count(call->self); i += 2)
        value_push(rendering, values, value_at(call->self, i));
    return values;
}

static Value map_get(Rendering *rendering, const BuiltinCall *call) {
    const Value *item = value_find(rendering, call->self, call->arguments[0]);
    return item ? *item : call->arguments[1];
}

const Builtin jinja_map_methods[] = {
    {"items", builtin_items, {NULL}}, {"keys", map_keys, {NULL}}, {"values", map_values, {NULL}},
    {"get", map_get, {"", ""}},       {NULL, NULL, {NULL}},
};
