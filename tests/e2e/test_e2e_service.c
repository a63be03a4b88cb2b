// serve, work, submit, status and cancel, as a user types them.
#include "tests/e2e/samples.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static GPid coordinator, worker;

static int write_job(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(Json) rows = draw_rows(random, 200, 100, 300);
    write_rows("rows.jsonl", rows);
    write_file("job.yaml", "name: job\nmodel: models/llama-gqa\npolicies: [full, {name: h2o, keep: 0.5}]\n"
                           "tasks: [{" ROW_KEYS ", data: rows.jsonl, limit: 6, max_new_tokens: 8}]\n");
    return 0;
}

static int stop(GPid *process, int signal) {
    int status = 0;
    if (*process && kill(*process, signal) == 0)
        waitpid(*process, &status, 0);
    *process = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int stop_all(void **state) {
    (void)state;
    return stop(&worker, SIGTERM) | stop(&coordinator, SIGTERM);
}

static void expect(const char *arguments, int status, const char *part) {
    g_autoptr(Outcome) outcome = longhaul(ALONE, "%s", arguments);
    g_autofree char *both = g_strconcat(outcome->out, outcome->err, NULL);
    assert_status(outcome, status);
    assert_contains(both, part);
}

static void await_file(const char *name) {
    g_autofree char *path = scratch_path(name);
    for (int waited_ms = 0; !g_file_test(path, G_FILE_TEST_EXISTS); waited_ms++, g_usleep(1000))
        assert_true(waited_ms < 120000);
}

static void assert_as_run(const char *run_folder, const char *flags) {
    g_autofree char *name = g_build_filename(run_folder, "samples.jsonl", NULL);
    g_autoptr(Json) served = read_lines(name), direct = run_job(ALONE, "job.yaml %s", flags);
    assert_same_samples(served, direct);
}

// The queue's copy of a job is gone once the job ends, so the page may name only the run folder's.
static void assert_page_repeats_job(const char *run_folder) {
    g_autofree char *folder = scratch_path(run_folder), *page = NULL;
    g_autofree char *path = g_build_filename(folder, "report.html", NULL);
    assert_true(g_file_get_contents(path, &page, NULL, NULL));
    assert_contains(page, "\"command\":null");
    assert_contains(page, "\"ranks\":2");
    g_autoptr(Outcome) again = longhaul(RANKS(2), "run %s/job.json --out again", run_folder);
    assert_status(again, 0);
}

static void a_queue_outlives_its_coordinator_and_a_group_keeps_its_model(void **state) {
    (void)state;
    expect("submit kept job.yaml --tag commit=abc", 0, "No coordinator is running");
    expect("submit kept job.yaml", 0, "job is in the queue already");
    expect("submit kept job.yaml --limit 2", 2, "another job named job");
    coordinator = longhaul_start("serve kept --interface lo");
    await_file("kept/endpoint.json");
    expect("submit kept job.yaml --name second --policy snapkv:budget=80", 0, "Queued second");
    expect("submit kept job.yaml --name unwanted", 0, "");
    stop(&coordinator, SIGKILL);
    expect("cancel kept unwanted", 0, "Cancelled");
    expect("status kept", 0, "second: no coordinator is running");
    coordinator = longhaul_start("serve kept --interface 127.0.0.1");
    g_autoptr(Outcome) group = longhaul(RANKS(2), "work kept --idle 1");
    assert_status(group, 0);
    assert_contains(group->err, "2 ranks");
    assert_contains(group->err, "Loading");
    assert_ptr_equal(strstr(group->err, "Loading"), g_strrstr(group->err, "Loading"));
    assert_as_run("kept/runs/job", "");
    assert_as_run("kept/runs/second", "--policy snapkv:budget=80");
    assert_page_repeats_job("kept/runs/job");
    expect("status kept", 0, "unwanted  cancelled");
    expect("cancel kept job", 2, "has ended already");
    g_autofree char *path = scratch_path("kept/runs/job/results.json");
    g_autoptr(Json) results = json_load(path, NULL);
    assert_true(json_string_is(json_get(json_get(results, "tags"), "commit"), "abc"));
}

static void weights_that_change_are_loaded_again(void **state) {
    (void)state;
    static const char tensor[] = "model.layers.0.self_attn.q_proj.weight";
    worker = longhaul_start("work changing");
    coordinator = longhaul_start("serve changing --interface lo");
    copy_scaled_model("llama-gqa", "own", tensor, 1);
    expect("submit changing job.yaml --model own --wait", 0, "h2o:keep=0.5");
    copy_scaled_model("llama-gqa", "own", tensor, -1);
    expect("submit changing job.yaml --model own --wait", 0, "Results are in");
    assert_as_run("changing/runs/job", "--model own");
    expect("submit changing job.yaml --model own --wait --fresh", 0, "");
    await_file("changing/runs/job/earlier/1/samples.jsonl");
}

static void results_are_filed_under_the_workers_instruction_set(void **state) {
    (void)state;
    Launch forced = {.cpu = host_instruction_sets()[0]};
    coordinator = longhaul_start("serve forced --interface lo");
    worker = longhaul_launch(forced, "work forced");
    expect("submit forced job.yaml --wait", 0, "");
    g_autoptr(Outcome) again = longhaul(forced, "run job.yaml --out forced/runs/job");
    assert_contains(again->err, "reused 12\n");
    expect("run job.yaml --out forced/runs/job", 0, "reused 0\n");
}

static void every_worker_times_each_group_of_a_host(void **state) {
    (void)state;
    coordinator = longhaul_start("serve shared --interface lo");
    worker = longhaul_start("work shared --threads 1");
    GPid second = longhaul_start("work shared --threads 2");
    for (int groups = 0, tries = 0; groups < 2; tries++) {
        assert_true(tries < 1000);
        g_autoptr(Outcome) status = longhaul(ALONE, "status shared --json");
        g_autoptr(Json) board = json_parse(status->out, strlen(status->out), "status", 1, NULL);
        groups = (int)json_length(json_get(board, "groups"));
    }
    g_autoptr(Outcome) outcome = longhaul(
        ALONE,
        "submit shared --wait --task attention:sequence_length=64,on=every_worker,measurement_iterations=2");
    stop(&second, SIGTERM);
    assert_status(outcome, 0);
    assert_contains(outcome->out, "1 thread a rank");
    assert_contains(outcome->out, "2 threads a rank");
}

static void hopper_attention_waits_for_a_hopper_group(void **state) {
    (void)state;
    coordinator = longhaul_start("serve picky --interface lo");
    worker = longhaul_start("work picky --threads 1 --device cpu");
    await_file("picky/endpoint.json");
    expect("submit picky job.yaml --attention hopper", 0, "job");
    expect("submit picky --name timed --task attention:implementation=hopper,dtype=float8_e4m3", 0, "timed");
    for (int tries = 0;; tries++) {
        assert_true(tries < 1000);
        g_autoptr(Outcome) status = longhaul(ALONE, "status picky --json");
        g_auto(GStrv) parts = g_strsplit(status->out, "it needs GPUs of compute capability 9.0", 0);
        if (g_strv_length(parts) == 3)
            break;
    }
}

static void mistakes_are_refused(void **state) {
    (void)state;
    expect("status nowhere", 2, "nowhere is not a service's folder");
    expect("work nowhere --patience 1", 1, "nowhere has had no coordinator for 1 s");
    expect("work nowhere --tp 2", 2, "mpirun -np 2 longhaul work nowhere --tp 2");
    expect("submit strict job.yaml --policy nothing", 2, "nothing");
    expect("submit strict job.yaml --data missing.jsonl", 2, "missing.jsonl");
    expect("submit strict job.yaml --attention hopper --device cpu", 2, "the device is a CPU");
    expect("serve strict --interface none0", 2, "lo (127.0.0.1)");
    coordinator = longhaul_start("serve strict --interface lo");
    await_file("strict/endpoint.json");
    expect("serve strict --interface lo", 2, "strict");
    expect("cancel strict ../runs", 2, "no job named");
    g_autofree char *key = scratch_path("strict/key");
    GStatBuf status;
    assert_true(g_stat(key, &status) == 0 && (status.st_mode & 0777) == 0600);
    assert_int_equal(g_chmod(key, 0640), 0);
    expect("work strict", 2, "strict/key is open to other users");
    assert_int_equal(stop(&coordinator, SIGTERM), 0);
    expect("serve strict --interface lo", 2, "strict/key is open to other users");
    write_file("strict/key", "not a key\n");
    assert_int_equal(g_chmod(key, 0600), 0);
    expect("serve strict --interface lo", 2, "strict/key is not a key file");
}

static void a_worker_of_another_build_is_refused(void **state) {
    (void)state;
    coordinator = longhaul_start("serve rebuilt --interface lo");
    await_file("rebuilt/endpoint.json");
    g_autofree char *path = scratch_path("rebuilt/endpoint.json");
    g_autoptr(Json) endpoint = json_load(path, NULL);
    json_set(endpoint, "build", json_new_string("another"));
    g_autofree char *text = json_format(endpoint);
    write_file("rebuilt/endpoint.json", "%s", text);
    expect("work rebuilt", 2, "is another build of longhaul");
}

static void a_signal_stops_a_run_with_its_reports(void **state) {
    (void)state;
    worker = longhaul_start("run job.yaml --out stopped --limit 200 --threads 1 --batch 1");
    await_file("stopped/journal/00000001.log");
    assert_int_equal(stop(&worker, SIGUSR1), 1);
    g_autoptr(Json) some = read_lines("stopped/samples.jsonl");
    assert_in_range(json_length(some), 1, 399);
    g_autofree char *reused = g_strdup_printf("reused %zu\n", json_length(some));
    expect("run job.yaml --out stopped --limit 200", 0, reused);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_queue_outlives_its_coordinator_and_a_group_keeps_its_model, stop_all),
        cmocka_unit_test_teardown(weights_that_change_are_loaded_again, stop_all),
        cmocka_unit_test_teardown(results_are_filed_under_the_workers_instruction_set, stop_all),
        cmocka_unit_test_teardown(every_worker_times_each_group_of_a_host, stop_all),
        cmocka_unit_test_teardown(hopper_attention_waits_for_a_hopper_group, stop_all),
        cmocka_unit_test_teardown(mistakes_are_refused, stop_all),
        cmocka_unit_test_teardown(a_worker_of_another_build_is_refused, stop_all),
        cmocka_unit_test_teardown(a_signal_stops_a_run_with_its_reports, stop_all),
    };
    return cmocka_run_group_tests(tests, write_job, NULL);
}
