#include "jobs/text/jinja/operators.h"

static Value refuse_operands(Rendering *rendering, const char *symbol, Value left, Value right) {
    char what[64];
    bool blame_left = left.kind == VALUE_UNDEFINED || left.kind == VALUE_NONE;
    g_snprintf(what, sizeof what, "the %s side of \"%s\"", blame_left ? "left" : "right", symbol);
    return value_refuse(rendering, what, blame_left ? left : right);
}

static Value arithmetic(Rendering *rendering, const char *symbol, int64_t left, int64_t right) {
    int64_t result = 0;
    bool overflows = false;
    if (*symbol == '+') {
        overflows = __builtin_add_overflow(left, right, &result);
    } else if (*symbol == '-') {
        overflows = __builtin_sub_overflow(left, right, &result);
    } else if (*symbol == '*') {
        overflows = __builtin_mul_overflow(left, right, &result);
    } else if (right == 0) {
        return rendering_fail(rendering, "division by zero");
    } else if (left == INT64_MIN && right == -1) {
        overflows = true;
    } else {
        // Python rounds down, and C toward zero.
        bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
        result = *symbol == '%' ? left % right + (rounded_up ? right : 0) : left / right - rounded_up;
    }
    return overflows ? rendering_fail(rendering, "a number beyond 64 bits is not implemented")
                     : value_integer(result);
}

static bool is_sequence(Value value) {
    return value.kind == VALUE_STRING || value.kind == VALUE_LIST;
}

// Strings, or lists, end to end: all the parts, `times` over.
static Value concatenate(Rendering *rendering, const Value *parts, size_t count, int64_t times) {
    GString *text = rendering_buffer(rendering);
    Value list = value_container(rendering, VALUE_LIST);
    for (int64_t time = 0; time < times && rendering_spend(rendering, list); time++) {
        for (const Value *part = parts; part < parts + count; part++) {
            if (part->kind == VALUE_STRING)
                rendering_write(rendering, text, part->text);
            for (size_t i = 0; i < value_count(*part); i++)
                value_push(rendering, list, value_at(*part, i));
        }
    }
    return parts->kind == VALUE_STRING ? value_string(span_of_buffer(text)) : list;
}

static Value contains(Rendering *rendering, Value container, Value item) {
    if (container.kind == VALUE_STRING) {
        TextSpan part = value_expect_string(rendering, "\"in\" a string", item);
        return value_bool(!part.length || span_find(container.text, 0, part) < container.text.length);
    }
    Value items = value_to_list(rendering, container);
    for (size_t i = 0; i < value_count(items); i++)
        if (value_equal(rendering, value_at(items, i), item))
            return value_bool(true);
    return value_bool(false);
}

static Value compare(Rendering *rendering, const char *symbol, Value left, Value right) {
    int order = 0;
    if (value_is_number(left) && value_is_number(right)) {
        order = (left.number > right.number) - (left.number < right.number);
    } else if (left.kind == VALUE_STRING && right.kind == VALUE_STRING) {
        TextSpan a = left.text, b = right.text;
        order = memcmp(a.data, b.data, MIN(a.length, b.length));
        order = order ? order : (a.length > b.length) - (a.length < b.length);
    } else {
        return refuse_operands(rendering, symbol, left, right);
    }
    return value_bool(order ? (order < 0) == (*symbol == '<') : symbol[1] == '=');
}

Value value_operate(Rendering *rendering, const char *symbol, Value left, Value right) {
    if (g_str_equal(symbol, "/") || g_str_equal(symbol, "**"))
        return rendering_fail(rendering, "the operator \"%s\" is not implemented", symbol);
    if (*symbol == '=' || *symbol == '!')
        return value_bool(value_equal(rendering, left, right) == (*symbol == '='));
    if (*symbol == '<' || *symbol == '>')
        return compare(rendering, symbol, left, right);
    if (g_str_equal(symbol, "in"))
        return contains(rendering, right, left);
    if (*symbol == '~') {
        Value texts[] = {value_string(value_text(rendering, left)),
                         value_string(value_text(rendering, right))};
        return concatenate(rendering, texts, 2, 1);
    }
    if (value_is_number(left) && value_is_number(right))
        return arithmetic(rendering, symbol, left.number, right.number);
    if (*symbol == '+' && is_sequence(left) && left.kind == right.kind)
        return concatenate(rendering, (Value[]){left, right}, 2, 1);
    if (*symbol == '*' && is_sequence(left) && value_is_number(right))
        return concatenate(rendering, &left, 1, right.number);
    if (*symbol == '*' && is_sequence(right) && value_is_number(left))
        return concatenate(rendering, &right, 1, left.number);
    if (*symbol == '%' && left.kind == VALUE_STRING)
        return rendering_fail(rendering, "formatting a string with \"%%\" is not implemented");
    return refuse_operands(rendering, symbol, left, right);
}

int64_t value_length(Rendering *rendering, Value value) {
    if (value.kind == VALUE_STRING) {
        int64_t count = 0;
        for (size_t i = 0; i < value.text.length; i++)
            count += (value.text.data[i] & 0xC0) != 0x80;
        return count;
    }
    if (value.kind != VALUE_LIST && value.kind != VALUE_MAP && value.kind != VALUE_UNDEFINED)
        value_refuse(rendering, "length", value);
    return (int64_t)value_count(value) / (value.kind == VALUE_MAP ? 2 : 1);
}

static TextSpan cut_characters(TextSpan text, int64_t start, int64_t stop) {
    const char *first = g_utf8_offset_to_pointer(text.data, start);
    return (TextSpan){first, g_utf8_offset_to_pointer(first, MAX(stop - start, 0)) - first};
}

static Value loop_attribute(Rendering *rendering, Value loop, TextSpan name) {
    int64_t index = loop.number, count = (int64_t)value_count(loop);
    const struct {
        const char *name;
        Value value;
    } attributes[] = {
        {"index0", value_integer(index)},
        {"index", value_integer(index + 1)},
        {"revindex0", value_integer(count - index - 1)},
        {"revindex", value_integer(count - index)},
        {"first", value_bool(index == 0)},
        {"last", value_bool(index == count - 1)},
        {"length", value_integer(count)},
        {"previtem", index > 0 ? value_at(loop, index - 1) : value_undefined(name)},
        {"nextitem", index + 1 < count ? value_at(loop, index + 1) : value_undefined(name)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        if (span_equal(name, span_of(attributes[i].name)))
            return attributes[i].value;
    g_autofree char *quoted = span_quote(name);
    return rendering_fail(rendering, "the loop attribute %s is not implemented", quoted);
}

Value value_index(Rendering *rendering, Value object, Value key) {
    if (object.kind == VALUE_UNDEFINED)
        return value_refuse(rendering, "an index", object);
    if (object.kind == VALUE_LOOP && key.kind == VALUE_STRING)
        return loop_attribute(rendering, object, key.text);
    if (object.kind == VALUE_MAP || object.kind == VALUE_NAMESPACE) {
        const Value *item = value_find(rendering, object, key);
        if (item)
            return *item;
    } else if (is_sequence(object) && value_is_number(key)) {
        int64_t length = value_length(rendering, object);
        int64_t index = key.number < 0 ? key.number + length : key.number;
        if (index >= 0 && index < length)
            return object.kind == VALUE_LIST ? value_at(object, index)
                                             : value_string(cut_characters(object.text, index, index + 1));
    }
    return value_undefined(key.kind == VALUE_STRING ? key.text : span_of("the item"));
}

// Python's rule for a slice's bound: count from the end when negative, then stay within reach.
static int64_t resolve_bound(Rendering *rendering, Value bound, bool is_start, int64_t length, int64_t step) {
    int64_t lowest = step < 0 ? -1 : 0, highest = lowest + length;
    if (bound.kind == VALUE_NONE)
        return is_start == (step > 0) ? lowest : highest;
    int64_t index = value_expect_integer(rendering, "a slice", bound);
    index += index < 0 ? length : 0;
    return CLAMP(index, lowest, highest);
}

Value value_slice(Rendering *rendering, Value object, Value start, Value stop, Value step) {
    if (!is_sequence(object))
        return value_refuse(rendering, "a slice", object);
    int64_t length = value_length(rendering, object);
    int64_t stride = step.kind == VALUE_NONE ? 1 : value_expect_integer(rendering, "a slice", step);
    if (stride == 0)
        return rendering_fail(rendering, "a slice's step cannot be zero");
    stride = CLAMP(stride, -length - 1, length + 1);
    int64_t first = resolve_bound(rendering, start, true, length, stride);
    int64_t end = resolve_bound(rendering, stop, false, length, stride);
    if (object.kind == VALUE_STRING && stride == 1)
        return value_string(cut_characters(object.text, first, end));
    Value items = value_to_list(rendering, object), taken = value_container(rendering, VALUE_LIST);
    for (int64_t i = first; (stride > 0 ? i < end : i > end) && !rendering->error; i += stride)
        value_push(rendering, taken, value_at(items, i));
    if (object.kind == VALUE_LIST)
        return taken;
    return value_count(taken)
               ? concatenate(rendering, (const Value *)taken.items->data, value_count(taken), 1)
               : value_string(span_of(""));
}
