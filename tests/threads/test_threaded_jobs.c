// Short jobs that between them start every thread of `longhaul run`, for ThreadSanitizer to watch.
#include "tests/e2e/samples.h"
#include "worker/bench/monitor.h"

#include <dlfcn.h>

enum { ROWS = 3, PASSAGES = 20 };

static void write_retrieval_files(GRand *random) {
    g_autoptr(Json) corpus = json_new_array(), questions = json_new_array();
    for (int i = 0; i < PASSAGES; i++) {
        g_autofree char *text = draw_text(random, 40);
        json_set(json_append(corpus, json_new_object()), "contents", json_new_string(text));
        Json *row = json_append(questions, json_new_object());
        json_set(row, "id", json_new_string(text));
        json_set(row, "question", json_new_string(text));
        json_append(json_set(row, "golden_answers", json_new_array()), json_new_string("river"));
    }
    write_rows("corpus.jsonl", corpus);
    write_rows("questions.jsonl", questions);
}

static int write_jobs(void **state) {
    (void)state;
    g_autofree char *cache = scratch_path("cache"), *policies = all_policies();
    g_setenv("XDG_CACHE_HOME", cache, true);
    g_setenv("CUDA_VISIBLE_DEVICES", "", true);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(Json) rows = draw_rows(random, ROWS, 100, 160);
    write_rows("rows.jsonl", rows);
    write_retrieval_files(random);
    write_file("policies.yaml",
               "model: models/llama-gqa\npolicies: %s\n"
               "tasks: [{" ROW_KEYS ", data: rows.jsonl, chat: true, max_new_tokens: 4}]\n",
               policies);
    write_file("tasks.yaml",
               "model: models/llama-gqa\nlimit: %d\ntasks:\n"
               "- {kind: rag, data: questions.jsonl, corpus: corpus.jsonl, top_k: 1, stem: false,\n"
               "   system: '{reference}', prompt: '{question}', max_new_tokens: 2}\n"
               "- {kind: needle, lengths: [300], depths: 3, max_new_tokens: 2}\n"
               "- {kind: perplexity, data: rows.jsonl, field: context, window: 64}\n",
               ROWS);
    return 0;
}

static void every_policy_on_threads_and_ranks(void **state) {
    (void)state;
    g_autoptr(Json) alone = run_job(ALONE, "policies.yaml --threads 3");
    g_autoptr(Json) split = run_job(RANKS(2), "policies.yaml --tp 2 --threads 2");
    assert_int_equal(json_length(alone), ROWS * POLICY_COUNT);
    assert_same_samples(split, alone);
}

static void tasks_on_two_groups(void **state) {
    (void)state;
    g_autoptr(Json) shared = run_job(RANKS(2), "tasks.yaml --threads 2");
    g_autoptr(Json) alone = run_job(ALONE, "tasks.yaml --threads 3");
    assert_same_samples(shared, alone);
}

// bench_monitor needs the GPU emulator, whose fibers ThreadSanitizer cannot follow.
static void the_gpu_monitor_samples_on_its_thread(void **state) {
    (void)state;
    assert_non_null(dlopen(NVML_STAND_IN, RTLD_NOW));
    g_autoptr(Monitor) monitor = monitor_open("0000:E0:00.0");
    for (int round = 0; round < 2; round++) {
        monitor_start(monitor);
        g_usleep(G_USEC_PER_SEC / 4);
        monitor_stop(monitor);
    }
    g_autoptr(Json) summary = monitor_summary(monitor);
    assert_true(json_number(json_get(summary, "samples"), 0) >= 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_on_threads_and_ranks),
        cmocka_unit_test(tasks_on_two_groups),
        cmocka_unit_test(the_gpu_monitor_samples_on_its_thread),
    };
    return cmocka_run_group_tests(tests, write_jobs, NULL);
}
