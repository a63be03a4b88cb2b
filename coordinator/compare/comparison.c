#include "coordinator/compare/comparison.h"

#include "coordinator/report/verdicts.h"
#include "coordinator/store/folder.h"

#include <math.h>
#include <string.h>

static const char *const ROW_LABELS[] = {"model", "task", "policy", "protocol", "params", "metric", NULL};

static void copy_fields(Json *to, const Json *from, const char *const *names) {
    for (; *names; names++)
        json_set_from(to, from, *names);
}

static bool check_results(const Json *results, const char *path, GError **error) {
    const Json *rows = json_get(results, "results");
    int64_t format = json_int(json_get(results, "format"), 0);
    if (!check_not_later(format, path, error))
        return false;
    if (format < 1 || json_kind(rows) != JSON_ARRAY)
        return bad_input(error, "%s is not longhaul's: it lacks 'format' or the list 'results'", path);
    for (size_t i = 0; i < json_length(rows); i++)
        if (!json_string(json_get(json_at(rows, i), "task")) ||
            !json_string(json_get(json_at(rows, i), "metric")))
            return bad_input(error, "%s: row %zu of 'results' lacks its 'task' or 'metric'", path, i + 1);
    return true;
}

// A copy of the reports will do, so only a folder without them has to be a run folder.
static bool read_run(ComparedRun *run, GError **error) {
    g_autofree char *results = g_build_filename(run->folder, RESULTS_FILE, NULL);
    g_autofree char *job = g_build_filename(run->folder, JOB_FILE, NULL);
    if (!g_file_test(results, G_FILE_TEST_EXISTS)) {
        g_autofree char *quoted = g_shell_quote(run->folder);
        return folder_check(run->folder, error) &&
               bad_input(error,
                         "%s has no " RESULTS_FILE
                         ": its run is still going or was killed. To compare what it "
                         "has so far, first run:\n  longhaul report %s",
                         run->folder, quoted);
    }
    return (run->results = json_load(results, error)) && check_results(run->results, results, error) &&
           (!g_file_test(job, G_FILE_TEST_EXISTS) || (run->job = json_load(job, error)));
}

bool comparison_open(Comparison *comparison, const char *folder_a, const char *folder_b, GError **error) {
    static const char *const described[] = {"name", "started", "complete", "tags", NULL};
    static const char *const lists[] = {"differences", "notes",        "results",       "geometric_means",
                                        "pooled",      "not_compared", "missing_tasks", NULL};
    *comparison = (Comparison){.runs = {{.folder = folder_a}, {.folder = folder_b}},
                               .report = json_new_object(),
                               .findings = g_array_new(false, false, sizeof(Finding))};
    json_set(comparison->report, "format", json_new_int(1));
    for (Side side = RUN_A; side < SIDES; side++) {
        ComparedRun *run = &comparison->runs[side];
        if (!read_run(run, error))
            return false;
        Json *fields = json_set(comparison->report, side == RUN_A ? "a" : "b", json_new_object());
        json_set(fields, "folder", json_new_string(run->folder));
        copy_fields(fields, run->results, described);
    }
    for (const char *const *list = lists; *list; list++)
        json_set(comparison->report, *list, json_new_array());
    return true;
}

void comparison_clear(Comparison *comparison) {
    for (Side side = RUN_A; side < SIDES; side++) {
        json_unref(comparison->runs[side].results);
        json_unref(comparison->runs[side].job);
    }
    json_unref(comparison->report);
    g_clear_pointer(&comparison->findings, g_array_unref);
}

const char *side_name(Side side) {
    return side == RUN_A ? "A" : "B";
}

Json *comparison_rows(const Comparison *comparison, Side side) {
    return json_get(comparison->runs[side].results, "results");
}

Json *comparison_environment(const Comparison *comparison, Side side, const char *key) {
    return json_get(json_get(comparison->runs[side].results, "environment"), key);
}

bool comparison_ignores_model(const Comparison *comparison) {
    return json_length(comparison_environment(comparison, RUN_A, "models")) == 1 &&
           json_length(comparison_environment(comparison, RUN_B, "models")) == 1;
}

char *comparison_key(const Comparison *comparison, const Json *row, const char *const *labels) {
    g_autoptr(Json) values = json_new_array();
    for (; *labels; labels++)
        if (strcmp(*labels, "model") != 0 || !comparison_ignores_model(comparison))
            json_append(values, json_ref(json_get(row, *labels)));
    return json_format(values);
}

Json *comparison_match(const Comparison *comparison, const Json *rows_a, const Json *rows_b,
                       bool (*wanted)(const Json *row), const char *const *labels) {
    Json *matches = json_new_object();
    for (Side side = RUN_A; side < SIDES; side++) {
        const Json *rows = side == RUN_A ? rows_a : rows_b;
        for (size_t i = 0; i < json_length(rows); i++) {
            if (wanted && !wanted(json_at(rows, i)))
                continue;
            g_autofree char *key = comparison_key(comparison, json_at(rows, i), labels);
            Json *match = json_child(matches, key, json_new_array);
            while (json_length(match) < SIDES)
                json_append(match, json_new_array());
            json_append(json_at(match, side), json_ref(json_at(rows, i)));
        }
    }
    return matches;
}

bool comparison_check_match(Comparison *comparison, const Json *match) {
    const Json *a = json_at(json_at(match, RUN_A), 0), *b = json_at(json_at(match, RUN_B), 0);
    if (!a || !b)
        comparison_leave_out(comparison, a ? a : b, "only in %s", side_name(a ? RUN_A : RUN_B));
    return a && b;
}

static Json *add_row(Comparison *comparison, const char *list, const Json *like) {
    Json *row = json_append(json_get(comparison->report, list), json_new_object());
    copy_fields(row, like, ROW_LABELS);
    return row;
}

Json *comparison_add(Comparison *comparison, const char *list, const Json *like, Change change) {
    Finding finding = {add_row(comparison, list, like), change};
    json_set(finding.row, "a", json_new_double(change.a));
    json_set(finding.row, "b", json_new_double(change.b));
    if (change.kind == CHANGE_OF_TIME)
        json_set(finding.row, "ratio", json_new_double(change.b / change.a));
    else
        json_set(finding.row, "delta", json_new_double(change.b - change.a));
    json_set(finding.row, "interval", NULL);
    json_set(finding.row, "verdict", NULL);
    g_array_append_val(comparison->findings, finding);
    return finding.row;
}

void comparison_leave_out(Comparison *comparison, const Json *like, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_set(add_row(comparison, "not_compared", like), "reason", json_new_string(reason));
}

void comparison_note(Comparison *comparison, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(Json) note = json_new_string(text);
    add_distinct(json_get(comparison->report, "notes"), note);
}

void comparison_judge(Comparison *comparison, double threshold) {
    size_t tests = 0;
    for (unsigned i = 0; i < comparison->findings->len; i++)
        tests += change_is_testable(g_array_index(comparison->findings, Finding, i).change);
    int64_t better = 0, worse = 0;
    for (unsigned i = 0; i < comparison->findings->len; i++) {
        Finding finding = g_array_index(comparison->findings, Finding, i);
        if (!change_is_testable(finding.change))
            continue;
        Interval interval = change_interval(finding.change, tests);
        const char *verdict = change_verdict(finding.change, interval, threshold);
        json_set(finding.row, "interval", describe_interval(interval));
        json_set(finding.row, "verdict", json_new_string(verdict));
        better += strcmp(verdict, "better") == 0;
        worse += strcmp(verdict, "worse") == 0;
    }
    Json *report = comparison->report;
    json_set(report, "tests", json_new_int((int64_t)tests));
    json_set(report, "better", json_new_int(better));
    json_set(report, "worse", json_new_int(worse));
    json_set(report, "verdict",
             !tests ? NULL
                    : json_new_string(worse    ? "worse"
                                      : better ? "better"
                                               : "no change"));
}

void add_distinct(Json *list, Json *value) {
    for (size_t i = 0; i < json_length(list); i++)
        if (json_equal(json_at(list, i), value))
            return;
    json_append(list, json_ref(value));
}
