#include "jobs/text/jinja/value.h"

enum { MAX_STEPS = 5000000, MAX_DEPTH = 400, MAX_BYTES = 512 << 20 };
enum { BYTES_PER_STEP = 128, BYTES_PER_ALLOCATION = 128 };

static void free_buffer(void *buffer) {
    g_string_free(buffer, TRUE);
}

void rendering_init(Rendering *rendering, const JinjaTemplate *template) {
    *rendering = (Rendering){.template = template,
                             .arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                             .buffers = g_ptr_array_new_with_free_func(free_buffer)};
}

void rendering_clear(Rendering *rendering) {
    g_ptr_array_unref(rendering->arrays);
    g_ptr_array_unref(rendering->buffers);
    g_clear_error(&rendering->error);
}

Value rendering_fail(Rendering *rendering, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    jinja_report(rendering->template, rendering->offset, &rendering->error, format, arguments);
    va_end(arguments);
    return value_undefined(span_of(""));
}

bool rendering_spend(Rendering *rendering, Value value) {
    rendering->steps += 1 + value.text.length / BYTES_PER_STEP;
    if (rendering->steps > MAX_STEPS)
        rendering_fail(rendering, "the template takes more than %d steps", MAX_STEPS);
    return !rendering->error;
}

static bool reserve(Rendering *rendering, size_t bytes) {
    rendering->bytes += bytes;
    if (rendering->bytes > MAX_BYTES)
        rendering_fail(rendering, "the template's output and values take more than %d MiB", MAX_BYTES >> 20);
    return !rendering->error;
}

bool rendering_enter(Rendering *rendering) {
    if (rendering->depth == MAX_DEPTH)
        rendering_fail(rendering, "expressions or values are nested more than %d deep", MAX_DEPTH);
    bool entered = rendering_spend(rendering, value_none());
    rendering->depth += entered;
    return entered;
}

void rendering_leave(Rendering *rendering) {
    rendering->depth--;
}

GString *rendering_buffer(Rendering *rendering) {
    reserve(rendering, BYTES_PER_ALLOCATION);
    GString *buffer = g_string_new(NULL);
    g_ptr_array_add(rendering->buffers, buffer);
    return buffer;
}

void rendering_write(Rendering *rendering, GString *buffer, TextSpan text) {
    if (rendering_spend(rendering, value_none()) && reserve(rendering, text.length))
        span_append(buffer, text);
}

Value value_container(Rendering *rendering, ValueKind kind) {
    reserve(rendering, BYTES_PER_ALLOCATION);
    Value container = {.kind = kind, .items = g_array_new(FALSE, FALSE, sizeof(Value))};
    g_ptr_array_add(rendering->arrays, container.items);
    return container;
}

// Adds the item even after an error, so that a map's keys and values stay in pairs.
void value_push(Rendering *rendering, Value container, Value item) {
    rendering_spend(rendering, value_none());
    reserve(rendering, sizeof item);
    g_array_append_val(container.items, item);
}

Value *value_find(Rendering *rendering, Value map, Value key) {
    for (size_t i = 0; i < value_count(map) && !rendering->error; i += 2)
        if (value_equal(rendering, value_at(map, i), key))
            return &g_array_index(map.items, Value, i + 1);
    return NULL;
}

void value_put(Rendering *rendering, Value map, Value key, Value item) {
    Value *present = value_find(rendering, map, key);
    if (present) {
        *present = item;
        return;
    }
    value_push(rendering, map, key);
    value_push(rendering, map, item);
}

static Value container_from_json(Rendering *rendering, const Json *json) {
    bool is_list = json_kind(json) == JSON_ARRAY;
    Value container = value_container(rendering, is_list ? VALUE_LIST : VALUE_MAP);
    for (size_t i = 0; is_list && i < json_length(json); i++)
        value_push(rendering, container, value_from_json(rendering, json_at(json, i)));
    for (JsonMember member = json_first(json); member.key; member = json_next(member)) {
        value_push(rendering, container, value_string(span_of(member.key)));
        value_push(rendering, container, value_from_json(rendering, member.value));
    }
    return container;
}

Value value_from_json(Rendering *rendering, const Json *json) {
    switch (json_kind(json)) {
    case JSON_NULL:
        return value_none();
    case JSON_BOOL:
        return value_bool(json_flag(json, false));
    case JSON_INT:
        return value_integer(json_int(json, 0));
    case JSON_REAL:
        return rendering_fail(rendering, "a number with a fraction is not implemented");
    case JSON_STRING:
        return value_string(span_of_json(json));
    default:
        return container_from_json(rendering, json);
    }
}

bool value_truth(Value value) {
    if (value.kind == VALUE_LIST || value.kind == VALUE_MAP)
        return value_count(value) > 0;
    if (value.kind == VALUE_STRING)
        return value.text.length > 0;
    if (value_is_number(value))
        return value.number != 0;
    return value.kind != VALUE_UNDEFINED && value.kind != VALUE_NONE;
}

static bool same_items(Rendering *rendering, Value a, Value b) {
    if (value_count(a) != value_count(b) || !rendering_enter(rendering))
        return false;
    bool same = true, is_map = a.kind == VALUE_MAP;
    for (size_t i = 0; same && i < value_count(a); i += 1 + is_map) {
        const Value *other =
            is_map ? value_find(rendering, b, value_at(a, i)) : &g_array_index(b.items, Value, i);
        same = other && value_equal(rendering, value_at(a, i + is_map), *other);
    }
    rendering_leave(rendering);
    return same;
}

bool value_equal(Rendering *rendering, Value a, Value b) {
    if (!rendering_spend(rendering, a))
        return false;
    if (value_is_number(a) && value_is_number(b))
        return a.number == b.number;
    if (a.kind != b.kind)
        return false;
    if (a.kind == VALUE_STRING || a.kind == VALUE_FUNCTION)
        return span_equal(a.text, b.text);
    return a.kind == VALUE_LIST || a.kind == VALUE_MAP ? same_items(rendering, a, b) : a.items == b.items;
}

static const char *kind_name(Value value) {
    static const char *const names[] = {"undefined",   "none",   "true or false", "a number",
                                        "a string",    "a list", "a generator",   "a mapping",
                                        "a namespace", "a loop", "a function"};
    return names[value.kind];
}

TextSpan value_text(Rendering *rendering, Value value) {
    if (value.kind == VALUE_STRING)
        return value.text;
    if (value.kind == VALUE_NONE)
        return span_of("None");
    if (value.kind == VALUE_BOOL)
        return span_of(value.number ? "True" : "False");
    if (value.kind == VALUE_INTEGER) {
        GString *digits = rendering_buffer(rendering);
        g_string_printf(digits, "%" G_GINT64_FORMAT, value.number);
        return span_of_buffer(digits);
    }
    if (value.kind != VALUE_UNDEFINED)
        rendering_fail(rendering, "printing %s is not implemented", kind_name(value));
    return span_of("");
}

Value value_to_list(Rendering *rendering, Value value) {
    if (value.kind == VALUE_LIST || value.kind == VALUE_GENERATOR)
        return (Value){.kind = VALUE_LIST, .items = value.items};
    Value list = value_container(rendering, VALUE_LIST);
    if (value.kind == VALUE_MAP) {
        for (size_t i = 0; i < value_count(value); i += 2)
            value_push(rendering, list, value_at(value, i));
    } else if (value.kind == VALUE_STRING) {
        for (size_t start = 0, end = 0; start < value.text.length && !rendering->error; start = end) {
            end = start + span_char_length(value.text, start);
            value_push(rendering, list, value_string(span_cut(value.text, start, end)));
        }
    } else if (value.kind != VALUE_UNDEFINED) {
        value_refuse(rendering, "a loop", value);
    }
    return list;
}

Value value_refuse(Rendering *rendering, const char *what, Value value) {
    if (value.kind != VALUE_UNDEFINED)
        return rendering_fail(rendering, "%s cannot take %s", what, kind_name(value));
    g_autofree char *name = span_quote(value.text);
    return rendering_fail(rendering, "%s is undefined", name);
}

TextSpan value_expect_string(Rendering *rendering, const char *what, Value value) {
    return value.kind == VALUE_STRING ? value.text : value_refuse(rendering, what, value).text;
}

int64_t value_expect_integer(Rendering *rendering, const char *what, Value value) {
    return value_is_number(value) ? value.number : value_refuse(rendering, what, value).number;
}
