// tests/peers/check_exports.py reads the same formats back with other people's parsers.
#include "common/json.h"
#include "coordinator/display/sheet.h"
#include "tests/coordinator/echo_worker.h"

#include <string.h>

#define LABEL "=<b>|\"[x](y)&"
#define LABEL_IN_YAML "'" LABEL "'"

// Under `full` the echo worker is right on the rows that hold their answer: three in four.
static int run_jobs(void **state) {
    (void)state;
    g_autoptr(GString) data = g_string_new(NULL);
    for (int i = 0; i < 20; i++)
        g_string_append_printf(
            data,
            "{\"context\": \"%d <i>red</i>\\u001b\", \"answers\": [\"%s\"], \"length\": %d, "
            "\"all_classes\": [\"red\", \"blue\"]}\n",
            i, i % 4 ? "red" : "blue", 1000 * i);
    g_free(scratch_file("data/trec.jsonl", data->str));
    g_free(scratch_file("data/trec_e.jsonl", data->str));
    g_free(scratch_file(
        "job.yaml",
        "model: {label: tiny, path: '" TINY_MODEL
        "'}\npolicies: [full, {name: mute, keep: 0.5, label: " LABEL_IN_YAML "}]\n"
        "tasks: [{kind: longbench, subsets: [trec, trec_e], data: data, prompt: '{context}'}]\n"));
    assert_command("run job.yaml --out whole", STATUS_DONE, "");
    g_auto(Outcome) failed = longhaul("run job.yaml --out failed", (Conduct){.fail_mute = true});
    assert_int_equal(failed.status, STATUS_INCOMPLETE);
    assert_command("run job.yaml --out cut --policy full --limit 8", STATUS_DONE, "");
    g_auto(Outcome) rest = longhaul("run job.yaml --out cut --policy full", (Conduct){.give_up_at_unit = 1});
    assert_int_equal(rest.computed, 0);
    return 0;
}

static char *exported(const char *run, const char *format) {
    g_autofree char *line = g_strdup_printf("report %s --format %s", run, format);
    g_auto(Outcome) outcome = longhaul(line, (Conduct){0});
    assert_int_equal(outcome.status, g_str_equal(run, "whole") ? STATUS_DONE : STATUS_INCOMPLETE);
    return g_steal_pointer(&outcome.out);
}

static void assert_exported(const char *run, const char *format, const char *part) {
    g_autofree char *text = exported(run, format);
    assert_contains(text, part);
}

// `start` is of the name of the folder's one file that has it.
static char *read_starting(const char *folder, const char *start) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    assert_non_null(listing);
    const char *name = g_dir_read_name(listing);
    while (name && !g_str_has_prefix(name, start))
        name = g_dir_read_name(listing);
    assert_non_null(name);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return read_scratch_file(path);
}

static void assert_file(const char *folder, const char *start, const char *part) {
    g_autofree char *text = read_starting(folder, start);
    assert_contains(text, part);
}

static void labels_stay_text(void **state) {
    (void)state;
    assert_exported("whole", "markdown",
                    "| =\\<b>\\|\"\\[x\\](y)\\& | with_question | 0.0 | 0.0-16.1 | 20 | -75.0 worse |");
    assert_exported("whole", "csv", ",\"'=<b>|\"\"[x](y)&\",with_question,");
    assert_exported("whole", "prometheus",
                    "policy=\"=<b>|\\\"[x](y)&\",protocol=\"with_question\",metric=\"accuracy\"} -75\n");
    g_autofree char *xml = exported("whole", "junit");
    assert_contains(xml, "(=&lt;b&gt;|&quot;[x](y)&amp;, with_question)\">\n      <failure type=\"worse\"");
    g_autoptr(GMarkupParseContext) parser = g_markup_parse_context_new(&(GMarkupParser){0}, 0, NULL, NULL);
    assert_true(g_markup_parse_context_parse(parser, xml, -1, NULL) &&
                g_markup_parse_context_end_parse(parser, NULL));
}

static void markdown_makes_no_link_mention_or_block(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"exact_match -1.5 _a_ *b*", "exact_match -1.5 \\_a\\_ \\*b\\*\n"},
        {"@all #1 http://x `www.x`", "`@all` `#1` `http://x` `` `www.x` ``\n"},
        {"    1. a\n> b", "1\\. a\\\\n> b\n"},
        {"---", "\\---\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        sheet_line((Sheet){text, true}, "%s", cases[i][0]);
        assert_string_equal(text->str, cases[i][1]);
    }
}

static void prediction_files_get_the_runs_scores(void **state) {
    (void)state;
    assert_command("report whole --format longbench", STATUS_DONE, "is in whole/exports/longbench");
    g_auto(Outcome) plain = longhaul("score longbench whole/exports/longbench/pred/tiny__full", (Conduct){0});
    assert_contains(plain.out, "\"trec\": 75");
    g_auto(Outcome) by_length =
        longhaul("score longbench --e whole/exports/longbench/pred_e/tiny__full", (Conduct){0});
    assert_contains(by_length.out, "\"8k+\": 75");
    assert_file("whole/exports/longbench/pred/tiny__=__b__x__y__", "trec.jsonl", "{\"pred\":\"\",");
}

static void lm_eval_gets_fractions(void **state) {
    (void)state;
    assert_exported("whole", "lm-eval --out lm", "");
    assert_file("lm/tiny__full", "results_", "\"accuracy,none\": 0.75,");
    assert_file("lm/tiny__full", "results_",
                "\"accuracy_stderr,none\": 0.0993399267"); // scipy.stats.sem
    assert_file("lm/tiny__full", "samples_longbench__trec_2", "{\"doc_id\":19,");
    assert_file("lm/tiny__full", "samples_longbench__trec_2", "\"metrics\":[\"accuracy\"],\"accuracy\":1.0}");
}

static void partial_scores_show_as_partial(void **state) {
    (void)state;
    assert_exported("cut", "markdown", "| \\*75.0 |");
    assert_exported("cut", "csv", ",8,0,12,true,");
    assert_exported("cut", "prometheus", "\nlonghaul_run_complete{run=\"job\"} 0\n");
    assert_exported("cut", "prometheus", "metric=\"accuracy\"} 1\n");
    assert_exported("cut", "junit",
                    "<error type=\"partial\" message=\"75 (partial: 8 samples, 0 failed, 12 not run)");
    assert_exported("cut", "github-benchmark --out action", "");
    assert_file("action", "customBiggerIsBetter.json", "\"extra\": \"partial: 8 samples");
    assert_exported("cut", "lm-eval --out lm", "");
    assert_file("lm/tiny__full", "results_", "\"longbench:trec (partial)\"");
    assert_exported("cut", "longbench --out lb", "");
    assert_file("lb/pred/tiny__full", "trec.jsonl", "\"partial\":true");
    assert_exported("failed", "longbench --out lb", "");
    assert_file("lb/pred/tiny__=__b__x__y__", "PARTIAL.txt", "trec is partial: 0 samples, 20 failed");
    assert_false(g_file_test("lb/pred/tiny__full/PARTIAL.txt", G_FILE_TEST_EXISTS));
}

static void mistakes_are_named_and_no_file_is_lost(void **state) {
    (void)state;
    assert_command("report whole --format lm_eval", STATUS_BAD_INPUT, "did you mean 'lm-eval'");
    assert_command("report whole --format csv --out x", STATUS_BAD_INPUT, "standard output");
    assert_command("report whole --out x", STATUS_BAD_INPUT, "--format");
    assert_command("report data --format csv", STATUS_BAD_INPUT, "not a run folder");
    assert_command("report whole --format lm-eval --out job.yaml", STATUS_BAD_INPUT, "cannot write job.yaml");
    g_free(scratch_file("theirs/pred/tiny__full/trec.jsonl", "mine"));
    for (int i = 0; i < 2; i++)
        assert_command("report whole --format longbench --out theirs", STATUS_BAD_INPUT,
                       "no export wrote it");
    assert_file("theirs/pred/tiny__full", "trec.jsonl", "mine");
    assert_command("report whole --format longbench --out both", STATUS_DONE, "");
    assert_command("report whole --format github-benchmark --out both", STATUS_DONE, "");
    assert_file("both/pred/tiny__full", "trec.jsonl", "\"pred\"");
    assert_command("run --model '" TINY_MODEL "' --task needle:lengths=512,depths=1 --out needle",
                   STATUS_DONE, "");
    assert_command("report needle --format longbench", STATUS_BAD_INPUT, "no task of the kind longbench");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_stay_text),
        cmocka_unit_test(markdown_makes_no_link_mention_or_block),
        cmocka_unit_test(prediction_files_get_the_runs_scores),
        cmocka_unit_test(lm_eval_gets_fractions),
        cmocka_unit_test(partial_scores_show_as_partial),
        cmocka_unit_test(mistakes_are_named_and_no_file_is_lost),
    };
    return cmocka_run_group_tests(tests, run_jobs, NULL);
}
