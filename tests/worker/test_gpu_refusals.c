// What the program does when a GPU cannot serve, on emulated GPUs.
#include "tests/e2e/harness.h"

#include <string.h>

#define JOB "--model models/llama-gqa --task needle:lengths=256,depths=1,repeats=1,max_new_tokens=2 "
#define RUN "run " JOB "--fresh --out gpu --device cuda "

static int set_up_host(void **state) {
    (void)state;
    static const char *const unset[] = {"LONGHAUL_EMULATOR_CAPABILITY", "LONGHAUL_EMULATOR_DRIVER",
                                        "LONGHAUL_EMULATOR_FAULTY_GPU", "LONGHAUL_NCCL_TIMEOUT",
                                        "CUDA_VISIBLE_DEVICES",         "NCCL_HOSTID"};
    for (size_t i = 0; i < G_N_ELEMENTS(unset); i++)
        g_unsetenv(unset[i]);
    g_setenv("LONGHAUL_CUDA_MODULE", AMPERE_MODULE, true);
    g_setenv("LONGHAUL_EMULATOR_MEMORY", "4096", true);
    return 0;
}

static void assert_ends(Launch launch, const char *arguments, int status, const char *words) {
    g_autoptr(Outcome) outcome = longhaul(launch, "%s", arguments);
    assert_status(outcome, status);
    g_autofree char *printed = g_strconcat(outcome->out, outcome->err, NULL);
    assert_contains(printed, words);
}

static Json *environment_of(const char *folder) {
    g_autofree char *name = g_build_filename(folder, "results.json", NULL), *path = scratch_path(name),
                    *text = NULL;
    size_t length = 0;
    assert_true(g_file_get_contents(path, &text, &length, NULL));
    g_autoptr(Json) results = json_parse(text, length, name, 1, NULL);
    return json_ref(json_get(results, "environment"));
}

static void a_run_records_what_it_ran_on(void **state) {
    (void)state;
    assert_ends(ALONE, RUN "--dtype float32", 0, "cuda, float32, eager attention");
    g_autoptr(Json) gpu = environment_of("gpu");
    assert_true(json_string_is(json_get(gpu, "device"), "cuda"));
    assert_true(json_string_is(json_get(gpu, "attention"), "eager"));
    assert_contains(json_string(json_at(json_get(gpu, "devices"), 0)), "Ampere");
    assert_true(json_string_is(json_at(json_get(gpu, "hosts"), 0), g_get_host_name()));
    assert_ends(ALONE, "run " JOB "--device cpu --out cpu", 0, "1 result to compute");
    g_autoptr(Json) cpu = environment_of("cpu");
    assert_string_not_equal(json_string(json_get(gpu, "build")), json_string(json_get(cpu, "build")));
}

static void auto_never_takes_the_emulator(void **state) {
    (void)state;
    g_autoptr(Outcome) outcome = longhaul(ALONE, "doctor");
    assert_contains(outcome->out, "GPU ");
    assert_null(strstr(outcome->out, AMPERE_MODULE));
}

static void hopper_attention_runs_only_on_hopper_and_only_when_asked_for(void **state) {
    (void)state;
    assert_ends(ALONE, RUN "--attention hopper", 2, "hopper attention needs a GPU of compute capability 9.0");
    assert_ends(ALONE, "run " JOB "--out cpu --device cpu --attention hopper", 2, "the device is a CPU");
    assert_ends(ALONE, "plan " JOB "--gpu-memory 80G --attention hopper", 0, "hopper attention");
    assert_ends(ALONE, "fetch " JOB "--attention hopper", 0, "llama-gqa");
    g_setenv("LONGHAUL_CUDA_MODULE", HOPPER_MODULE, true);
    assert_ends(ALONE, "plan " JOB "--device cuda", 0, "flash attention");
    g_setenv("LONGHAUL_EMULATOR_STALLED_GPU", "0", true);
    assert_ends(ALONE, RUN "--attention hopper", 2, "hopper attention waited 10 s");
    g_unsetenv("LONGHAUL_EMULATOR_STALLED_GPU");
}

static long planned_cache_kib(const char *attention, const char *policy) {
    static const char flag[] = "with these policies: --cache-memory ";
    g_autoptr(Outcome) outcome =
        longhaul(ALONE, "plan " JOB "--gpu-memory 80G --attention %s --policy %s", attention, policy);
    assert_contains(outcome->out, flag);
    return strtol(strstr(outcome->out, flag) + strlen(flag), NULL, 10);
}

static void the_layer_that_hopper_attention_unpacks_is_counted(void **state) {
    (void)state;
    // 256 tokens of keys and values, in 16 bits.
    enum { KV_HEADS = 3, HEAD_SIZE = 32, LAYER_KIB = 256 * 2 * KV_HEADS * HEAD_SIZE * 2 / 1024 };
    assert_in_range(planned_cache_kib("hopper", "flexgen") - planned_cache_kib("flash", "flexgen"), LAYER_KIB,
                    LAYER_KIB * 3 / 2);
    assert_int_equal(planned_cache_kib("hopper", "full"), planned_cache_kib("flash", "full"));
    // Here kivi quantises only after the whole prompt has been read.
    assert_int_equal(planned_cache_kib("hopper", "kivi"), planned_cache_kib("flash", "kivi"));
    assert_true(planned_cache_kib("hopper", "kivi --protocol before_question") >=
                planned_cache_kib("flash", "kivi --protocol before_question") + LAYER_KIB);
}

static void drivers_and_old_cards_are_named(void **state) {
    (void)state;
    g_setenv("LONGHAUL_EMULATOR_CAPABILITY", "70", true);
    assert_ends(ALONE, RUN, 2, "before Turing");
    g_setenv("LONGHAUL_EMULATOR_CAPABILITY", "75", true);
    assert_ends(ALONE, RUN "--dtype bfloat16", 2, "use --dtype float16");
    assert_ends(ALONE, "plan " JOB "--device cuda", 0, "cuda, float16, flash attention");
    assert_ends(ALONE, "plan --device cuda --task attention:dtype=float16,bfloat16", 2, "has no bfloat16");
    g_setenv("CUDA_VISIBLE_DEVICES", "", true);
    assert_ends(ALONE, RUN, 2, "CUDA_VISIBLE_DEVICES");
    g_setenv("LONGHAUL_EMULATOR_DRIVER", "broken", true);
    assert_ends(RANKS(2), RUN, 2, "the NVIDIA driver does not work");
    g_setenv("LONGHAUL_EMULATOR_DRIVER", "missing", true);
    assert_ends(ALONE, RUN, 2, "libcuda.so.1 was not found");
    assert_ends(ALONE, "doctor --device cuda", 2, "libcuda.so.1 was not found");
    assert_ends(ALONE, "plan " JOB "--device cuda", 0, "Planned for a GPU on another host");
}

static void a_group_needs_a_card_for_each_rank(void **state) {
    (void)state;
    g_setenv("CUDA_VISIBLE_DEVICES", "1", true);
    assert_ends(RANKS(2), RUN "--tp 2", 2, "would share GPU 0");
}

static void ranks_on_one_card_share_its_memory(void **state) {
    (void)state;
    g_setenv("CUDA_VISIBLE_DEVICES", "0", true);
    g_setenv("LONGHAUL_EMULATOR_MEMORY", "900", true);
    assert_ends(ALONE, "plan " JOB "--device cuda", 0, "of 900 MiB");
    assert_ends(RANKS(2), RUN, 2, "of GPU memory for each rank");
}

static void a_faulty_card_takes_no_work(void **state) {
    (void)state;
    g_setenv("LONGHAUL_EMULATOR_FAULTY_GPU", "1", true);
    g_autofree char *name = g_strdup_printf("rank 1 on %s: GPU 1 (", g_get_host_name());
    assert_ends(RANKS(2), RUN "--tp 2", 2, name);
    g_autoptr(Json) samples = read_lines("gpu/samples.jsonl");
    assert_int_equal(json_length(samples), 0);
    g_autoptr(Outcome) doctor = longhaul(ALONE, "doctor --device cuda");
    assert_status(doctor, 2);
    assert_contains(doctor->out, "match the reference in float16 and bfloat16");
    assert_contains(doctor->out, "fails its self-test: linear");
    assert_contains(doctor->out, "NCCL         starts");
}

// The first rank holds two of the three heads, and only its cache is too large.
static void a_card_that_fails_ends_its_group(void **state) {
    (void)state;
    write_file("deep/config.json",
               "{\"model_type\": \"llama\", \"hidden_size\": 8, \"intermediate_size\": 24, \"head_dim\": 256,"
               " \"num_hidden_layers\": 400, \"num_attention_heads\": 3, \"vocab_size\": 1024,"
               " \"max_position_embeddings\": 512}");
    copy_model_file("llama-gqa", "tokenizer.json", "deep", G_MAXSIZE);
    copy_model_file("llama-gqa", "tokenizer_config.json", "deep", G_MAXSIZE);
    write_file("deep.yaml", "model: {path: ./deep, weights: random}\n"
                            "tasks: [{kind: needle, lengths: [256], depths: 1, repeats: 1}]\n");
    g_setenv("LONGHAUL_EMULATOR_MEMORY", "220", true);
    g_setenv("LONGHAUL_NCCL_TIMEOUT", "5", true);
    assert_ends(RANKS(2), "run deep.yaml --device cuda --tp 2 --cache-memory 1G", 1, "GPU 0: out of memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_run_records_what_it_ran_on, set_up_host),
        cmocka_unit_test_setup(auto_never_takes_the_emulator, set_up_host),
        cmocka_unit_test_setup(hopper_attention_runs_only_on_hopper_and_only_when_asked_for, set_up_host),
        cmocka_unit_test_setup(the_layer_that_hopper_attention_unpacks_is_counted, set_up_host),
        cmocka_unit_test_setup(drivers_and_old_cards_are_named, set_up_host),
        cmocka_unit_test_setup(a_group_needs_a_card_for_each_rank, set_up_host),
        cmocka_unit_test_setup(ranks_on_one_card_share_its_memory, set_up_host),
        cmocka_unit_test_setup(a_faulty_card_takes_no_work, set_up_host),
        cmocka_unit_test_setup(a_card_that_fails_ends_its_group, set_up_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
