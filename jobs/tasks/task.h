// A task makes samples on demand and scores their outputs.
#pragma once

#include "common/digest.h"
#include "common/work.h"
#include "jobs/text/chat_settings.h"

typedef struct ModelText ModelText;
typedef struct TaskKind TaskKind;

typedef enum { PROTOCOL_WITH_QUESTION, PROTOCOL_BEFORE_QUESTION, PROTOCOL_COUNT } Protocol;

const char *protocol_name(Protocol protocol);

typedef enum { TRUNCATE_NEVER, TRUNCATE_MIDDLE, TRUNCATE_START, TRUNCATE_END } Truncation;

typedef enum { CHAT_AUTO, CHAT_ALWAYS, CHAT_NEVER } ChatUse; // auto: if the model has a template

enum { TASK_MAX_METRICS = 8 };

// How samples' scores make a task's.
typedef enum {
    METRIC_PERCENT,     // the mean of scores from 0 to 100
    METRIC_RATE,        // the sum of the scores over the sum of their weights; lower is better
    METRIC_EXPONENTIAL, // e to the power of that
} MetricForm;

extern const char *const metric_form_names[];

// As it is reported.
double metric_value(MetricForm form, double mean);

typedef struct {
    char *label; // unique in its task; one label means one setting throughout the job
    const PolicyInfo *info;
    PolicySetting setting;
} TaskPolicy;

typedef struct {
    const TaskKind *kind;
    char *label; // unique in the job
    // An entry in a job can stand for several tasks, such as LongBench's subsets. They share its label as
    // their family.
    char *family;
    int part, part_count;
    int limit; // 0 takes every sample
    uint64_t seed;
    Generation generation;
    int policy_count; // the task's own, or else the job's
    TaskPolicy *policies;
    int protocol_count;
    Protocol protocols[PROTOCOL_COUNT];
    int metric_count;
    const char *metrics[TASK_MAX_METRICS];
    MetricForm forms[TASK_MAX_METRICS];
    ChatUse chat;
    ChatSettings chat_settings; // its own
    Truncation truncation;
    int max_prompt_tokens; // 0 leaves only the model's window
    bool beyond_window;    // prompts may be longer than that window
    const Json *settings;  // its entry in the job, resolved
    void *options;         // the kind's own
} Task;

const char *task_kind_name(const Task *task);
bool task_scores_tokens(const Task *task); // instead of generating

// The policy that compresses nothing, and that the others are compared with.
bool policy_is_baseline(const TaskPolicy *policy);

typedef struct {
    char *id;        // unique in its task
    bool numeric_id; // the id is a whole number, to be written to JSON without quotes
    uint64_t seed;   // from the job's seed and the id
    int token_count;
    int32_t *tokens;
    int compress_at; // see UnitSample
    bool truncated;
    Generation generation; // the task's, unless the kind changes it; `stop` is borrowed
    Continuations continuations;
    char **answers;        // NULL-terminated
    Json *params;          // an object with the sample's grid cell (needle: length, depth), or NULL
    Json *grading;         // whatever else its score depends on, or NULL. It is hashed, and not stored
    uint64_t context;      // a hash of the document that it asks about, which others may share; or 0
    int64_t source_length; // the length that its row states, or 0
    double weights[TASK_MAX_METRICS]; // for the metrics that are not percentages
} Sample;

// What the model made of a sample.
typedef struct {
    const char *text; // that it generated, as UTF-8; another control character stands in for a NUL
    // For each continuation: the sum of its log-probabilities, and whether each token was the likeliest.
    const double *logprobs;
    const bool *greedy;
    double divergence; // summed over the tokens
} Output;

void sample_clear(Sample *sample);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sample, sample_clear)

// A task's samples for one model. It holds no prompts.
typedef struct SampleSet SampleSet;

// Checks the task's data. `window` is the model's, in tokens. The task and the text must outlive the set.
SampleSet *sample_set_open(const Task *task, const ModelText *text, int window, GError **error);
void sample_set_free(SampleSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SampleSet, sample_set_free)

size_t sample_set_count(const SampleSet *set); // at least 1; `limit` is applied

// Stands for all that decides the set's samples, but for the program. False if its kind does not say.
bool sample_set_digest(const SampleSet *set, Digest *digest);

// Thread-safe, and the same sample every time. Fails, naming the sample, when the prompt and its new tokens
// exceed the window and the task neither allows that nor truncates. On failure there is nothing to clear.
bool sample_set_build(const SampleSet *set, size_t index, Protocol protocol, Sample *sample, GError **error);

// Fills scores[0 .. metric_count). Thread-safe.
void sample_set_score(const SampleSet *set, const Sample *sample, const Output *output, double *scores);

// Adds to a section's heading what jobs/tasks/heading.h describes. Call it once the longest sample has been
// built.
void sample_set_describe(const SampleSet *set, Json *heading);
