#include "coordinator/run.h"

#include "common/stop_request.h"
#include "coordinator/dispatch/dispatcher.h"
#include "coordinator/display/progress.h"
#include "coordinator/display/terminal.h"
#include "coordinator/plan/fit.h"
#include "coordinator/plan/index_writer.h"
#include "coordinator/report/report.h"
#include "coordinator/resume.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/program.h"

#include <inttypes.h>
#include <stdatomic.h>

// More groups may join a service later, and units cannot be cut then.
enum { FEWEST_GROUPS_OF_A_SERVICE = 4 };
enum { TURN_MS = 100 };

struct Run {
    const Cli *cli;
    const WorkerFacts *facts;
    Plan *plan;
    char *folder;
    Lock *lock;
    JournalWriter *writer;
    Schedule *schedule;
    Reuse reuse;
    Server *server;
    GThread *thread;
    atomic_bool cancelled;
    GError *failure; // the thread's
    Duty duty;       // the thread's too
};

static void announce(const Run *run) {
    Reuse reuse = run->reuse;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s: %" PRIu64 " result%s to compute", run->plan->job->name, run->schedule->results,
                    plural((int64_t)run->schedule->results));
    if (reuse.retried)
        g_string_append_printf(line, " (%" PRIu64 " failed before)", reuse.retried);
    g_string_append_printf(line, ", reused %" PRIu64, reuse.reused);
    if (reuse.rescored)
        g_string_append_printf(line, " (%" PRIu64 " scored again)", reuse.rescored);
    terminal_message("%s", line->str);
    for (unsigned i = 0; run_device(run) != ON_CPU && i < run->plan->models->len; i++) {
        const PlannedModel *model = run->plan->models->pdata[i];
        terminal_message("%s: cuda, %s, %s attention", model->label, model->setup.dtype,
                         model->setup.attention);
    }
}

static bool open_folder(Run *run, const Cli *cli, GError **error) {
    run->folder = cli->out ? g_strdup(cli->out) : g_build_filename("runs", run->plan->job->name, NULL);
    run->lock = folder_lock(run->folder, error);
    return run->lock != NULL;
}

Run *run_prepare(const Cli *cli, const WorkerFacts *facts, int ranks, GError **error) {
    g_autoptr(Run) run = g_new0(Run, 1);
    Digest build = {0};
    run->cli = cli;
    run->facts = facts;
    run->plan = plan_make(cli, facts, ranks, error);
    if (!run->plan || !plan_check_card(run->plan, cli, facts, error) ||
        (!digest_parse(cli->workers.build, &build) &&
         !digest_build(plan_device(run->plan)->module, &build, error)) ||
        !plan_bind_weights(run->plan, facts, build, error) || !open_folder(run, cli, error) ||
        (cli->fresh && !folder_set_aside(run->folder, error)))
        return NULL;
    run->writer = journal_writer_new(run->folder);
    run->schedule = schedule_new();

    if (!resume(run->plan, run->folder, run->writer, run->schedule, &run->reuse, error) ||
        !index_write(run->folder, run->plan, cli, ranks, build, error))
        return NULL;
    // If this run is killed, the last one's reports must not pass for its own.
    folder_remove_reports(run->folder);
    schedule_pack(run->schedule,
                  MAX(ranks / run_tp(run), cli->workers.build ? FEWEST_GROUPS_OF_A_SERVICE : 1));
    announce(run);
    return g_steal_pointer(&run);
}

void run_free(Run *run) {
    g_clear_error(&run->failure);
    g_clear_pointer(&run->schedule, schedule_free);
    g_clear_pointer(&run->writer, journal_writer_free);
    g_clear_pointer(&run->lock, lock_release);
    g_clear_pointer(&run->plan, plan_free);
    g_free(run->folder);
    g_free(run);
}

int run_tp(const Run *run) {
    return run->plan->job->tp;
}

DeviceChoice run_device(const Run *run) {
    return plan_device(run->plan)->choice;
}

bool run_has_work(const Run *run) {
    return run->schedule->results > 0;
}

bool run_check_gpu_memory(const Run *run, uint64_t least_free, GError **error) {
    return plan_check_fit(run->plan, run->cli, run->facts, least_free, error);
}

const Plan *run_plan(const Run *run) {
    return run->plan;
}

uint64_t run_reused(const Run *run) {
    return run->reuse.reused;
}

uint64_t run_scheduled(const Run *run) {
    return run->schedule->results;
}

Ledger *run_new_ledger(const Run *run, uint64_t salt) {
    return ledger_new(run->schedule, run->writer, salt);
}

static void dispatch(Run *run) {
    Duty *duty = &run->duty;
    const Schedule *schedule = run->schedule;
    const LedgerCounts *counts = ledger_counts(duty->ledger);
    g_autoptr(Dispatcher) dispatcher = dispatcher_new(run->server, false);
    dispatcher_add(dispatcher, duty, 0);
    double untimed = 1 - (double)schedule->rounds->len / (double)schedule->results;
    Workload total = {schedule->results, schedule->prompt_tokens,
                      untimed * schedule->prefill_cost / schedule->cost};
    Progress progress = progress_start(stderr, total, seconds_now());
    while (!run->failure && !duty->failure && !ledger_is_settled(duty->ledger) && !run->cancelled) {
        progress_update(&progress, seconds_now());
        dispatcher_turn(dispatcher, TURN_MS, &run->failure);
        progress.results = counts->results;
        progress.prompt_tokens = counts->prompt_tokens;
        progress.generated_tokens = counts->generated_tokens;
    }
    progress_finish(&progress, seconds_now());
}

static void *coordinate(void *data) {
    Run *run = data;
    g_autoptr(Ledger) ledger = run_new_ledger(run, 0);
    run->duty.ledger = ledger;
    dispatch(run);
    if (!run->failure && !ledger_is_settled(ledger) && stop_requested())
        run_failure(&run->failure, "stopped by a signal. Run the same command to resume");
    else if (!run->failure && !ledger_is_settled(ledger))
        run->failure = g_steal_pointer(&run->duty.failure);
    g_clear_error(&run->duty.failure);
    server_shut_down(run->server);
    return NULL;
}

void run_start(Run *run, Server *server) {
    run->server = server;
    run->thread = g_thread_new("coordinator", coordinate, run);
}

ExitStatus run_finish(Run *run, const GError *failure) {
    run->cancelled = failure != NULL;
    g_clear_pointer(&run->thread, g_thread_join);
    g_autoptr(GError) shortfall = NULL;
    // What kept the journal from being written would stop the reports too.
    if (!run->duty.journal_failed)
        report_run(run->folder, &shortfall);
    const GError *cause = run->failure ? run->failure : failure;
    if (shortfall)
        terminal_message("longhaul: %s", shortfall->message);
    if (cause)
        terminal_message("longhaul: %s", cause->message);
    return cause ? error_status(cause) : shortfall ? error_status(shortfall) : STATUS_DONE;
}
