// Values, which behave as Python's do, and the rendering that owns them and counts their cost. The first
// error sticks: from then on operations do little and return anything, so only loops need to check.
#pragma once

#include "jobs/text/jinja/syntax.h"

typedef enum {
    VALUE_UNDEFINED, // text names what was missing
    VALUE_NONE,
    VALUE_BOOL,      // number
    VALUE_INTEGER,   // number
    VALUE_STRING,    // text
    VALUE_LIST,      // items
    VALUE_GENERATOR, // items; what filters such as `select` give, which is true even when empty
    VALUE_MAP,       // items: key and value in turn
    VALUE_NAMESPACE, // as a map, but `set` can change it
    VALUE_LOOP,      // items; number is the index
    VALUE_FUNCTION,  // a function or method that is named but not called
} ValueKind;

typedef struct {
    ValueKind kind;
    int64_t number;
    TextSpan text;
    GArray *items;
} Value;

typedef struct {
    const JinjaTemplate *template;
    size_t offset; // in the source, of what is being evaluated
    size_t steps, bytes;
    int depth;
    GPtrArray *arrays, *buffers; // all live until the rendering ends
    GError *error;
} Rendering;

void rendering_init(Rendering *rendering, const JinjaTemplate *template);
void rendering_clear(Rendering *rendering);
Value rendering_fail(Rendering *rendering, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Counts the steps of reading a value once. False after any error.
bool rendering_spend(Rendering *rendering, Value value);

// Brackets one level of recursion. Leave only when entering returned true.
bool rendering_enter(Rendering *rendering);
void rendering_leave(Rendering *rendering);

GString *rendering_buffer(Rendering *rendering);
void rendering_write(Rendering *rendering, GString *buffer, TextSpan text);

static inline Value value_undefined(TextSpan name) {
    return (Value){.kind = VALUE_UNDEFINED, .text = name};
}

static inline Value value_none(void) {
    return (Value){.kind = VALUE_NONE};
}

static inline Value value_bool(bool truth) {
    return (Value){.kind = VALUE_BOOL, .number = truth};
}

static inline Value value_integer(int64_t number) {
    return (Value){.kind = VALUE_INTEGER, .number = number};
}

static inline Value value_string(TextSpan text) {
    return (Value){.kind = VALUE_STRING, .text = text};
}

static inline bool value_is_number(Value value) {
    return value.kind == VALUE_INTEGER || value.kind == VALUE_BOOL;
}

static inline size_t value_count(Value container) {
    return container.items ? container.items->len : 0;
}

static inline Value value_at(Value container, size_t index) {
    return g_array_index(container.items, Value, index);
}

Value value_container(Rendering *rendering, ValueKind kind);
void value_push(Rendering *rendering, Value container, Value item);
Value *value_find(Rendering *rendering, Value map, Value key); // NULL when it is not there
void value_put(Rendering *rendering, Value map, Value key, Value item);

Value value_from_json(Rendering *rendering, const Json *json); // borrows its strings

bool value_truth(Value value);
bool value_equal(Rendering *rendering, Value a, Value b);
TextSpan value_text(Rendering *rendering, Value value); // str(value)
Value value_to_list(Rendering *rendering, Value value); // list(value)

// Fails, saying that `what` cannot take this value.
Value value_refuse(Rendering *rendering, const char *what, Value value);

// These fail on a value of another kind.
TextSpan value_expect_string(Rendering *rendering, const char *what, Value value);
int64_t value_expect_integer(Rendering *rendering, const char *what, Value value);
