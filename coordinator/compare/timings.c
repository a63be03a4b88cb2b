#include "coordinator/compare/timings.h"

#include "coordinator/store/folder.h"

#include <math.h>
#include <string.h>

static const char *const POINT[] = {"model", "task", "policy", "params", "metric", NULL};
static const char *const SERIES[] = {"model", "task", "metric", NULL};
static const char *const TASK[] = {"model", "task", NULL};
static const char *const PLACE[] = {"device", "hosts", NULL};

// The points that share a geometric mean.
typedef struct {
    const Json *like;
    GArray *timings[SIDES];
} Series;

typedef struct {
    Comparison *comparison;
    double run_noise[SIDES];
    GPtrArray *series; // in order of appearance
    GHashTable *series_by_key;
    bool several_cards[SIDES];
} Timings;

static void free_series(void *data) {
    Series *series = data;
    g_array_unref(series->timings[RUN_A]);
    g_array_unref(series->timings[RUN_B]);
    g_free(series);
}

// The other rows of a point are these timings in other units, or are not timings.
static bool is_primary(const Json *row) {
    return json_has(row, "benchmark") && json_flag(json_get(row, "primary"), false);
}

static bool check_rounds(const ComparedRun *run, GError **error) {
    const Json *rows = json_get(run->results, "results");
    for (size_t i = 0; i < json_length(rows); i++) {
        const Json *rounds = is_primary(json_at(rows, i)) ? json_get(json_at(rows, i), "rounds") : NULL;
        for (size_t j = 0; j < json_length(rounds); j++)
            if (!isnormal(json_number(json_at(rounds, j), 0)) || json_number(json_at(rounds, j), 0) < 0)
                return bad_input(error, "%s/" RESULTS_FILE ": round %zu of row %zu is not a positive number",
                                 run->folder, j + 1, i + 1);
    }
    return true;
}

// The value that all these rows have for the param, or NULL.
static const char *only_value(const Json *rows, const char *param) {
    const char *value = json_string(json_get(json_get(json_at(rows, 0), "params"), param));
    for (size_t i = 1; value && i < json_length(rows); i++)
        if (!json_string_is(json_get(json_get(json_at(rows, i), "params"), param), value))
            return NULL;
    return value;
}

// Where each run timed a task in one way, such as its card's own dtype, the points are still the same ones.
// Both runs' rows get a value that names the two ways.
static void align_param(Comparison *comparison, const Json *task, const char *param) {
    const char *a = only_value(json_at(task, RUN_A), param), *b = only_value(json_at(task, RUN_B), param);
    if (!a || !b || strcmp(a, b) == 0)
        return;
    comparison_note(comparison, "The %s of %s is %s in A and %s in B.", param,
                    json_string(json_get(json_at(json_at(task, RUN_B), 0), "task")), a, b);
    g_autofree char *both = g_strdup_printf("%s->%s", a, b);
    for (Side side = RUN_A; side < SIDES; side++)
        for (size_t i = 0; i < json_length(json_at(task, side)); i++)
            json_set(json_get(json_at(json_at(task, side), i), "params"), param, json_new_string(both));
}

static void align_params(Comparison *comparison) {
    static const char *const ways[] = {"dtype", "implementation", "attention", NULL};
    g_autoptr(Json) tasks = comparison_match(comparison, comparison_rows(comparison, RUN_A),
                                             comparison_rows(comparison, RUN_B), is_primary, TASK);
    for (JsonMember task = json_first(tasks); task.key; task = json_next(task))
        for (const char *const *way = ways; *way; way++)
            align_param(comparison, task.value, *way);
}

// What one run has of a point, over one or more workers.
typedef struct {
    GArray *rounds;
    int64_t lost; // rounds that failed or did not run
    int64_t cards;
    const char *error;
} Pool;

static Pool pool_of(const Json *rows) {
    Pool pool = {.rounds = g_array_new(false, false, sizeof(double))};
    for (size_t i = 0; i < json_length(rows); i++) {
        const Json *row = json_at(rows, i), *rounds = json_get(row, "rounds");
        for (size_t j = 0; j < json_length(rounds); j++)
            g_array_append_vals(pool.rounds, &(double){json_number(json_at(rounds, j), NAN)}, 1);
        pool.lost += json_int(json_get(row, "failed"), 0) + json_int(json_get(row, "missing"), 0);
        pool.cards += json_int(json_get(row, "cards"), 1);
        pool.error = pool.error ? pool.error : json_string(json_get(row, "error"));
    }
    return pool;
}

static void pool_clear(Pool *pool) {
    g_array_unref(pool->rounds);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pool, pool_clear)

static Series *series_of(Timings *timings, const Json *row) {
    g_autofree char *key = comparison_key(timings->comparison, row, SERIES);
    Series *series = g_hash_table_lookup(timings->series_by_key, key);
    if (!series) {
        series = g_new(Series, 1);
        *series = (Series){
            row, {g_array_new(false, false, sizeof(Timing)), g_array_new(false, false, sizeof(Timing))}};
        g_ptr_array_add(timings->series, series);
        g_hash_table_insert(timings->series_by_key, g_steal_pointer(&key), series);
    }
    return series;
}

static bool check_timed(Comparison *comparison, const Json *like, const Pool *pool, Side side) {
    if (pool->rounds->len)
        return true;
    if (pool->error)
        comparison_leave_out(comparison, like, "failed in %s: %s", side_name(side), pool->error);
    else
        comparison_leave_out(comparison, like, "did not run in %s", side_name(side));
    return false;
}

static void compare_pools(Timings *timings, const Json *rows_a, const Json *rows_b, bool name_place) {
    const Json *like = json_at(rows_b, 0);
    g_auto(Pool) a = pool_of(rows_a), b = pool_of(rows_b);
    bool timed_a = check_timed(timings->comparison, like, &a, RUN_A);
    if (!check_timed(timings->comparison, like, &b, RUN_B) || !timed_a)
        return;
    const Pool *pools[SIDES] = {&a, &b};
    Series *series = series_of(timings, like);
    Timing timing[SIDES];
    for (Side side = RUN_A; side < SIDES; side++) {
        const GArray *rounds = pools[side]->rounds;
        timing[side] = timing_of(&g_array_index(rounds, double, 0), rounds->len, timings->run_noise[side]);
        g_array_append_val(series->timings[side], timing[side]);
        timings->several_cards[side] |= name_place || pools[side]->cards > 1;
    }
    Json *row =
        comparison_add(timings->comparison, "results", like, change_of_time(timing[RUN_A], timing[RUN_B]));
    json_set(row, "rounds_a", json_new_int(a.rounds->len));
    json_set(row, "rounds_b", json_new_int(b.rounds->len));
    json_set(row, "partial", json_new_bool(a.lost || b.lost));
    for (const char *const *label = PLACE; name_place && *label; label++)
        json_set_from(row, like, *label);
}

// Workers are numbered anew in each run. So they are told apart by device and hosts where both runs used the
// same ones, and one slow node is not lost among the rest; otherwise they are pooled.
static void compare_point(Timings *timings, const Json *rows_a, const Json *rows_b) {
    g_autoptr(Json) places = comparison_match(timings->comparison, rows_a, rows_b, NULL, PLACE);
    bool same_places = json_length(places) > 1;
    for (JsonMember place = json_first(places); place.key; place = json_next(place))
        same_places &= json_length(json_at(place.value, RUN_A)) && json_length(json_at(place.value, RUN_B));
    if (same_places) {
        for (JsonMember place = json_first(places); place.key; place = json_next(place))
            compare_pools(timings, json_at(place.value, RUN_A), json_at(place.value, RUN_B), true);
        return;
    }
    if (json_length(rows_a) > 1 || json_length(rows_b) > 1)
        comparison_note(timings->comparison, "The rounds of several workers are pooled in %s.",
                        json_string(json_get(json_at(rows_b, 0), "task")));
    compare_pools(timings, rows_a, rows_b, false);
}

static void add_geometric_mean(Comparison *comparison, const Series *series) {
    unsigned count = series->timings[RUN_A]->len;
    if (count < 2)
        return;
    Json *row = comparison_add(comparison, "geometric_means", series->like,
                               change_of_times(&g_array_index(series->timings[RUN_A], Timing, 0),
                                               &g_array_index(series->timings[RUN_B], Timing, 0), count));
    json_set(row, "policy", NULL);
    json_set(row, "params", json_new_object());
    json_set(row, "points", json_new_int(count));
}

static bool ran_on_gpu(const Comparison *comparison, Side side) {
    return json_string_is(comparison_environment(comparison, side, "device"), "cuda");
}

static void note_single_cards(const Timings *timings) {
    Comparison *comparison = timings->comparison;
    const bool *several = timings->several_cards;
    if (!timings->series->len || (several[RUN_A] && several[RUN_B]))
        return;
    const char *unit = ran_on_gpu(comparison, RUN_A) || ran_on_gpu(comparison, RUN_B) ? "card" : "host";
    comparison_note(
        comparison,
        "%s is a single %s: the intervals do not cover how %ss of one kind differ from each other.",
        several[RUN_A]   ? "B"
        : several[RUN_B] ? "A"
                         : "Each side",
        unit, unit);
}

bool compare_timings(Comparison *comparison, double run_noise, GError **error) {
    g_autoptr(GPtrArray) series = g_ptr_array_new_with_free_func(free_series);
    g_autoptr(GHashTable) series_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Timings timings = {comparison, .series = series, .series_by_key = series_by_key};
    for (Side side = RUN_A; side < SIDES; side++) {
        if (!check_rounds(&comparison->runs[side], error))
            return false;
        double usual = ran_on_gpu(comparison, side) ? GPU_RUN_NOISE : CPU_RUN_NOISE;
        timings.run_noise[side] = isnan(run_noise) ? usual : run_noise;
    }
    align_params(comparison);
    g_autoptr(Json) points = comparison_match(comparison, comparison_rows(comparison, RUN_A),
                                              comparison_rows(comparison, RUN_B), is_primary, POINT);
    for (JsonMember point = json_first(points); point.key; point = json_next(point))
        if (comparison_check_match(comparison, point.value))
            compare_point(&timings, json_at(point.value, RUN_A), json_at(point.value, RUN_B));
    for (unsigned i = 0; i < series->len; i++)
        add_geometric_mean(comparison, series->pdata[i]);
    note_single_cards(&timings);
    return true;
}
