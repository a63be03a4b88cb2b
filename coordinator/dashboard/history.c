#include "coordinator/dashboard/history.h"

#include "common/files.h"
#include "coordinator/dashboard/past_run.h"
#include "coordinator/dashboard/series.h"
#include "coordinator/display/terminal.h"

#include <inttypes.h>
#include <string.h>

const Point *point_at(const RunSeries *series, size_t index) {
    return &g_array_index(series->points, Point, index);
}

const Point *newest_point(const RunSeries *series) {
    return point_at(series, series->points->len - 1);
}

static void setup_free(Setup *setup) {
    g_free(setup->hardware);
    g_free(setup);
}

void history_free(History *history) {
    g_ptr_array_unref(history->series);
    g_ptr_array_unref(history->setups);
    g_ptr_array_unref(history->runs);
    g_ptr_array_unref(history->strangers);
    g_free(history);
}

static char *hardware_of(const Json *environment) {
    const Json *devices = json_get(environment, "devices");
    g_autoptr(GPtrArray) models = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_length(devices); i++) {
        const Json *device = json_at(devices, i);
        g_ptr_array_add(models,
                        json_string(device) ? device_model(json_string(device)) : json_format(device));
    }
    g_ptr_array_sort(models, ascending_texts);
    GString *text = g_string_new(models->len ? NULL : "an unnamed device");
    for (unsigned i = 0; i < models->len; i++)
        if (!i || strcmp(models->pdata[i], models->pdata[i - 1]) != 0)
            g_string_append_printf(text, "%s%s", i ? " and " : "", (char *)models->pdata[i]);
    int64_t ranks = json_int(json_get(environment, "ranks"), (int64_t)MAX(1, models->len));
    int64_t tp = json_int(json_get(environment, "tp"), 1);
    g_string_append_printf(text, ", %" PRId64 " rank%s", ranks, plural(ranks));
    if (tp > 1)
        g_string_append_printf(text, ", tp %" PRId64, tp);
    return g_string_free(text, false);
}

static Setup *setup_of(History *history, const PastRun *run) {
    const Json *environment = json_get(run->header, "environment");
    if (run->state != RUN_COMPLETE && !json_length(json_get(environment, "devices")))
        return NULL;
    g_autofree char *hardware = hardware_of(environment);
    for (unsigned i = 0; i < history->setups->len; i++) {
        Setup *setup = history->setups->pdata[i];
        if (g_str_equal(setup->job_name, run->job_name) && g_str_equal(setup->hardware, hardware))
            return setup;
    }
    Setup setup = {.job_name = run->job_name,
                   .hardware = g_steal_pointer(&hardware),
                   .on_gpu = json_string_is(json_get(environment, "device"), "cuda"),
                   .index = history->setups->len};
    g_ptr_array_add(history->setups, g_memdup2(&setup, sizeof setup));
    return history->setups->pdata[setup.index];
}

static void read_run(History *history, SeriesFinder *finder, PastRun *run) {
    g_autofree char *text = NULL;
    g_autoptr(GArray) rows = past_run_read(run, &text);
    if (!rows)
        return;
    run->setup = setup_of(history, run);
    for (unsigned i = 0; run->setup && i < rows->len; i++)
        series_add_row(finder, run, g_array_index(rows, JsonSlice, i));
    if (run->state == RUN_COMPLETE && (run->failed_rows || !rows->len))
        run->state = RUN_INCOMPLETE;
}

int compare_starts(int64_t started, const char *name, const PastRun *run) {
    return started != run->started ? (started > run->started) - (started < run->started)
                                   : strcmp(name, run->name);
}

static int oldest_run_first(const void *a, const void *b) {
    const PastRun *run = *(PastRun *const *)a;
    return compare_starts(run->started, run->name, *(PastRun *const *)b);
}

static int oldest_point_first(const void *a, const void *b) {
    return (int)((const Point *)a)->run->index - (int)((const Point *)b)->run->index;
}

static int64_t limit_of(const PastRun *run) {
    return json_int(json_get(json_get(run->header, "environment"), "limit"), 0);
}

// The job's last run on this hardware with this limit, or failing that its last run.
static const PastRun *previous_of(const History *history, const PastRun *run) {
    const PastRun *unlike = NULL;
    for (unsigned i = run->index; i-- > 0;) {
        const PastRun *earlier = history->runs->pdata[i];
        if (earlier->setup == run->setup && limit_of(earlier) == limit_of(run))
            return earlier;
        if (!unlike && earlier->setup && g_str_equal(earlier->job_name, run->job_name))
            unlike = earlier;
    }
    return unlike;
}

static void put_in_order(History *history) {
    g_ptr_array_sort(history->runs, oldest_run_first);
    for (unsigned i = 0; i < history->runs->len; i++) {
        PastRun *run = history->runs->pdata[i];
        run->index = i;
        if (!run->setup)
            continue;
        run->previous = previous_of(history, run);
        run->setup->first = run->setup->first ? run->setup->first : run;
        run->setup->newest = run;
    }
    for (unsigned i = 0; i < history->series->len; i++) {
        RunSeries *series = history->series->pdata[i];
        series->index = i;
        g_array_sort(series->points, oldest_point_first);
    }
}

History *history_read(const char *folder, const char *site, GError **error) {
    g_autoptr(History) history = g_new(History, 1);
    *history = (History){.folder = folder,
                         .runs = g_ptr_array_new_with_free_func((GDestroyNotify)past_run_free),
                         .setups = g_ptr_array_new_with_free_func((GDestroyNotify)setup_free),
                         .series = g_ptr_array_new_with_free_func((GDestroyNotify)series_free),
                         .strangers = g_ptr_array_new_with_free_func(g_free)};
    if (!past_runs_find(history, site, error))
        return NULL;
    if (!history->runs->len) {
        bad_input(error, "%s holds no run folder%s%s", folder, history->strangers->len ? "; " : "",
                  history->strangers->len ? (char *)history->strangers->pdata[0] : "");
        return NULL;
    }
    g_autoptr(SeriesFinder) finder = series_finder_new(history->series);
    for (unsigned i = 0; i < history->runs->len; i++)
        read_run(history, finder, history->runs->pdata[i]);
    put_in_order(history);
    return g_steal_pointer(&history);
}
