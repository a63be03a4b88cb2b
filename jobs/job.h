// A job: the models, tasks and policies to evaluate, checked and with every default filled in.
#pragma once

#include "jobs/tasks/bench/benchmark.h"
#include "jobs/tasks/task.h"

// What `device`, `dtype` and `attention` take. Each ends with NULL.
extern const char *const job_devices[], *const job_dtypes[], *const job_attentions[];

typedef struct {
    char *label;  // unique in the job
    char *source; // for hub_model_open: an absolute folder, or a hub id
    bool random_weights;
    char *overrides;   // NULL, or a JSON object whose members replace those of config.json
    ChatSettings chat; // its own over the job's
} JobModel;

typedef struct {
    char *name;      // safe as a folder's name
    char *device;    // "auto", "cpu" or "cuda"
    char *dtype;     // "auto", "float32", "float16" or "bfloat16"
    char *attention; // "auto", "flash", "eager" or "hopper"
    int tp;
    bool tp_given;
    uint64_t seed;
    int model_count;
    JobModel *models;
    int task_count; // of those that are scored
    Task *tasks;
    GArray *benchmarks; // of Benchmark
    Json *resolved;     // for job.json; it loads as the same job
} Job;

// What the command line gives. NULL or 0 is "not given"; whatever is given replaces what the file says.
typedef struct {
    char **models, **tasks, **policies; // NULL-terminated, as typed: "h2o:keep=0.25"
    char *name, *device, *dtype, *attention;
    char *protocol; // "before_question", or both: "with_question,before_question"
    char *seed;
    char *data, *system;                 // for every task
    char **template_arguments;           // the same, each "KEY=VALUE"
    char *pipeline_config, *eval_config; // longctx_bench's pair of files, in place of a job file
    int tp, limit, max_prompt_tokens;
} JobFlags;

// `path` is NULL for a job made of flags alone. `catalog` ends with NULL and must outlive the job. Opens no
// weights and reads no rows.
Job *job_load(const char *path, const JobFlags *flags, const PolicyInfo *const *catalog, GError **error);

// Attention and collective benchmarks need no model.
bool job_uses_models(const Job *job);

void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)
