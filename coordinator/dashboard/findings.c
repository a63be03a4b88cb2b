#include "coordinator/dashboard/findings.h"

#include "coordinator/dashboard/accepted.h"
#include "coordinator/dashboard/past_run.h"
#include "coordinator/display/terminal.h"
#include "coordinator/store/timestamp.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { ID_DIGITS = 10, RECENT_RUNS = 14, HOUR = 3600, DAY = 24 * HOUR };

static const char *const SHIFT_NAMES[] = {"regressed", "improved", "recovered", "moved"};

// In the order in which they are shown.
static const struct {
    const char *kind, *title;
    bool fails;
} KINDS[] = {
    {"regressed", "Regressed", true},
    {"incomplete", "Failed", true},
    {"missing", "Went missing", true},
    {"stale", "Stale", true},
    {"improved", "Improved", false},
    {"recovered", "Recovered", false},
    {"moved", "Moved too little to count", false},
    {"note", "Notes", false},
};

typedef struct {
    const History *history;
    const Json *accepted;
    Inspection inspection;
    Json *findings;
    GHashTable *newest_of_job; // by name
} Survey;

// The texts end with NULL.
static char *make_id(const char *const *texts) {
    Digest digest = {0};
    digest_texts(&digest, (char *const *)texts);
    return g_strndup(digest_format(digest).text, ID_DIGITS);
}

char *series_id(const RunSeries *series) {
    return make_id((const char *[]){series->key, NULL});
}

GArray *trends_of(const History *history, const Json *accepted) {
    size_t judged = 0;
    for (unsigned i = 0; i < history->series->len; i++)
        judged += ((const RunSeries *)history->series->pdata[i])->judged;
    GArray *trends = g_array_new(false, false, sizeof(Trend));
    g_array_set_clear_func(trends, (GDestroyNotify)trend_clear);
    for (unsigned i = 0; i < history->series->len; i++) {
        g_autofree char *id = series_id(history->series->pdata[i]);
        g_autoptr(GArray) runs = accepted_runs(accepted, id);
        Trend trend = trend_of(history->series->pdata[i], judged, runs);
        g_array_append_val(trends, trend);
    }
    return trends;
}

Json *describe_shift(const Shift *shift) {
    Json *fields = json_new_object();
    json_set(fields, "kind", json_new_string(SHIFT_NAMES[shift->kind]));
    json_set(fields, "run", json_new_string(shift->run->name));
    json_set(fields, "from", json_new_float((float)shift->from));
    json_set(fields, "to", json_new_float((float)shift->to));
    return fields;
}

static void set_text(Json *object, const char *key, char *taken) {
    json_set(object, key, json_new_string(taken));
    g_free(taken);
}

// Takes the text. `series` and `run` may be NULL.
static Json *new_finding(const char *kind, const RunSeries *series, const PastRun *run, char *text) {
    const Setup *setup = series ? series->setup : run ? run->setup : NULL;
    Json *finding = json_new_object();
    json_set(finding, "kind", json_new_string(kind));
    json_set(finding, "job", json_new_string(run ? run->job_name : NULL));
    json_set(finding, "hardware", json_new_string(setup ? setup->hardware : NULL));
    json_set(finding, "subject", json_new_string(series ? series->name : NULL));
    set_text(finding, "series_id", series ? series_id(series) : NULL);
    json_set(finding, "run", json_new_string(run ? run->name : NULL));
    set_text(finding, "text", text);
    return finding;
}

static void add_note(Survey *survey, const PastRun *run, char *text) {
    json_append(survey->findings, new_finding("note", NULL, run, text));
}

// Its id names what is wrong as of `run`, so that accepting it accepts nothing that comes later.
static void add_failure(Survey *survey, Json *finding, const RunSeries *series, const PastRun *run) {
    const char *kind = json_string(json_get(finding, "kind"));
    g_autofree char *started = format_time(run->job_name ? run->started : 0);
    g_autofree char *id =
        make_id((const char *[]){kind, series ? series->key : "", run->name, started, NULL});
    json_set(finding, "id", json_new_string(id));
    // An accepted regression has moved its series' reference, and does not get here.
    if (!g_str_equal(kind, "regressed") && accepted_find(survey->accepted, id))
        json_unref(finding);
    else
        json_append(survey->findings, finding);
}

static Json *change_finding(const RunSeries *series, Shift shift) {
    g_autofree char *size = series->scale == SCALE_SCORE || shift.from == 0
                                ? g_strdup_printf("%+.3g", shift.to - shift.from)
                                : g_strdup_printf("%+.1f%%", 100 * (shift.to / shift.from - 1));
    Json *finding = new_finding(
        SHIFT_NAMES[shift.kind], series, shift.run,
        g_strdup_printf("%.4g to %.4g (%s) since %s", shift.from, shift.to, size, shift.run->name));
    json_set(finding, "from", json_new_double(shift.from));
    json_set(finding, "to", json_new_double(shift.to));
    return finding;
}

// The job's newest run on this hardware or, if the job has since moved for good, on its new hardware.
static const PastRun *witness_of(const History *history, const Setup *setup) {
    const Setup *latest = setup;
    for (unsigned i = 0; i < history->setups->len; i++) {
        const Setup *other = history->setups->pdata[i];
        if (g_str_equal(other->job_name, setup->job_name) && other->newest->index > latest->newest->index)
            latest = other;
    }
    return latest->first->index > setup->newest->index ? latest->newest : setup->newest;
}

static void find_change(Survey *survey, const RunSeries *series, const Trend *trend) {
    if (!trend->shifts->len)
        return;
    const Shift *last = &g_array_index(trend->shifts, Shift, trend->shifts->len - 1);
    const PastRun *newest = trend_point(trend, trend->points->len - 1)->run;
    if (trend->regressed) {
        Json *finding = change_finding(
            series, (Shift){SHIFT_REGRESSED, trend->regressed_since, 0, trend->reference, trend->current});
        json_set(finding, "newest_run", json_new_string(newest->name));
        set_text(finding, "newest_started", format_time(newest->started));
        add_failure(survey, finding, series, last->run);
    } else if (last->kind != SHIFT_REGRESSED && last->age < RECENT_RUNS &&
               newest == witness_of(survey->history, series->setup)) {
        json_append(survey->findings, change_finding(series, *last));
    }
}

static char *witnessed_subject(const History *history, const RunSeries *series) {
    return g_strdup_printf("%u %s", witness_of(history, series->setup)->index, series->subject);
}

// Of the series with one subject and one witness, such as those with other limits, the last seen speaks for
// all.
static void find_missing(Survey *survey) {
    const History *history = survey->history;
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < history->series->len; i++) {
        RunSeries *series = history->series->pdata[i];
        char *key = witnessed_subject(history, series);
        RunSeries *other = g_hash_table_lookup(latest, key);
        bool newer = !other || newest_point(series)->run->index > newest_point(other)->run->index;
        g_hash_table_insert(latest, key, newer ? series : other);
    }
    for (unsigned i = 0; i < history->series->len; i++) {
        const RunSeries *series = history->series->pdata[i];
        const PastRun *seen = newest_point(series)->run, *witness = witness_of(history, series->setup);
        g_autofree char *key = witnessed_subject(history, series);
        if (!series->judged || seen == witness || g_hash_table_lookup(latest, key) != series)
            continue;
        char *text = g_strdup_printf("last seen in %s; %s lacks it", seen->name, witness->name);
        add_failure(survey, new_finding("missing", series, seen, text), series, seen);
    }
}

// A folder that does not give its start may be the newest, by its name or by when it was written.
static bool is_newest(const Survey *survey, const PastRun *run) {
    if (run->job_name)
        return g_hash_table_lookup(survey->newest_of_job, run->job_name) == run ||
               (run->setup && witness_of(survey->history, run->setup) == run &&
                (!survey->inspection.max_age ||
                 survey->inspection.now - run->started <= survey->inspection.max_age));
    for (unsigned i = survey->history->runs->len; i-- > 0;) {
        const PastRun *other = survey->history->runs->pdata[i];
        if (other->job_name)
            return run->modified > other->modified || strcmp(run->name, other->name) > 0;
    }
    return true;
}

static char *describe_problem(const PastRun *run) {
    if (run->problem)
        return g_strdup_printf("%s is %s: %s", run->name,
                               run->state == RUN_DAMAGED ? "unreadable" : "incomplete", run->problem);
    if (!run->failed_rows)
        return g_strdup_printf("%s is incomplete: results failed or did not run", run->name);
    return g_strdup_printf("%s is incomplete: results failed or did not run in %" PRId64 " row%s", run->name,
                           run->failed_rows, plural(run->failed_rows));
}

static char *format_age(int64_t seconds) {
    static const char *const names[] = {"days", "hours", "minutes", "s"};
    static const double lengths[] = {DAY, HOUR, 60, 1};
    size_t unit = 0;
    while (lengths[unit] > 1 && (double)seconds < 2 * lengths[unit])
        unit++;
    return g_strdup_printf("%g %s", round(10 * (double)seconds / lengths[unit]) / 10, names[unit]);
}

static void check_age(Survey *survey, const PastRun *run) {
    int64_t age = survey->inspection.now - run->started, most = survey->inspection.max_age;
    bool of_job = g_hash_table_lookup(survey->newest_of_job, run->job_name) == run;
    if (of_job && age < -DAY)
        add_note(survey, run,
                 g_strdup_printf("%s says that it started in the future, so it hides later runs", run->name));
    if (!most || age <= most)
        return;
    g_autofree char *old = format_age(age), *allowed = format_age(most);
    if (of_job)
        add_failure(survey,
                    new_finding("stale", NULL, run,
                                g_strdup_printf("the newest run, %s, is %s old, and --max-age is %s",
                                                run->name, old, allowed)),
                    NULL, run);
    else if (run->setup && run->setup->newest == run && witness_of(survey->history, run->setup) == run &&
             ((const PastRun *)g_hash_table_lookup(survey->newest_of_job, run->job_name))->setup)
        add_note(survey, run,
                 g_strdup_printf("the last run on this hardware, %s, is %s old", run->name, old));
}

static void note_new_series(Survey *survey, const PastRun *run) {
    unsigned count = 0;
    for (unsigned i = 0; i < survey->history->series->len; i++) {
        const RunSeries *series = survey->history->series->pdata[i];
        count += series->judged && point_at(series, 0)->run == run;
    }
    if (count)
        add_note(
            survey, run,
            g_strdup_printf("%s starts %u series, with no earlier run on this hardware and limit to go by",
                            run->name, count));
}

static void check_run(Survey *survey, const PastRun *run) {
    bool newest = is_newest(survey, run);
    if (run->state != RUN_COMPLETE && newest)
        add_failure(survey, new_finding("incomplete", NULL, run, describe_problem(run)), NULL, run);
    else if (run->state != RUN_COMPLETE &&
             (run->problem || run->index + RECENT_RUNS >= survey->history->runs->len))
        add_note(survey, run, describe_problem(run));
    if (run->job_name)
        check_age(survey, run);
    if (newest)
        note_new_series(survey, run);
}

// One id stands for exactly these findings, so that one command accepts them all.
static void add_group(Json *section, const Json *findings, const char *command) {
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (size_t i = 0; i < json_length(findings); i++)
        g_ptr_array_add(ids, (char *)json_string(json_get(json_at(findings, i), "id")));
    g_ptr_array_add(ids, NULL);
    g_autofree char *id = ids->len == 2 ? g_strdup(ids->pdata[0]) : make_id((const char **)ids->pdata);
    for (size_t i = 0; i < json_length(findings); i++)
        json_set(json_at(findings, i), "group", json_new_string(id));
    set_text(section, "accept", g_strdup_printf("%s --accept %s --reason 'intended'", command, id));
}

static void add_sections(Json *summary, const Survey *survey) {
    Json *sections = json_set(summary, "sections", json_new_array());
    Json *ordered = json_set(summary, "findings", json_new_array());
    for (size_t kind = 0; kind < G_N_ELEMENTS(KINDS); kind++) {
        g_autoptr(Json) findings = json_new_array();
        for (size_t i = 0; i < json_length(survey->findings); i++)
            if (json_string_is(json_get(json_at(survey->findings, i), "kind"), KINDS[kind].kind))
                json_append(findings, json_ref(json_append(ordered, json_ref(json_at(survey->findings, i)))));
        if (!json_length(findings))
            continue;
        Json *section = json_append(sections, json_new_object());
        json_set(section, "kind", json_new_string(KINDS[kind].kind));
        json_set(section, "title", json_new_string(KINDS[kind].title));
        json_set(section, "count", json_new_int((int64_t)json_length(findings)));
        json_set(section, "fails", json_new_bool(KINDS[kind].fails));
        if (KINDS[kind].fails)
            add_group(section, findings, survey->inspection.command);
    }
}

Json *summary_of(const History *history, const GArray *trends, const Json *accepted, Inspection inspection) {
    g_autoptr(Json) findings = json_new_array();
    g_autoptr(GHashTable) newest_of_job = g_hash_table_new(g_str_hash, g_str_equal);
    Survey survey = {history, accepted, inspection, findings, newest_of_job};
    for (unsigned i = 0; i < history->runs->len; i++) {
        PastRun *run = history->runs->pdata[i];
        if (run->job_name)
            g_hash_table_insert(newest_of_job, (char *)run->job_name, run);
    }
    for (unsigned i = 0; i < history->series->len; i++)
        find_change(&survey, history->series->pdata[i], &g_array_index(trends, Trend, i));
    find_missing(&survey);
    for (unsigned i = history->runs->len; i-- > 0;)
        check_run(&survey, history->runs->pdata[i]);
    for (unsigned i = 0; i < history->strangers->len; i++)
        add_note(&survey, NULL, g_strdup(history->strangers->pdata[i]));
    Json *summary = json_new_object();
    json_set(summary, "format", json_new_int(1));
    set_text(summary, "built", format_time(inspection.now));
    json_set(summary, "max_age_s", inspection.max_age ? json_new_int(inspection.max_age) : NULL);
    json_set(summary, "run_count", json_new_int(history->runs->len));
    json_set(summary, "series_count", json_new_int(history->series->len));
    add_sections(summary, &survey);
    return summary;
}
