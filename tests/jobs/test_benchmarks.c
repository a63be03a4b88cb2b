#include "tests/jobs/jobs_support.h"

#define MODEL "model: a/b\n"

static Job *load(const char *text) {
    GError *error = NULL;
    Job *job = load_job_text("bench/job.yaml", text, &error);
    assert_no_error(error);
    return job;
}

static void assert_refused(const char *text, const char *message) {
    GError *error = NULL;
    assert_null(load_job_text("bench/job.yaml", text, &error));
    assert_error_contains(&error, message);
}

static const Benchmark *first(const Job *job) {
    return &g_array_index(job->benchmarks, Benchmark, 0);
}

static const BenchmarkPoint *point_at(const Job *job, guint index) {
    assert_true(index < first(job)->points->len);
    return &g_array_index(first(job)->points, BenchmarkPoint, index);
}

static Measurement round_of(const Job *job, guint point, int round) {
    const GArray *policies = first(job)->policies;
    return benchmark_round(first(job), point_at(job, point), point_at(job, point)->params,
                           policies ? (const TaskPolicy *)policies->data : NULL, round);
}

static void assert_quoted(const Json *value, const char *expected) {
    g_autofree char *text = json_format(value);
    assert_string_equal(g_strdelimit(text, "\"", '\''), expected);
}

static void an_attention_grid_needs_no_model(void **state) {
    (void)state;
    GError *error = NULL;
    JobFlags flags = {
        .tasks = STRINGS("attention:sequence_length=64,128,causal=false,true,window=0,16,kv_heads=2"),
        .policies = STRINGS("h2o:keep=0.5"),
        .max_prompt_tokens = 9};
    g_autoptr(Job) job = load_job(NULL, flags, &error);
    assert_no_error(error);
    assert_string_equal(job->name, "attention");
    assert_false(job_uses_models(job));
    assert_int_equal(first(job)->points->len, 6); // a window goes only with the causal mask
    AttentionPoint last = round_of(job, 5, 0).attention;
    assert_true(last.length == 128 && last.causal && last.window == 16 && last.heads == 8 &&
                last.kv_heads == 2);
}

static void the_fa3_preset_is_the_published_grid(void **state) {
    (void)state;
    g_autoptr(Job) job = load("tasks: attention:preset=fa3");
    assert_int_equal(first(job)->points->len, 6 * 3 * 2);
    for (guint i = 0; i < 36; i++) {
        AttentionPoint point = round_of(job, i, 0).attention;
        assert_int_equal(point.length, 512 << i / 6);
        assert_int_equal(point.batch, 32 >> i / 6);
        assert_int_equal(point.head_size, 64 << i / 2 % 3);
        assert_int_equal(point.heads, 32 >> i / 2 % 3);
        assert_true(point.kv_heads == point.heads && point.causal == i % 2);
    }
    g_autoptr(Job) narrowed = load("tasks: attention:preset=fa3,head_dim=128,causal=true");
    assert_int_equal(first(narrowed)->points->len, 6);
}

static void tiles_and_fp8_go_with_hopper(void **state) {
    (void)state;
    g_autoptr(Job) plain = load("tasks: attention:pass=forward,backward");
    assert_quoted(
        point_at(plain, 0)->params,
        "{'batch_size':1,'heads':8,'kv_heads':8,'sequence_length':4096,'head_dim':64,'causal':false,"
        "'window':0,'dtype':null,'implementation':null,'pass':'forward'}");
    assert_int_equal(round_of(plain, 1, 0).attention.pass, PASS_BACKWARD);

    g_autoptr(Job) job =
        load("tasks: attention:dtype=float16,float8_e4m3,implementation=flash,hopper,tile=128x128,192x128");
    g_autoptr(GString) points = g_string_new(NULL);
    for (guint i = 0; i < first(job)->points->len; i++) {
        AttentionPoint point = round_of(job, i, 0).attention;
        g_string_append_printf(points, "%s %s %s;", point.dtype, point.implementation, point.tile);
    }
    assert_string_equal(points->str, "float16 flash ;float16 hopper 128x128;float16 hopper 192x128;"
                                     "float8_e4m3 hopper 128x128;float8_e4m3 hopper 192x128;");
    assert_false(json_has(point_at(job, 0)->params, "tile"));
}

static void iterations_are_shared_out_among_rounds(void **state) {
    (void)state;
    g_autoptr(Job) job =
        load(MODEL "tasks: generation:measurement_iterations=7,warmup_iterations=1,rounds=3");
    for (int round = 0; round < 3; round++) {
        assert_int_equal(round_of(job, 0, round).iterations, round ? 2 : 3);
        assert_int_equal(round_of(job, 0, round).warmups, 1);
    }
    g_autoptr(Job) few = load(MODEL "tasks: generation:measurement_iterations=2");
    assert_int_equal(point_at(few, 0)->rounds, 2);
    g_autoptr(Job) limited = load(MODEL "limit: 1\ntasks: generation");
    assert_int_equal(point_at(limited, 0)->rounds, 1);
    assert_int_equal(round_of(limited, 0, 0).iterations, 4);
}

static const char SCENARIOS[] =
    "\xEF\xBB\xBF# from the nightly sweep\r\n"
    "{\"name\": \"fa2\", \"attn_implementation\": \"flash_attention_2\", \"measurement_iterations\": "
    "6}\r\n\r\n"
    "{\"name\": \"sdpa\", \"attn_implementation\": \"sdpa\", \"compile_kwargs\": {\"mode\": \"default\"}, "
    "\"kernelize\": true, \"continuous_batching\": true, \"tp_plan\": null, \"measurement_iterations\": "
    "9}\r\n"
    "{\"batch_size\": 4, \"gpu_monitoring\": false}\r\n"
    "{\"name\": \"tp\", \"tp_plan\": \"auto\"}\r\n"
    "{\"name\": \"paged\", \"attn_implementation\": \"paged_attention\"}\r\n"
    "{\"name\": \"new\", \"speculate\": 3}";

static void scenarios_merge_or_give_a_reason(void **state) {
    (void)state;
    g_free(scratch_file("bench/s.jsonl", SCENARIOS));
    g_autoptr(Job) job = load(MODEL "tasks: generation:scenarios=s.jsonl");
    assert_int_equal(first(job)->points->len, 2);
    assert_quoted(point_at(job, 0)->aliases, "['fa2','sdpa']");
    assert_quoted(point_at(job, 0)->params,
                  "{'batch_size':1,'sequence_length':128,'num_tokens_to_generate':128,'attention':'flash'}");
    assert_int_equal(point_at(job, 0)->iterations, 9);
    assert_quoted(point_at(job, 1)->aliases, "['scenario 3']");
    assert_quoted(json_get(point_at(job, 1)->params, "attention"), "'eager'");
    assert_false(round_of(job, 1, 0).monitor_gpu);
    const char *reasons[] = {"needs a tp above 1", "\"paged_attention\": longhaul has no", "speculate is 3"};
    assert_int_equal(json_length(first(job)->unsupported), 3);
    for (size_t i = 0; i < 3; i++)
        assert_contains(json_string(json_get(json_at(first(job)->unsupported, i), "reason")), reasons[i]);

    g_autoptr(Job) adapted =
        load(MODEL "tp: 2\ntasks: generation:scenarios=s.jsonl,batch_size=2,8,measurement_iterations=5");
    assert_int_equal(first(adapted)->points->len, 4);
    assert_int_equal(round_of(adapted, 3, 0).generation.batch, 8);
    assert_quoted(point_at(adapted, 3)->aliases, "['scenario 3','tp']");
    assert_int_equal(point_at(adapted, 0)->iterations, 5);
}

static void a_json_file_holds_one_scenario_or_a_list(void **state) {
    (void)state;
    const char *texts[] = {"{\n \"batch_size\": 3\n}\n", "[{\"batch_size\": 3},\n{\"batch_size\": 5}]"};
    for (guint i = 0; i < 2; i++) {
        g_free(scratch_file("bench/s.json", texts[i]));
        g_autoptr(Job) job = load(MODEL "tasks: generation:scenarios=s.json");
        assert_int_equal(first(job)->points->len, i + 1);
        assert_int_equal(round_of(job, i, 0).generation.batch, 3 + 2 * i);
    }
}

static void bad_scenarios_are_named_with_their_line(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"{}\n\n{\"batch_size\": \"x\"}", "s.jsonl:3: 'batch_size' must be a whole number"},
        {"{}\n{\"name\": ", "s.jsonl:2:"},
        {"[3]", "s.jsonl:1: a scenario must be a JSON object"},
        {"\n", "holds no scenario"},
        {"{\"use_cache\": false}", "always generates with a cache"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_free(scratch_file("bench/s.jsonl", cases[i][0]));
        assert_refused(MODEL "tasks: generation:scenarios=s.jsonl", cases[i][1]);
    }
    assert_refused(MODEL "tasks: generation:scenarios=absent.json", "cannot read the scenario file");
}

static void mistakes_are_refused(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"tasks: generation", "names no model"},
        {"tasks: [attention, needle]", "names no model"},
        {"tasks:\n- kind: attention\n  head_dm: 3", ":3: unknown key 'head_dm'; did you mean 'head_dim'?"},
        {"tasks: [{kind: attention, policies: [full]}]", "unknown key 'policies'"},
        {"tasks: attention:kv_heads=3", "3 KV heads do not divide 8 heads"},
        {"tasks: attention:head_dim=63", "must be even"},
        {"tasks: attention:head_dim=512", "from 2 to 256"},
        {"tasks: attention:causal=false,window=8", "needs 'causal: true'"},
        {"tasks: attention:tile=128", "'tile' must be written like 128x128"},
        {"tasks: attention:tile=128x64x2", "'tile' must be written like 128x128"},
        {"tasks: attention:causal=yes", "true or false"},
        {"tasks: attention:heads=4,4", "'heads' lists 4 twice"},
        {"tasks: attention:dtype=auto,float16", "not auto"},
        {"tasks: attention:batch_size=65536,sequence_length=65536", "a batch may hold at most"},
        {"tasks: attention:rounds=9,measurement_iterations=3", "9 rounds need at least 9"},
        {"tasks: attention:on=everywhere", "every_worker"},
        {"tasks: collective:bytes=0", "'bytes' must be a whole number from 1"},
        {MODEL "tasks: [attention, 'needle:label=attention']", "two tasks have the label 'attention'"},
        {"tasks: [{kind: attention, batch_size: &v [1, 2, 3, 4, 5, 6, 7], heads: *v, kv_heads: *v, window: "
         "*v,\n"
         "sequence_length: *v}]",
         "at most 10000 points"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void the_resolved_job_loads_as_itself(void **state) {
    (void)state;
    g_free(scratch_file("bench/s.jsonl", SCENARIOS));
    const char *jobs[] = {"tasks: [attention, 'attention:preset=fa3,label=b,on=every_worker', collective]",
                          MODEL
                          "tasks: [needle, 'generation:scenarios=s.jsonl', 'generation:label=b,limit=2']"};
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
        g_autoptr(Job) job = load(jobs[i]);
        g_autofree char *text = json_format(job->resolved);
        g_autoptr(Job) again = load(text);
        g_autofree char *text_again = json_format(again->resolved);
        assert_string_equal(text, text_again);
        assert_int_equal(first(again)->points->len, first(job)->points->len);
    }
}

static void the_examples_load(void **state) {
    (void)state;
    const char *names[] = {"attention", "benchmark_v2", "exllama"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(names); i++) {
        g_autofree char *path =
            g_strdup_printf(TESTS_DIR "/../jobs/examples/%s%s.yaml", names[i / 2], i % 2 ? "_gpu" : "");
        GError *error = NULL;
        g_autoptr(Job) job = load_job(path, (JobFlags){0}, &error);
        assert_no_error(error);
        assert_true(first(job)->points->len > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_attention_grid_needs_no_model),
        cmocka_unit_test(the_fa3_preset_is_the_published_grid),
        cmocka_unit_test(tiles_and_fp8_go_with_hopper),
        cmocka_unit_test(iterations_are_shared_out_among_rounds),
        cmocka_unit_test(scenarios_merge_or_give_a_reason),
        cmocka_unit_test(a_json_file_holds_one_scenario_or_a_list),
        cmocka_unit_test(bad_scenarios_are_named_with_their_line),
        cmocka_unit_test(mistakes_are_refused),
        cmocka_unit_test(the_resolved_job_loads_as_itself),
        cmocka_unit_test(the_examples_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
