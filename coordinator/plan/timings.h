// A job's benchmarks, checked against its device and models, and laid out as the rounds to measure.
#pragma once

#include "coordinator/cli/cli.h"
#include "coordinator/plan/model.h"
#include "coordinator/store/journal.h"

// The rounds of one point, with one model and policy, on one worker or on any.
typedef struct {
    const Benchmark *benchmark;
    const BenchmarkPoint *point;
    Json *params;                      // the point's, resolved
    const TaskPolicy *policy;          // NULL unless it runs a model
    const PlannedModel *model, *setup; // the job's, and the same with the point's attention
    int worker;                        // see Parcel
} Series;

typedef struct {
    const Series *series;
    int number; // from 0
    RecordKey key;
} Round;

typedef struct {
    ModelSetup setup; // device, dtype and attention, as resolved for a job without models
    DeviceFacts device;
    GArray *series;      // of Series, by task, model, point, policy and worker
    GPtrArray *variants; // of PlannedModel: the job's, with another attention
    Digest key;          // of all that the timings depend on
} Timings;

// Refuses whatever cannot be run. `ranks` is 0 when it is not known yet.
Timings *timings_plan(const Job *job, const GPtrArray *models, const Cli *cli, const WorkerFacts *facts,
                      Destination destination, int ranks, GError **error);
void timings_free(Timings *timings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timings, timings_free)

// Whether any point has this value for the parameter.
bool timings_use(const Timings *timings, const char *parameter, const char *value);

// Makes the rounds' keys depend on the program's build and on the models, which must have been identified.
bool timings_bind(Timings *timings, const GPtrArray *models, Digest build, GError **error);

// Settles the keys: those of the last attempt if it was interrupted, and otherwise new ones.
void timings_choose_attempt(Timings *timings, const Journal *journal);

// An array of Round, interleaved: the first round of every series, then the second.
GArray *timings_rounds(const Timings *timings);

Round timings_round(const Timings *timings, guint series, int number);
Measurement round_measurement(const Round *round);

// {benchmark, model, task, policy, params, worker, limit, aliases}
Json *series_describe(const Series *series);
