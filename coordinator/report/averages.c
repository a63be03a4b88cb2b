#include "coordinator/report/averages.h"

#include "coordinator/report/measure.h"
#include "coordinator/report/result_row.h"

#include <math.h>

static const char *const LABELS[] = {"model", "task", "policy", "params", "protocol", NULL};
static const char *const SUMMED[] = {"n",       "failed",    "missing",   "truncated",
                                     "clamped", "fell_back", "untouched", NULL};
static const char *const AVERAGED[] = {"empty_share", "capped_share",     "kept", "prompt_tokens",
                                       "kv_bytes",    "kv_bytes_prefill", NULL};

// Both levels keep their order of appearance.
struct Averages {
    Json *members; // {[model, protocol, name, params]: {policy: [{entry, row}]}}
};

Averages *averages_new(void) {
    Averages averages = {json_new_object()};
    return g_memdup2(&averages, sizeof averages);
}

void averages_free(Averages *averages) {
    json_unref(averages->members);
    g_free(averages);
}

// The list for a row's model, protocol, split and policy under this name.
static Json *list_for(Json *tree, const Json *row, Json *name) {
    g_autoptr(Json) labels = json_new_array();
    json_append(labels, json_ref(json_get(row, "model")));
    json_append(labels, json_ref(json_get(row, "protocol")));
    json_append(labels, json_ref(name));
    json_append(labels, json_ref(json_get(row, "params")));
    g_autofree char *key = json_format(labels);
    return json_child(json_child(tree, key, json_new_object), json_string(json_get(row, "policy")),
                      json_new_array);
}

static void add_member(Json *tree, Json *entry, const char *name, Json *row) {
    Json *member = json_append(list_for(tree, row, json_get(entry, name)), json_new_object());
    json_set(member, "entry", json_ref(entry));
    json_set(member, "row", json_ref(row));
}

void averages_add(Averages *averages, const Json *heading, const Json *rows) {
    const Json *entries = json_get(heading, "averages");
    for (size_t i = 0; i < json_length(entries); i++) {
        for (size_t j = 0; j < json_length(rows); j++) {
            Json *row = json_at(rows, j);
            if (json_get(row, "value") && json_string(json_get(json_at(entries, i), "task")) &&
                json_string_is(json_get(row, "metric"), heading_metric(heading, 0).name))
                add_member(averages->members, json_at(entries, i), "task", row);
        }
    }
}

static Json *entry_at(const Json *members, size_t index, const char *key) {
    return json_get(json_get(json_at(members, index), "entry"), key);
}

static Json *row_at(const Json *members, size_t index) {
    return json_get(json_at(members, index), "row");
}

static double weight_at(const Json *members, size_t index) {
    return 1 / json_number(entry_at(members, index, "share"), INFINITY);
}

typedef struct {
    double value, weight;
    Interval interval;
    int64_t count;
} Combined;

// The tasks are independent, so the weighted distances to their intervals' ends add as variances do. `inner`
// is NULL, or the field of each row that holds the estimate.
static Combined combine(const Json *members, const char *inner, const char *key) {
    Combined sum = {0};
    for (size_t i = 0; i < json_length(members); i++) {
        const Json *fields = inner ? json_get(row_at(members, i), inner) : row_at(members, i);
        double weight = weight_at(members, i), value = json_number(json_get(fields, key), NAN);
        sum.value += weight * value;
        sum.weight += weight;
        sum.count += json_int(json_get(fields, "n"), 0);
        sum.interval.low += pow(weight * (value - row_interval(fields).low), 2);
        sum.interval.high += pow(weight * (value - row_interval(fields).high), 2);
    }
    sum.interval = (Interval){sum.value - sqrt(sum.interval.low), sum.value + sqrt(sum.interval.high)};
    return sum;
}

// An average shows every setting of its tasks.
static void merge_settings(Json *row, const Json *settings) {
    for (JsonMember setting = json_first(settings); setting.key; setting = json_next(setting)) {
        Json *merged = json_child(row, "settings", json_new_object);
        bool agrees =
            !json_get(merged, setting.key) || json_equal(json_get(merged, setting.key), setting.value);
        json_set(merged, setting.key, agrees ? json_ref(setting.value) : json_new_string("varies"));
    }
}

static Json *new_row(const Json *members, const char *name, const char *metric) {
    Json *row = json_new_object(), *tasks = json_new_array(), *limit = NULL;
    bool partial = false;
    for (const char *const *label = LABELS; *label; label++)
        json_set_from(row, row_at(members, 0), *label);
    json_set(row, "task", json_ref(entry_at(members, 0, name)));
    json_set(row, "metric", json_new_string(metric));
    json_set(row, "direction", json_new_string("higher"));
    for (const char *const *key = SUMMED; *key; key++) {
        int64_t sum = 0;
        for (size_t i = 0; i < json_length(members); i++)
            sum += json_int(json_get(row_at(members, i), *key), 0);
        json_set(row, *key, json_new_int(sum));
    }
    for (size_t i = 0; i < json_length(members); i++) {
        Json *own = json_get(row_at(members, i), "limit");
        limit = json_int(own, INT64_MAX) < json_int(limit, INT64_MAX) ? own : limit;
        merge_settings(row, json_get(row_at(members, i), "settings"));
        partial |= row_is_partial(row_at(members, i));
        json_append(tasks, json_ref(json_get(row_at(members, i), "task")));
    }
    json_set(row, "partial", json_new_bool(partial));
    json_set(row, "limit", json_ref(limit));
    json_set(row, "of", tasks);
    return row;
}

static Json *average_row(const Json *members, Verdicts *verdicts) {
    Combined score = combine(members, NULL, "value"), change = combine(members, "vs_full", "delta");
    if (fabs(score.weight - 1) > 1e-9)
        return NULL;
    Json *row = new_row(members, "task", "average");
    json_set(row, "value", json_new_double(score.value));
    json_set(row, "ci95", describe_interval(score.interval));
    verdicts_add(verdicts, row,
                 (Difference){.pairs = isnan(change.value) ? 0 : change.count,
                              .mean = change.value,
                              .interval = change.interval,
                              .estimate = interval_estimate(change.value, change.interval)});
    for (const char *const *key = AVERAGED; *key; key++)
        json_set(row, *key, json_new_double(combine(members, NULL, *key).value));
    return row;
}

static Json *effective_length_row(const Json *members) {
    int64_t passed = 0, longest = 0;
    for (size_t i = 0; i < json_length(members); i++) {
        int64_t length = json_int(entry_at(members, i, "length"), 0);
        longest = MAX(longest, length);
        if (json_number(json_get(row_at(members, i), "value"), 0) >
            json_number(entry_at(members, i, "threshold"), NAN))
            passed = MAX(passed, length);
    }
    Json *row = new_row(members, "series", "effective_length");
    json_set(row, "value", json_new_int(passed));
    json_set(row, "ci95", NULL);
    json_set(row, "vs_full", NULL);
    json_set(row, "threshold", json_ref(entry_at(members, 0, "threshold")));
    json_set(row, "longest_tested", json_new_int(longest));
    return row;
}

Json *averages_rows(const Averages *averages, Verdicts *verdicts) {
    Json *rows = json_new_array();
    g_autoptr(Json) series = json_new_object();
    for (JsonMember average = json_first(averages->members); average.key; average = json_next(average)) {
        for (JsonMember policy = json_first(average.value); policy.key; policy = json_next(policy)) {
            Json *row = average_row(policy.value, verdicts);
            if (row)
                json_append(rows, row);
            if (row && json_string(entry_at(policy.value, 0, "series")))
                add_member(series, json_get(json_at(policy.value, 0), "entry"), "series", row);
        }
    }
    for (JsonMember each = json_first(series); each.key; each = json_next(each))
        for (JsonMember policy = json_first(each.value); policy.key; policy = json_next(policy))
            json_append(rows, effective_length_row(policy.value));
    return rows;
}
