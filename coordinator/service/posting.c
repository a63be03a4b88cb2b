#include "coordinator/service/posting.h"

#include "coordinator/dispatch/handout.h"
#include "coordinator/display/terminal.h"
#include "coordinator/report/report.h"
#include "coordinator/service/access.h"
#include "coordinator/service/board.h"

#include <string.h>

Posting *posting_new(const char *folder, const WorkerFacts *facts, Entry *entry) {
    Posting *posting = g_new0(Posting, 1);
    posting->folder = folder;
    posting->facts = facts;
    posting->entry = entry;
    if (strcmp(entry->needs.program, program_digest(NULL)) != 0) {
        g_strlcpy(entry->needs.program, program_digest(NULL), BUILD_TEXT_SIZE);
        *entry->needs.build = '\0';
        entry->site.ranks = 0;
    }
    return posting;
}

static void free_run(Posting *posting) {
    g_clear_pointer(&posting->duty.ledger, ledger_free);
    g_clear_pointer(&posting->run, run_free);
}

void posting_free(Posting *posting) {
    posting_is_at_rest(posting, true);
    free_run(posting);
    g_clear_error(&posting->duty.failure);
    g_clear_pointer(&posting->cli, cli_free);
    json_unref(posting->outcome);
    entry_free(posting->entry);
    g_free(posting);
}

bool posting_was_started(const Posting *posting) {
    return posting->entry->site.ranks && *posting->entry->site.places;
}

void posting_choose_site(Posting *posting, const Member *first, const GPtrArray *members) {
    Entry *entry = posting->entry;
    entry->needs.device = first->info->capability ? GPU_ONLY : CPU_ONLY;
    g_strlcpy(entry->needs.build, first->info->build, BUILD_TEXT_SIZE);
    g_strlcpy(entry->needs.forced_cpu, first->info->forced_cpu, FORCED_CPU_SIZE);
    entry->site.ranks = first->info->ranks;
    entry->site.capability = first->info->capability;
    GPtrArray *places = g_ptr_array_new();
    for (unsigned i = 0; i < members->len; i++) {
        const GroupInfo *info = ((const Member *)members->pdata[i])->info;
        if (needs_unmet(&entry->needs, info))
            continue;
        g_ptr_array_add(places, g_strdup(group_place(info)));
        // `dtype: auto` then suits the oldest card, so that all of them can serve.
        entry->site.capability = MIN(entry->site.capability, info->capability);
    }
    g_ptr_array_add(places, NULL);
    g_strfreev(entry->site.places);
    entry->site.places = (char **)g_ptr_array_free(places, false);
}

static Cli *command_for(const char *folder, const Entry *entry) {
    Cli cli = {
        .command = COMMAND_RUN,
        .arguments = g_strdupv((char *[]){"submit", (char *)folder, "JOB", NULL}),
        .operand = queue_job_file(folder, entry->name),
        .out = queue_run_folder(folder, entry->name),
        .tags = g_strdupv(entry->tags),
        .device = g_strdup(entry->site.capability ? "cuda" : "cpu"),
        .tp = entry->site.ranks,
        .fresh = entry->fresh,
        .workers = {entry->site.capability, entry->needs.build, entry->needs.forced_cpu, entry->site.places}};
    return g_memdup2(&cli, sizeof cli);
}

static void *plan(void *data) {
    Posting *posting = data;
    const Entry *entry = posting->entry;
    Duty *duty = &posting->duty;
    posting->run = run_prepare(posting->cli, posting->facts,
                               entry->site.ranks * (int)g_strv_length(entry->site.places), &duty->failure);
    if (posting->run) {
        *duty = (Duty){.ledger = run_new_ledger(posting->run, entry->ticket),
                       .needs = entry->needs,
                       .places = entry->site.places};

        duty->needs.bfloat16 = plan_uses_bfloat16(run_plan(posting->run));
    }
    posting->thread_done = true;
    return NULL;
}

static void start_thread(Posting *posting, Stage stage, GThreadFunc work) {
    posting->stage = stage;
    posting->thread_done = false;
    posting->thread = g_thread_new(stage == STAGE_PLANNING ? "planner" : "reporter", work, posting);
}

void posting_start_planning(Posting *posting) {
    posting->cli = command_for(posting->folder, posting->entry);
    start_thread(posting, STAGE_PLANNING, plan);
}

static void *report(void *data) {
    Posting *posting = data;
    g_autoptr(GError) shortfall = NULL;
    g_autoptr(GString) table = g_string_new(NULL), remarks = g_string_new(NULL);
    if (posting->run && !posting->duty.journal_failed)
        report_write(posting->cli->out, table, remarks, &shortfall);
    free_run(posting);
    if (!posting->duty.failure)
        posting->duty.failure = g_steal_pointer(&shortfall);
    const GError *cause = posting->duty.failure;
    const char *state = posting->withdrawn                        ? "cancelled"
                        : !cause                                  ? "done"
                        : error_status(cause) == STATUS_BAD_INPUT ? "failed"
                                                                  : "incomplete";
    const char *note = cause && !posting->withdrawn ? cause->message : NULL;
    posting->outcome = board_line(posting->entry, state, posting->results, posting->total, note);
    json_set(posting->outcome, "table", json_new_string(table->len ? table->str : NULL));
    json_set(posting->outcome, "remarks", json_new_string(remarks->len ? g_strchomp(remarks->str) : NULL));
    if (!error_is_no_room(cause))
        terminal_message("%s: %s%s%s", posting->entry->name, state, note ? ": " : "", note ? note : "");
    posting->thread_done = true;
    return NULL;
}

static void count_results(Posting *posting) {
    if (!posting->run)
        return;
    posting->results = run_reused(posting->run) + ledger_counts(posting->duty.ledger)->results;
    posting->total = run_reused(posting->run) + run_scheduled(posting->run);
}

void posting_start_reporting(Posting *posting) {
    count_results(posting);
    start_thread(posting, STAGE_REPORTING, report);
}

bool posting_is_at_rest(Posting *posting, bool wait) {
    if (wait || posting->thread_done)
        g_clear_pointer(&posting->thread, g_thread_join);
    return !posting->thread;
}

static char *explain_wait(Posting *posting, const GPtrArray *members) {
    Duty *duty = posting->stage == STAGE_RUNNING ? &posting->duty : NULL;
    const Lot *next = duty ? ledger_next(duty->ledger) : NULL;
    const char *place = next && next->worker ? duty->places[next->worker - 1] : NULL, *unmet = NULL;
    bool suited = false;
    for (unsigned i = 0; i < members->len; i++) {
        const Member *member = members->pdata[i];
        const char *lack = needs_unmet(duty ? &duty->needs : &posting->entry->needs, member->info);
        unmet = unmet ? unmet : lack;
        suited |= !lack && (!duty || duty_suits(duty, member)) &&
                  (!place || member_is_worker(duty, members, member, next->worker));
    }
    if (suited)
        return NULL;
    if (duty && duty->trouble)
        return g_strdup_printf("no group can serve it: %s", duty->trouble);
    if (!members->len)
        return g_strdup("no group can serve it: none has joined. Start one with `longhaul work`");
    return place ? g_strdup_printf("no group can serve it: it needs the one on %s, which has left", place)
                 : g_strdup_printf("no group can serve it: it needs %s", unmet);
}

Json *posting_line(Posting *posting, const GPtrArray *members) {
    static const char *const states[] = {[STAGE_QUEUED] = "queued",
                                         [STAGE_PLANNING] = "planning",
                                         [STAGE_RUNNING] = "running",
                                         [STAGE_REPORTING] = "running"};
    if (posting->stage == STAGE_RUNNING)
        count_results(posting);
    g_autofree char *note = posting->thread ? NULL : explain_wait(posting, members);
    return board_line(posting->entry, states[posting->stage], posting->results, posting->total, note);
}
