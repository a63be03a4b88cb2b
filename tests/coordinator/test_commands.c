#include "coordinator/cli/cli.h"
#include "tests/coordinator/echo_worker.h"

#include <stdio.h>

#define NEEDLE " --model '" TINY_MODEL "' --task needle:lengths=1024,depths=3,repeats=2"

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"rnu", "did you mean 'run'"},
        {"help paln", "did you mean 'plan'"},
        {"run job.yaml --thread 2", "did you mean '--threads'"},
        {"report --tp 2", "report does not take --tp"},
        {"run job.yaml --tp", "--tp needs a value"},
        {"run job.yaml --out --fresh", "--out needs a value"},
        {"run job.yaml --batch=0", "--batch takes a whole number from 1"},
        {"run job.yaml --limit 3x", "not '3x'"},
        {"run job.yaml --fresh=no", "--fresh takes no value"},
        {"run job.yaml --cache-memory lots", "takes a size"},
        {"run job.yaml --cache-memory nan", "takes a size"},
        {"run job.yaml --tag commit", "KEY=VALUE"},
        {"run a.yaml b.yaml", "unexpected argument 'b.yaml'"},
        {"run", "needs a job file"},
        {"run --eval-config e.json", "needs both --pipeline-config and --eval-config"},
        {"plan job.yaml --eval-config e.json --pipeline-config p.json", "either longctx_bench's configs"},
        {"score ruler pred", "needs the word longbench"},
        {"score longbench", "a folder of predictions"},
        {"score longbench a b", "unexpected argument 'b'"},
        {"fetch --model '" TINY_MODEL "' --task longbench:lcc,prompt={context} --data absent", "absent"},
        {"tokenize", "needs one --model"},
        {"report nowhere", "nowhere is not a folder"},
        {"run \xff", "not UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_command(cases[i][0], STATUS_BAD_INPUT, cases[i][1]);
}

static void sizes_count_in_powers_of_1024(void **state) {
    (void)state;
    static const struct {
        char *text;
        uint64_t bytes;
    } cases[] = {{"4096", 4096}, {"3k", 3072}, {"512MB", 512 << 20}, {"1.5GiB", UINT64_C(3) << 29}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Cli) cli =
            cli_parse(5, (char *[]){"longhaul", "run", "job", "--cache-memory", cases[i].text}, NULL);
        assert_int_equal(cli->cache_bytes, cases[i].bytes);
    }
}

static void each_command_has_its_own_help(void **state) {
    (void)state;
    g_auto(Outcome) program = longhaul("--help", (Conduct){0});
    assert_contains(program.out, "tokenize");
    g_auto(Outcome) run = longhaul("run job.yaml --help", (Conduct){0});
    assert_contains(run.out, " needle ");
    assert_contains(run.out, "for timing: attention generation");
    assert_int_equal(run.status, STATUS_DONE);
    assert_contains(run.out, "--cache-memory SIZE");
    assert_contains(run.out, "Says nothing");
}

static void a_bad_tp_gets_a_command_that_works(void **state) {
    (void)state;
    static const struct {
        int ranks, tp;
        const char *start, *end;
    } cases[] = {{1, 2, "  mpirun -np 2 longhaul run", " --tag 'a=b c' --tp 2\n"},
                 {3, 2, "  mpirun -np 2 longhaul run", " --tp 2\n"},
                 {4, 4, "  mpirun -np 4 longhaul run", " --tp 2\n"},
                 {1, 8, "  mpirun -np 3 longhaul run", " --tp 3\n"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = g_strdup_printf("run --tp %d%s --tag 'a=b c'", cases[i].tp, NEEDLE);
        g_auto(Outcome) outcome = longhaul(line, (Conduct){.groups = cases[i].ranks});
        assert_int_equal(outcome.status, STATUS_BAD_INPUT);
        assert_contains(outcome.err, cases[i].start);
        assert_contains(outcome.err, cases[i].end);
    }
}

static void plan_shows_the_work_and_makes_no_folder(void **state) {
    (void)state;
    g_auto(Outcome) outcome =
        longhaul("plan" NEEDLE " --tp 3 --policy full --policy mute:keep=0.5 --out planned", (Conduct){0});
    assert_int_equal(outcome.status, STATUS_DONE);
    assert_contains(outcome.out, "12 results from 6144 prompt tokens");
    assert_contains(outcome.out, "weights 2.0 MiB");
    assert_contains(outcome.out, "First prompt");
    assert_false(g_file_test("planned", G_FILE_TEST_EXISTS));
}

static void fetch_says_where_each_model_is(void **state) {
    (void)state;
    g_auto(Outcome) outcome = longhaul("fetch" NEEDLE, (Conduct){0});
    assert_int_equal(outcome.status, STATUS_DONE);
    assert_contains(outcome.out, "is in " TINY_MODEL);
}

static void score_prints_each_subset(void **state) {
    (void)state;
    g_free(
        scratch_file("pred/qasper.jsonl", "{\"pred\": \"a b\", \"answers\": [\"b c d\"], \"length\": 9000}"));
    g_auto(Outcome) whole = longhaul("score longbench pred", (Conduct){0});
    assert_contains(whole.out, "\"qasper\": 50");
    g_auto(Outcome) by_length = longhaul("score longbench pred --e", (Conduct){0});
    assert_contains(by_length.out, "\"8k+\": 50");
}

static void a_policy_that_cannot_matter_is_refused(void **state) {
    (void)state;
    assert_command("plan" NEEDLE ",max_new_tokens=1 --policy mute:keep=0.5", STATUS_BAD_INPUT,
                   "Use protocol before_question");
    assert_command("plan" NEEDLE ",max_new_tokens=1 --policy mute:keep=0.5 --protocol before_question",
                   STATUS_DONE, "");
}

static void copy_model_file(const char *name, const char *to, const char *old_text, const char *new_text) {
    g_autofree char *path = g_build_filename(TINY_MODEL, name, NULL);
    g_autofree char *contents = NULL;
    assert_true(g_file_get_contents(path, &contents, NULL, NULL));
    g_autoptr(GString) text = g_string_new(contents);
    if (old_text)
        assert_int_equal(g_string_replace(text, old_text, new_text, 0), 1);
    g_autofree char *copy = g_build_filename(to, name, NULL);
    g_free(scratch_file(copy, text->str));
}

static void ids_beyond_the_vocabulary_are_refused(void **state) {
    (void)state;
    copy_model_file("tokenizer.json", "narrow", NULL, NULL);
    copy_model_file("tokenizer_config.json", "narrow", NULL, NULL);
    copy_model_file("config.json", "narrow", "\"vocab_size\": 384", "\"vocab_size\": 100");
    assert_command("run --model narrow --task needle:lengths=512", STATUS_BAD_INPUT, "has only 100 tokens");
}

static void tokenize_needs_only_the_tokenizer(void **state) {
    (void)state;
    copy_model_file("tokenizer.json", "words", NULL, NULL);
    g_autofree char *input = scratch_file("input.txt", "<|end|><|end|>");
    assert_non_null(freopen(input, "r", stdin));
    g_auto(Outcome) outcome = longhaul("tokenize --model words", (Conduct){0});
    assert_string_equal(outcome.out, "[1, 1]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(sizes_count_in_powers_of_1024),
        cmocka_unit_test(each_command_has_its_own_help),
        cmocka_unit_test(a_bad_tp_gets_a_command_that_works),
        cmocka_unit_test(plan_shows_the_work_and_makes_no_folder),
        cmocka_unit_test(fetch_says_where_each_model_is),
        cmocka_unit_test(score_prints_each_subset),
        cmocka_unit_test(a_policy_that_cannot_matter_is_refused),
        cmocka_unit_test(ids_beyond_the_vocabulary_are_refused),
        cmocka_unit_test(tokenize_needs_only_the_tokenizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
