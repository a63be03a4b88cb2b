// Every run in a folder, and the series that their results make.
#pragma once

#include "common/digest.h"
#include "common/json.h"

typedef enum { RUN_COMPLETE, RUN_INCOMPLETE, RUN_UNFINISHED, RUN_DAMAGED } RunState;

typedef struct Setup Setup;

typedef struct PastRun {
    char *folder, *name; // the name is UTF-8, and relative to the folder of runs
    unsigned index;
    RunState state;
    char *problem;        // why it is unfinished or damaged
    Json *header, *job;   // results.json without its rows, or else the index's header; job.json. Or NULL.
    const char *job_name; // NULL if the folder does not say
    int64_t started, modified; // Unix times; the first is the second if the folder does not say
    Digest digest;             // of results.json
    int64_t failed_rows;
    Setup *setup;                   // NULL if no device gave it a result
    const struct PastRun *previous; // the run to compare it with, or NULL
} PastRun;

// One job on one kind and number of devices.
struct Setup {
    const char *job_name;
    char *hardware;
    bool on_gpu;
    unsigned index;
    const PastRun *first, *newest;
};

typedef struct {
    const PastRun *run;
    double value, low, high; // NaN where the row has none
    int64_t n;
    int workers; // whose rows were pooled
    bool partial;
} Point;

typedef enum {
    SCALE_TIME,  // or a rate: changes are ratios
    SCALE_SCORE, // from 0 to 100
    SCALE_OTHER,
} Scale;

typedef struct {
    const Setup *setup;
    Json *labels;  // model, task, policy, protocol, params, metric, limit and device
    char *subject; // equal for series that differ only in hardware or limit
    char *key, *name;
    Scale scale;
    bool lower_is_better;
    bool judged;  // not another series in other units
    bool sampled; // its intervals are over samples, and not over a benchmark's rounds
    unsigned index;
    GArray *points; // of Point, oldest first
} RunSeries;

typedef struct {
    const char *folder;
    GPtrArray *runs; // oldest first
    GPtrArray *setups, *series;
    GPtrArray *strangers; // a sentence on each folder that is not a run
} History;

// Leaves out the folder `site`. Fails only if `folder` cannot be listed or holds no run.
History *history_read(const char *folder, const char *site, GError **error);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

// Orders runs by their start, then by their name.
int compare_starts(int64_t started, const char *name, const PastRun *run);

const Point *point_at(const RunSeries *series, size_t index);
const Point *newest_point(const RunSeries *series);
