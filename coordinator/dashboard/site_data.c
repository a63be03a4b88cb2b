#include "coordinator/dashboard/site_data.h"

#include "coordinator/compare/differences.h"
#include "coordinator/dashboard/findings.h"

static Json *differences_of(const PastRun *run) {
    g_autoptr(Json) report = json_new_object();
    Comparison comparison = {.runs = {{.results = run->previous->header, .job = run->previous->job},
                                      {.results = run->header, .job = run->job}},
                             .report = report};
    Json *differences = json_set(report, "differences", json_new_array());
    find_differences(&comparison);
    return json_ref(differences);
}

static Json *describe_run(const PastRun *run) {
    static const char *const states[] = {"complete", "incomplete", "unfinished", "unreadable"};
    Json *fields = json_new_object();
    json_set(fields, "name", json_new_string(run->name));
    json_set(fields, "job", json_new_string(run->job_name));
    json_set(fields, "started", json_new_int(run->started));
    json_set(fields, "state", json_new_string(states[run->state]));
    json_set(fields, "problem", json_new_string(run->problem));
    json_set_from(fields, run->header, "tags");
    json_set(fields, "setup", run->setup ? json_new_int(run->setup->index) : NULL);
    json_set(fields, "previous", run->previous ? json_new_int(run->previous->index) : NULL);
    json_set(fields, "differences", run->previous ? differences_of(run) : json_new_array());
    return fields;
}

// In columns, which take far less room than an object for each point.
static void add_points(Json *fields, const RunSeries *series) {
    Json *runs = json_set(fields, "runs", json_new_array()),
         *values = json_set(fields, "values", json_new_array());
    Json *lows = json_set(fields, "lows", json_new_array()),
         *highs = json_set(fields, "highs", json_new_array());
    Json *partial = json_set(fields, "partial", json_new_array());
    for (unsigned i = 0; i < series->points->len; i++) {
        const Point *point = point_at(series, i);
        json_append(runs, json_new_int(point->run->index));
        json_append(values, json_new_float((float)point->value));
        json_append(lows, json_new_float((float)point->low));
        json_append(highs, json_new_float((float)point->high));
        if (point->partial)
            json_append(partial, json_new_int(point->run->index));
    }
}

static void add_trend(Json *fields, const RunSeries *series, const Trend *trend) {
    Json *levels = json_set(fields, "levels", json_new_array()),
         *shifts = json_set(fields, "shifts", json_new_array());
    if (!trend->points->len)
        return;
    for (unsigned i = 0; i < trend->levels.levels->len; i++) {
        const Level *level = level_at(&trend->levels, i);
        Json *each = json_append(levels, json_new_object());
        json_set(each, "first", json_new_int(trend_point(trend, level->first)->run->index));
        json_set(each, "last", json_new_int(trend_point(trend, level->end - 1)->run->index));
        json_set(each, "value", json_new_float((float)level_value(series, level)));
    }
    for (unsigned i = 0; i < trend->shifts->len; i++)
        json_append(shifts, describe_shift(&g_array_index(trend->shifts, Shift, i)));
    json_set(fields, "noise", json_new_float((float)trend->noise));
    json_set(fields, "detectable", json_new_float((float)trend->detectable));
}

static Json *describe_series(const RunSeries *series, const Trend *trend) {
    g_autofree char *id = series_id(series);
    Json *fields = json_new_object();
    json_set(fields, "id", json_new_string(id));
    json_set(fields, "name", json_new_string(series->name));
    json_set(fields, "labels", json_ref(series->labels));
    json_set(fields, "setup", json_new_int(series->setup->index));
    json_set(fields, "is_score", json_new_bool(series->scale == SCALE_SCORE));
    json_set(fields, "lower_is_better", json_new_bool(series->lower_is_better));
    json_set(fields, "judged", json_new_bool(series->judged));
    add_points(fields, series);
    add_trend(fields, series, trend);
    return fields;
}

Json *site_data(const History *history, const GArray *trends, Json *summary, Json *accepted) {
    g_autofree char *whole = g_canonicalize_filename(history->folder, NULL);
    g_autofree char *title = g_filename_display_basename(whole);
    Json *data = json_new_object();
    json_set(data, "title", json_new_string(title));
    json_set(data, "summary", json_ref(summary));
    json_set(data, "accepted", json_ref(accepted));
    Json *setups = json_set(data, "setups", json_new_array()),
         *runs = json_set(data, "runs", json_new_array());
    for (unsigned i = 0; i < history->setups->len; i++) {
        const Setup *setup = history->setups->pdata[i];
        Json *fields = json_append(setups, json_new_object());
        json_set(fields, "job", json_new_string(setup->job_name));
        json_set(fields, "hardware", json_new_string(setup->hardware));
    }
    for (unsigned i = 0; i < history->runs->len; i++)
        json_append(runs, describe_run(history->runs->pdata[i]));
    Json *series = json_set(data, "series", json_new_array());
    for (unsigned i = 0; i < history->series->len; i++)
        json_append(series, describe_series(history->series->pdata[i], &g_array_index(trends, Trend, i)));
    return data;
}
