#include "coordinator/resume.h"

#include "coordinator/display/terminal.h"
#include "coordinator/store/record.h"

enum { RESCORES_PER_SYNC = 4096 };

typedef struct {
    Journal *journal;
    JournalWriter *writer;
    Schedule *schedule;
    Reuse *reuse;
} Resumption;

// Loads the prompt's sample on first use.
static bool rescore(const Resumption *resumption, const Prompt *prompt, Sample *sample,
                    const JournalEntry *earlier, GError **error) {
    if (!sample->id && !prompt_load(prompt, sample, error))
        return false;
    g_autoptr(Json) record = journal_read(resumption->journal, earlier, error);
    if (!record)
        return false;
    record_grade(record, prompt->section->task, prompt->section->samples, sample);
    journal_append(resumption->writer, (RecordKey){earlier->key.output, prompt->grading}, false, record);
    return ++resumption->reuse->rescored % RESCORES_PER_SYNC != 0 || journal_sync(resumption->writer, error);
}

static bool resume_prompt(const Resumption *resumption, const Prompt *prompt, GError **error) {
    int policy_count = prompt->section->task->policy_count, missing_count = 0;
    g_autofree int *missing = g_new(int, policy_count);
    g_auto(Sample) sample = {0};
    for (int policy = 0; policy < policy_count; policy++) {
        RecordKey key = prompt_key(prompt, policy);
        const JournalEntry *exact = journal_find(resumption->journal, key);
        const JournalEntry *output =
            exact && !exact->failed ? exact : journal_find_output(resumption->journal, key.output);
        if (!output) {
            missing[missing_count++] = policy;
            resumption->reuse->retried += exact != NULL;
            continue;
        }
        resumption->reuse->reused++;
        if (output != exact && !rescore(resumption, prompt, &sample, output, error))
            return false;
    }
    if (missing_count)
        schedule_add(resumption->schedule, prompt, missing, missing_count);
    return true;
}

static void resume_timings(const Resumption *resumption, Timings *timings) {
    timings_choose_attempt(timings, resumption->journal);
    g_autoptr(GArray) rounds = timings_rounds(timings);
    for (unsigned i = 0; i < rounds->len; i++) {
        Round round = g_array_index(rounds, Round, i);
        const JournalEntry *entry = journal_find(resumption->journal, round.key);
        if (!entry || entry->failed)
            schedule_add_round(resumption->schedule, round);
        resumption->reuse->reused += entry && !entry->failed;
        resumption->reuse->retried += entry && entry->failed;
    }
}

bool resume(Plan *plan, const char *folder, JournalWriter *writer, Schedule *schedule, Reuse *reuse,
            GError **error) {
    g_autoptr(Journal) journal = journal_open(folder, error);
    if (!journal)
        return false;
    g_autofree char *damage = journal_damage(journal);
    if (damage)
        terminal_message("warning: %s", damage);
    Resumption resumption = {journal, writer, schedule, reuse};
    for (unsigned s = 0; s < plan->sections->len; s++) {
        const Section *section = plan->sections->pdata[s];
        for (size_t i = 0; i < section->prompt_count; i++)
            if (!resume_prompt(&resumption, &section->prompts[i], error))
                return false;
    }
    resume_timings(&resumption, plan->timings);
    return journal_sync(writer, error);
}
