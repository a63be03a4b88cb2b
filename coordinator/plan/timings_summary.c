#include "coordinator/plan/timings_summary.h"

#include "coordinator/display/columns.h"
#include "coordinator/display/terminal.h"
#include "coordinator/report/timing_table.h"

// The params of any of a benchmark's points, as a set. Only some may have a tile.
static Json *param_names(const Series *series, const Series *end) {
    Json *names = json_new_object();
    for (const Series *each = series; each < end && each->benchmark == series->benchmark; each++)
        json_set_all(names, each->params);
    return names;
}

static Columns *new_table(const Series *series, const Json *names) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (series->model)
        g_strv_builder_add_many(builder, "model", "policy", NULL);
    for (JsonMember param = json_first(names); param.key; param = json_next(param))
        g_strv_builder_add(builder, param.key);
    g_strv_builder_add_many(builder, "rounds", "iterations", series->point->aliases ? "scenarios" : NULL,
                            NULL);
    g_auto(GStrv) headings = g_strv_builder_end(builder);
    return columns_new((const char *const *)headings, series->model ? 2 : 0);
}

static void add_series(Columns *table, const Series *series, const Json *names) {
    if (series->model) {
        columns_add(table, "%s", series->model->label);
        columns_add(table, "%s", series->policy->label);
    }
    for (JsonMember param = json_first(names); param.key; param = json_next(param)) {
        g_autofree char *value = json_spell(json_get(series->params, param.key));
        columns_add(table, "%s", json_has(series->params, param.key) ? value : "-");
    }
    int iterations = 0;
    for (Round round = {.series = series}; round.number < series->point->rounds; round.number++)
        iterations += round_measurement(&round).iterations;
    columns_add(table, "%d", series->point->rounds);
    columns_add(table, iterations ? "%d" : "auto", iterations);
    if (series->point->aliases)
        columns_add(table, "%zu", json_length(series->point->aliases));
}

void timings_describe(GString *text, const Timings *timings, const Job *job) {
    if (!timings->series->len)
        return;
    const Series *series = (const Series *)timings->series->data, *end = series + timings->series->len;
    int64_t rounds = 0;
    while (series < end) {
        const Benchmark *benchmark = series->benchmark;
        g_autoptr(Json) names = param_names(series, end);
        g_autoptr(Columns) table = new_table(series, names);
        for (; series < end && series->benchmark == benchmark; series++) {
            add_series(table, series, names);
            rounds += series->point->rounds;
        }
        append_line(text, "Benchmark %s: %s on %s at tp %d%s", benchmark->label,
                    benchmark_kinds[benchmark->kind], timings->device.choice == ON_CPU ? "cpu" : "cuda",
                    job->tp, benchmark->every_worker ? ", repeated on every worker" : "");
        columns_append_to(table, text);
        unsupported_append(text, benchmark->unsupported);
        g_string_append_c(text, '\n');
    }
    append_line(text, "%" G_GINT64_FORMAT " timed round%s, each with its device to itself", rounds,
                plural(rounds));
}
