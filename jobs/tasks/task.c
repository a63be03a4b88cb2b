#include "jobs/data/row.h"
#include "jobs/tasks/kind.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

struct SampleSet {
    const Task *task;
    Prompter *prompter;
    void *source;
    size_t count;
};

const char *const metric_form_names[] = {"percent", "rate", "exponential"};

double metric_value(MetricForm form, double mean) {
    return form == METRIC_EXPONENTIAL ? exp(mean) : mean;
}

const char *task_kind_name(const Task *task) {
    return task->kind->name;
}

bool task_scores_tokens(const Task *task) {
    return task->kind->scores_tokens;
}

bool policy_is_baseline(const TaskPolicy *policy) {
    return strcmp(policy->info->name, "full") == 0;
}

void task_name_part(Task *task, int count, const char *name) {
    task->part_count = count;
    g_free(task->label);
    task->label = g_strconcat(task->family, ":", name, NULL);
}

bool task_cuts_before_question(const Task *task) {
    for (int i = 0; i < task->protocol_count; i++)
        if (task->protocols[i] == PROTOCOL_BEFORE_QUESTION)
            return true;
    return false;
}

void sample_name(Sample *sample, const Task *task, char *id) {
    sample->id = id;
    sample->seed = XXH3_64bits_withSeed(id, strlen(id), task->seed);
}

bool sample_name_by_row(Sample *sample, const Task *task, const Json *row, const char *field, size_t index,
                        GError **error) {
    char *id = field ? row_id(row, field, error) : g_strdup_printf("%zu", index);
    if (!id)
        return false;
    sample_name(sample, task, id);
    sample->numeric_id = !field || json_kind(json_get(row, field)) == JSON_INT;
    return true;
}

void sample_note_context(Sample *sample, const Json *row) {
    const Json *context = json_get(row, "context");
    const char *text = json_string(context);
    sample->context = text && text[strspn(text, " \t\r\n")] ? XXH3_64bits(text, json_length(context)) : 0;
}

void sample_clear(Sample *sample) {
    g_free(sample->id);
    g_free(sample->tokens);
    g_strfreev(sample->answers);
    g_free(sample->continuations.ends);
    g_free(sample->continuations.tokens);
    json_unref(sample->params);
    json_unref(sample->grading);
    *sample = (Sample){0};
}

SampleSet *sample_set_open(const Task *task, const ModelText *text, int window, GError **error) {
    SampleSet *set = g_new0(SampleSet, 1);
    set->task = task;
    set->prompter = prompter_new(task, text, window, error);
    if (set->prompter)
        set->source = task->kind->open(task, set->prompter, &set->count, error);
    if (set->source)
        return set;
    sample_set_free(set);
    g_prefix_error(error, "task '%s': ", task->label);
    return NULL;
}

void sample_set_free(SampleSet *set) {
    if (!set)
        return;
    if (set->source)
        set->task->kind->close(set->source);
    if (set->prompter)
        prompter_free(set->prompter);
    g_free(set);
}

size_t sample_set_count(const SampleSet *set) {
    return set->count;
}

bool sample_set_digest(const SampleSet *set, Digest *digest) {
    const Task *task = set->task;
    if (!task->kind->digest)
        return false;
    *digest = prompter_digest(set->prompter);
    for (JsonMember setting = json_first(task->settings); setting.key; setting = json_next(setting)) {
        if (strcmp(setting.key, "policies") == 0)
            continue;
        digest_text(digest, setting.key);
        digest_json(digest, setting.value);
    }
    digest_text(digest, task->label);
    digest_integer(digest, task->seed);
    digest_integer(digest, task->generation.max_new_tokens); // a kind may have read it from a file
    task->kind->digest(set->source, digest);
    return true;
}

bool sample_set_build(const SampleSet *set, size_t index, Protocol protocol, Sample *sample, GError **error) {
    *sample = (Sample){.generation = set->task->generation};
    if (set->task->kind->build(set->source, index, protocol, sample, error) &&
        prompter_fit(set->prompter, protocol, sample, error))
        return true;
    g_autofree char *id = sample->id ? printable(sample->id) : g_strdup_printf("%zu", index);
    g_prefix_error(error, "task '%s', sample '%s': ", set->task->label, id);
    sample_clear(sample);
    return false;
}

void sample_set_score(const SampleSet *set, const Sample *sample, const Output *output, double *scores) {
    set->task->kind->score(set->source, sample, output, scores);
}

void sample_set_describe(const SampleSet *set, Json *heading) {
    json_set(heading, "chat", prompter_describe_chat(set->prompter));
    if (set->task->kind->describe)
        set->task->kind->describe(set->source, heading);
    prompter_describe(set->prompter, heading);
}
