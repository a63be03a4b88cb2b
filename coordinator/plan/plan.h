// A job, checked against its models and data down to every prompt. Making one touches no weights.
#pragma once

#include "coordinator/cli/cli.h"
#include "coordinator/plan/manifest.h"
#include "coordinator/plan/timings.h"

typedef struct {
    Job *job;
    GPtrArray *models;      // of PlannedModel; none if no task uses one
    GPtrArray *sample_sets; // of SampleSet
    GPtrArray *sections;    // of Section, by model, task and protocol
    Timings *timings;
} Plan;

// `ranks` is 0 when it is not known yet.
Plan *plan_make(const Cli *cli, const WorkerFacts *facts, int ranks, GError **error);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

// All of a job's models and benchmarks run on the same device.
const DeviceFacts *plan_device(const Plan *plan);
bool plan_uses_bfloat16(const Plan *plan);
bool plan_uses_hopper(const Plan *plan);

// Checks the checkpoints that are on disk, and downloads none.
bool plan_check_stored_weights(const Plan *plan, const WorkerFacts *facts, GError **error);

// Fetches and checks the weights, and gives each section its model_key and the timings theirs.
bool plan_bind_weights(Plan *plan, const WorkerFacts *facts, Digest build, GError **error);
