#include "tests/coordinator/echo_worker.h"

#include "coordinator/run.h"
#include "worker/link/link.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool resolve_device(ModelSetup *setup, const ModelConfig *config, Destination destination,
                           DeviceFacts *device, GError **error) {
    (void)config, (void)destination, (void)error;
    *device = (DeviceFacts){.choice = ON_CPU};
    if (strcmp(setup->dtype, "auto") == 0) {
        g_free(setup->dtype);
        setup->dtype = g_strdup("float16");
    }
    return true;
}

static bool check_checkpoint(const ModelSetup *setup, const ModelConfig *config, GError **error) {
    (void)config;
    return strcmp(setup->dtype, "auto") != 0 || bad_input(error, "the setup was not resolved");
}

static MemoryNeed memory_need(const ModelSetup *setup, const ModelConfig *config, int tp, int tokens) {
    (void)setup, (void)config, (void)tokens;
    return (MemoryNeed){.weights = (6 << 20) / tp};
}

static uint64_t cache_need(const ModelSetup *setup, const ModelConfig *config, int tp,
                           const UnitSample *sample) {
    (void)setup, (void)config, (void)tp;
    return sample->token_count;
}

static const PolicyInfo FULL = {.name = "full", .summary = "Repeats the prompt"};
static const PolicyInfo MUTE = {.name = "mute", .summary = "Says nothing", .budgeted = true};
static const PolicyInfo *const POLICIES[] = {&FULL, &MUTE, NULL};
static const WorkerFacts FACTS = {POLICIES, resolve_device, check_checkpoint, memory_need,
                                  .cache_need = cache_need};

typedef struct {
    Link *link;
    Conduct conduct;
    int32_t eos;
    int units, computed;
} Worker;

static void answer(Worker *worker, const UnitSample *sample, const Request *request) {
    bool mute = strcmp(request->policy.name, "mute") == 0;
    int count = mute ? 0 : sample->token_count;
    g_autofree int32_t *tokens = g_new(int32_t, count + 1);
    g_autofree float *logprobs = g_new0(float, count + 1);
    memcpy(tokens, sample->tokens, count * sizeof *tokens);
    tokens[count] = worker->eos;
    logprobs[count] = -0.1F;
    Result result = {.id = request->id,
                     .stop = sample->generation.stop && !mute ? STOP_STRING : STOP_EOS,
                     .token_count = count + 1,
                     .tokens = tokens,
                     .logprobs = logprobs,
                     .kept = mute ? request->policy.keep : 1,
                     .kv_bytes = sample->compress_at,
                     .own_seconds = g_random_double()};
    if (mute && worker->conduct.fail_mute)
        result = (Result){.id = request->id, .stop = STOP_ERROR, .error = "a logit is not finite"};
    for (int i = 0; i <= worker->conduct.send_twice; i++)
        link_send_result(worker->link, &result);
    worker->computed++;
}

static void work_on(Worker *worker, const Unit *unit) {
    if (++worker->units == worker->conduct.give_up_at_unit) {
        g_autoptr(GError) failure = NULL;
        bad_input(&failure, "this host is out of memory");
        link_send_failure(worker->link, failure, true);
        return;
    }
    link_request_unit(worker->link);
    for (int s = 0; s < unit->sample_count; s++)
        for (int r = 0; r < unit->samples[s].request_count; r++)
            answer(worker, &unit->samples[s], &unit->samples[s].requests[r]);
}

static void *serve(void *data) {
    Worker *worker = data;
    link_request_unit(worker->link);
    for (GBytes *bytes = NULL; link_receive(worker->link, 10, &bytes, NULL);) {
        g_autoptr(Order) order = bytes ? order_decode(bytes, NULL) : NULL;
        g_clear_pointer(&bytes, g_bytes_unref);
        if (order && order->type == ORDER_STOP)
            break;
        if (order && order->type == ORDER_MODEL)
            worker->eos = order->model.eos_ids[0];
        if (order && order->type == ORDER_UNIT)
            work_on(worker, &order->unit);
        else
            link_request_unit(worker->link);
    }
    link_close(worker->link);
    return NULL;
}

static void run_workers(Run *run, Conduct conduct, Outcome *outcome) {
    static const GroupInfo info = {.hosts = "here", .device = "echo", .ranks = 1, .threads = 3};
    KeyPair pairs[ECHO_MAX_GROUPS];
    Key keys[ECHO_MAX_GROUPS];
    for (int i = 0; i < conduct.groups; i++) {
        assert_true(key_pair_new(&pairs[i], NULL));
        keys[i] = pairs[i].public_key;
    }
    g_autoptr(Server) server =
        server_open(&(ServerOptions){.group_count = conduct.groups, .group_keys = keys}, NULL);
    Endpoint endpoint = *server_endpoint(server);
    run_start(run, server);
    Worker workers[ECHO_MAX_GROUPS];
    GThread *threads[ECHO_MAX_GROUPS];
    for (int i = 0; i < conduct.groups; i++) {
        workers[i] = (Worker){.link = link_open(&endpoint, &pairs[i], &info, 0, NULL), .conduct = conduct};
        threads[i] = g_thread_new("echo", serve, &workers[i]);
    }
    for (int i = 0; i < conduct.groups; i++) {
        g_thread_join(threads[i]);
        outcome->computed += workers[i].computed;
    }
    outcome->status = run_finish(run, NULL);
}

static void execute(char **argv, Conduct conduct, Outcome *outcome) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Cli) cli = cli_parse((int)g_strv_length(argv), argv, &error);
    bool runs = cli && cli->command == COMMAND_RUN;
    g_autoptr(Run) run = runs ? run_prepare(cli, &FACTS, conduct.groups, &error) : NULL;
    if (run && run_has_work(run))
        run_workers(run, conduct, outcome);
    else if (run)
        outcome->status = run_finish(run, NULL);
    else if (cli && !runs)
        cli_execute(cli, &FACTS, &error);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        outcome->status = error_status(error);
    }
}

// Returns what to pass to restore.
static int redirect(int descriptor, const char *name) {
    fflush(NULL);
    int saved = dup(descriptor), file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(file, descriptor);
    close(file);
    return saved;
}

static char *restore(int descriptor, int saved, const char *name) {
    fflush(NULL);
    dup2(saved, descriptor);
    close(saved);
    return read_scratch_file(name);
}

Outcome longhaul(const char *arguments, Conduct conduct) {
    g_autofree char *folder = scratch_path("");
    g_autofree char *line = g_strconcat("longhaul ", arguments, NULL);
    g_auto(GStrv) argv = NULL;
    assert_true(g_shell_parse_argv(line, NULL, &argv, NULL));
    assert_int_equal(chdir(folder), 0);
    g_setenv("XDG_CACHE_HOME", folder, true);
    g_setenv("HF_HUB_OFFLINE", "1", true);
    conduct.groups = MAX(conduct.groups, 1);
    Outcome outcome = {0};
    int out = redirect(STDOUT_FILENO, "stdout"), err = redirect(STDERR_FILENO, "stderr");
    execute(argv, conduct, &outcome);
    outcome.err = restore(STDERR_FILENO, err, "stderr");
    outcome.out = restore(STDOUT_FILENO, out, "stdout");
    return outcome;
}

void outcome_clear(Outcome *outcome) {
    g_free(outcome->out);
    g_free(outcome->err);
}

void assert_command(const char *arguments, ExitStatus status, const char *message) {
    g_auto(Outcome) outcome = longhaul(arguments, (Conduct){0});
    assert_contains(outcome.err, message);
    assert_int_equal(outcome.status, status);
}

char *read_scratch_file(const char *name) {
    g_autofree char *path = scratch_path(name);
    g_autoptr(GError) error = NULL;
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, &error);
    assert_no_error(error);
    return text;
}
