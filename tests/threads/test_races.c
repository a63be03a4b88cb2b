// What ThreadSanitizer has been told about the libraries, and told to leave alone, hides no race of ours.
// Each case runs this program again under `watch`, with a deliberate mistake or without it.
#include "common/json.h"
#include "kernels/host/threads.h"
#include "tests/support/support.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

typedef void Step(int side);

static const char *program;
static bool mistaken;
static GMutex locks[2];
static int counts[2];
static void *sockets[2];
static Json *values[2];
static atomic_int arrivals; // relaxed, so that it orders nothing

static void meet(void) {
    int pair = atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed) / 2;
    while (atomic_load_explicit(&arrivals, memory_order_relaxed) < 2 * (pair + 1))
        g_usleep(100);
}

// The sanitizer can miss two accesses at the same instant, so the two sides take turns.
static void in_turn(int side, Step *step) {
    for (int turn = 0; turn < 2; turn++) {
        meet();
        if (turn == side)
            step(side);
    }
}

static void count_apart(int side) {
    counts[mistaken ? 0 : side]++;
}

static void count_under_lock(int side) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&locks[mistaken ? side : 0]);
    counts[0]++;
}

static void *receive(void *queue) {
    int *count = g_async_queue_timeout_pop(queue, G_TIME_SPAN_HOUR);
    ++*count;
    meet();
    return NULL;
}

static void use_queue(void) {
    g_autoptr(GAsyncQueue) queue = g_async_queue_new();
    GThread *other = g_thread_new("other", receive, queue);
    counts[0]++;
    g_async_queue_push(queue, counts);
    meet();
    counts[mistaken ? 0 : 1]++;
    g_thread_join(other);
}

static void glib_task(void *side, void *unused) {
    (void)unused;
    in_turn(*(int *)side, count_apart);
}

static void use_glib_pool(void) {
    GThreadPool *pool = g_thread_pool_new(glib_task, NULL, 2, FALSE, NULL);
    int sides[] = {0, 1};
    g_thread_pool_push(pool, &sides[0], NULL);
    g_thread_pool_push(pool, &sides[1], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    counts[0] += counts[1];
}

static void kernel_task(const void *step, int task, int thread) {
    (void)thread;
    in_turn(task, *(Step *const *)step);
}

static void on_two_threads(Step *step) {
    Threads *threads = threads_new(2);
    threads_run(threads, 2, kernel_task, &step);
    counts[0] += counts[1];
    threads_free(threads);
}

static void use_kernel_pool(void) {
    on_two_threads(count_apart);
}

static void use_mutexes(void) {
    on_two_threads(count_under_lock);
}

static void try_socket(int side) {
    zmq_recv(sockets[mistaken ? 0 : side], NULL, 0, ZMQ_DONTWAIT);
}

static void use_sockets(void) {
    void *context = zmq_ctx_new();
    for (int i = 0; i < 2; i++)
        sockets[i] = zmq_socket(context, ZMQ_PAIR);
    on_two_threads(try_socket);
}

static void borrow_value(int side) {
    json_unref(json_ref(values[mistaken ? 0 : side]));
}

static void use_json(void) {
    for (int i = 0; i < 2; i++)
        values[i] = json_new_object();
    on_two_threads(borrow_value);
}

static const struct {
    const char *name;
    void (*run)(void);
    const char *culprit;
} scenes[] = {{"mutexes", use_mutexes, "count_under_lock"}, {"queue", use_queue, "receive"},
              {"glib_pool", use_glib_pool, "count_apart"},  {"kernel_pool", use_kernel_pool, "count_apart"},
              {"sockets", use_sockets, "try_socket"},       {"json", use_json, "borrow_value"}};

static bool passes(const char *scene, const char *way, char **reports) {
    const char *watch = TESTS_DIR "/threads/watch";
    const char *words[] = {watch, program, scene, way, NULL};
    int status = 0;
    assert_true(g_spawn_sync(NULL, (char **)words, NULL, 0, NULL, NULL, NULL, reports, &status, NULL));
    return status == 0;
}

static void sound_code_passes(void **state) {
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++)
        assert_true(passes(scenes[i].name, "sound", NULL));
}

static void a_race_fails_and_names_its_place(void **state) {
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++) {
        g_autofree char *reports = NULL;
        assert_false(passes(scenes[i].name, "mistaken", &reports));
        assert_contains(reports, "data race");
        assert_contains(reports, "test_races.c:");
        assert_contains(reports, scenes[i].culprit);
    }
}

// The exit status is always 0, as if a suite had ignored it.
static void play(const char *scene, const char *way) {
    mistaken = strcmp(way, "mistaken") == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++)
        if (strcmp(scenes[i].name, scene) == 0)
            scenes[i].run();
    execlp("true", "true", NULL);
}

int main(int argc, char **argv) {
    program = argv[0];
    if (argc == 3) {
        play(argv[1], argv[2]);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_code_passes),
        cmocka_unit_test(a_race_fails_and_names_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
