#include "tests/e2e/harness.h"

#include <math.h>
#include <string.h>

#define QUICK "measurement_iterations=6,rounds=3"
#define ATTENTION "--threads 1 --task attention:heads=2,sequence_length=64,128," QUICK

static char *read_text(const char *name) {
    g_autofree char *path = scratch_path(name);
    char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static Json *read_json(const char *name) {
    g_autofree char *path = scratch_path(name);
    GError *error = NULL;
    Json *value = json_load(path, &error);
    assert_no_error(error);
    return value;
}

// The rows of one metric, in order.
static Json *rows_of(const Json *results, const char *metric) {
    const Json *all = json_get(results, "results");
    Json *rows = json_new_array();
    for (size_t i = 0; i < json_length(all); i++)
        if (json_string_is(json_get(json_at(all, i), "metric"), metric))
            json_append(rows, json_ref(json_at(all, i)));
    return rows;
}

static double number(const Json *rows, size_t index, const char *name) {
    return json_number(json_get(json_at(rows, index), name), NAN);
}

static void assert_near(double value, double expected) {
    assert_true(fabs(value / expected - 1) < 1e-9);
}

static void assert_says(Launch launch, const char *arguments, int status, const char *message) {
    g_autoptr(Outcome) outcome = longhaul(launch, "%s", arguments);
    assert_status(outcome, status);
    assert_contains(outcome->err, message);
}

static void attention_runs_without_a_model(void **state) {
    (void)state;
    g_autoptr(Outcome) run = longhaul(ALONE, "run " ATTENTION);
    assert_status(run, 0);
    assert_contains(run->out, "TFLOP/s");
    g_autoptr(Json) results = read_json("runs/attention/results.json");
    g_autoptr(Json) times = rows_of(results, "ms"), speeds = rows_of(results, "tflops");
    g_autoptr(Json) errors = rows_of(results, "max_error"),
                    lines = read_lines("runs/attention/samples.jsonl");
    assert_int_equal(json_length(times), 2);
    assert_int_equal(json_length(lines), 6);
    for (size_t point = 0; point < 2; point++) {
        double length = 64 << point, seconds = 0;
        for (size_t i = 0; i < 6; i++) {
            const Json *measured = json_get(json_at(lines, 3 * point + i / 2), "measured");
            seconds += json_number(json_at(json_get(measured, "seconds"), i % 2), NAN) / 6;
        }
        assert_near(number(times, point, "value"), seconds * 1e3);
        assert_near(number(speeds, point, "value"), 4 * 2 * length * length * 64 / seconds / 1e12);
        assert_true(number(errors, point, "value") < 0.01);
        assert_contains(json_string(json_get(json_at(times, point), "kernel")), "flash");
    }
    assert_non_null(json_get(json_at(json_get(json_get(results, "environment"), "hardware"), 0), "name"));

    g_autofree char *before = read_text("runs/attention/results.json");
    g_autoptr(Outcome) report = longhaul(ALONE, "report runs/attention");
    g_autofree char *after = read_text("runs/attention/results.json");
    assert_string_equal(report->out, run->out);
    assert_string_equal(before, after);
}

// Leaves the journal as if the run had been killed after this many results.
static void keep_results(const char *segment, int count) {
    g_autofree char *text = read_text(segment);
    const char *end = text;
    while (count--)
        end = strchr(end, '\n') + 1;
    write_file(segment, "%.*s", (int)(end - text), text);
}

static void only_an_interrupted_run_reuses_timings(void **state) {
    (void)state;
    assert_says(ALONE, "run --out again " ATTENTION, 0, "6 results to compute, reused 0");
    assert_says(ALONE, "run --out again " ATTENTION, 0, "6 results to compute, reused 0");
    keep_results("again/journal/00000002.log", 2);
    assert_says(ALONE, "report again", 1, "4 did not run");
    g_autoptr(Json) results = read_json("again/results.json"), times = rows_of(results, "ms");
    for (size_t point = 0; point < 2; point++) // since rounds are interleaved
        assert_true(number(times, point, "n") == 1 && number(times, point, "missing") == 2);
    assert_says(ALONE, "run --out again " ATTENTION, 0, "4 results to compute, reused 2");

    keep_results("again/journal/00000003.log", 1);
    assert_says(ALONE, "run --out again " ATTENTION " --threads 2", 0, "6 results to compute, reused 0");
}

static void generation_mixes_with_accuracy_tasks(void **state) {
    (void)state;
    write_file("scenarios.jsonl", "{\"name\": \"a\", \"attn_implementation\": \"sdpa\"}\n"
                                  "{\"name\": \"b\", \"attn_implementation\": \"flash_attention_2\"}\n"
                                  "{\"name\": \"c\"}\n{\"name\": \"d\", \"tp_plan\": \"auto\"}\n");
    write_file("mixed.yaml", "model: models/llama-gqa\npolicies: [full, 'streaming:keep=0.25']\ntasks:\n"
                             "- generation:scenarios=scenarios.jsonl,batch_size=2,sequence_length=300,"
                             "num_tokens_to_generate=4,measurement_iterations=2\n"
                             "- needle:lengths=256,depths=1,max_new_tokens=2\n");
    g_autoptr(Outcome) plan = longhaul(ALONE, "plan mixed.yaml");
    assert_contains(plan->out, "8 timed rounds");
    assert_contains(plan->out, "the scenario 'd' is unsupported");
    g_autoptr(Outcome) run = longhaul(ALONE, "run mixed.yaml --threads 1");
    assert_status(run, 0);
    assert_contains(run->out, "stands for: a, b");
    assert_contains(run->out, "not PyTorch's");
    g_autoptr(Json) results = read_json("runs/mixed/results.json");
    g_autoptr(Json) times = rows_of(results, "e2e_s"), speeds = rows_of(results, "tokens_per_s");
    assert_int_equal(json_length(json_get(results, "unsupported")), 1);
    assert_int_equal(json_length(times), 4);
    for (size_t i = 0; i < 4; i++) {
        assert_contains(json_string(json_get(json_at(times, i), "kernel")), i < 2 ? "flash" : "eager");
        assert_true(
            json_string_is(json_get(json_at(times, i), "policy"), i % 2 ? "streaming:keep=0.25" : "full"));
        assert_near(number(speeds, i, "value"), 2 * 4 / number(times, i, "value"));
    }
    assert_says(ALONE, "run mixed.yaml --threads 1", 0, "8 results to compute, reused 2");
}

static void a_policy_that_departs_from_its_rule_is_pointed_out(void **state) {
    (void)state;
    g_autoptr(Outcome) outcome = longhaul(
        ALONE, "run --out runs/departures --model models/llama-gqa --policy pyramidkv:keep=0.25 "
               "--policy snapkv:keep=0.1 "
               "--task generation:sequence_length=200,num_tokens_to_generate=2,measurement_iterations=1");
    assert_contains(outcome->out, "pyramidkv:keep=0.25 fell back to another rule at 200 tokens");
    assert_contains(outcome->out, "snapkv:keep=0.1 kept more than asked (clamped) at 200 tokens");
}

static void every_group_times_its_exchange(void **state) {
    (void)state;
    assert_says(RANKS(4), "run --tp 2 --threads 1 --task collective:bytes=4096,on=every_worker," QUICK, 0,
                "6 results to compute");
    g_autoptr(Json) results = read_json("runs/collective/results.json");
    g_autoptr(Json) times = rows_of(results, "ms"), speeds = rows_of(results, "gb_per_s");
    assert_int_equal(json_length(times), 2);
    for (size_t i = 0; i < 2; i++) {
        assert_true(number(times, i, "worker") == i + 1 && number(times, i, "n") == 3);
        assert_near(number(speeds, i, "value"), 2048 / number(times, i, "value") / 1e6);
    }
}

static void plan_refuses_what_cannot_run(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"plan --task collective", "at tp 1 there is none"},
        {"run --task collective --tp 2", "mpirun -np 2"},
        {"plan --task generation", "names no model"},
        {"plan --model models/llama-gqa --task generation:sequence_length=9000000", "exceed the window"},
        {"plan --model models/llama-gqa --task generation:batch_size=4 --batch 2", "under --batch 2"},
        {"plan --model models/llama-gqa --task generation:batch_size=60000 --gpu-memory 4G", "of GPU memory"},
        {"plan --task attention:dtype=float32,implementation=flash --gpu-memory 16G",
         "does not take float32"},
        {"plan --task attention:batch_size=64,heads=1024,sequence_length=1000000 --device cpu",
         "this host has room for"},
        {"plan --task attention:pass=backward,sequence_length=200000 --gpu-memory 1G", "the GPU has 1"},
        {"plan --task attention:pass=backward,dtype=float32 --gpu-memory 16G",
         "takes 'implementation: flash', a 16-bit"},
        {"plan --task attention:dtype=float8_e4m3", "float8_e4m3 needs 'implementation: hopper'"},
        {"plan --task attention:batch_size=64,sequence_length=1000000 --gpu-memory 16G", "the GPU has 16"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_says(ALONE, cases[i][0], 2, cases[i][1]);
}

static void decoding_needs_room_only_for_its_window(void **state) {
    (void)state;
    assert_says(ALONE, "plan --task attention:pass=decode,sequence_length=1048576 --gpu-memory 1G", 2,
                "the GPU has 1");
    assert_says(ALONE, "plan --task attention:pass=decode,sequence_length=1048576,window=128 --gpu-memory 1G",
                0, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_runs_without_a_model),
        cmocka_unit_test(only_an_interrupted_run_reuses_timings),
        cmocka_unit_test(generation_mixes_with_accuracy_tasks),
        cmocka_unit_test(a_policy_that_departs_from_its_rule_is_pointed_out),
        cmocka_unit_test(every_group_times_its_exchange),
        cmocka_unit_test(plan_refuses_what_cannot_run),
        cmocka_unit_test(decoding_needs_room_only_for_its_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
