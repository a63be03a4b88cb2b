#include "common/json_slice.h"
#include "coordinator/dashboard/past_run.h"
#include "coordinator/store/timestamp.h"
#include "tests/coordinator/echo_worker.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HOUR = 3600 };

// In these texts single quotes stand for double ones.
typedef struct {
    const char *job, *environment; // or the usual ones
    const char *rows;              // more of them
    double ms;                     // of the usual row; 0 leaves it out
    bool incomplete;
    int hours_ago; // 0 puts the runs a minute apart, in the order of their numbers
} Night;

#define TIMING                                                                                               \
    "'task': 'attention', 'benchmark': 'attention', 'metric': 'ms', 'primary': true, 'direction': 'lower', "
#define SCORE "{'task': 'qa', 'policy': 'full', 'metric': 'f1', 'value': 40, 'n': 200}"

static void write_night(const char *folder, int number, Night night) {
    g_autofree char *started =
        format_time(time(NULL) - (night.hours_ago ? night.hours_ago * HOUR : HOUR - 60 * number));
    g_autofree char *row =
        g_strdup_printf("{" TIMING "'params': {'heads': 8}, 'value': %g, 'rounds': [%g, %g]}%s", night.ms,
                        night.ms, night.ms, night.rows ? "," : "");
    g_autofree char *text = g_strdup_printf(
        "{'format': 1, 'name': '%s', 'complete': %s, 'started': '%s', 'environment': {%s}, 'results': "
        "[%s%s]}",
        night.job ? night.job : "nightly", night.incomplete ? "false" : "true", started,
        night.environment ? night.environment : "'device': 'cuda', 'devices': ['H100'], 'ranks': 1",
        night.ms > 0 ? row : "", night.rows ? night.rows : "");
    g_autofree char *path = g_strdup_printf("%s/n%02d/results.json", folder, number);
    g_free(scratch_file(path, g_strdelimit(text, "'", '"')));
}

static void write_nights(const char *folder, int first, int last, Night night) {
    for (int number = first; number <= last; number++)
        write_night(folder, number, night);
}

// Returns what it printed.
static char *check_with(const char *folder, const char *flags, ExitStatus status, const char *text) {
    g_autofree char *line = g_strdup_printf("dashboard %s --out %s-site --check %s", folder, folder, flags);
    g_auto(Outcome) outcome = longhaul(line, (Conduct){0});
    if (outcome.status != status)
        fail_msg("status %d: %s%s", outcome.status, outcome.out, outcome.err);
    assert_contains(status == STATUS_BAD_INPUT ? outcome.err : outcome.out, text);
    return g_steal_pointer(&outcome.out);
}

static void check(const char *folder, ExitStatus status, const char *text) {
    g_free(check_with(folder, "", status, text));
}

static char *printed_command(const char *folder, ExitStatus status) {
    g_autofree char *out = check_with(folder, "", status, "    longhaul dashboard ");
    const char *command = strstr(out, "    longhaul dashboard ") + strlen("    longhaul ");
    return g_strndup(command, strcspn(command, "\n"));
}

static void accept_as_printed(const char *folder, ExitStatus status) {
    g_autofree char *command = printed_command(folder, status);
    assert_command(command, STATUS_DONE, "Accepted");
}

static void a_regression_fails_until_it_is_accepted(void **state) {
    (void)state;
    write_nights("slow", 1, 10, (Night){.ms = 10});
    check("slow", STATUS_DONE, "10 runs, 1 series. All is well.");
    write_night("slow", 11, (Night){.ms = 12});
    check("slow", STATUS_REGRESSION, "attention ms heads=8: 10 to 12 (+20.0%) since n11");
    assert_command("dashboard slow --out slow-site", STATUS_DONE, "slow-site/index.html");
    g_autofree char *first_command = printed_command("slow", STATUS_REGRESSION);
    write_nights("slow", 12, 30, (Night){.ms = 12});
    check("slow", STATUS_REGRESSION, "since n11");
    assert_command(first_command, STATUS_DONE, "Accepted 1 finding");
    check("slow", STATUS_DONE, "All is well");
    g_autofree char *record = read_scratch_file("slow/accepted.jsonl");
    assert_contains(record, "\"reason\":\"intended\"");
    assert_contains(record, g_get_user_name());
    write_night("slow", 31, (Night){.ms = 15});
    check("slow", STATUS_REGRESSION, "12 to 15 (+25.0%) since n31");
    g_autofree char *outdated = printed_command("slow", STATUS_REGRESSION);
    write_night("slow", 32, (Night){.ms = 30});
    assert_command(outdated, STATUS_BAD_INPUT, "later runs have changed it");
    write_night("slow", 33, (Night){.ms = 12});
    check("slow", STATUS_DONE, "Recovered (1)");
    g_free(scratch_file("slow/accepted.jsonl", "\xEF\xBB\xBF\r\n\r\n{\"id\": 1}\r\n"));
    check("slow", STATUS_BAD_INPUT, "accepted.jsonl:3: ");
}

static void a_score_that_falls_twice_in_a_new_series_fails(void **state) {
    (void)state;
    for (int i = 1; i <= 3; i++) {
        int score = 120 - 30 * i;
        g_autofree char *row = g_strdup_printf(
            "{'task': 'qa', 'policy': 'full', 'metric': 'f1', 'value': %d, 'ci95': [%d, %d], 'n': 200}",
            score, score - 6, score + 6);
        write_night("falling", i, (Night){.rows = row});
    }
    check("falling", STATUS_REGRESSION, "90 to 30 (-60) since n02");
}

static void a_vanished_series_fails_until_it_is_accepted(void **state) {
    (void)state;
    write_nights("gone", 1, 3, (Night){.ms = 10, .rows = SCORE});
    write_nights("gone", 4, 6, (Night){.ms = 10});
    check("gone", STATUS_INCOMPLETE, "qa f1 full: last seen in n03; n06 lacks it");
    accept_as_printed("gone", STATUS_INCOMPLETE);
    write_night("gone", 7, (Night){.ms = 10});
    check("gone", STATUS_DONE, "All is well");
    write_night("gone", 8, (Night){.ms = 10, .rows = SCORE});
    write_night("gone", 9, (Night){.ms = 10, .environment = "'devices': ['H200']"});
    check("gone", STATUS_INCOMPLETE, "last seen in n08; n09 lacks it");
}

static void unlike_runs_are_kept_apart(void **state) {
    (void)state;
    write_nights("apart", 1, 20, (Night){.ms = 10, .rows = SCORE});
    write_night("apart", 21,
                (Night){.ms = 30, .rows = SCORE, .environment = "'devices': ['T4'], 'ranks': 1"});
    check("apart", STATUS_DONE, "n21 starts 2 series");
    write_night("apart", 22,
                (Night){.ms = 30, .rows = SCORE, .environment = "'devices': ['H100'], 'ranks': 2"});
    write_night("apart", 23, (Night){.ms = 30, .job = "other"});
    write_night("apart", 24,
                (Night){.ms = 10,
                        .rows = "{'task': 'qa', 'policy': 'full', 'metric': 'f1', 'value': 5, 'limit': 2}"});
    check("apart", STATUS_DONE, "24 runs, 8 series. All is well.");
    write_nights("sets", 1, 3, (Night){.ms = 10, .environment = "'devices': ['Xeon (avx2)']"});
    write_night("sets", 4, (Night){.ms = 30, .environment = "'devices': ['Xeon (sse2)']"});
    check("sets", STATUS_REGRESSION, "nightly on Xeon, 1 rank");
}

static void rows_are_matched_by_meaning_and_workers_pooled(void **state) {
    (void)state;
    write_nights("pool", 1, 3, (Night){.rows = "{" TIMING "'params': {'a': 1, 'b': 2}, 'value': 10}"});
    write_night("pool", 4,
                (Night){.rows = "{" TIMING "'params': {'b':2,'a':1}, 'worker': 1, 'value': 10},"
                                "{" TIMING "'params': {'b':2,'a':1}, 'worker': 2, 'value': 30}"});
    check("pool", STATUS_REGRESSION, "10 to 20 ");
    write_nights("ways", 1, 3, (Night){.rows = "{'task': 't', 'metric': 'perplexity', 'value': 9}"});
    write_night("ways", 4, (Night){.rows = "{'task': 't', 'metric': 'perplexity', 'value': 8}"});
    check("ways", STATUS_DONE, "Improved (1)");
}

static void the_newest_run_must_be_whole_and_recent(void **state) {
    (void)state;
    write_night("late", 1, (Night){.ms = 10, .hours_ago = 72});
    check("late", STATUS_INCOMPLETE, "the newest run, n01, is 3 days old");
    g_free(check_with("late", "--max-age 1w", STATUS_DONE, "All is well"));
    g_free(check_with("late", "--max-age never", STATUS_DONE, "All is well"));
    g_free(check_with("late", "--max-age 48", STATUS_BAD_INPUT, "such as 90m"));
    write_night("late", 2, (Night){.ms = 10, .job = "other"});
    accept_as_printed("late", STATUS_INCOMPLETE);
    check("late", STATUS_DONE, "All is well");
    write_night("late", 3,
                (Night){.incomplete = true,
                        .rows = "{" TIMING "'params': {'heads': 8}, 'value': 99, 'partial': true}"});
    check("late", STATUS_INCOMPLETE, "n03 is incomplete: results failed or did not run in 1 row");
    write_night("late", 4, (Night){.ms = 10});
    check("late", STATUS_DONE, "n03 is incomplete");
}

static void damaged_and_foreign_folders_are_named(void **state) {
    (void)state;
    g_free(scratch_file("odd/n00/results.json", "{\"format\": 1,\n \"results\": [{\"value\": 1x}]}"));
    g_free(scratch_file("odd/a/results.json", "{\"results\": {}}"));
    g_free(scratch_file("odd/b/results.json", "{\"format\": 2, \"results\": []}"));
    g_free(scratch_file("odd/plots\x1b[2J/a.png", ""));
    write_night("odd", 1, (Night){.rows = "{'task': 'qa', 'metric': 'f1', 'value': 'high'}"});
    write_nights("odd", 2, 3, (Night){.ms = 10});
    g_autofree char *latest = scratch_path("odd/latest");
    assert_int_equal(symlink("n03", latest), 0);
    g_autofree char *out = check_with("odd", "", STATUS_DONE, "n00/results.json:2:");
    assert_contains(out, "a/results.json is not longhaul's");
    assert_contains(out, "needs a later longhaul");
    assert_contains(out, "row 1 of 'results'");
    assert_contains(out, "plots\\x1b[2J is left out");
    assert_contains(out, "latest is left out");
    g_free(scratch_file("odd/n04/results.json", ""));
    check("odd", STATUS_INCOMPLETE, "n04 is unreadable");
    check("absent", STATUS_BAD_INPUT, "cannot read absent");
    check("odd/n03", STATUS_BAD_INPUT, "holds no run folder");
    g_free(scratch_file("mine/index.html", "precious"));
    assert_command("dashboard odd --out mine", STATUS_BAD_INPUT, "would replace its index.html");
    assert_command("dashboard odd --out odd", STATUS_BAD_INPUT, "a folder of its own");
    assert_command("dashboard odd", STATUS_BAD_INPUT, "--out");
    assert_command("dashboard odd --out odd-site --accept 1", STATUS_BAD_INPUT, "--reason");
}

static void real_runs_count_whether_set_aside_or_killed(void **state) {
    (void)state;
    g_free(scratch_file("rows.jsonl", "{\"q\": \"red\", \"answers\": [\"red\"]}\n"));
    g_free(scratch_file("job.yaml",
                        "model: " TINY_MODEL "\ntasks: [{kind: custom, data: rows.jsonl, prompt: \"{q}\", "
                        "chat: false, answers: answers, metrics: [contains], max_new_tokens: 8}]\n"));
    assert_command("run job.yaml --out real/a", STATUS_DONE, "real/a; open report.html");
    assert_command("run job.yaml --out real/a --fresh", STATUS_DONE, "Moved");
    check("real", STATUS_DONE, "2 runs, 1 series. All is well.");
    assert_command("run job.yaml --out real/b", STATUS_DONE, "Results are in");
    g_autofree char *results = scratch_path("real/b/results.json");
    assert_int_equal(unlink(results), 0);
    check("real", STATUS_INCOMPLETE, "b is incomplete: it has no results.json");
}

// The inode of the one file whose name starts so, or 0.
static ino_t page_inode(const char *folder, const char *prefix) {
    g_autofree char *path = scratch_path(folder);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    struct stat status = {0};
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (g_str_has_prefix(name, prefix))
            assert_true(!status.st_ino && lstat(file, &status) == 0 && S_ISREG(status.st_mode));
    }
    return status.st_ino;
}

static void an_update_keeps_what_is_still_right(void **state) {
    (void)state;
    write_nights("kept", 1, 4, (Night){.ms = 10});
    g_free(scratch_file("kept/n02/report.html", "old"));
    check("kept", STATUS_DONE, "4 runs");
    ino_t second = page_inode("kept-site/comparisons", "n02"),
          fourth = page_inode("kept-site/comparisons", "n04");
    ino_t report = page_inode("kept-site/reports", "n02");
    assert_true(second && fourth && report);
    write_nights("kept", 4, 5, (Night){.ms = 10.01});
    g_free(scratch_file("kept/n02/report.html", "new"));
    check("kept", STATUS_DONE, "5 runs");
    assert_true(page_inode("kept-site/comparisons", "n02") == second &&
                page_inode("kept-site/comparisons", "n05"));
    assert_true(page_inode("kept-site/comparisons", "n04") != fourth &&
                page_inode("kept-site/reports", "n02") != report);
    g_autofree char *from = scratch_path("kept/n02"), *to = scratch_path("removed");
    assert_int_equal(rename(from, to), 0);
    g_free(scratch_file("kept-site/reports/mine.html", "notes"));
    check("kept", STATUS_DONE, "4 runs");
    assert_true(page_inode("kept-site/reports", "mine.html"));
    assert_false(page_inode("kept-site/comparisons", "n02") || page_inode("kept-site/reports", "n02"));
}

static void what_passes_as_sound_also_parses(void **state) {
    (void)state;
    static const char text[] = "{\"a\": [1, -2.5e+3, true, null, {}, [ ]], \"b\\\"\\u00e9\": {\"c\": false}}";
    static const char damage[] = "\"\\,:{}[]x.-e1 ";
    assert_true(slice_is_sound((JsonSlice){text, strlen(text)}));
    for (size_t at = 0; at < strlen(text); at++) {
        g_autofree char *cut = g_memdup2(text, at);
        assert_false(slice_is_sound((JsonSlice){cut, at}));
        for (size_t i = 0; i < sizeof damage; i++) {
            g_autofree char *changed = g_memdup2(text, strlen(text));
            changed[at] = damage[i];
            g_autoptr(Json) parsed = json_parse(changed, strlen(text), "text", 1, NULL);
            assert_true(parsed || !slice_is_sound((JsonSlice){changed, strlen(text)}));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_regression_fails_until_it_is_accepted),
        cmocka_unit_test(a_score_that_falls_twice_in_a_new_series_fails),
        cmocka_unit_test(a_vanished_series_fails_until_it_is_accepted),
        cmocka_unit_test(unlike_runs_are_kept_apart),
        cmocka_unit_test(rows_are_matched_by_meaning_and_workers_pooled),
        cmocka_unit_test(the_newest_run_must_be_whole_and_recent),
        cmocka_unit_test(damaged_and_foreign_folders_are_named),
        cmocka_unit_test(real_runs_count_whether_set_aside_or_killed),
        cmocka_unit_test(an_update_keeps_what_is_still_right),
        cmocka_unit_test(what_passes_as_sound_also_parses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
