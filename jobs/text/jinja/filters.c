#include "jobs/text/jinja/builtins.h"
#include "jobs/text/jinja/operators.h"

static Value length(Rendering *rendering, const BuiltinCall *call) {
    return value_integer(value_length(rendering, call->self));
}

static Value to_string(Rendering *rendering, const BuiltinCall *call) {
    return value_string(value_text(rendering, call->self));
}

static Value to_list(Rendering *rendering, const BuiltinCall *call) {
    return value_to_list(rendering, call->self);
}

static Value first_or_last(Rendering *rendering, const BuiltinCall *call) {
    Value index = value_integer(g_str_equal(call->name, "first") ? 0 : -1);
    return value_index(rendering, value_to_list(rendering, call->self), index);
}

static Value join(Rendering *rendering, const BuiltinCall *call) {
    Value separator = call->arguments[0];
    return value_join(rendering, call->self,
                      separator.kind == VALUE_NONE ? span_of("") : value_text(rendering, separator));
}

static Value or_default(Rendering *rendering, const BuiltinCall *call) {
    if (call->self.kind != VALUE_UNDEFINED && (!value_truth(call->arguments[1]) || value_truth(call->self)))
        return call->self;
    bool given = value_count(call->positional) ||
                 value_find(rendering, call->keywords, value_string(span_of("default_value")));
    return given ? call->arguments[0] : value_string(span_of(""));
}

// Follows a path such as "function.name".
static Value attribute_of(Rendering *rendering, const BuiltinCall *call, Value item, Value attribute) {
    if (value_is_number(attribute))
        return value_index(rendering, item, attribute);
    TextSpan path = value_expect_string(rendering, call->name, attribute);
    rendering_spend(rendering, attribute);
    for (size_t start = 0, end = 0; start <= path.length && !rendering->error; start = end + 1) {
        end = span_find(path, start, span_of("."));
        item = value_index(rendering, item, value_string(span_cut(path, start, end)));
    }
    return item;
}

// Applies the filter or test that the positional argument at `index` names, with the arguments after it.
static Value apply_named(Rendering *rendering, const Builtin *table, const char *family,
                         const BuiltinCall *call, size_t index, Value item) {
    BuiltinCall inner = {.self = item, .keywords = call->keywords};
    inner.positional = value_slice(rendering, call->positional, value_integer((int64_t)index + 1),
                                   value_none(), value_none());
    TextSpan name = value_expect_string(rendering, call->name, value_at(call->positional, index));
    if (!rendering_enter(rendering))
        return value_none();
    Value result = builtin_call(rendering, table, family, name, inner);
    rendering_leave(rendering);
    return result;
}

// Jinja's `select` and `map` take any false value, such as none, for an empty list.
static Value items_to_filter(Rendering *rendering, const BuiltinCall *call) {
    return value_truth(call->self) ? value_to_list(rendering, call->self) : value_none();
}

// select, reject, selectattr and rejectattr.
static Value select_items(Rendering *rendering, const BuiltinCall *call) {
    bool wanted = g_str_has_prefix(call->name, "select"), by_attribute = g_str_has_suffix(call->name, "attr");
    if (value_count(call->positional) < by_attribute)
        return rendering_fail(rendering, "%s needs the name of an attribute", call->name);
    Value items = items_to_filter(rendering, call), chosen = value_container(rendering, VALUE_GENERATOR);
    for (size_t i = 0; i < value_count(items) && rendering_spend(rendering, value_at(items, i)); i++) {
        Value item = value_at(items, i);
        Value verdict =
            by_attribute ? attribute_of(rendering, call, item, value_at(call->positional, 0)) : item;
        if (value_count(call->positional) > by_attribute)
            verdict = apply_named(rendering, jinja_tests, "test", call, by_attribute, verdict);
        if (value_truth(verdict) == wanted)
            value_push(rendering, chosen, item);
    }
    return chosen;
}

static Value map_items(Rendering *rendering, const BuiltinCall *call) {
    const Value *attribute = value_find(rendering, call->keywords, value_string(span_of("attribute")));
    bool by_attribute = !value_count(call->positional);
    if (by_attribute && (!attribute || value_count(call->keywords) > 2))
        return rendering_fail(rendering, "the filter \"map\" is not implemented with these arguments");
    Value items = items_to_filter(rendering, call), mapped = value_container(rendering, VALUE_GENERATOR);
    for (size_t i = 0; i < value_count(items) && rendering_spend(rendering, value_at(items, i)); i++)
        value_push(rendering, mapped,
                   by_attribute
                       ? attribute_of(rendering, call, value_at(items, i), *attribute)
                       : apply_named(rendering, jinja_filters, "filter", call, 0, value_at(items, i)));
    return mapped;
}

const Builtin jinja_filters[] = {
    {"length", length, {NULL}},
    {"count", length, {NULL}},
    {"string", to_string, {NULL}},
    {"list", to_list, {NULL}},
    {"first", first_or_last, {NULL}},
    {"last", first_or_last, {NULL}},
    {"join", join, {"d"}},
    {"default", or_default, {"default_value", "boolean"}},
    {"d", or_default, {"default_value", "boolean"}},
    {"select", select_items, {"*"}},
    {"reject", select_items, {"*"}},
    {"selectattr", select_items, {"*"}},
    {"rejectattr", select_items, {"*"}},
    {"map", map_items, {"*"}},
    {"items", builtin_items, {NULL}},
    {"trim", builtin_strip, {"chars"}},
    {"replace", builtin_replace, {"old", "new", "count"}},
    {"upper", builtin_change_case, {NULL}},
    {"lower", builtin_change_case, {NULL}},
    {"capitalize", builtin_change_case, {NULL}},
    {"tojson", builtin_tojson, {"ensure_ascii", "indent"}},
    {NULL, NULL, {NULL}},
};
