// What a kind of task provides. To add one, fill in a TaskKind and list it in catalog.c.
#pragma once

#include "jobs/settings/fields.h"
#include "jobs/tasks/heading.h"
#include "jobs/tasks/prompt.h"

enum { MAX_TEXT_KEYS = 8 };

struct TaskKind {
    const char *name;

    // It scores continuations, so its tasks take none of the keys for generating.
    bool scores_tokens;
    // It shortens prompts by its benchmark's own rule, which `max_prompt_tokens` feeds; there is no
    // `truncate`. A prompt that still exceeds the model's window is an error.
    bool truncates_itself;
    // Set when it reads `system` itself, as a template, and passes it with each sample: what one must hold.
    const char *system_needs;
    // The key for sampling's top-k, when the kind has its own use for `top_k`.
    const char *top_k_key;

    // For --task. The words before the first key, as in "longbench:qasper,trec", are `subsets`.
    bool has_subsets;
    // Its own keys that hold one text, so that a comma or a number in the value is part of it.
    const char *text_keys[MAX_TEXT_KEYS + 1];

    // Reads the kind's own keys. Sets `options`, the metrics, and the defaults for `chat` and `generation`.
    // The task's part, policies, protocols and limit are already known.
    void (*read)(Task *task, Fields *fields);
    void (*free_options)(void *options);

    // Prepares the task's samples for one model, and counts them with `limit` applied. Downloads happen here.
    void *(*open)(const Task *task, const Prompter *prompter, size_t *count, GError **error);
    void (*close)(void *source);

    // Thread-safe. Sets the id (with sample_name), answers, params and tokens (with prompter_encode).
    bool (*build)(const void *source, size_t index, Protocol protocol, Sample *sample, GError **error);

    void (*score)(const void *source, const Sample *sample, const Output *output, double *scores);

    // Optional; with it, a job's planning is saved for the next time. Folds in all that `build` takes from
    // anywhere but the task's keys and the prompter: the contents of every file.
    void (*digest)(const void *source, Digest *digest);

    // Optional.
    void (*describe)(const void *source, Json *heading);
};

// For `read`, when the entry stands for `count` tasks: it is then called once for each `task->part`, on the
// same keys, and must resolve them alike. This part's label becomes "FAMILY:name".
void task_name_part(Task *task, int count, const char *name);

// Whether before_question is among the task's protocols.
bool task_cuts_before_question(const Task *task);

// Takes the id, and derives the sample's seed from it.
void sample_name(Sample *sample, const Task *task, char *id);

// The id is in `field`, or with NULL is the row's index.
bool sample_name_by_row(Sample *sample, const Task *task, const Json *row, const char *field, size_t index,
                        GError **error);

// For a prompt that shows the row's `context`: samples with the same one are not independent.
void sample_note_context(Sample *sample, const Json *row);

// Reads `metrics`, which picks among `names` and defaults to the first `presets` of them. `picked` gets the
// index of each.
void task_read_metrics(Task *task, Fields *fields, const char *const *names, int presets, int *picked);
