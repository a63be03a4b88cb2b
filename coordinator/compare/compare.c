#include "coordinator/compare/compare.h"

#include "coordinator/compare/differences.h"
#include "coordinator/compare/scores.h"
#include "coordinator/compare/text.h"
#include "coordinator/compare/timings.h"
#include "coordinator/display/terminal.h"
#include "jobs/settings/nearest.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const double DEFAULT_THRESHOLD_PERCENT = 1, MAX_PERCENT = 1000;

static bool parse_percent(const char *flag, const char *text, double *percent, GError **error) {
    if (!text)
        return true;
    char *end = NULL;
    *percent = g_ascii_strtod(text, &end);
    return (end != text && (!*end || strcmp(end, "%") == 0) && *percent >= 0 && *percent <= MAX_PERCENT) ||
           bad_input(error, "%s takes a percentage from 0 to %g, not '%s'", flag, MAX_PERCENT, text);
}

static void note_gaps(Comparison *comparison, Side side) {
    const Json *results = comparison->runs[side].results, *unsupported = json_get(results, "unsupported");
    if (!json_flag(json_get(results, "complete"), false))
        comparison_note(comparison,
                        "%s is incomplete: a * marks rows with results that failed or did not run.",
                        side_name(side));
    if (json_length(unsupported))
        comparison_note(comparison, "%s left out %zu unsupported scenario%s; its results.json says why.",
                        side_name(side), json_length(unsupported), plural((int64_t)json_length(unsupported)));
    if (!comparison->runs[side].job)
        comparison_note(comparison, "%s has no job.json, so the tasks' settings are not compared.",
                        side_name(side));
}

static bool is_of_one_task(const Json *row) {
    return !json_has(row, "of");
}

// Fewer policies, points or samples are a way to compare quickly. A whole task is more likely an oversight.
static void find_missing_tasks(Comparison *comparison) {
    g_autoptr(Json) tasks =
        comparison_match(comparison, comparison_rows(comparison, RUN_A), comparison_rows(comparison, RUN_B),
                         is_of_one_task, (const char *const[]){"model", "task", NULL});
    for (JsonMember task = json_first(tasks); task.key; task = json_next(task))
        if (!json_length(json_at(task.value, RUN_B)))
            add_distinct(json_get(comparison->report, "missing_tasks"),
                         json_get(json_at(json_at(task.value, RUN_A), 0), "task"));
}

Json *compare_report(const char *folder_a, const char *folder_b, CompareOptions options, GError **error) {
    double threshold = DEFAULT_THRESHOLD_PERCENT, run_noise = NAN;
    g_auto(Comparison) comparison = {0};
    if (!parse_percent("--threshold", options.threshold, &threshold, error) ||
        !parse_percent("--run-noise", options.run_noise, &run_noise, error) ||
        !comparison_open(&comparison, folder_a, folder_b, error))
        return NULL;
    find_differences(&comparison);
    find_missing_tasks(&comparison);
    for (Side side = RUN_A; side < SIDES; side++)
        note_gaps(&comparison, side);
    if (!compare_timings(&comparison, run_noise / 100, error) || !compare_scores(&comparison, error))
        return NULL;
    json_set(comparison.report, "threshold_percent", json_new_double(threshold));
    comparison_judge(&comparison, threshold / 100);
    return json_ref(comparison.report);
}

static bool is_complete(const Json *report, const char *side) {
    return json_flag(json_get(json_get(report, side), "complete"), false);
}

static bool conclude(const Json *report, GError **error) {
    int64_t tests = json_int(json_get(report, "tests"), 0), worse = json_int(json_get(report, "worse"), 0);
    if (worse)
        return regression(error, "B is worse than A in %" PRId64 " of %" PRId64 " verdict%s", worse, tests,
                          plural(tests));
    if (!tests)
        return bad_input(error, json_length(json_get(report, "results"))
                                    ? "nothing can be judged: a timing needs two rounds in each run, and a "
                                      "perplexity two windows"
                                    : "nothing can be compared: the runs have no result in common");
    const Json *missing = json_get(report, "missing_tasks");
    if (json_length(missing))
        return run_failure(error,
                           "nothing is worse, but B lacks A's task %s%s, so not everything was compared",
                           json_string(json_at(missing, 0)), json_length(missing) > 1 ? " and others" : "");
    return (is_complete(report, "a") && is_complete(report, "b")) ||
           run_failure(error, "nothing is worse, but %s is incomplete, so not everything was compared",
                       is_complete(report, "b") ? "A" : "B");
}

const char *const compare_formats[] = {"text", "json", "markdown", NULL};

static bool check_format(const char *format, bool contradicted, GError **error) {
    if (g_strv_contains(compare_formats, format))
        return !contradicted || bad_input(error, "give --json or --format %s, not both", format);
    g_autofree char *message = unknown_name("format", format, compare_formats);
    return bad_input(error, "%s", message);
}

bool compare_runs(const char *folder_a, const char *folder_b, CompareOptions options, GError **error) {
    const char *format = options.format ? options.format : options.json ? "json" : "text";
    bool json = strcmp(format, "json") == 0;
    if (!check_format(format, options.json && !json, error))
        return false;
    g_autoptr(Json) report = compare_report(folder_a, folder_b, options, error);
    if (!report)
        return false;
    g_autofree char *text = json                              ? json_format_pretty(report)
                            : strcmp(format, "markdown") == 0 ? comparison_markdown(report)
                                                              : comparison_text(report);
    return print_output(text, error) && print_output(json ? "\n" : "", error) && conclude(report, error);
}
