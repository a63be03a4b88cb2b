#include "coordinator/dashboard/series.h"

#include <math.h>
#include <string.h>

enum { MODEL, TASK, POLICY, PROTOCOL, PARAMS, METRIC, LIMIT, DEVICE, PRIMARY, DIRECTION, LABEL_COUNT };
static const char *const LABELS[] = {"model",  "task",  "policy", "protocol", "params",
                                     "metric", "limit", "device", "primary",  "direction"};

static const struct {
    const char *name;
    Scale scale;
    bool lower_is_better, judged;
} METRICS[] = {
    {"ms", SCALE_TIME, true, true},
    {"ttft_s", SCALE_TIME, true, true},
    {"itl_s", SCALE_TIME, true, true},
    {"e2e_s", SCALE_TIME, true, true},
    {"tflops", SCALE_TIME, false, true},
    {"gb_per_s", SCALE_TIME, false, true},
    {"tokens_per_s", SCALE_TIME, false, true},
    {"prefill_tokens_per_s", SCALE_TIME, false, true},
    {"decode_tokens_per_s", SCALE_TIME, false, true},
    {"peak_memory_bytes", SCALE_OTHER, true, true},
    {"max_error", SCALE_OTHER, true, false}, // a wrong kernel fails its own row
    {"perplexity", SCALE_OTHER, true, true},
    {"word_perplexity", SCALE_OTHER, true, false},
    {"byte_perplexity", SCALE_OTHER, true, false},
    {"bits_per_byte", SCALE_OTHER, true, false},
    {"kl_divergence", SCALE_OTHER, true, true},
    {"effective_length", SCALE_OTHER, false, true},
    {NULL, SCALE_SCORE, false, true},
};

struct SeriesFinder {
    GPtrArray *series;
    GHashTable *by_text, *by_key;
    GString *text;
};

SeriesFinder *series_finder_new(GPtrArray *series) {
    SeriesFinder finder = {series, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new(g_str_hash, g_str_equal), g_string_new(NULL)};
    return g_memdup2(&finder, sizeof finder);
}

void series_finder_free(SeriesFinder *finder) {
    g_hash_table_unref(finder->by_text);
    g_hash_table_unref(finder->by_key);
    g_string_free(finder->text, true);
    g_free(finder);
}

void series_free(RunSeries *series) {
    json_unref(series->labels);
    g_free(series->subject);
    g_free(series->key);
    g_free(series->name);
    g_array_unref(series->points);
    g_free(series);
}

char *device_model(const char *device) {
    static const char *const sets[] = {" (sse2)", " (avx)", " (avx2)", " (avx512)", " (neon)", NULL};
    for (const char *const *set = sets; *set; set++)
        if (g_str_has_suffix(device, *set))
            return g_strndup(device, strlen(device) - strlen(*set));
    return g_strdup(device);
}

static Json *labels_of(const Json *row, const PastRun *run) {
    const Json *environment = json_get(run->header, "environment");
    Json *labels = json_new_object();
    for (int i = MODEL; i <= METRIC; i++)
        json_set_from(labels, row, LABELS[i]);
    bool own_limit = json_has(row, "limit") || json_has(row, "benchmark");
    json_set(labels, "limit", json_ref(json_get(own_limit ? row : environment, "limit")));
    const char *device = json_string(json_get(row, "device"));
    g_autofree char *model = device ? device_model(device) : NULL;
    json_set(labels, "device",
             json_new_string(json_length(json_get(environment, "devices")) > 1 ? model : NULL));
    return labels;
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const JsonMember *)a)->key, ((const JsonMember *)b)->key);
}

static char *subject_of(const Json *labels, const Setup *setup) {
    g_autoptr(Json) parts = json_new_array();
    g_autoptr(GArray) params = g_array_new(false, false, sizeof(JsonMember));
    json_append(parts, json_new_string(setup->job_name));
    for (int i = MODEL; i <= METRIC; i++)
        if (i != PARAMS)
            json_append(parts, json_ref(json_get(labels, LABELS[i])));
    for (JsonMember param = json_first(json_get(labels, "params")); param.key; param = json_next(param))
        g_array_append_val(params, param);
    g_array_sort(params, by_key);
    for (unsigned i = 0; i < params->len; i++) {
        json_append(parts, json_new_string(g_array_index(params, JsonMember, i).key));
        json_append(parts, json_ref(g_array_index(params, JsonMember, i).value));
    }
    return json_format(parts);
}

static void append_label(GString *name, const char *key, const Json *value) {
    if (!value)
        return;
    g_autofree char *text = json_spell(value);
    g_string_append_printf(name, "%s%s%s%s", name->len ? " " : "", key ? key : "", key ? "=" : "", text);
}

static char *name_of(const Json *labels) {
    static const int words[] = {TASK, METRIC, POLICY, PROTOCOL, MODEL, DEVICE};
    GString *name = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        append_label(name, NULL, json_get(labels, LABELS[words[i]]));
    for (JsonMember param = json_first(json_get(labels, "params")); param.key; param = json_next(param))
        append_label(name, param.key, param.value);
    append_label(name, "limit", json_get(labels, "limit"));
    return g_string_free(name, false);
}

static void set_traits(RunSeries *series, const Json *row) {
    size_t i = 0;
    while (METRICS[i].name && !json_string_is(json_get(row, "metric"), METRICS[i].name))
        i++;
    const Json *direction = json_get(row, "direction");
    series->scale = METRICS[i].name || !json_has(row, "benchmark") ? METRICS[i].scale : SCALE_TIME;
    series->lower_is_better = direction ? json_string_is(direction, "lower") : METRICS[i].lower_is_better;
    series->sampled = series->scale != SCALE_TIME && !json_has(row, "benchmark");
    series->judged =
        series->scale == SCALE_TIME ? json_flag(json_get(row, "primary"), true) : METRICS[i].judged;
}

static RunSeries *series_of_row(SeriesFinder *finder, const PastRun *run, const Json *row) {
    g_autoptr(Json) labels = labels_of(row, run);
    g_autofree char *subject = subject_of(labels, run->setup);
    g_autofree char *limit = json_format(json_get(labels, "limit"));
    g_autofree char *device = json_format(json_get(labels, "device"));
    g_autofree char *key = g_strjoin(" ", subject, limit, device, run->setup->hardware, NULL);
    RunSeries *series = g_hash_table_lookup(finder->by_key, key);
    if (series)
        return series;
    series = g_new(RunSeries, 1);
    *series = (RunSeries){.setup = run->setup,
                          .labels = json_ref(labels),
                          .subject = g_steal_pointer(&subject),
                          .key = g_steal_pointer(&key),
                          .name = name_of(labels),
                          .points = g_array_new(false, false, sizeof(Point))};
    set_traits(series, row);
    g_ptr_array_add(finder->series, series);
    g_hash_table_insert(finder->by_key, series->key, series);
    return series;
}

static RunSeries *find_series(SeriesFinder *finder, const PastRun *run, JsonSlice row,
                              const JsonSlice *labels) {
    g_string_printf(finder->text, "%u %" G_GINT64_FORMAT, run->setup->index,
                    json_int(json_get(json_get(run->header, "environment"), "limit"), 0));
    for (int i = 0; i < LABEL_COUNT; i++)
        g_string_append_len(g_string_append_c(finder->text, ','), labels[i].text, (gssize)labels[i].length);
    RunSeries *series = g_hash_table_lookup(finder->by_text, finder->text->str);
    if (!series) {
        g_autoptr(Json) parsed = slice_parse(row);
        series = series_of_row(finder, run, parsed);
        g_hash_table_insert(finder->by_text, g_strdup(finder->text->str), series);
    }
    return series;
}

// Workers are numbered anew, and a cluster lends other hosts, each night. So a point is their mean.
static void pool(Point *point, Point other) {
    point->partial |= other.partial || isnan(point->value) || isnan(other.value);
    point->value += (other.value - point->value) / ++point->workers;
    point->low = fmin(point->low, other.low);
    point->high = fmax(point->high, other.high);
    point->n += other.n;
}

void series_add_row(SeriesFinder *finder, PastRun *run, JsonSlice row) {
    JsonSlice labels[LABEL_COUNT] = {0}, value = {0}, interval = {0}, n = {0}, failed = {0}, partial = {0};
    SliceField fields[LABEL_COUNT + 5] = {[LABEL_COUNT] = {"value", &value},
                                          {"ci95", &interval},
                                          {"n", &n},
                                          {"failed", &failed},
                                          {"partial", &partial}};
    for (int i = 0; i < LABEL_COUNT; i++)
        fields[i] = (SliceField){LABELS[i], &labels[i]};
    slice_pick(row, fields, G_N_ELEMENTS(fields));
    RunSeries *series = find_series(finder, run, row, labels);
    Point point = {.run = run,
                   .value = slice_number(value, NAN),
                   .n = slice_int(n, 0),
                   .workers = 1,
                   .partial = slice_is(partial, "true") || slice_int(failed, 0) > 0};
    interval = slice_inside(interval);
    point.low = slice_number(slice_take(&interval), NAN);
    point.high = slice_number(slice_take(&interval), NAN);
    if (series->scale == SCALE_TIME && series->judged && !(point.value > 0))
        point.value = NAN, point.partial = true;
    run->failed_rows += point.partial;
    if (series->points->len && newest_point(series)->run == run)
        pool(&g_array_index(series->points, Point, series->points->len - 1), point);
    else
        g_array_append_val(series->points, point);
}
