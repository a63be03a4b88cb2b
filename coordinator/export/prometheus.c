// Prometheus's text format, as node_exporter's textfile collector reads it: gauges, with no timestamps.
#include "common/decimal.h"
#include "coordinator/display/terminal.h"
#include "coordinator/export/formats.h"
#include "coordinator/report/result_row.h"

#include <math.h>
#include <string.h>

static double value_of(const Json *row) {
    return json_number_in(row, "value");
}

static double low_of(const Json *row) {
    return row_interval(row).low;
}

static double high_of(const Json *row) {
    return row_interval(row).high;
}

static double count_of(const Json *row) {
    return json_number_in(row, "n");
}

static double partial_of(const Json *row) {
    return row_is_partial(row);
}

static double delta_of(const Json *row) {
    return json_number_in(json_get(row, "vs_full"), "delta");
}

static double verdict_of(const Json *row) {
    const Json *verdict = json_get(json_get(row, "vs_full"), "verdict");
    return verdict ? (double)(json_string_is(verdict, "better") - json_string_is(verdict, "worse")) : NAN;
}

static double cache_of(const Json *row) {
    return json_number_in(row, "kv_bytes");
}

static const struct {
    const char *name, *help;
    double (*read)(const Json *row); // NaN for a row that has none
} GAUGES[] = {
    {"result", "A score or a timing, in the units of its metric.", value_of},
    {"result_ci95_low", "The lower end of its 95% interval.", low_of},
    {"result_ci95_high", "The upper end of its 95% interval.", high_of},
    {"result_samples", "The samples or rounds that it covers.", count_of},
    {"result_partial", "1 if others failed or did not run.", partial_of},
    {"vs_full_delta", "Its paired difference from the full cache's.", delta_of},
    {"vs_full_verdict", "1 for better, 0 for no change and -1 for worse.", verdict_of},
    {"kv_cache_bytes", "The mean over samples of the most cache held while decoding.", cache_of},
};

static void append_label(GString *labels, const char *name, const char *text) {
    g_autofree char *shown = terminal_escape(text, strlen(text));
    g_autoptr(GString) value = g_string_new(shown);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    if (value->len)
        g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", name, value->str);
}

static char *labels_of(const char *of_run, const Json *row) {
    static const char *const keys[] = {"model", "task",   "policy", "protocol", "metric",
                                       "limit", "worker", "device", NULL};
    GString *labels = g_string_new(of_run);
    for (const char *const *key = keys; *key; key++) {
        g_autofree char *value = json_spell(json_get(row, *key));
        append_label(labels, *key, json_get(row, *key) ? value : "");
    }
    g_autofree char *params = row_params(row);
    append_label(labels, "params", params);
    return g_string_free(labels, false);
}

static void open_gauge(GString *text, const char *name, const char *help) {
    g_string_append_printf(text, "# HELP longhaul_%s %s\n# TYPE longhaul_%s gauge\n", name, help, name);
}

static void append_value(GString *text, const char *name, const char *labels, double value) {
    if (isfinite(value))
        g_string_append_printf(text, "longhaul_%s{%s} %s\n", name, labels, decimal_of_double(value).text);
}

static void append_gauge(GString *text, const char *name, const char *help, const char *labels,
                         double value) {
    open_gauge(text, name, help);
    append_value(text, name, labels, value);
}

char *export_prometheus(const Exported *run) {
    GString *text = g_string_new(NULL);
    g_autoptr(GString) of_run = g_string_new(NULL);
    append_label(of_run, "run", field_text(run->results, "name"));
    append_gauge(text, "run_complete", "1 if nothing failed or is left to run.", of_run->str,
                 json_flag(json_get(run->results, "complete"), false));
    append_gauge(text, "run_start_time_seconds", "When the run last started.", of_run->str,
                 (double)started_seconds(run->results));
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_length(run->rows); i++)
        g_ptr_array_add(labels, labels_of(of_run->str, json_at(run->rows, i)));
    for (size_t gauge = 0; gauge < G_N_ELEMENTS(GAUGES); gauge++) {
        open_gauge(text, GAUGES[gauge].name, GAUGES[gauge].help);
        for (unsigned i = 0; i < labels->len; i++)
            append_value(text, GAUGES[gauge].name, labels->pdata[i],
                         GAUGES[gauge].read(json_at(run->rows, i)));
    }
    return g_string_free(text, false);
}
