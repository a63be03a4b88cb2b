#include "coordinator/report/result_row.h"

#include "coordinator/display/terminal.h"
#include "coordinator/store/timestamp.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *field_text(const Json *fields, const char *name) {
    return json_text_in(fields, name, "");
}

bool same_field(const Json *a, const Json *b, const char *name) {
    return json_equal(json_get(a, name), json_get(b, name));
}

bool row_covers_task(const Json *row) {
    return !json_has(row, "benchmark") && !json_has(row, "of") && !json_length(json_get(row, "params"));
}

Interval row_interval(const Json *row) {
    const Json *ends = json_get(row, "ci95");
    return (Interval){json_number(json_at(ends, 0), NAN), json_number(json_at(ends, 1), NAN)};
}

bool row_is_partial(const Json *row) {
    return json_flag(json_get(row, "partial"), false);
}

bool row_prefers_lower(const Json *row) {
    return json_string_is(json_get(row, "direction"), "lower");
}

bool rows_share_task(const Json *a, const Json *b) {
    return g_str_equal(field_text(a, "model"), field_text(b, "model")) &&
           g_str_equal(field_text(a, "task"), field_text(b, "task"));
}

static void append_part(GString *parts, const char *key, const Json *value) {
    g_autofree char *text = json_spell(value);
    if (value)
        g_string_append_printf(parts, "%s%s%s%s", parts->len ? ", " : "", key, *key ? "=" : "", text);
}

static GString *append_params(GString *parts, const Json *row) {
    for (JsonMember param = json_first(json_get(row, "params")); param.key; param = json_next(param))
        append_part(parts, param.key, param.value);
    return parts;
}

char *row_params(const Json *row) {
    return g_string_free(append_params(g_string_new(NULL), row), false);
}

char *row_task(const Json *row) {
    return g_strconcat(field_text(row, "model"), json_get(row, "model") ? " on " : "",
                       field_text(row, "task"), NULL);
}

char *row_point(const Json *row) {
    GString *parts = g_string_new(NULL);
    append_part(parts, "", json_get(row, "policy"));
    append_part(parts, "", json_get(row, "protocol"));
    append_params(parts, row);
    for (const char *const *key = (const char *const[]){"limit", "worker", "device", NULL}; *key; key++)
        append_part(parts, *key, json_get(row, *key));
    return g_string_free(parts, false);
}

char *row_extent(const Json *row) {
    int64_t n = json_int(json_get(row, "n"), 0);
    GString *text = g_string_new(row_is_partial(row) ? "partial: " : "");
    g_string_append_printf(text, "%" PRId64 " %s%s", n, json_has(row, "benchmark") ? "round" : "sample",
                           plural(n));
    if (row_is_partial(row))
        g_string_append_printf(text, ", %.0f failed, %.0f not run", json_number_in(row, "failed"),
                               json_number_in(row, "missing"));
    return g_string_free(text, false);
}

char *row_variant(const Json *row) {
    bool usual = json_string_is(json_get(row, "protocol"), "with_question");
    return g_strjoin("\n", field_text(row, "model"), field_text(row, "policy"),
                     usual ? NULL : field_text(row, "protocol"), NULL);
}

int64_t started_seconds(const Json *results) {
    int64_t started = 0;
    parse_time(field_text(results, "started"), &started);
    return started;
}
