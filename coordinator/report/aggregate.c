#include "coordinator/report/aggregate.h"

#include "coordinator/report/measure.h"

#include <string.h>

// Positions below 16 share a band, and each later band is twice as wide as the one before.
enum { FIRST_BAND_BITS = 4, BANDS = 28 };

// One policy's totals. All but `failed` and `missing` cover the scored samples.
typedef struct {
    Measure measures[TASK_MAX_METRICS];
    Tally losses[BANDS];
    int64_t failed, missing, truncated, clamped, fell_back, untouched, most_bytes, most_prefill_bytes;
    Tally empty, capped, kept, prompt_tokens, bytes, prefill_bytes, policy_seconds, prefill_seconds;
} Series;

// The samples that have the same params.
typedef struct {
    Json *params;
    size_t count;
    Measure *measures; // by policy, then metric
} Cell;

struct Aggregate {
    const Json *heading;
    Json *params; // of a split: the one that its samples share
    size_t policy_count, metric_count;
    Metric metrics[TASK_MAX_METRICS];
    int64_t baseline; // -1 for none
    Series *series;
    GPtrArray *cells, *splits;                // in order of appearance
    GHashTable *cell_by_text, *split_by_text; // of their params
    Json *example;
};

static void free_cell(void *data) {
    Cell *cell = data;
    json_unref(cell->params);
    measures_clear(cell->measures, cell->count);
    g_free(cell->measures);
    g_free(cell);
}

Aggregate *aggregate_new(const Json *heading) {
    size_t policy_count = json_length(json_get(heading, "policies"));
    Aggregate *aggregate = g_new(Aggregate, 1);
    *aggregate = (Aggregate){.heading = heading,
                             .params = json_new_object(),
                             .policy_count = policy_count,
                             .metric_count = json_length(json_get(heading, "metrics")),
                             .baseline = json_int(json_get(heading, "baseline"), -1),
                             .series = g_new0(Series, policy_count),
                             .cells = g_ptr_array_new_with_free_func(free_cell),
                             .splits = g_ptr_array_new_with_free_func((GDestroyNotify)aggregate_free),
                             .cell_by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             .split_by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (size_t i = 0; i < aggregate->metric_count; i++)
        aggregate->metrics[i] = heading_metric(heading, i);
    return aggregate;
}

void aggregate_free(Aggregate *aggregate) {
    json_unref(aggregate->example);
    json_unref(aggregate->params);
    g_hash_table_unref(aggregate->cell_by_text);
    g_hash_table_unref(aggregate->split_by_text);
    g_ptr_array_unref(aggregate->cells);
    g_ptr_array_unref(aggregate->splits);
    for (size_t policy = 0; policy < aggregate->policy_count; policy++)
        measures_clear(aggregate->series[policy].measures, aggregate->metric_count);
    g_free(aggregate->series);
    g_free(aggregate);
}

static bool is_scored(const RecordView *record) {
    return record->whole.length && slice_is_null(record->error);
}

static Cell *cell_of(Aggregate *aggregate, const RecordView *record) {
    if (!slice_inside(record->params).length)
        return NULL;
    g_autofree char *text = g_strndup(record->params.text, record->params.length);
    Cell *cell = g_hash_table_lookup(aggregate->cell_by_text, text);
    if (!cell) {
        cell = g_new(Cell, 1);
        size_t count = aggregate->policy_count * aggregate->metric_count;
        *cell = (Cell){slice_parse(record->params), count, g_new0(Measure, count)};
        g_ptr_array_add(aggregate->cells, cell);
        g_hash_table_insert(aggregate->cell_by_text, g_steal_pointer(&text), cell);
    }
    return cell;
}

// Settles most outputs without decoding them.
static bool has_visible_ascii(JsonSlice escaped) {
    for (size_t i = 0; i < escaped.length; i++) {
        if (escaped.text[i] == '\\')
            i += i + 1 < escaped.length && escaped.text[i + 1] == 'u' ? strlen("u0000") : 1;
        else if (g_ascii_isgraph(escaped.text[i]))
            return true;
    }
    return false;
}

static bool is_blank(JsonSlice string) {
    if (has_visible_ascii(slice_inside(string)))
        return false;
    g_autoptr(Json) output = slice_parse(string);
    const char *text = json_string(output);
    while (text && *text && g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return !text || text == json_string(output) + json_length(output);
}

static void add_measures(Series *series, const RecordView *record) {
    double bytes = slice_number(record->kv_bytes, 0),
           prefill_bytes = slice_number(record->kv_bytes_prefill, 0);
    series->truncated += slice_is(record->truncated, "true");
    series->clamped += slice_is(record->clamped, "true");
    series->fell_back += slice_is(record->fell_back, "true");
    series->most_bytes = MAX(series->most_bytes, slice_int(record->kv_bytes, 0));
    series->most_prefill_bytes = MAX(series->most_prefill_bytes, slice_int(record->kv_bytes_prefill, 0));
    tally_add(&series->empty, slice_is_null(record->continuations) && is_blank(record->output));
    tally_add(&series->capped, slice_is(record->stop, "\"length\""));
    tally_add(&series->kept, slice_number(record->kept, 0));
    tally_add(&series->prompt_tokens, slice_number(record->prompt_tokens, 0));
    tally_add(&series->bytes, bytes);
    tally_add(&series->prefill_bytes, prefill_bytes);
    tally_add(&series->policy_seconds, slice_number(record->policy_work_s, 0));
    tally_add(&series->prefill_seconds, slice_number(record->shared_prefill_s, 0));
}

static void add_losses(Series *series, const RecordView *record) {
    uint64_t position = slice_int(record->prompt_tokens, 0);
    for (JsonSlice rest = slice_inside(record->output_logprobs); rest.length; position++) {
        int band = CLAMP((int)g_bit_storage(position) - FIRST_BAND_BITS, 0, BANDS - 1);
        tally_add(&series->losses[band], -slice_number(slice_take(&rest), 0));
    }
}

// A float is always spelt the same way. A null equals nothing.
static bool same_numbers(JsonSlice ours, JsonSlice theirs) {
    return slice_inside(ours).length && slice_equal(ours, theirs) && !memchr(ours.text, 'n', ours.length);
}

static void add_scores(Aggregate *aggregate, size_t policy, const RecordView *record,
                       const RecordView *baseline) {
    Series *series = &aggregate->series[policy];
    Cell *cell = cell_of(aggregate, record);
    baseline = baseline == record ? NULL : baseline;
    for (size_t i = 0; i < aggregate->metric_count; i++) {
        measure_add(&series->measures[i], aggregate->metrics[i], record, baseline);
        if (cell)
            measure_add(&cell->measures[policy * aggregate->metric_count + i], aggregate->metrics[i], record,
                        NULL);
    }
    series->untouched += baseline && same_numbers(record->output_logprobs, baseline->output_logprobs) &&
                         same_numbers(record->output_ids, baseline->output_ids);
    if (json_get(aggregate->heading, "loss_by_position"))
        add_losses(series, record);
}

static void add_records(Aggregate *aggregate, const RecordView *records) {
    bool has_baseline = aggregate->baseline >= 0 && is_scored(&records[aggregate->baseline]);
    const RecordView *baseline = has_baseline ? &records[aggregate->baseline] : NULL;
    if (!aggregate->example && baseline)
        aggregate->example = slice_parse(baseline->whole);
    for (size_t policy = 0; policy < aggregate->policy_count; policy++) {
        const RecordView *record = &records[policy];
        Series *series = &aggregate->series[policy];
        if (is_scored(record)) {
            add_measures(series, record);
            add_scores(aggregate, policy, record, baseline);
        } else if (record->whole.length) {
            series->failed++;
        } else {
            series->missing++;
        }
    }
}

static Aggregate *split_of(Aggregate *aggregate, const char *param, JsonSlice value) {
    g_autofree char *text = g_strdup_printf("%s:%.*s", param, (int)value.length, value.text);
    Aggregate *split = g_hash_table_lookup(aggregate->split_by_text, text);
    if (!split) {
        split = aggregate_new(aggregate->heading);
        json_set(split->params, param, slice_parse(value));
        g_ptr_array_add(aggregate->splits, split);
        g_hash_table_insert(aggregate->split_by_text, g_steal_pointer(&text), split);
    }
    return split;
}

void aggregate_add(Aggregate *aggregate, const RecordView *records) {
    add_records(aggregate, records);
    const Json *splits = json_get(aggregate->heading, "splits");
    JsonSlice params = {0};
    for (size_t policy = 0; !params.length && policy < aggregate->policy_count; policy++)
        params = records[policy].params;
    for (size_t i = 0; i < json_length(splits); i++) {
        const char *param = json_string(json_at(splits, i));
        JsonSlice value = param ? slice_get(params, param) : (JsonSlice){0};
        if (!slice_is_null(value))
            add_records(split_of(aggregate, param, value), records);
    }
}

static void set_mean(Json *fields, const char *name, const Tally *tally) {
    json_set(fields, name, json_new_double(tally_mean(tally)));
}

static void set_measures(Json *row, const Series *series) {
    set_mean(row, "empty_share", &series->empty);
    set_mean(row, "capped_share", &series->capped);
    json_set(row, "truncated", json_new_int(series->truncated));
    set_mean(row, "prompt_tokens", &series->prompt_tokens);
    set_mean(row, "kept", &series->kept);
    json_set(row, "clamped", json_new_int(series->clamped));
    json_set(row, "fell_back", json_new_int(series->fell_back));
    json_set(row, "untouched", json_new_int(series->untouched));
    set_mean(row, "kv_bytes", &series->bytes);
    json_set(row, "kv_bytes_max", json_new_int(series->most_bytes));
    set_mean(row, "kv_bytes_prefill", &series->prefill_bytes);
    json_set(row, "kv_bytes_prefill_max", json_new_int(series->most_prefill_bytes));
    json_set(row, "policy_work_total_s", json_new_float((float)series->policy_seconds.sum));
    json_set(row, "shared_prefill_total_s", json_new_float((float)series->prefill_seconds.sum));
}

static Json *describe_cells(const Aggregate *aggregate, size_t policy, size_t metric) {
    Json *cells = json_new_array();
    for (unsigned i = 0; i < aggregate->cells->len; i++) {
        const Cell *cell = aggregate->cells->pdata[i];
        Json *fields = json_append(cells, json_new_object());
        json_set(fields, "params", json_ref(cell->params));
        measure_describe(&cell->measures[policy * aggregate->metric_count + metric],
                         aggregate->metrics[metric], fields);
    }
    return cells;
}

static Json *describe_losses(const Series *series) {
    Json *bands = json_new_array();
    for (int band = 0; band < BANDS; band++) {
        int64_t end = INT64_C(1) << (FIRST_BAND_BITS + band);
        if (!series->losses[band].count)
            continue;
        Json *fields = json_append(bands, json_new_object());
        json_set(fields, "first", json_new_int(band ? end / 2 : 1));
        json_set(fields, "last", json_new_int(end - 1));
        set_mean(fields, "loss", &series->losses[band]);
        json_set(fields, "n", json_new_int(series->losses[band].count));
    }
    return bands;
}

static Json *describe_row(const Aggregate *aggregate, size_t policy, size_t metric, Verdicts *verdicts) {
    const Json *heading = aggregate->heading;
    const Series *series = &aggregate->series[policy];
    Json *row = json_new_object();
    json_set_from(row, heading, "model");
    json_set_from(row, heading, "task");
    json_set(row, "policy", json_ref(json_at(json_get(heading, "policies"), policy)));
    json_set(row, "params", json_ref(aggregate->params));
    json_set_from(row, heading, "protocol");
    json_set(row, "metric", json_new_string(aggregate->metrics[metric].name));
    json_set(row, "direction",
             json_new_string(aggregate->metrics[metric].form == METRIC_PERCENT ? "higher" : "lower"));
    measure_describe(&series->measures[metric], aggregate->metrics[metric], row);
    json_set(row, "failed", json_new_int(series->failed));
    json_set(row, "missing", json_new_int(series->missing));
    json_set(row, "partial", json_new_bool(series->failed || series->missing));
    json_set_from(row, heading, "limit");
    const Measure *measure = &series->measures[metric];
    if (measure->score_clusters.totals.totals.count < measure->scores.count)
        json_set(row, "contexts", json_new_int(measure->score_clusters.totals.totals.count));
    set_measures(row, series);
    verdicts_add(verdicts, row, measure_difference(measure, aggregate->metrics[metric]));
    json_set(row, "cells", describe_cells(aggregate, policy, metric));
    for (const char *const *key = (const char *const[]){"settings", "chat", "longbench", NULL}; *key; key++)
        if (json_get(heading, *key))
            json_set_from(row, heading, *key);
    if (json_get(heading, "loss_by_position") && metric == 0)
        json_set(row, "loss_by_position", describe_losses(series));
    return row;
}

// A sample that did not run has no params, so it may belong to any split.
static void add_rows(Json *rows, const Aggregate *part, const Aggregate *whole, Verdicts *verdicts) {
    for (size_t metric = 0; metric < part->metric_count; metric++) {
        for (size_t policy = 0; policy < part->policy_count; policy++) {
            Json *row = json_append(rows, describe_row(part, policy, metric, verdicts));
            if (whole->series[policy].missing)
                json_set(row, "partial", json_new_bool(true));
        }
    }
}

Json *aggregate_rows(const Aggregate *aggregate, Verdicts *verdicts) {
    Json *rows = json_new_array();
    const Json *params = json_get(aggregate->heading, "splits");
    add_rows(rows, aggregate, aggregate, verdicts);
    for (size_t i = 0; i < json_length(params); i++) {
        for (unsigned j = 0; j < aggregate->splits->len; j++) {
            const Aggregate *split = aggregate->splits->pdata[j];
            if (json_string_is(json_at(params, i), json_first(split->params).key))
                add_rows(rows, split, aggregate, verdicts);
        }
    }
    return rows;
}

Json *aggregate_example(const Aggregate *aggregate) {
    return aggregate->example;
}
