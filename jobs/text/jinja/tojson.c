// transformers' tojson filter: Python's json.dumps, which escapes neither HTML nor what lies beyond ASCII.
#include "jobs/text/jinja/builtins.h"

typedef struct {
    Rendering *rendering;
    GString *output;
    bool indented;
    int64_t indent;
} JsonWriter;

static void put(const JsonWriter *writer, const char *text) {
    rendering_write(writer->rendering, writer->output, span_of(text));
}

static void write_string(const JsonWriter *writer, TextSpan text) {
    g_autoptr(Json) string = json_new_string_len(text.data, text.length);
    g_autofree char *quoted = json_format(string);
    put(writer, quoted);
}

static void start_line(const JsonWriter *writer, int level) {
    if (!writer->indented)
        return;
    put(writer, "\n");
    for (int i = 0; i < level; i++)
        for (int64_t space = 0; space < writer->indent && !writer->rendering->error; space++)
            put(writer, " ");
}

static void write_value(const JsonWriter *writer, Value value, int level);

static void write_container(const JsonWriter *writer, Value container, int level) {
    bool is_map = container.kind == VALUE_MAP;
    put(writer, is_map ? "{" : "[");
    for (size_t i = 0; i < value_count(container) && !writer->rendering->error; i++) {
        if (i > 0)
            put(writer, writer->indented ? "," : ", ");
        start_line(writer, level + 1);
        if (is_map) {
            write_string(writer,
                         value_expect_string(writer->rendering, "a JSON key", value_at(container, i++)));
            put(writer, ": ");
        }
        write_value(writer, value_at(container, i), level + 1);
    }
    if (value_count(container))
        start_line(writer, level);
    put(writer, is_map ? "}" : "]");
}

static void write_value(const JsonWriter *writer, Value value, int level) {
    if (!rendering_enter(writer->rendering))
        return;
    if (value.kind == VALUE_LIST || value.kind == VALUE_MAP)
        write_container(writer, value, level);
    else if (value.kind == VALUE_STRING)
        write_string(writer, value.text);
    else if (value.kind == VALUE_INTEGER)
        rendering_write(writer->rendering, writer->output, value_text(writer->rendering, value));
    else if (value.kind == VALUE_BOOL)
        put(writer, value.number ? "true" : "false");
    else if (value.kind == VALUE_NONE)
        put(writer, "null");
    else
        value_refuse(writer->rendering, "tojson", value);
    rendering_leave(writer->rendering);
}

Value builtin_tojson(Rendering *rendering, const BuiltinCall *call) {
    Value ensure_ascii = call->arguments[0], indent = call->arguments[1];
    if (value_truth(ensure_ascii))
        return rendering_fail(rendering, "tojson's ensure_ascii is not implemented");
    JsonWriter writer = {rendering, rendering_buffer(rendering), indent.kind != VALUE_NONE, 0};
    if (writer.indented)
        writer.indent = value_expect_integer(rendering, "tojson's indent", indent);
    write_value(&writer, call->self, 0);
    return value_string(span_of_buffer(writer.output));
}
