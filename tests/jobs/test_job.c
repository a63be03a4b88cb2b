#include "tests/jobs/jobs_support.h"

#include <string.h>

#define HEAD "model: owner/model\n"
#define NEEDLE HEAD "tasks: [needle]\n"

static const char study[] =
    "name: study\n"
    "models: [owner/model@v2, {path: tiny, weights: random}]\n"
    "seed: 7\n"
    "protocol: [with_question, before_question]\n"
    "policies:\n"
    "  - full\n"
    "  - {name: h2o, recent: [0.1, 0.9], keep: [0.50, 0.25]}\n"
    "  - {name: kivi, bits: [2, 4], group: 64, label: q}\n"
    "  - streaming:budget=5\n"
    "tasks:\n"
    "  - &grid {kind: needle, lengths: 512, depths: 3}\n"
    "  - {<<: *grid, label: own, policies: [full], protocol: before_question, limit: 2}\n"
    "  - {kind: custom, data: rows.jsonl, stop: [\"\\n\"], temperature: 0.7, top_k: 5}\n";

static Job *load_study(JobFlags flags) {
    g_free(scratch_file("study/tiny/config.json", "{}"));
    g_autofree char *path = scratch_file("study/job.yaml", study);
    GError *error = NULL;
    Job *job = load_job(path, flags, &error);
    assert_no_error(error);
    return job;
}

static void assert_labels(const Task *task, const char *expected) {
    g_autoptr(GString) labels = g_string_new(NULL);
    for (int i = 0; i < task->policy_count; i++)
        g_string_append_printf(labels, "%s%s", i ? " " : "", task->policies[i].label);
    assert_string_equal(labels->str, expected);
}

static void assert_resolved(const Job *job, size_t task, const char *key, const char *expected) {
    g_autofree char *text = json_format(json_get(json_at(json_get(job->resolved, "tasks"), task), key));
    assert_string_equal(text, expected);
}

static void a_file_gives_models_sweeps_and_tasks(void **state) {
    (void)state;
    g_autoptr(Job) job = load_study((JobFlags){0});
    g_autofree char *tiny = scratch_path("study/tiny");
    assert_string_equal(job->name, "study");
    assert_string_equal(job->models[0].source, "owner/model@v2");
    assert_string_equal(job->models[1].source, tiny);
    assert_string_equal(job->models[1].label, "tiny:weights=random");
    assert_true(job->models[1].random_weights && !job->models[0].random_weights);
    assert_labels(&job->tasks[0],
                  "full h2o:keep=0.5,recent=0.1 h2o:keep=0.5,recent=0.9 h2o:keep=0.25,recent=0.1 "
                  "h2o:keep=0.25,recent=0.9 q:bits=2 q:bits=4 streaming:budget=5");
    const TaskPolicy *policies = job->tasks[0].policies;
    assert_true(policies[3].setting.keep == 0.25 && policies[3].setting.values[0] == 0.1);
    assert_true(policies[6].setting.values[0] == 4 && policies[6].setting.values[1] == 64);
    assert_true(policies[7].setting.budget == 5 && policies[7].setting.values[0] == 4);
    assert_int_equal(job->tasks[0].protocol_count, 2);
    assert_labels(&job->tasks[1], "full");
    assert_int_equal(job->tasks[1].protocols[0], PROTOCOL_BEFORE_QUESTION);
    assert_int_equal(job->tasks[1].limit, 2);
    assert_resolved(job, 1, "depths", "[0.0,0.5,1.0]");
    assert_string_equal(job->tasks[2].generation.stop[0], "\n");
    assert_true(job->tasks[2].generation.temperature == 0.7 && job->tasks[2].seed == 7);
}

static void the_resolved_job_loads_as_itself(void **state) {
    (void)state;
    g_autoptr(Job) job = load_study((JobFlags){0});
    g_autofree char *written = json_format_pretty(job->resolved);
    const char *names[] = {"elsewhere/job.json", "elsewhere/job.yaml"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GError *error = NULL;
        g_autoptr(Job) again = load_job_text(names[i], written, &error);
        assert_no_error(error);
        g_autofree char *rewritten = json_format_pretty(again->resolved);
        assert_string_equal(rewritten, written);
    }
}

static void flags_replace_the_file_in_every_task(void **state) {
    (void)state;
    g_autoptr(Job) job = load_study((JobFlags){.models = STRINGS("other/model"),
                                               .policies = STRINGS("h2o:keep=0.5,0.25"),
                                               .protocol = "with_question",
                                               .dtype = "float32",
                                               .seed = "9",
                                               .tp = 2,
                                               .limit = 5});
    assert_true(job->model_count == 1 && job->tp == 2 && job->seed == 9);
    assert_string_equal(job->dtype, "float32");
    for (int i = 0; i < job->task_count; i++) {
        assert_labels(&job->tasks[i], "h2o:keep=0.5 h2o:keep=0.25");
        assert_resolved(job, i, "protocol", "[\"with_question\"]");
        assert_int_equal(job->tasks[i].limit, 5);
    }
}

static void flags_alone_make_a_job(void **state) {
    (void)state;
    JobFlags flags = {.models = STRINGS("owner/model"),
                      .tasks =
                          STRINGS("needle:lengths=512,1024,depths=[0, 1],repeats=2",
                                  "custom:data=a,b.jsonl,prompt=[1] {context}, then\\n{q},stop=\\n,7,label=5",
                                  "custom:data=x,prompt=\"a,b=c\\n\",stop=[\"],x=\"],metrics=f1")};
    GError *error = NULL;
    g_autoptr(Job) job = load_job(NULL, flags, &error);
    assert_no_error(error);
    assert_string_equal(job->name, "model-needle");
    assert_labels(&job->tasks[0], "full");
    assert_resolved(job, 0, "lengths", "[512,1024]");
    assert_resolved(job, 0, "depths", "[0.0,1.0]");
    assert_resolved(job, 0, "repeats", "2");
    assert_resolved(job, 1, "prompt", "\"[1] {context}, then\\n{q}\"");
    assert_resolved(job, 1, "stop", "[\"\\n\",\"7\"]");
    assert_string_equal(job->tasks[1].label, "5");
    g_autofree char *data = g_canonicalize_filename("a,b.jsonl", NULL);
    assert_true(json_string_is(json_get(json_at(json_get(job->resolved, "tasks"), 1), "data"), data));
    assert_resolved(job, 2, "prompt", "\"a,b=c\\n\"");
    assert_resolved(job, 2, "stop", "[\"],x=\"]");
}

static void assert_refused(const char *name, const char *text, const char *message) {
    GError *error = NULL;
    assert_null(load_job_text(name, text, &error));
    assert_int_equal(error_status(error), STATUS_BAD_INPUT);
    assert_error_contains(&error, message);
}

static void mistakes_are_named_with_their_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {NEEDLE "polices: [full]", "bad.yaml:3: unknown key 'polices'; did you mean 'policies'?"},
        {"modle: a/b\ntasks: [needle]", ":1: unknown key 'modle'; did you mean 'model'?"},
        {HEAD "tasks:\n- kind: custom\n  dta: x", ":4: unknown key 'dta'; did you mean 'data'?"},
        {NEEDLE "policies:\n- name: h2o\n  kep: 0.5", ":5: unknown key 'kep'; did you mean 'keep'?"},
        {NEEDLE "policies: [h20]", ":3: unknown policy 'h20'; did you mean 'h2o'?"},
        {NEEDLE "policies: [h2o]", "exactly one of 'keep'"},
        {NEEDLE "policies: ['h2o:keep=0.5,budget=9']", "exactly one of 'keep'"},
        {NEEDLE "policies: [h2o:keep=0]", "'keep' must be more than 0"},
        {NEEDLE "policies: [h2o:keep=25]", "'keep' must be a number from 0 to 1, not 25"},
        {NEEDLE "policies: [full:keep=0.5]", "unknown key 'keep'"},
        {NEEDLE "policies: [streaming:budget=4]", "must be at least 5"},
        {NEEDLE "policies: [kivi:bits=3]", "policy 'kivi:bits=3': bits must be 2 or 4"},
        {NEEDLE "policies: [full, full]", "'full' is listed twice"},
        {NEEDLE "policies: [kivi:label=full]", "belongs to the full cache"},
        {NEEDLE "policies: []", "'policies' is an empty list"},
        {HEAD "policies: [kivi:label=x]\ntasks: [{kind: needle, policies: [full:label=x]}]", "two different"},
        {NEEDLE "tp: 1\ntp: 2", ":4: the key 'tp' is given twice"},
        {NEEDLE "tp: two", ":3: 'tp' must be a whole number from 1 to 1024, not \"two\""},
        {NEEDLE "dtype: fp16", "did you mean 'float16'?"},
        {NEEDLE "name: ../up", ":3: 'name' names the run's folder"},
        {NEEDLE "models: [a/b]", "not both"},
        {NEEDLE "---\na: 1", "one YAML document"},
        {NEEDLE "name: *nothing", "anchor '&nothing'"},
        {NEEDLE "name: caf\xE9", ":3: the text is not UTF-8"},
        {NEEDLE "seed: [1", "not valid YAML"},
        {"models: [a/b, a/b]\ntasks: needle", "two models have the label 'a/b'"},
        {"model: ./absent\ntasks: needle", "no model folder './absent'"},
        {"", "is empty"},
        {HEAD, "no task"},
        {HEAD "tasks: [needle, needle]", "two tasks have the label 'needle'"},
        {HEAD "tasks: [colective]", "unknown kind 'colective'; did you mean 'collective'?"},
        {HEAD "tasks: [neddle]", "unknown kind 'neddle'; did you mean 'needle'?"},
        {HEAD "tasks: [{lengths: 5}]", "'kind' is missing"},
        {HEAD "tasks: [custom]", "'data' is missing"},
        {HEAD "tasks: [needle:lengths]", "'lengths' must be a whole number"},
        {HEAD "tasks: needle:depths=10,50", "'depths' must be a number from 0 to 1, not 10"},
        {HEAD "tasks: needle:lengths=64,64", "'lengths' lists 64 twice"},
        {HEAD "tasks: needle:lengths=1048576,1048576", "'lengths' lists 1048576 twice"},
        {HEAD "tasks: needle:top_p=0.9", "no effect on greedy"},
        {HEAD "tasks: [{kind: needle, label: \"a\\e[0m\"}]", "no control characters"},
        {HEAD "tasks: custom:data=x,prompt={a", "write {{ for a plain one"},
        {HEAD "tasks: custom:data=x,prompt={q},protocol=before_question", "needs {context}"},
        {HEAD "tasks: custom:data=x,prompt={q} {context}\\n,protocol=before_question", "a question after it"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused("bad.yaml", cases[i][0], cases[i][1]);
}

static void json_mistakes_have_lines_too(void **state) {
    (void)state;
    assert_refused("bad.json",
                   "\xEF\xBB\xBF{\"model\": \"a/b\",\r\n\t\"tasks\": [\"needle:label=\\\"}\\\"\",\r\n"
                   "{\"kind\": \"needle\",\r\n\"lenghts\": [1]}]}",
                   "bad.json:4: unknown key 'lenghts'; did you mean 'lengths'?");
    assert_refused("bad.json", "{\"tp\": [{\"a\": 1}, {\"a\": 1}],\n\"t\\u0070\": 2}",
                   ":2: the key 'tp' is given twice");
    assert_refused("bad.json", "{\n\"tp\": 1,}", "bad.json:2:");
}

static void a_flag_is_named_in_its_error(void **state) {
    (void)state;
    GError *error = NULL;
    assert_null(load_job(NULL, (JobFlags){STRINGS("a/b"), STRINGS("needle:dephts=3"), .tp = 1}, &error));
    assert_error_contains(&error, "--task needle:dephts=3: unknown key 'dephts'; did you mean 'depths'?");
    assert_null(load_job(NULL, (JobFlags){STRINGS("a/b"), STRINGS("needle"), .limit = -1}, &error));
    assert_error_contains(&error, "--limit -1: 'limit' must be");
    assert_null(load_job("absent.yaml", (JobFlags){0}, &error));
    assert_error_contains(&error, "absent.yaml: cannot read");
}

static void limits_are_enforced(void **state) {
    (void)state;
    g_autofree char *deep = g_strnfill(100000, '[');
    assert_refused("deep.yaml", deep, "nest at most 32");
    assert_refused("deep.json", deep, "nesting too deep");
    g_autofree char *large = g_strnfill((4 << 20) + 1, '#');
    assert_refused("large.yaml", large, "at most 4 MiB");
    g_autoptr(GString) aliases = g_string_new("a0: &a0 [1, 1]\n");
    for (int i = 1; i < 30; i++)
        g_string_append_printf(aliases, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused("aliases.yaml", aliases->str, "counting each use of an alias");
    g_autoptr(GString) values = g_string_new(NULL);
    for (int i = 1; i <= 200; i++)
        g_string_append_printf(values, "0.%03d, ", i);
    g_autofree char *sweep =
        g_strdup_printf(NEEDLE "policies: {name: h2o, keep: &v [%s], recent: *v}", values->str);
    assert_refused("sweep.yaml", sweep, "at most 10000 policy settings");
}

// Whatever a slip of the hand does to a job, it loads or gets a message.
static void damaged_jobs_never_crash(void **state) {
    (void)state;
    g_autoptr(Job) job = load_study((JobFlags){0});
    g_autofree char *json = json_format(job->resolved);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static const char marks[] = "[]{}:,\"'\\&*!-=<\n 0.9x";
    for (int round = 0; round < 1500; round++) {
        g_autofree char *text = g_strdup(round % 2 ? json : study);
        for (int edits = g_rand_int_range(random, 1, 4); edits > 0; edits--)
            text[g_rand_int(random) % strlen(text)] = marks[g_rand_int(random) % strlen(marks)];
        g_autoptr(GError) error = NULL;
        g_autoptr(Job) damaged = load_job_text(round % 2 ? "study/d.json" : "study/d.yaml", text, &error);
        assert_true(!damaged != !error);
        if (error)
            assert_contains(error->message, "study/d.");
    }
}

static void the_examples_load(void **state) {
    (void)state;
    const char *names[] = {"needle", "custom", "longbench", "longbench_v2"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_strdup_printf(TESTS_DIR "/../jobs/examples/%s.yaml", names[i]);
        GError *error = NULL;
        g_autoptr(Job) job = load_job(path, (JobFlags){0}, &error);
        assert_no_error(error);
        assert_string_equal(job->name, names[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_gives_models_sweeps_and_tasks),
        cmocka_unit_test(the_resolved_job_loads_as_itself),
        cmocka_unit_test(flags_replace_the_file_in_every_task),
        cmocka_unit_test(flags_alone_make_a_job),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(json_mistakes_have_lines_too),
        cmocka_unit_test(a_flag_is_named_in_its_error),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(damaged_jobs_never_crash),
        cmocka_unit_test(the_examples_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
