// A real coordinator, and groups that follow a script.
#include "common/wire/message.h"
#include "common/wire/order.h"
#include "common/wire/socket.h"
#include "coordinator/service/access.h"
#include "coordinator/service/board.h"
#include "tests/distribution/service_rig.h"
#include "tests/support/support.h"
#include "worker/link/dial.h"
#include "worker/link/link.h"
#include "worker/pulse.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

enum { ROWS = 6, RESULTS = 2 * ROWS, POISON_ROW = 3, LONG_MS = 120000, TURN_MS = 20 };

static char folder[32];
static GPid coordinator;

static void serve(int lease) {
    coordinator = rig_start("serve %s --interface lo --lease %d", folder, lease);
}

static void submit(const char *flags) {
    assert_int_equal(rig_wait(rig_start("submit %s job.yaml %s", folder, flags)), 0);
}

// Only the poisoned row's prompt is long.
static int write_job(void **state) {
    (void)state;
    g_autoptr(GString) rows = g_string_new(NULL);
    for (int i = 0; i < ROWS; i++)
        g_string_append_printf(rows, "{\"q\": \"row %d %s\", \"answers\": \"a\"}\n", i,
                               i == POISON_ROW ? "q1 w2 e3 r4 t5 y6 u7 i8 o9 p0 a1 s2 d3 f4 g5 h6 j7" : "");
    g_free(scratch_file("rows.jsonl", rows->str));
    g_free(scratch_file(
        "job.yaml",
        "name: job\nmodel: '" TESTS_DIR "/fixtures/models/llama-gqa'\n"
        "policies: [full, {name: knorm, keep: 0.5}]\n"
        "tasks: [{kind: custom, data: rows.jsonl, prompt: '{q}', chat: false, max_new_tokens: 4}]\n"));
    g_autofree char *scratch = scratch_path("");
    return chdir(scratch);
}

static int new_folder(void **state) {
    (void)state;
    static int count;
    g_snprintf(folder, sizeof folder, "service-%d", ++count);
    return 0;
}

static int stop_coordinator(void **state) {
    (void)state;
    return rig_stop(coordinator, SIGTERM);
}

static Link *join_as(GroupInfo info) {
    return link_follow((Following){.service = folder, .locate = access_locate, .patience_ms = LONG_MS},
                       &info);
}

// Asks for an order for one turn.
static Order *poll_order(Link *link) {
    g_autoptr(GBytes) bytes = NULL;
    pulse();
    link_request_unit(link);
    assert_true(link_receive(link, TURN_MS, &bytes, NULL));
    return bytes ? order_decode(bytes, NULL) : NULL;
}

// Passes over orders of other types.
static Order *await_order(Link *link, OrderType type) {
    for (int waited = 0; waited < LONG_MS; waited += TURN_MS) {
        g_autoptr(Order) order = poll_order(link);
        if (order && order->type == type)
            return g_steal_pointer(&order);
    }
    fail_msg("no order of type %d came", type);
    abort();
}

static int answer(Link *link, const Unit *unit) {
    int count = 0;
    for (int s = 0; s < unit->sample_count; s++)
        for (int r = 0; r < unit->samples[s].request_count; r++, count++)
            link_send_result(link, &(Result){.id = unit->samples[s].requests[r].id,
                                             .stop = STOP_LENGTH,
                                             .token_count = 1,
                                             .tokens = &(int32_t){70},
                                             .logprobs = &(float){-1}});
    return count;
}

// Of the job that was submitted last.
static bool job_shows(const char *key, const char *part) {
    g_autoptr(Json) board = board_read(folder);
    const Json *jobs = json_get(board, "jobs"), *last = NULL;
    for (size_t i = 0; i < json_length(jobs); i++)
        if (json_int(json_get(json_at(jobs, i), "submitted"), 0) > json_int(json_get(last, "submitted"), 0))
            last = json_at(jobs, i);
    const char *text = json_string(json_get(last, key));
    return text && strstr(text, part);
}

// Meanwhile the link, if given, answers every unit. Returns how many results that was.
static int await_job(Link *link, const char *key, const char *part) {
    int answered = 0;
    for (int waited = 0; !job_shows(key, part); waited += TURN_MS) {
        g_autoptr(Order) order = link ? poll_order(link) : NULL;
        if (order && order->type == ORDER_UNIT)
            answered += answer(link, &order->unit);
        if (!link)
            g_usleep(TURN_MS * G_TIME_SPAN_MILLISECOND);
        if (waited > LONG_MS)
            fail_msg("the job's %s never showed '%s'", key, part);
    }
    return answered;
}

static int count_in_run(const char *pattern, const char *part) {
    int count = 0;
    for (int segment = 1; segment == 1 || strchr(pattern, '%'); segment++) {
        g_autofree char *name = g_strdup_printf(pattern, segment);
        g_autofree char *path = g_build_filename(folder, "runs/job", name, NULL), *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, NULL))
            break;
        for (const char *at = text; (at = strstr(at, part)); at++)
            count++;
    }
    return count;
}

static int journal_lines(void) {
    return count_in_run("journal/%08d.log", "\n");
}

static void results_finished_without_a_coordinator_reach_the_next(void **state) {
    (void)state;
    serve(30);
    submit("");
    g_autoptr(Link) link = join_as(rig_group("north"));
    g_autoptr(Order) order = await_order(link, ORDER_UNIT);
    rig_stop(coordinator, SIGKILL);
    int kept = answer(link, &order->unit);
    serve(30);
    assert_int_equal(await_job(link, "state", "done"), RESULTS - kept);
    assert_int_equal(journal_lines(), RESULTS);
}

static void crash(Link *link) {
    g_autoptr(GError) death = NULL;
    run_failure(&death, "a bus error");
    link_send_failure(link, death, true);
    link_close(link);
}

static bool holds_poison(const Unit *unit) {
    for (int s = 0; s < unit->sample_count; s++)
        for (int r = 0; r < unit->samples[s].request_count; r++)
            if (unit->samples[s].token_count > 30 &&
                strcmp(unit->samples[s].requests[r].policy.name, "knorm") == 0)
                return true;
    return false;
}

static void a_sample_that_kills_groups_fails_alone(void **state) {
    (void)state;
    serve(30);
    submit("");
    g_autoptr(Link) link = join_as(rig_group("north"));

    int deaths = 0;
    for (int waited = 0; waited < LONG_MS && !job_shows("state", "incomplete"); waited += TURN_MS) {
        g_autoptr(Order) order = poll_order(link);
        if (order && order->type == ORDER_UNIT && holds_poison(&order->unit)) {
            deaths++;
            crash(link);
            link = join_as(rig_group("north"));
        } else if (order && order->type == ORDER_UNIT) {
            answer(link, &order->unit);
        }
    }
    assert_int_equal(deaths, 5);
    assert_true(job_shows("note", "sample 3, policy knorm:keep=0.5: 5 groups died"));
    assert_true(job_shows("note", "a bus error"));
    assert_int_equal(count_in_run("samples.jsonl", "\"error\":null"), RESULTS - 1);
}

static void a_sick_host_condemns_no_sample(void **state) {
    (void)state;
    serve(30);
    submit("");
    g_autoptr(Link) healthy = join_as(rig_group("north")), sick = NULL;
    g_autoptr(Order) held = await_order(healthy, ORDER_UNIT);
    for (int death = 0; death < 2; death++) {
        Link *link = join_as(rig_group("sick"));
        order_free(await_order(link, ORDER_UNIT));
        crash(link);
    }
    sick = join_as(rig_group("sick"));
    for (int waited = 0; waited < 1000; waited += TURN_MS) {
        g_autoptr(Order) order = poll_order(sick);
        assert_true(!order || order->type == ORDER_DROP);
    }
    g_clear_pointer(&sick, link_close);
    answer(healthy, &held->unit);
    await_job(healthy, "state", "done");
}

static void a_model_that_kills_groups_ends_its_job(void **state) {
    (void)state;
    serve(30);
    submit("");
    for (int death = 0; death < 5; death++) {
        g_autofree char *host = g_strdup_printf("node%d", death);
        Link *link = join_as(rig_group(host));
        order_free(await_order(link, ORDER_MODEL));
        crash(link);
    }
    await_job(NULL, "note", "5 groups in a row died while loading its model, the last on node4");
    assert_true(job_shows("state", "incomplete"));
}

static void files_that_change_during_a_load_end_the_job(void **state) {
    (void)state;
    g_autofree char *config = NULL;
    assert_true(g_file_get_contents(TESTS_DIR "/fixtures/models/llama-gqa/config.json", &config, NULL, NULL));
    g_free(scratch_file("own/config.json", config));
    serve(30);
    submit("--model own:weights=random");
    g_autoptr(Link) link = join_as(rig_group("north"));
    order_free(await_order(link, ORDER_MODEL));
    g_free(scratch_file("own/config.json", "{}"));
    assert_int_equal(await_job(link, "note", "own changed during the run"), 0);
}

static void a_lost_run_folder_ends_only_its_job(void **state) {
    (void)state;
    serve(30);
    submit("");
    g_autoptr(Link) link = join_as(rig_group("north"));
    g_autoptr(Order) order = await_order(link, ORDER_UNIT);
    g_autofree char *run = g_build_filename(folder, "runs/job", NULL);
    assert_int_equal(rename(run, "moved"), 0);
    answer(link, &order->unit);
    await_job(link, "note", "runs/job");
    submit("--name next");
    await_job(link, "state", "done");
}

static void a_waiting_timing_holds_back_only_its_host(void **state) {
    (void)state;
    serve(30);
    GroupInfo pair = rig_group("north");
    pair.ranks = 2;
    g_autoptr(Link) timed = join_as(pair), neighbour = join_as(rig_group("north")),
                    far = join_as(rig_group("south"));
    submit("--name timing --tp 2 --task collective");
    order_free(await_order(neighbour, ORDER_DROP));
    link_request_unit(neighbour);
    order_free(await_order(timed, ORDER_MEASURE));
    submit("");
    assert_int_equal(await_job(far, "state", "done"), RESULTS);
    assert_null(poll_order(neighbour));
}

static void groups_that_leave_cleanly_blame_no_sample(void **state) {
    (void)state;
    serve(30);
    submit("");
    for (int i = 0; i < 8; i++) {
        g_autoptr(Link) link = join_as(rig_group("north"));
        order_free(await_order(link, ORDER_UNIT));
    }
    g_autoptr(Link) link = join_as(rig_group("north"));
    assert_int_equal(await_job(link, "state", "done"), RESULTS);
}

static void a_slow_group_keeps_its_lease_and_mixed_devices_are_named(void **state) {
    (void)state;
    serve(2);
    submit("");
    g_autoptr(Link) slow = join_as(rig_group("north"));
    g_autoptr(Order) order = await_order(slow, ORDER_UNIT);
    GroupInfo other = rig_group("south");
    other.device = "slide rule";
    g_autoptr(Link) quick = join_as(other);
    int by_quick = 0;
    for (int64_t until = now_ms() + 5000; now_ms() < until;) {
        g_autoptr(Order) more = poll_order(quick);
        by_quick += more && more->type == ORDER_UNIT ? answer(quick, &more->unit) : 0;
    }
    int by_slow = answer(slow, &order->unit);
    assert_int_equal(by_slow + by_quick + await_job(quick, "state", "done"), RESULTS);
    assert_true(job_shows("remarks", "2 kinds of device"));
    assert_int_equal(count_in_run("journal/%08d.log", "\"device\":\"abacus\""), by_slow);
}

static void a_group_that_cannot_load_the_model_is_named_and_passed_over(void **state) {
    (void)state;
    serve(30);
    submit("");
    await_job(NULL, "note", "none has joined");
    g_autoptr(Link) small = join_as(rig_group("north"));
    order_free(await_order(small, ORDER_MODEL));
    g_autoptr(GError) cause = NULL;
    bad_input(&cause, "too little memory");
    link_send_failure(small, cause, false);
    assert_int_equal(
        await_job(small, "note",
                  "no group can serve it: the group on north cannot load its model: too little memory"),
        0);
    g_autoptr(Link) large = join_as(rig_group("south"));
    assert_int_equal(await_job(large, "state", "done"), RESULTS);
}

static Link *join_with_gpu(int capability) {
    GroupInfo info = rig_group("west");
    info.cards = "west/0";
    info.capability = capability;
    return join_as(info);
}

static void jobs_wait_for_groups_that_suit_them(void **state) {
    (void)state;
    serve(30);
    g_autoptr(Link) cpu = join_as(rig_group("north"));
    submit("--name wide --tp 3");
    await_job(cpu, "note", "as many ranks as its tp");
    submit("--name new --device cuda --dtype bfloat16");
    await_job(cpu, "note", "needs a group on GPUs");
    g_clear_pointer(&cpu, link_close);
    g_autoptr(Link) turing = join_with_gpu(75);
    await_job(turing, "note", "needs GPUs with bfloat16");
    submit("");
    g_autoptr(Order) order = await_order(turing, ORDER_MODEL);
    assert_string_equal(order->model.device, "cuda");
    assert_string_equal(order->model.dtype, "float16");
    g_autoptr(Link) hopper = join_with_gpu(90);
    g_autoptr(Order) other = await_order(hopper, ORDER_MODEL);
    assert_string_equal(other->model.device, "cuda");
}

static void cancelling_drops_the_work_and_keeps_the_results(void **state) {
    (void)state;
    serve(30);
    submit("");
    g_autoptr(Link) link = join_as(rig_group("north"));
    g_autoptr(Order) first = await_order(link, ORDER_UNIT);
    int done = answer(link, &first->unit);
    order_free(await_order(link, ORDER_UNIT));
    assert_int_equal(rig_wait(rig_start("cancel %s job", folder)), 0);
    order_free(await_order(link, ORDER_DROP));
    assert_true(job_shows("state", "cancelled"));
    submit("");
    assert_int_equal(await_job(link, "state", "done"), RESULTS - done);
}

static void *connect_to(void *context, const Endpoint *endpoint, int type) {
    void *socket = socket_new(context, type, 1 << 20, LONG_MS);
    assert_int_equal(zmq_connect(socket, endpoint->addresses[0]), 0);
    return socket;
}

static void strangers_change_nothing(void **state) {
    (void)state;
    serve(30);
    submit("");
    g_autoptr(Link) link = join_as(rig_group("north"));
    g_autoptr(Order) order = await_order(link, ORDER_UNIT);
    Endpoint endpoint;
    KeyPair right, wrong;
    assert_true(access_locate(folder, &endpoint, &right, NULL) && key_pair_new(&wrong, NULL));
    void *context = zmq_ctx_new(), *keyless = connect_to(context, &endpoint, ZMQ_DEALER);
    assert_null(dial(context, &endpoint, &wrong, 500, NULL));
    void *confused = dial(context, &endpoint, &right, LONG_MS, NULL);
    Message status = {.type = MESSAGE_STATUS, .status.info = rig_group("stranger")};
    Message forged = {
        .type = MESSAGE_RESULT,
        .result = {.id = order->unit.samples[0].requests[0].id, .stop = STOP_ERROR, .error = "forged"}};
    g_autoptr(GBytes) joining = message_encode(&status), result = message_encode(&forged);
    socket_send(keyless, joining);
    socket_send(keyless, result);
    socket_send(confused, result); // from no group
    for (size_t length = 0; length < g_bytes_get_size(joining); length++)
        zmq_send(confused, g_bytes_get_data(joining, NULL), length, 0);
    zmq_send(confused, "\xdd\xff\xff\xff\xff", 5, 0); // an array of 4 billion items
    g_usleep(G_USEC_PER_SEC / 2);
    int answered = answer(link, &order->unit);
    assert_int_equal(answered + await_job(link, "state", "done"), RESULTS);
    assert_int_equal(journal_lines(), RESULTS);
    g_autoptr(Json) board = board_read(folder);
    assert_int_equal(json_length(json_get(board, "groups")), 1);
    zmq_close(keyless);
    zmq_close(confused);
    zmq_ctx_term(context);
}

#define SERVICE_TEST(test) cmocka_unit_test_setup_teardown(test, new_folder, stop_coordinator)

int main(int argc, char **argv) {
    service_rig_main(argc, argv);
    const struct CMUnitTest tests[] = {
        SERVICE_TEST(results_finished_without_a_coordinator_reach_the_next),
        SERVICE_TEST(a_sample_that_kills_groups_fails_alone),
        SERVICE_TEST(a_sick_host_condemns_no_sample),
        SERVICE_TEST(a_model_that_kills_groups_ends_its_job),
        SERVICE_TEST(files_that_change_during_a_load_end_the_job),
        SERVICE_TEST(a_lost_run_folder_ends_only_its_job),
        SERVICE_TEST(a_waiting_timing_holds_back_only_its_host),
        SERVICE_TEST(groups_that_leave_cleanly_blame_no_sample),
        SERVICE_TEST(a_slow_group_keeps_its_lease_and_mixed_devices_are_named),
        SERVICE_TEST(a_group_that_cannot_load_the_model_is_named_and_passed_over),
        SERVICE_TEST(jobs_wait_for_groups_that_suit_them),
        SERVICE_TEST(cancelling_drops_the_work_and_keeps_the_results),
        SERVICE_TEST(strangers_change_nothing),
    };
    return cmocka_run_group_tests(tests, write_job, NULL);
}
