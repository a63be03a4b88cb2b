// Whole jobs on emulated GPUs, against the same jobs on the CPU and against themselves.
#include "tests/cuda/emulated.h"
#include "tests/e2e/samples.h"

#include <math.h>

enum { ROWS = 3, NEW_TOKENS = 6 };

#define TASK "tasks: [{" ROW_KEYS ", data: %s, chat: true, ignore_eos: true, max_new_tokens: %d}]\n"

// The rows share their first two pages.
static int write_sweep(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    g_autofree char *story = draw_text(random, 140);
    g_autoptr(Json) rows = json_new_array();
    for (int i = 0; i < ROWS; i++) {
        g_autofree char *ending = draw_text(random, 5 + 20 * i);
        g_autofree char *context = g_strconcat(story, ending, NULL);
        add_row(rows, context, "\nWhere is the key?");
    }
    write_rows("rows.jsonl", rows);
    g_autoptr(Json) last = json_new_array();
    json_append(last, json_ref(json_at(rows, ROWS - 1)));
    write_rows("last.jsonl", last);
    g_autofree char *policies = all_policies();
    const char *const files[][2] = {{"sweep.yaml", "rows.jsonl"}, {"alone.yaml", "last.jsonl"}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        write_file(files[i][0],
                   "model: models/llama-gqa\nprotocol: [with_question, before_question]\npolicies: %s\n" TASK,
                   policies, files[i][1], NEW_TOKENS);
    return 0;
}

static Json *run_on(const char *module, int tp, const char *job, const char *flags) {
    g_setenv("LONGHAUL_CUDA_MODULE", module, true);
    return run_job(RANKS(tp > 1 ? tp : 0), "%s --device cuda --tp %d %s", job, tp, flags);
}

static double number_at(const Json *sample, const char *key, size_t index) {
    return json_number(json_at(json_get(sample, key), index), NAN);
}

typedef struct {
    int tokens, compared, close;
} Agreement;

// Two outputs can be compared up to the first token where they part. There each chose its likeliest, so the
// two log-probabilities are close only at a near-tie.
static void compare_outputs(Agreement *agreement, const Json *sample, const Json *expected,
                            double tolerance) {
    size_t length = json_length(json_get(expected, "output_ids"));
    agreement->tokens += (int)length;
    for (size_t i = 0; i < length; i++) {
        agreement->compared++;
        agreement->close += fabs(number_at(sample, "output_logprobs", i) -
                                 number_at(expected, "output_logprobs", i)) <= tolerance;
        if (number_at(sample, "output_ids", i) != number_at(expected, "output_ids", i))
            break;
    }
}

static bool named(const char *policy, const char *names) {
    return g_regex_match_simple(names, policy, G_REGEX_ANCHORED, 0);
}

// Where a policy ranks or quantises entries, rounding can tip one of its choices, and then the outputs really
// differ. So there half of the tokens compared must be close, and elsewhere all.
static Agreement assert_policy_agrees(const Json *samples, const Json *expected, const char *policy,
                                      double tolerance) {
    Agreement agreement = {0};
    for (size_t i = 0; i < json_length(expected); i++) {
        const Json *own = json_at(expected, i);
        if (g_str_equal(sample_text(own, "policy"), policy))
            compare_outputs(
                &agreement,
                find_sample(samples, NULL, policy, sample_text(own, "protocol"), sample_text(own, "id")), own,
                tolerance);
    }
    int needed = named(policy, "full|streaming|random") ? agreement.compared : (agreement.compared + 1) / 2;
    if (agreement.close < needed || 3 * agreement.compared < agreement.tokens)
        fail_msg("%s: %d of %d tokens were compared, and %d are within %g", policy, agreement.compared,
                 agreement.tokens, agreement.close, tolerance);
    return agreement;
}

static void assert_matches_cpu(const Json *samples, const char *job, Dtype type) {
    // About 30 roundings of the type, which the fixtures' sharp attention magnifies.
    double tolerance = type == DTYPE_F32 ? 1e-3 : type == DTYPE_F16 ? 0x1p-5 : 0x1p-2;
    g_autoptr(Json) expected = run_job(ALONE, "%s --device cpu --dtype %s", job, dtype_name(type));
    assert_int_equal(json_length(samples), json_length(expected));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    Agreement all = {0};
    for (size_t i = 0; i < json_length(expected); i++) {
        const char *policy = sample_text(json_at(expected, i), "policy");
        if (!g_hash_table_add(seen, (char *)policy))
            continue;
        // A quantiser turns a rounding into a whole step, and has thousands of chances to. Even in
        // float32, two instruction sets of the CPU differ by this much.
        double slack = !named(policy, "kivi|flexgen") ? 0 : type == DTYPE_F32 ? 0.02 : 0.1;
        Agreement own = assert_policy_agrees(samples, expected, policy, tolerance + slack);
        all = (Agreement){all.tokens + own.tokens, all.compared + own.compared, all.close + own.close};
    }
    print_message("%s: %d of %d tokens compared, %d within tolerance\n", dtype_name(type), all.compared,
                  all.tokens, all.close);
    assert_true(all.tokens > 0 && 3 * all.compared >= 2 * all.tokens);
}

typedef struct {
    const char *module;
    int tp;
    Dtype type;
} Setup;

static void every_policy_matches_the_cpu(void **state) {
    const Setup *setup = *state;
    g_autofree char *flags = g_strdup_printf("--dtype %s", dtype_name(setup->type));
    g_autoptr(Json) samples = run_on(setup->module, setup->tp, "sweep.yaml", flags);
    assert_int_equal(json_length(samples), 2 * ROWS * POLICY_COUNT);
    assert_matches_cpu(samples, "sweep.yaml", setup->type);
}

static void the_bits_depend_on_neither_batch_nor_shared_prefixes(void **state) {
    (void)state;
    g_autoptr(Json) together = run_on(AMPERE_MODULE, 1, "sweep.yaml", "--batch 16");
    g_autoptr(Json) one_by_one = run_on(AMPERE_MODULE, 1, "sweep.yaml", "--batch 1");
    g_autoptr(Json) unshared = run_on(AMPERE_MODULE, 1, "alone.yaml", "--batch 16");
    assert_same_samples(one_by_one, together);
    assert_all_found_in(unshared, together);
}

// Gemma 2 has a window and a soft cap.
static void hopper_attention_matches_the_cpu_and_keeps_its_bits(void **state) {
    (void)state;
    const char *const models[] = {"llama-gqa", "gemma2"};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        write_file("hopper.yaml",
                   "model: models/%s\nprotocol: before_question\npolicies: [full, 'h2o:keep=0.5', "
                   "'snapkv:keep=0.5', 'streaming_window:keep=0.5', flexgen]\n" TASK,
                   models[i], "rows.jsonl", NEW_TOKENS);
        g_autoptr(Json) samples =
            run_on(HOPPER_MODULE, 1, "hopper.yaml", "--dtype float16 --attention hopper");
        assert_matches_cpu(samples, "hopper.yaml", DTYPE_F16);
        g_autoptr(Json) alone =
            run_on(HOPPER_MODULE, 1, "hopper.yaml", "--dtype float16 --attention hopper --batch 1 --limit 1");
        assert_all_found_in(alone, samples);
    }
}

static void given_tokens_are_scored_as_on_the_cpu(void **state) {
    (void)state;
    write_file("scored.yaml",
               "model: models/llama-gqa\ndtype: float32\npolicies: [full, 'streaming:keep=0.5', "
               "'streaming_window:keep=0.5']\n"
               "tasks: [{kind: perplexity, data: last.jsonl, field: context, window: 150, context: 40},\n"
               "{kind: choice, data: last.jsonl, prompt: '{context}{question}', choices: [x, the mill], "
               "answer: answer}]\n");
    g_autoptr(Json) rows = read_lines("last.jsonl");
    json_set(json_at(rows, 0), "answer", json_new_int(1));
    write_rows("last.jsonl", rows);
    g_autoptr(Json) expected = run_job(ALONE, "scored.yaml --device cpu");
    g_autoptr(Json) parallel = run_on(TURING_MODULE, 2, "scored.yaml", "");
    g_autoptr(Json) samples = run_on(AMPERE_MODULE, 1, "scored.yaml", "");
    g_autoptr(Json) together = run_on(AMPERE_MODULE, 1, "scored.yaml", "--dtype bfloat16");
    g_autoptr(Json) one_by_one = run_on(AMPERE_MODULE, 1, "scored.yaml", "--dtype bfloat16 --batch 1");
    assert_same_samples(one_by_one, together);
    for (size_t i = 0; i < 2 * json_length(expected); i++) {
        const Json *found = json_at(i % 2 ? parallel : samples, i / 2), *wanted = json_at(expected, i / 2);
        Agreement agreement = {0};
        compare_outputs(&agreement, found, wanted, 1e-3);
        assert_true(agreement.tokens > 0 && agreement.close == agreement.tokens);
        double divergence = json_number(json_get(wanted, "divergence"), 0);
        assert_true(fabs(json_number(json_get(found, "divergence"), 0) - divergence) <= 1e-3 * divergence);
    }
}

// The other checkpoints bring odd sizes, float32 weights and a sliding window. The output crosses a page's
// end.
static void decode_steps_are_replayed_as_graphs(void **state) {
    (void)state;
    // A group exchanges after the lookup, twice in each layer, and at the end.
    enum { STEPS = 70, MISTRAL_LAYERS = 2, RUNS_BETWEEN_EXCHANGES = 2 * MISTRAL_LAYERS + 2 };
    const char *const models[] = {"llama-odd", "mistral-window"};
    for (int tp = 1; tp <= 2; tp++) {
        write_file("long.yaml", "model: models/%s\npolicies: [full]\n" TASK, models[tp - 1], "last.jsonl",
                   STEPS);
        start_log();
        g_autoptr(Json) samples = run_on(TURING_MODULE, tp, "long.yaml", "");
        print_message("tp %d: %d captures and %d replays\n", tp, count_logged("capture"),
                      count_logged("replay"));
        int graphs = tp == 1 ? 1 : tp * RUNS_BETWEEN_EXCHANGES;
        assert_in_range(count_logged("capture"), graphs, 3 * graphs);
        assert_in_range(count_logged("replay"), graphs * STEPS * 3 / 4, graphs * STEPS);
        assert_matches_cpu(samples, "long.yaml", DTYPE_F16);
    }
}

// The first has dynamic RoPE, and windows in two of its three layers. The output of the second passes the
// original length, and is read again.
static void windows_and_rope_by_length_match_the_cpu(void **state) {
    (void)state;
    g_autofree char *policies = all_policies();
    write_file("windows.yaml", "model: models/rope/gemma3\nprotocol: before_question\npolicies: %s\n" TASK,
               policies, "rows.jsonl", NEW_TOKENS);
    g_autoptr(Json) samples = run_on(AMPERE_MODULE, 1, "windows.yaml", "--dtype float16");
    assert_matches_cpu(samples, "windows.yaml", DTYPE_F16);
    g_autoptr(Json) one_by_one =
        run_on(AMPERE_MODULE, 1, "windows.yaml", "--dtype float16 --batch 1 --limit 1");
    assert_all_found_in(one_by_one, samples);
    write_file("crossing.yaml", "model: models/rope/phi3\npolicies: [full, 'h2o:budget=50']\n"
                                "tasks: [{" ROW_KEYS
                                ", data: short.jsonl, chat: false, ignore_eos: true, max_new_tokens: 24}]\n");
    g_autoptr(Json) rows = json_new_array();
    g_autofree char *context = g_strnfill(115, '#');
    add_row(rows, context, "?");
    write_rows("short.jsonl", rows);
    g_autoptr(Json) crossing = run_on(TURING_MODULE, 2, "crossing.yaml", "--dtype float32");
    assert_matches_cpu(crossing, "crossing.yaml", DTYPE_F32);
}

// Between steps KIVI queues a command for each layer, and H2O one for each sequence.
static void the_work_of_policies_leaves_the_graph_alone(void **state) {
    (void)state;
    enum { STEPS = 24, SEQUENCES = 16 };
    copy_model_file("llama-gqa", "tokenizer.json", "deep", SIZE_MAX);
    write_file("deep/config.json",
               "{\"model_type\": \"llama\", \"num_hidden_layers\": 16, \"hidden_size\": 32, "
               "\"vocab_size\": 384, \"intermediate_size\": 32, \"num_attention_heads\": 1}");
    const char *const policies[] = {"kivi", "{name: h2o, keep: 0.5}"};
    for (int i = 0; i < 2; i++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(3);
        g_autoptr(Json) rows = i ? draw_rows(random, SEQUENCES, 20, 20) : draw_rows(random, 1, 200, 200);
        write_rows("deep.jsonl", rows);
        write_file("deep.yaml",
                   "model: {path: deep, weights: random}\npolicies: [%s]\n"
                   "tasks: [{" ROW_KEYS ", data: deep.jsonl, ignore_eos: true, max_new_tokens: %d}]\n",
                   policies[i], STEPS);
        start_log();
        json_unref(run_on(TURING_MODULE, 1, "deep.yaml", ""));
        print_message("%s: %d replays\n", policies[i], count_logged("replay"));
        assert_in_range(count_logged("replay"), STEPS / 2, 2 * STEPS);
    }
}

static void every_family_matches_the_cpu(void **state) {
    (void)state;
    const char *const models[] = {"llama-biases", "qwen2",       "qwen3",        "phi3",
                                  "gemma2",       "gemma3-text", "gemma3-vision"};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        write_file("family.yaml", "model: models/%s\npolicies: [full]\n" TASK, models[i], "last.jsonl",
                   NEW_TOKENS);
        g_autoptr(Json) exact = run_on(AMPERE_MODULE, 2, "family.yaml", "--dtype float32");
        assert_matches_cpu(exact, "family.yaml", DTYPE_F32);
        g_autoptr(Json) narrow = run_on(TURING_MODULE, 1, "family.yaml", "");
        assert_matches_cpu(narrow, "family.yaml", DTYPE_F16);
    }
}

// Gemma's residual passes 65,504, but only float32 ever holds it.
static void a_large_residual_is_right_in_float16(void **state) {
    (void)state;
    copy_scaled_model("gemma3-text", "large", "model.layers.0.post_feedforward_layernorm.weight", 0x1p17f);
    write_file("large.yaml", "model: large\npolicies: [full]\ntasks: [{" ROW_KEYS
                             ", data: last.jsonl, max_new_tokens: 3}]\n");
    g_autoptr(Json) samples = run_on(TURING_MODULE, 1, "large.yaml", "");
    assert_matches_cpu(samples, "large.yaml", DTYPE_F16);
}

static void a_float16_overflow_is_never_scored(void **state) {
    (void)state;
    const char *const matrices[] = {"self_attn.k_proj", "self_attn.v_proj", "mlp.up_proj"};
    write_file("loud.yaml", "model: loud\npolicies: [full, {name: h2o, keep: 0.25}, flexgen]\n" TASK,
               "last.jsonl", 2);
    g_setenv("LONGHAUL_CUDA_MODULE", TURING_MODULE, true);
    for (size_t i = 0; i < G_N_ELEMENTS(matrices); i++) {
        g_autofree char *tensor = g_strdup_printf("model.layers.1.%s.weight", matrices[i]);
        copy_scaled_model("llama-gqa", "loud", tensor, 0x1p18f);
        g_autoptr(Outcome) outcome = longhaul(ALONE, "run loud.yaml --device cuda --out overflow --fresh");
        assert_status(outcome, 1);
        g_autoptr(Json) samples = read_lines("overflow/samples.jsonl");
        assert_int_equal(json_length(samples), 3);
        for (size_t j = 0; j < json_length(samples); j++) {
            assert_contains(sample_text(json_at(samples, j), "error"), "float16 may have overflowed");
            assert_null(json_get(json_get(json_at(samples, j), "scores"), "contains"));
        }
    }
    json_unref(run_on(AMPERE_MODULE, 1, "loud.yaml", "--dtype bfloat16"));
}

#define SWEEP(name, ...)                                                                                     \
    {                                                                                                        \
        name, every_policy_matches_the_cpu, .initial_state = &(Setup) {                                      \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        SWEEP("Turing, tp 1, float16", TURING_MODULE, 1, DTYPE_F16),
        SWEEP("Turing, tp 2, float16", TURING_MODULE, 2, DTYPE_F16),
        SWEEP("Ampere, tp 1, bfloat16", AMPERE_MODULE, 1, DTYPE_BF16),
        SWEEP("Ampere, tp 2, float16", AMPERE_MODULE, 2, DTYPE_F16),
        SWEEP("Ampere, tp 2, float32", AMPERE_MODULE, 2, DTYPE_F32),
        cmocka_unit_test(the_bits_depend_on_neither_batch_nor_shared_prefixes),
        cmocka_unit_test(hopper_attention_matches_the_cpu_and_keeps_its_bits),
        cmocka_unit_test(given_tokens_are_scored_as_on_the_cpu),
        cmocka_unit_test(windows_and_rope_by_length_match_the_cpu),
        cmocka_unit_test(decode_steps_are_replayed_as_graphs),
        cmocka_unit_test(the_work_of_policies_leaves_the_graph_alone),
        cmocka_unit_test(every_family_matches_the_cpu),
        cmocka_unit_test(a_large_residual_is_right_in_float16),
        cmocka_unit_test(a_float16_overflow_is_never_scored),
    };
    return cmocka_run_group_tests(tests, write_sweep, NULL);
}
