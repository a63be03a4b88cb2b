#include "coordinator/report/timing_rows.h"

#include "common/measurement.h"
#include "coordinator/report/gpu_readings.h"
#include "coordinator/report/result_row.h"
#include "coordinator/report/statistics.h"
#include "coordinator/report/timing_metrics.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A worker is slow only if it loses this much, however certain a smaller loss is.
static const double SLOW_RATIO = 1.05;

static GArray *new_values(void) {
    return g_array_new(false, false, sizeof(double));
}

static const Json *measured_of(const Json *record) {
    return json_get(record, "measured");
}

static Json *failure_of(const Json *record) {
    return json_get(json_get(record, "result"), "error");
}

static const TimingMetric *metrics_of(const Json *series) {
    return timing_metrics(json_string(json_get(series, "benchmark")));
}

// Appends the round's iterations to `all`, and returns their combined value.
static double round_value(const TimingMetric *metric, const Json *series, const Json *record, GArray *all) {
    guint first = all->len;
    timing_values(metric, measured_of(record), json_get(series, "params"), all);
    return all->len > first
               ? timing_combine(metric->form, &g_array_index(all, double, first), all->len - first)
               : NAN;
}

void timing_sort(GArray *values) {
    g_array_sort(values, reals_ascending);
}

// Interpolates linearly, as NumPy and benchmark_v2 do.
static double quantile(const GArray *sorted, double share) {
    if (!sorted->len)
        return NAN;
    double position = share * (sorted->len - 1);
    guint below = (guint)position, above = MIN(below + 1, sorted->len - 1);
    double low = g_array_index(sorted, double, below), high = g_array_index(sorted, double, above);
    return low + (position - below) * (high - low);
}

// Student's, on the rounds' times. A rate gets the same relative width as its time.
static Json *interval_of(TimingForm form, const GArray *rounds, double value) {
    if (form == TIMING_LARGEST || rounds->len < 2)
        return NULL;
    RateTally times = {0};
    for (guint i = 0; i < rounds->len; i++) {
        double round = g_array_index(rounds, double, i);
        rate_add(&times, form == TIMING_RATE ? 1 / round : round, 1);
    }
    double reach = value * (rate_interval(&times).high / rate_mean(&times) - 1);
    Json *interval = json_new_array();
    json_append(interval, json_new_double(fmax(0, value - reach)));
    json_append(interval, json_new_double(value + reach));
    return interval;
}

static void set_statistics(Json *row, const TimingMetric *metric, const Json *series, const Json *records) {
    g_autoptr(GArray) all = new_values(), rounds = new_values();
    Json *listed = json_new_array();
    for (size_t i = 0; i < json_length(records); i++) {
        double value = round_value(metric, series, json_at(records, i), all);
        if (isnan(value))
            continue;
        g_array_append_val(rounds, value);
        json_append(listed, json_new_double(value));
    }
    timing_sort(all);
    double value = timing_combine(metric->form, (const double *)rounds->data, rounds->len);
    json_set(row, "metric", json_new_string(metric->name));
    json_set(row, "value", json_new_double(value));
    json_set(row, "ci95", interval_of(metric->form, rounds, value));
    json_set(row, "n", json_new_int(rounds->len));
    json_set(row, "direction", json_new_string(metric->form == TIMING_RATE ? "higher" : "lower"));
    json_set(row, "primary", json_new_bool(metric->form == TIMING_TIME));
    json_set(row, "rounds", listed);
    json_set(row, "median", json_new_double(quantile(all, 0.5)));
    json_set(row, "p95", json_new_double(quantile(all, metric->form == TIMING_RATE ? 0.05 : 0.95)));
    json_set(row, "iterations", json_new_int(all->len));
}

static void describe_places(Json *facts, const Json *records) {
    g_autoptr(Json) hosts = json_new_object(), cards = json_new_object();
    for (size_t i = 0; i < json_length(records); i++) {
        const Json *record = json_at(records, i), *hardware = json_get(measured_of(record), "hardware");
        const char *list = json_string(json_get(json_get(record, "work"), "hosts"));
        g_auto(GStrv) names = g_strsplit(list ? list : "", ",", -1);
        for (char **name = names; *name; name++)
            json_set(hosts, *name, NULL);
        g_autofree char *card = g_strjoin(" ", "", json_string(json_get(hardware, "host")),
                                          json_string(json_get(hardware, "card")), NULL);
        if (hardware)
            json_set(cards, card, NULL);
    }
    json_set(facts, "hosts", json_new_keys(hosts));
    json_set(facts, "cards", json_new_int((int64_t)json_length(cards)));
}

static double mean_ceiling(const Json *records, const char *name) {
    Tally ceilings = {0};
    for (size_t i = 0; i < json_length(records); i++) {
        const Json *ceiling = json_get(json_get(measured_of(json_at(records, i)), "ceilings"), name);
        if (json_is_number(ceiling))
            tally_add(&ceilings, json_number(ceiling, NAN));
    }
    return tally_mean(&ceilings);
}

static double value_of(const Json *row) {
    return json_number(json_get(row, "value"), NAN);
}

// The ceiling that the point comes closer to is the one that bounds it.
static void describe_bound(Json *facts, const Json *summary, const Json *records) {
    double tflops = mean_ceiling(records, "flops_per_s") / 1e12;
    double gb_per_s = mean_ceiling(records, "bytes_per_s") / 1e9;
    double compute = value_of(json_get(summary, "tflops")) / tflops;
    double memory = value_of(json_get(summary, "gb_per_s")) / gb_per_s;
    if (!isfinite(compute + memory))
        return;
    json_set(facts, "bound", json_new_string(compute >= memory ? "compute" : "memory"));
    json_set(facts, "ceiling_share", json_new_double(fmax(compute, memory)));
    Json *ceilings = json_set(facts, "ceilings", json_new_object());
    json_set(ceilings, "tflops", json_new_double(tflops));
    json_set(ceilings, "gb_per_s", json_new_double(gb_per_s));
    json_set(ceilings, "tflops_share", json_new_double(compute));
    json_set(ceilings, "gb_per_s_share", json_new_double(memory));
}

static bool is_eager(const Json *params) {
    return json_string_is(json_get(params, "attention"), "eager") ||
           json_string_is(json_get(params, "implementation"), "eager");
}

// Says where the thing that was timed is not what its name suggests.
static Json *caveats_of(const Json *series, const Json *measured) {
    const Json *params = json_get(series, "params");
    const char *change = json_flag(json_get(measured, "fell_back"), false) ? "fell back to another rule"
                         : json_flag(json_get(measured, "clamped"), false) ? "kept more than asked (clamped)"
                                                                           : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if (is_eager(params))
        g_string_append(text, "eager is longhaul's own plain kernel, not PyTorch's");
    if (json_string_is(json_get(params, "dtype"), FP8_NAME))
        g_string_append(text, FP8_NAME "'s time and error include rounding its inputs from " FP8_GIVEN_AS);
    if (change)
        g_string_append_printf(text, "%s%s %s at %" PRId64 " tokens", text->len ? "; " : "",
                               json_string(json_get(series, "policy")), change,
                               json_int(json_get(params, "sequence_length"), 0));
    return json_new_string(text->len ? text->str : NULL);
}

// What all the point's rows have in common.
static Json *describe_rounds(const Json *series, const Json *records, const char *device, int64_t missing) {
    const Json *measured = NULL;
    Json *failure = NULL;
    int64_t failed = 0;
    g_autoptr(Json) readings = json_new_array();
    for (size_t i = 0; i < json_length(records); i++) {
        const Json *record = json_at(records, i);
        measured = measured ? measured : measured_of(record);
        failure = failure ? failure : failure_of(record);
        failed += !measured_of(record);
        json_append(readings, json_ref(json_get(measured_of(record), "gpu")));
    }
    Json *facts = json_new_object();
    json_set(facts, "failed", json_new_int(failed));
    json_set(facts, "missing", json_new_int(missing));
    json_set(facts, "partial", json_new_bool(failed || missing));
    json_set(facts, "error", json_ref(failure));
    json_set(facts, "vs_full", NULL);
    json_set_from(facts, measured, "kernel");
    json_set_from(facts, measured, "timer");
    json_set(facts, "note", caveats_of(series, measured));
    json_set(facts, "device", json_new_string(device));
    describe_places(facts, records);
    json_set(facts, "gpu", gpu_readings_merge(readings));
    return facts;
}

static Json *summarise(const Json *series, const Json *records, const char *device, int64_t missing) {
    Json *summary = json_new_object();
    for (const TimingMetric *metric = metrics_of(series); metric->name; metric++) {
        if (!timing_applies(metric, json_get(series, "params")))
            continue;
        Json *row = json_set(summary, metric->name, json_new_object());
        json_set_all(row, series);
        set_statistics(row, metric, series, records);
    }
    g_autoptr(Json) facts = describe_rounds(series, records, device, missing);
    describe_bound(facts, summary, records);
    for (JsonMember row = json_first(summary); row.key; row = json_next(row))
        json_set_all(row.value, facts);
    return summary;
}

Json *timing_records_by_device(const Json *records) {
    Json *by_device = json_new_object();
    for (size_t i = 0; i < json_length(records); i++) {
        Json *record = json_at(records, i);
        const char *device = json_string(json_get(record, "device"));
        if (device)
            json_append(json_child(by_device, device, json_new_array), json_ref(record));
    }
    return by_device;
}

void timing_summarise(Json *summaries, const Json *series, const Json *records) {
    g_autoptr(Json) by_device = timing_records_by_device(records);
    int64_t missing = 0;
    for (size_t i = 0; i < json_length(records); i++)
        missing += !json_string(json_get(json_at(records, i), "device"));
    if (!json_length(by_device))
        json_append(summaries, summarise(series, NULL, NULL, missing));
    for (JsonMember device = json_first(by_device); device.key; device = json_next(device))
        json_append(summaries, summarise(series, device.value, device.key, missing));
}

bool same_point(const Json *a, const Json *b) {
    return same_field(a, b, "params") && same_field(a, b, "policy") && same_field(a, b, "model") &&
           same_field(a, b, "task");
}

static int fastest_first(const void *a, const void *b) {
    return reals_ascending(&(double){value_of(*(Json *const *)a)}, &(double){value_of(*(Json *const *)b)});
}

// Asking that the two intervals do not even touch keeps false alarms rare over many points and workers.
static void mark_slow(const Json *summaries, size_t first, size_t end, const char *metric) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (size_t i = first; i < end; i++) {
        Json *row = json_get(json_at(summaries, i), metric);
        if (json_get(row, "worker") && json_get(row, "value") && json_flag(json_get(row, "primary"), false))
            g_ptr_array_add(rows, row);
    }
    g_ptr_array_sort(rows, fastest_first);
    for (guint i = 0; rows->len > 1 && i < rows->len; i++) {
        Json *row = rows->pdata[i], *median = rows->pdata[(rows->len - 1) / 2];
        double ratio = value_of(row) / value_of(median);
        json_set(row, "vs_median_worker", json_new_double(ratio));
        json_set(row, "slow",
                 json_new_bool(ratio >= SLOW_RATIO && row_interval(row).low > row_interval(median).high));
    }
}

void timing_mark_slow_workers(const Json *summaries) {
    for (size_t first = 0, end = 0; first < json_length(summaries); first = end) {
        const Json *summary = json_at(summaries, first);
        while (end < json_length(summaries) &&
               same_point(json_first(summary).value, json_first(json_at(summaries, end)).value))
            end++;
        for (JsonMember row = json_first(summary); row.key; row = json_next(row))
            mark_slow(summaries, first, end, row.key);
    }
}

void timing_note_hardware(Json *set, const Json *record) {
    Json *hardware = json_get(measured_of(record), "hardware");
    g_autofree char *text = json_format(hardware);
    if (hardware && !json_has(set, text))
        json_set(set, text, json_ref(hardware));
}

Json *timing_sample_line(const Json *series, int number, const Json *record) {
    Json *line = json_new_object();
    json_set_all(line, series);
    json_set(line, "id", json_new_int(number));
    // Every line of the file has these, though a timing keeps no output.
    bool generates = json_get(series, "model") != NULL;
    json_set(line, "prompt_tokens",
             generates ? json_ref(json_get(json_get(series, "params"), "sequence_length")) : json_new_int(0));
    json_set(line, "truncated", json_new_bool(false));
    json_set(line, "output", json_new_string(""));
    json_set(line, "output_ids", json_new_array());
    json_set(line, "output_logprobs", json_new_array());
    json_set(line, "stop", json_new_string(measured_of(record) ? "timed" : "error"));
    json_set(line, "kv_bytes", json_new_int(json_int(json_get(measured_of(record), "kv_bytes"), 0)));
    json_set(line, "kv_bytes_prefill", NULL);
    json_set(line, "error", json_ref(failure_of(record)));
    Json *scores = json_set(line, "scores", json_new_object());
    g_autoptr(GArray) all = new_values();
    for (const TimingMetric *metric = metrics_of(series); metric->name; metric++) {
        double value = round_value(metric, series, record, all);
        if (!isnan(value))
            json_set(scores, metric->name, json_new_double(value));
    }
    json_set_from(line, record, "measured");
    return line;
}
