#include "common/json.h"
#include "tests/coordinator/echo_worker.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// Takes the text. Single quotes in it stand for double ones.
static void write_json(const char *folder, const char *name, char *text) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_free(scratch_file(path, g_strdelimit(text, "'", '"')));
    g_free(text);
}

// `rows` holds the fields that differ between rows, and ends with NULL. Each point gets a second row in other
// units.
static void write_timings(const char *folder, const char *environment, const char *const *rows) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "{'format': 1, 'complete': true, 'environment': {%s}, 'results': [", environment);
    for (; *rows; rows++)
        g_string_append_printf(
            text,
            "{'task': 'attention', 'benchmark': 'attention', 'metric': 'ms', 'primary': true,"
            "%s}, {'task': 'attention', 'benchmark': 'attention', 'metric': 'tflops',"
            "'primary': false, %s}%s",
            *rows, *rows, rows[1] ? "," : "]}");
    write_json(folder, "results.json", g_string_free(text, false));
}

#define POINT(length) "'params': {'heads': 8, 'length': " #length "}, "
#define ROWS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TEN "'rounds': [10, 10.01, 9.99, 10, 10]"
#define ELEVEN "'rounds': [11, 11.01, 10.99, 11, 11]"
#define FORTY "'rounds': [40, 40, 39.9, 400, 40]"
#define GPU "'device': 'cuda'"

static Json *compare(const char *arguments, ExitStatus status) {
    g_autofree char *line = g_strconcat("compare --json ", arguments, NULL);
    g_auto(Outcome) outcome = longhaul(line, (Conduct){0});
    if (outcome.status != status)
        fail_msg("status %d: %s%s", outcome.status, outcome.out, outcome.err);
    Json *report = json_parse(outcome.out, strlen(outcome.out), "output", 1, NULL);
    assert_non_null(report);
    return report;
}

// `path` is like "results.0.verdict".
static Json *at(Json *value, const char *path) {
    g_auto(GStrv) steps = g_strsplit(path, ".", -1);
    for (char **step = steps; *step; step++)
        value = g_ascii_isdigit(**step) ? json_at(value, g_ascii_strtoull(*step, NULL, 10))
                                        : json_get(value, *step);
    return value;
}

static void assert_text(Json *report, const char *path, const char *expected) {
    g_autofree char *text = json_format(at(report, path));
    assert_string_equal(json_string(at(report, path)) ? json_string(at(report, path)) : text, expected);
}

static void assert_number(Json *report, const char *path, double expected) {
    double value = json_number(at(report, path), NAN);
    if (!(fabs(value - expected) < 1e-4))
        fail_msg("%s is %.8g, not %.8g", path, value, expected);
}

static void each_point_gets_a_ratio_and_counts_once(void **state) {
    (void)state;
    write_timings("a", GPU, ROWS(POINT(1) TEN, POINT(2) TEN));
    write_timings("b", GPU, ROWS(POINT(2) FORTY, POINT(1) TEN));
    g_autoptr(Json) report = compare("a b", STATUS_REGRESSION);
    assert_text(report, "tests", "3");
    assert_text(report, "results.0.verdict", "no change");
    assert_text(report, "results.1.verdict", "worse");
    assert_number(report, "results.1.ratio", 4);
    assert_number(report, "geometric_means.0.ratio", 2);
    g_autoptr(Json) reversed = compare("b a", STATUS_DONE);
    assert_text(reversed, "verdict", "better");
    g_auto(Outcome) shown = longhaul("compare a b", (Conduct){0});
    assert_contains(shown.out, "attention: ms (heads=8)");
    assert_contains(shown.out, "  length=2 ");
    assert_contains(shown.out, "Each side is a single card");
    assert_contains(shown.err, "worse than A in 2 of 3");
}

static void the_threshold_and_the_noise_decide_what_counts(void **state) {
    (void)state;
    write_timings("a", GPU, ROWS(POINT(1) TEN));
    write_timings("b", GPU, ROWS(POINT(1) ELEVEN));
    json_unref(compare("a b --threshold 9", STATUS_REGRESSION));
    json_unref(compare("a b --threshold 11%", STATUS_DONE));
    json_unref(compare("a b --run-noise 5", STATUS_DONE));
    write_timings("a", "'device': 'cpu'", ROWS(POINT(1) TEN));
    json_unref(compare("a b", STATUS_DONE));
    json_unref(compare("a b --run-noise 0", STATUS_REGRESSION));
}

static void differences_come_first(void **state) {
    (void)state;
    write_timings("a", "'build': 'x', 'hosts': ['n1', 'n2'], 'hardware': [{'driver': '550', 'name': 'H100'}]",
                  ROWS(POINT(1) "'kernel': 'flash', " TEN));
    write_timings(
        "b", "'build': 'y', 'hosts': ['n2', 'n1'], 'hardware': [{'driver': '560', 'name': '\\u001b[2J'}]",
        ROWS(POINT(1) "'kernel': 'eager', " TEN));
    g_auto(Outcome) shown = longhaul("compare a b", (Conduct){0});
    assert_contains(shown.out, "to B:\n  hardware  driver: 550 -> 560\n  hardware  name: H100 -> \\x1b[2J\n"
                               "  build     build: x -> y\n  build     attention: kernel: flash -> eager\n");
    assert_true(strstr(shown.out, "driver") < strstr(shown.out, "verdict"));
}

static void nothing_is_dropped_in_silence(void **state) {
    (void)state;
    write_timings("a", GPU, ROWS(POINT(1) TEN, POINT(2) TEN, POINT(3) TEN, POINT(5) TEN));
    write_timings("b", GPU,
                  ROWS(POINT(1) "'failed': 1, " TEN, POINT(2) "'rounds': [], 'error': 'a wrong kernel'",
                       POINT(4) TEN, POINT(5) "'rounds': [50]"));
    g_auto(Outcome) shown = longhaul("compare a b", (Conduct){0});
    assert_contains(shown.out, "5, 5*");
    assert_contains(shown.out, "too few to tell");
    assert_contains(shown.out, "length=2): failed in B: a wrong kernel");
    assert_contains(shown.out, "length=3): only in A");
    assert_contains(shown.out, "length=4): only in B");
    write_timings("b", GPU, ROWS(POINT(4) TEN));
    assert_command("compare a b", STATUS_BAD_INPUT, "no result in common");
    write_timings("b", GPU, ROWS(POINT(1) "'rounds': [50]"));
    assert_command("compare a b", STATUS_BAD_INPUT, "two rounds");
}

static void a_task_that_b_lacks_makes_the_comparison_incomplete(void **state) {
    (void)state;
    write_timings("a", GPU, ROWS(POINT(1) TEN, POINT(2) TEN, "'task': 'other', " POINT(1) TEN));
    write_timings("b", GPU, ROWS(POINT(1) TEN));
    assert_command("compare a b", STATUS_INCOMPLETE, "B lacks A's task other,");
    assert_command("compare b a", STATUS_DONE, "");
    write_timings("b", GPU, ROWS(POINT(1) TEN, "'task': 'other', " POINT(1) TEN));
    assert_command("compare a b", STATUS_DONE, "");
    write_timings("b", GPU, ROWS(POINT(1) FORTY));
    g_autoptr(Json) worse = compare("a b", STATUS_REGRESSION);
    assert_text(worse, "missing_tasks.0", "other");
}

#define IN(dtype) "'params': {'dtype': '" #dtype "'}, "

static void runs_in_one_dtype_each_are_matched(void **state) {
    (void)state;
    write_timings("a", GPU, ROWS(IN(float16) TEN));
    write_timings("b", GPU, ROWS(IN(bfloat16) FORTY));
    g_auto(Outcome) shown = longhaul("compare a b", (Conduct){0});
    assert_int_equal(shown.status, STATUS_REGRESSION);
    assert_contains(shown.out, "dtype of attention is float16 in A and bfloat16 in B");
    write_timings("b", GPU, ROWS(IN(bfloat16) FORTY, IN(float16) TEN));
    g_autoptr(Json) swept = compare("a b", STATUS_DONE);
    assert_text(swept, "not_compared.0.params.dtype", "bfloat16");
}

#define ON(host) POINT(1) "'hosts': ['" #host "'], "

static void workers_are_matched_by_host_or_else_pooled(void **state) {
    (void)state;
    write_timings("a", GPU, ROWS(ON(n1) TEN, ON(n2) TEN));
    write_timings("b", GPU, ROWS(ON(n2) ELEVEN, ON(n1) TEN));
    g_autoptr(Json) matched = compare("a b", STATUS_REGRESSION);
    assert_text(matched, "results.0.verdict", "no change");
    assert_text(matched, "results.1.hosts.0", "n2");
    write_timings("b", GPU, ROWS(ON(n3) TEN, ON(n4) TEN));
    g_auto(Outcome) pooled = longhaul("compare a b", (Conduct){0});
    assert_contains(pooled.out, "10, 10");
    assert_contains(pooled.out, "are pooled");
    assert_null(strstr(pooled.out, "single card"));
}

// The echo worker repeats the prompt, so under `full` the rows that hold their answer are right.
static void run_rows(const char *folder, const char *answer, const char *prompt, const char *policy,
                     const char *flags, Conduct conduct) {
    GString *data = g_string_new(NULL);
    for (int i = 0; i < 20; i++)
        g_string_append_printf(data, "{'text': '\\u001b red %d', 'answers': '%s'}\n", i,
                               i < 15 ? answer : "no");
    write_json(".", "data.jsonl", g_string_free(data, false));
    g_autofree char *task = g_strdup_printf(
        "kind: custom, data: data.jsonl, chat: false, prompt: '%s', answers: answers, metrics: [contains]",
        prompt);
    g_autofree char *job = g_strdup_printf("model: '%s'\npolicies: [{label: cache, name: %s}]\n"
                                           "tasks: [{label: one, %s}, {label: two, limit: 4, %s}]\n",
                                           TINY_MODEL, policy, task, task);
    g_free(scratch_file("job.yaml", job));
    g_autofree char *line = g_strdup_printf("run job.yaml --out %s %s", folder, flags);
    g_auto(Outcome) outcome = longhaul(line, conduct);
    assert_int_equal(outcome.status, conduct.fail_mute ? STATUS_INCOMPLETE : STATUS_DONE);
}

static int run_baseline(void **state) {
    (void)state;
    run_rows("base", "red", "{text}", "full", "", (Conduct){0});
    return 0;
}

static void lost_answers_are_a_regression_and_are_listed(void **state) {
    (void)state;
    g_autoptr(Json) same = compare("base base", STATUS_DONE);
    assert_text(same, "differences", "[]");
    assert_text(same, "results.0.flips", "[]");
    run_rows("mute", "red", "{text}", "mute, keep: 0.5", "", (Conduct){0});
    g_autoptr(Json) report = compare("base mute", STATUS_REGRESSION);
    assert_text(report, "differences.0.kind", "policy");
    assert_number(report, "results.0.delta", -75);
    assert_text(report, "results.0.verdict", "worse");
    assert_text(report, "results.0.inputs_changed", "false");
    assert_int_equal(json_length(at(report, "results.0.flips")), 15);
    assert_text(report, "results.1.verdict", "no change");
    assert_text(report, "pooled.0.n", "24");
    assert_number(report, "pooled.0.delta", -100 * 19 / 24.0);
    g_auto(Outcome) shown = longhaul("compare base mute", (Conduct){0});
    assert_contains(shown.out, "15 down and 0 up; --json lists them all");
    assert_contains(shown.out, "\\x1b red 2");
    assert_null(strstr(shown.out, "sample 4"));
    assert_null(strchr(shown.out, '\x1b'));
}

static void changed_inputs_are_told_apart(void **state) {
    (void)state;
    run_rows("limit", "red", "{text}", "full", "--limit 3", (Conduct){0});
    g_autoptr(Json) limit = compare("base limit", STATUS_DONE);
    assert_text(limit, "differences.0.what", "one: limit");
    assert_text(limit, "results.0.n", "3");
    assert_text(limit, "results.0.unpaired_a", "17");
    assert_text(limit, "results.0.inputs_changed", "false");
    run_rows("prompt", "red", "no {text}", "full", "", (Conduct){0});
    g_autoptr(Json) prompt = compare("base prompt", STATUS_DONE);
    assert_text(prompt, "differences.0.kind", "inputs");
    assert_text(prompt, "results.0.other_prompts", "20");
    assert_text(prompt, "results.0.inputs_changed", "true");
    run_rows("seed", "red", "{text}", "full", "--seed 5", (Conduct){0});
    g_auto(Outcome) seed = longhaul("compare base seed", (Conduct){0});
    assert_contains(seed.out, "the inputs changed (see the differences above)");
    run_rows("data", "blue", "{text}", "full", "", (Conduct){0});
    g_autoptr(Json) data = compare("base data", STATUS_DONE);
    assert_text(data, "results.0.other_samples", "15");
    assert_text(data, "results.0.n", "5");
    assert_contains(json_string(at(data, "not_compared.0.reason")), "the inputs changed");
}

// Both runs have the same job, and prompts of the same lengths.
static void run_in_place(const char *folder, const char *word, int contexts, const char *policy) {
    GString *data = g_string_new(NULL);
    for (int i = 0; i < 40; i++)
        g_string_append_printf(data, "{'context': '%s @red %d', 'question': '?', 'answers': '%s'}\n", word,
                               i % contexts, i % 4 ? "no" : "red");
    write_json(".", "data.jsonl", g_string_free(data, false));
    g_autofree char *line =
        g_strdup_printf("run --model model --task custom:data=data.jsonl,metrics=contains "
                        "--policy %s --out %s",
                        policy, folder);
    assert_command(line, STATUS_DONE, "");
}

static void copy_model_file(const char *name, const char *addition) {
    g_autofree char *from = g_build_filename(TINY_MODEL, name, NULL),
                    *to = g_build_filename("model", name, NULL);
    g_autofree char *text = NULL;
    gsize length = 0;
    assert_true(g_file_get_contents(from, &text, &length, NULL));
    g_autoptr(GString) bytes = g_string_append(g_string_new_len(text, (gssize)length), addition);
    assert_true(g_mkdir_with_parents("model", 0777) == 0 &&
                g_file_set_contents(to, bytes->str, (gssize)bytes->len, NULL));
}

static void files_edited_in_place_are_told_apart(void **state) {
    (void)state;
    g_autoptr(GDir) files = g_dir_open(TINY_MODEL, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));)
        copy_model_file(name, "");
    g_free(scratch_file("model/chat_template.jinja", "{{ messages[0].content }}!"));
    run_in_place("first", "x", 40, "full:label=cache");
    run_in_place("edited", "z", 40, "full:label=cache");
    g_autoptr(Json) data = compare("first edited", STATUS_DONE);
    assert_text(data, "results.0.other_prompts", "40");
    assert_contains(json_string(at(data, "notes.0")), "its data has changed");
    copy_model_file("config.json", "\n");
    run_in_place("files", "x", 40, "full:label=cache");
    g_autoptr(Json) model = compare("first files", STATUS_DONE);
    assert_text(model, "differences.0.kind", "model");
    assert_text(model, "results.0.inputs_changed", "false");
    g_free(scratch_file("model/chat_template.jinja", "{{ messages[0].content }}."));
    run_in_place("template", "x", 40, "full:label=cache");
    g_autoptr(Json) template = compare("files template", STATUS_DONE);
    assert_text(template, "differences.0.kind", "inputs");
    assert_text(template, "differences.0.what", "chat_template");
    assert_text(template, "results.0.inputs_changed", "true");

    // Ten answers are lost: in ten contexts, and then in one.
    run_in_place("lost", "x", 40, "mute:keep=0.5,label=cache");
    g_auto(Outcome) shown = longhaul("compare template lost --format markdown", (Conduct){0});
    assert_int_equal(shown.status, STATUS_REGRESSION);
    assert_true(g_str_has_prefix(shown.out, "### B against A: worse\n"));
    assert_contains(shown.out, "\n  - sample 36: 100 -> 0, \"x `@red` 36");
    run_in_place("shared", "x", 4, "full:label=cache");
    run_in_place("shared-lost", "x", 4, "mute:keep=0.5,label=cache");
    json_unref(compare("shared shared-lost", STATUS_DONE));
}

static void unfinished_runs_say_so(void **state) {
    (void)state;
    run_rows("failed", "red", "{text}", "mute, keep: 0.5", "", (Conduct){.fail_mute = true});
    g_autoptr(Json) failed = compare("base failed", STATUS_BAD_INPUT);
    assert_text(failed, "not_compared.0.reason", "no sample was scored in B");
    run_rows("killed", "red", "{text}", "full", "", (Conduct){0});
    g_autofree char *lines = read_scratch_file("killed/samples.jsonl");
    g_autofree char *twice = g_strconcat(lines, lines, NULL);
    g_free(scratch_file("killed/samples.jsonl", twice));
    assert_command("compare base killed", STATUS_BAD_INPUT, "samples.jsonl:25: there are more samples");
    assert_int_equal(remove("killed/samples.jsonl"), 0);
    assert_command("compare base killed", STATUS_BAD_INPUT, "killed/samples.jsonl is missing");
    assert_int_equal(remove("killed/results.json"), 0);
    assert_command("compare base killed", STATUS_BAD_INPUT, "longhaul report 'killed'");
    assert_command("report killed", STATUS_DONE, "");
    assert_command("compare base killed", STATUS_DONE, "");
}

// Five windows of 100 tokens, and one that failed if the run is not `complete`.
static void write_losses(const char *folder, const char *model, int token, const double *losses,
                         bool complete) {
    write_json(folder, "results.json",
               g_strdup_printf("{'format': 1, 'complete': %s, 'environment': {'models': [{'model': '%s'}]},"
                               "'results': [{'model': '%s', 'task': 'text', 'metric': 'perplexity', 'n': 5},"
                               "{'model': '%s', 'task': 'text', 'metric': 'bits_per_byte', 'n': 5}]}",
                               complete ? "true" : "false", model, model, model));
    GString *lines = g_string_new(NULL);
    for (int i = 0; i < 5; i++)
        g_string_append_printf(lines,
                               "{'model': '%s', 'task': 'text', 'id': %d, 'output_ids': [%d],"
                               "'continuations': [{'tokens': 100, 'logprob': %g}]}\r\n",
                               model, i, token, -losses[i]);
    if (!complete)
        g_string_append_printf(lines, "{'model': '%s', 'task': 'text', 'id': 5, 'error': 'no memory'}\n",
                               model);
    write_json(folder, "samples.jsonl", g_string_free(lines, false));
}

// From scipy.stats.ttest_rel(b / 100, a / 100).confidence_interval(0.99), as a change of exp(mean).
static void perplexity_is_paired_by_window(void **state) {
    (void)state;
    static const double a[] = {200, 215, 190, 230, 205}, b[] = {204, 220, 193.5, 236, 209.5};
    write_losses("pa", "plain", 1, a, false);
    write_losses("pb", "quantised", 1, b, false);
    g_autoptr(Json) report = compare("pa pb", STATUS_REGRESSION);
    assert_text(report, "differences.0.kind", "model");
    assert_text(report, "tests", "1");
    assert_number(report, "results.0.a", 8.00446891);
    assert_number(report, "results.0.b", 8.38127457);
    assert_number(report, "results.0.interval.0", 0.2124642);
    assert_number(report, "results.0.interval.1", 0.544434);
    assert_command("compare pb pa", STATUS_INCOMPLETE, "B is incomplete");
    write_losses("pb", "plain", 2, b, true);
    g_autoptr(Json) other_text = compare("pa pb", STATUS_BAD_INPUT);
    assert_contains(json_string(at(other_text, "not_compared.0.reason")), "other tokens");
}

static void bad_input_is_named(void **state) {
    (void)state;
    write_timings("a", GPU, ROWS(POINT(1) "'rounds': [1, 0]"));
    write_json("later", "results.json", g_strdup("{'format': 2}"));
    write_json("foreign", "results.json", g_strdup("{'results': {}}"));
    write_json("torn", "results.json", g_strdup("{'format': 1, 'resu"));
    static const char *const cases[][2] = {
        {"compare base", "needs two run folders"},
        {"compare base base base", "unexpected argument"},
        {"compare base nowhere", "nowhere is not a folder"},
        {"compare . base", "not a run folder"},
        {"compare base base --threshold=-1", "--threshold takes a percentage"},
        {"compare base base --run-noise nan", "--run-noise takes a percentage"},
        {"compare base base --format html", "unknown format"},
        {"compare base base --json --format markdown", "not both"},
        {"compare a a", "a/results.json: round 2 of row 1"},
        {"compare base later", "needs a later longhaul"},
        {"compare base foreign", "foreign/results.json is not longhaul's"},
        {"compare base torn", "torn/results.json:1:"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_command(cases[i][0], STATUS_BAD_INPUT, cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_point_gets_a_ratio_and_counts_once),
        cmocka_unit_test(the_threshold_and_the_noise_decide_what_counts),
        cmocka_unit_test(differences_come_first),
        cmocka_unit_test(nothing_is_dropped_in_silence),
        cmocka_unit_test(a_task_that_b_lacks_makes_the_comparison_incomplete),
        cmocka_unit_test(runs_in_one_dtype_each_are_matched),
        cmocka_unit_test(workers_are_matched_by_host_or_else_pooled),
        cmocka_unit_test(lost_answers_are_a_regression_and_are_listed),
        cmocka_unit_test(changed_inputs_are_told_apart),
        cmocka_unit_test(files_edited_in_place_are_told_apart),
        cmocka_unit_test(unfinished_runs_say_so),
        cmocka_unit_test(perplexity_is_paired_by_window),
        cmocka_unit_test(bad_input_is_named),
    };
    return cmocka_run_group_tests(tests, run_baseline, NULL);
}
