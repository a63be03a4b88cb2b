#include "coordinator/service/client.h"

#include "common/wire/endpoint.h"
#include "coordinator/cli/cli_job.h"
#include "coordinator/display/progress.h"
#include "coordinator/display/terminal.h"
#include "coordinator/plan/plan.h"
#include "coordinator/service/board.h"

#include <string.h>

enum { SHORTEST_PAUSE_US = 20000, LONGEST_PAUSE_US = 1000000, NOTE_AFTER_SECONDS = 2, OUTCOME_TRIES = 90 };
enum { ENQUEUE_TRIES = 2 };

// The job's device need not be on this host, so it is checked as for a CPU.
static bool check_job(const Cli *cli, const Job *job, const WorkerFacts *facts, Needs *needs,
                      GError **error) {
    Cli on_cpu = *cli;
    on_cpu.device = "cpu";
    g_autoptr(Plan) plan = plan_make(&on_cpu, facts, 0, error);
    if (!plan || !plan_check_stored_weights(plan, facts, error))
        return false;
    *needs = (Needs){.device = strcmp(job->device, "cpu") == 0    ? CPU_ONLY
                               : strcmp(job->device, "cuda") == 0 ? GPU_ONLY
                                                                  : ANY_DEVICE,
                     .ranks = job->tp_given || plan->timings->series->len ? job->tp : 0,
                     .bfloat16 = plan_uses_bfloat16(plan),
                     .hopper = plan_uses_hopper(plan)};
    if (needs->hopper && needs->device == CPU_ONLY)
        return bad_input(error,
                         "hopper attention needs a GPU, and the device is a CPU: use --attention flash");
    for (unsigned i = 0; i < plan->models->len; i++) {
        const PlannedModel *model = plan->models->pdata[i];
        needs->most_ranks = i ? MIN(needs->most_ranks, model->config.kv_heads) : model->config.kv_heads;
    }
    return true;
}

static bool is_queued_already(const char *folder, const Job *job) {
    g_autofree char *path = queue_job_file(folder, job->name);
    g_autoptr(Json) queued = json_load(path, NULL);
    return json_equal(queued, job->resolved);
}

// Takes on the ticket of the same job, if that is in the queue.
static bool attach(const char *folder, const Job *job, Entry *entry) {
    g_autoptr(Entry) present = queue_read(folder, job->name);
    if (!present || !is_queued_already(folder, job))
        return false;
    entry->ticket = present->ticket;
    entry->submitted = present->submitted;
    terminal_message("%s is in the queue already%s", job->name,
                     entry->fresh ? ", so --fresh sets nothing aside" : "");
    return true;
}

// The job that has the name may end before it can be compared with this one.
static bool enqueue(const char *folder, const Job *job, Entry *entry, GError **error) {
    if (!queue_create(folder, error))
        return false;
    for (int tries = 0; tries < ENQUEUE_TRIES; tries++) {
        bool taken = false;
        if (!queue_add(folder, entry, job->resolved, &taken, error))
            return false;
        if (!taken)
            terminal_message("Queued %s in %s", job->name, folder);
        if (!taken || attach(folder, job, entry))
            return true;
    }
    return bad_input(error,
                     "another job named %s is in the queue of %s: cancel it, or give this one a --name",
                     job->name, folder);
}

static void watch(const char *folder, const Entry *entry) {
    double started = seconds_now();
    Progress progress = {0};
    uint64_t earlier = 0;
    g_autofree char *said = NULL;
    for (;;) {
        g_autoptr(Json) line = board_read_line(folder, entry);
        double now = seconds_now();
        if (!line)
            break;
        const char *note = json_string(json_get(line, "note"));
        if (g_strcmp0(note, said) != 0 && now - started >= NOTE_AFTER_SECONDS) {
            g_free(said);
            said = g_strdup(note);
            if (note)
                terminal_message("%s%s: %s", progress.line.redraws ? "\n" : "", entry->name, note);
        }
        uint64_t total = json_int(json_get(line, "total"), 0),
                 results = json_int(json_get(line, "results"), 0);
        if (results < total && !progress.line.stream) {
            earlier = results;
            progress = progress_start(stderr, (Workload){.results = total - earlier}, now);
        }
        if (progress.line.stream && results >= earlier) {
            progress.results = results - earlier;
            progress_update(&progress, now);
        }
        g_usleep((gulong)CLAMP((now - started) * G_USEC_PER_SEC / 20, SHORTEST_PAUSE_US, LONGEST_PAUSE_US));
    }
    if (progress.line.redraws)
        fputc('\n', stderr);
}

// Another host may see the job leave the queue before it sees the outcome.
static Json *await_outcome(const char *folder, const Entry *entry) {
    for (int tries = 0; tries < OUTCOME_TRIES; tries++, g_usleep(LONGEST_PAUSE_US)) {
        watch(folder, entry);
        g_autoptr(Json) outcome = queue_outcome(folder, entry->name);
        // A later submission under the same name may have ended too.
        if (json_int(json_get(outcome, "submitted"), 0) >= entry->submitted)
            return g_steal_pointer(&outcome);
    }
    return NULL;
}

static bool wait_for(const char *folder, const Entry *entry, GError **error) {
    g_autoptr(Json) outcome = await_outcome(folder, entry);
    if (!outcome)
        return run_failure(error, "%s left the queue of %s, and its outcome is not there", entry->name,
                           folder);
    const char *table = json_string(json_get(outcome, "table")),
               *note = json_string(json_get(outcome, "note"));
    const char *remarks = json_string(json_get(outcome, "remarks"));

    if (table && !print_output(table, error))
        return false;
    if (remarks)
        terminal_message("%s", remarks);

    if (json_string_is(json_get(outcome, "state"), "done"))
        return true;
    bool refused = json_string_is(json_get(outcome, "state"), "failed");
    return (refused ? bad_input : run_failure)(error, "%s: %s", entry->name,
                                               note ? note : "it was cancelled");
}

bool client_submit(const Cli *cli, const WorkerFacts *facts, GError **error) {
    const char *folder = cli->subject;
    g_autoptr(Job) job = job_from_cli(cli, facts, error);
    if (!job)
        return false;
    // JSON's readers keep 53 bits of a number.
    Entry entry = {
        .name = job->name, .ticket = (int64_t)(random_id() >> 12), .tags = cli->tags, .fresh = cli->fresh};
    if (!check_job(cli, job, facts, &entry.needs, error))
        return false;
    entry.submitted = g_get_real_time();
    if (!enqueue(folder, job, &entry, error))
        return false;
    if (cli->wait)
        return wait_for(folder, &entry, error);
    if (!board_is_kept(folder))
        terminal_message("No coordinator is running: the job waits for `longhaul serve`");
    return true;
}

bool client_status(const Cli *cli, GError **error) {
    if (!queue_check(cli->operand, error))
        return false;
    g_autoptr(Json) board = board_read(cli->operand);
    g_autofree char *text = cli->json ? json_format_pretty(board) : board_format(board, cli->operand);
    return print_output(text, error) && (!cli->json || print_output("\n", error));
}

bool client_cancel(const Cli *cli, GError **error) {
    const char *folder = cli->subject, *name = cli->operand;
    if (!queue_check(folder, error))
        return false;
    g_autoptr(Entry) entry = queue_read(folder, name);
    g_autoptr(Json) earlier = queue_outcome(folder, name);
    if (!entry)
        return bad_input(error,
                         earlier ? "%s has ended already; `longhaul status %s` shows how"
                                 : "there is no job named %s; `longhaul status %s` lists them",
                         name, folder);
    g_autoptr(Json) line = board_read_line(folder, entry);
    g_autoptr(Json) outcome = board_line(entry, "cancelled", json_int(json_get(line, "results"), 0),
                                         json_int(json_get(line, "total"), 0), NULL);
    if (!queue_end(folder, entry, outcome, error))
        return false;
    terminal_message("Cancelled %s. Its finished results are kept, and submitting it again resumes it", name);
    return true;
}
