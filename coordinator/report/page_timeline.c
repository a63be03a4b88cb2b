#include "coordinator/report/page_timeline.h"

enum { SPANS_OF_ALL = 10000, FEWEST_SPANS = 8, MOST_SPANS = 200, PROGRESS_POINTS = 400 };

typedef struct {
    int64_t from, to;
} Period;

typedef struct {
    Json *fields;
    GArray *spans;
    int64_t results;
} Worker;

struct Timeline {
    GPtrArray *workers; // in order of appearance
    GHashTable *by_name;
    GString *name;
    GArray *finishes; // of int64_t
};

static void free_worker(void *data) {
    Worker *worker = data;
    json_unref(worker->fields);
    g_array_unref(worker->spans);
    g_free(worker);
}

Timeline *timeline_new(void) {
    Timeline timeline = {g_ptr_array_new_with_free_func(free_worker),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), g_string_new(NULL),
                         g_array_new(false, false, sizeof(int64_t))};
    return g_memdup2(&timeline, sizeof timeline);
}

void timeline_free(Timeline *timeline) {
    g_ptr_array_unref(timeline->workers);
    g_hash_table_unref(timeline->by_name);
    g_string_free(timeline->name, true);
    g_array_unref(timeline->finishes);
    g_free(timeline);
}

static Worker *worker_of(Timeline *timeline, const RecordView *record) {
    GString *name = g_string_truncate(timeline->name, 0);
    g_string_append_len(name, record->hosts.text, (gssize)record->hosts.length);
    g_string_append_len(name, record->group.text, (gssize)record->group.length);
    Worker *worker = g_hash_table_lookup(timeline->by_name, name->str);
    if (!worker) {
        worker = g_new(Worker, 1);
        *worker = (Worker){json_new_object(), g_array_new(false, false, sizeof(Period)), 0};
        json_set(worker->fields, "hosts", slice_parse(record->hosts));
        json_set(worker->fields, "group", slice_parse(record->group));
        json_set(worker->fields, "device", slice_parse(record->device));
        g_ptr_array_add(timeline->workers, worker);
        g_hash_table_insert(timeline->by_name, g_strdup(name->str), worker);
    }
    return worker;
}

static bool absorb(Period *span, Period other, int64_t longest_pause) {
    if (other.from > span->to + longest_pause || other.to + longest_pause < span->from)
        return false;
    *span = (Period){MIN(span->from, other.from), MAX(span->to, other.to)};
    return true;
}

void timeline_add(Timeline *timeline, const RecordView *record) {
    Period span = {slice_int(record->sent_ms, 0), slice_int(record->finished_ms, 0)};
    if (span.from <= 0 || span.to < span.from)
        return;
    Worker *worker = worker_of(timeline, record);
    GArray *spans = worker->spans;
    worker->results++;
    if (!spans->len || !absorb(&g_array_index(spans, Period, spans->len - 1), span, 0))
        g_array_append_val(spans, span);
    g_array_append_val(timeline->finishes, span.to);
}

// Also orders spans, by their start.
static int earliest_first(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static void close_pauses(GArray *sorted, int64_t longest_pause) {
    unsigned kept = 1;
    for (unsigned i = 1; i < sorted->len; i++)
        if (!absorb(&g_array_index(sorted, Period, kept - 1), g_array_index(sorted, Period, i),
                    longest_pause))
            g_array_index(sorted, Period, kept++) = g_array_index(sorted, Period, i);
    g_array_set_size(sorted, kept);
}

static void append_pair(Json *list, int64_t first, int64_t second) {
    Json *pair = json_append(list, json_new_array());
    json_append(pair, json_new_int(first));
    json_append(pair, json_new_int(second));
}

static Json *describe_worker(const Worker *worker, unsigned most_spans) {
    GArray *spans = worker->spans;
    g_array_sort(spans, earliest_first);
    close_pauses(spans, 0);
    int64_t busy = 0;
    for (unsigned i = 0; i < spans->len; i++)
        busy += g_array_index(spans, Period, i).to - g_array_index(spans, Period, i).from;
    for (int64_t pause = 1; spans->len > most_spans; pause *= 2)
        close_pauses(spans, pause);
    json_set(worker->fields, "results", json_new_int(worker->results));
    json_set(worker->fields, "busy_ms", json_new_int(busy));
    Json *list = json_set(worker->fields, "spans", json_new_array());
    for (unsigned i = 0; i < spans->len; i++)
        append_pair(list, g_array_index(spans, Period, i).from, g_array_index(spans, Period, i).to);
    return json_ref(worker->fields);
}

Json *timeline_workers(Timeline *timeline) {
    Json *workers = json_new_array();
    unsigned count = timeline->workers->len;
    for (unsigned i = 0; i < count; i++)
        json_append(workers, describe_worker(timeline->workers->pdata[i],
                                             CLAMP(SPANS_OF_ALL / count, FEWEST_SPANS, MOST_SPANS)));
    return workers;
}

Json *timeline_progress(Timeline *timeline) {
    Json *progress = json_new_array();
    GArray *finishes = timeline->finishes;
    g_array_sort(finishes, earliest_first);
    int64_t points = MIN(finishes->len, PROGRESS_POINTS);
    for (int64_t point = 1; point <= points; point++) {
        int64_t done = point * finishes->len / points;
        append_pair(progress, g_array_index(finishes, int64_t, done - 1), done);
    }
    return progress;
}
