// Small models, data and results, in place of those that the manual's examples download or are given.
#pragma once

#include "jobs/job.h"

#define STAND_IN_MODEL "model"
#define STAND_IN_JOB "jobs/examples/smoke.yaml"
#define STAND_IN_PIPELINE "pipeline.json"
#define STAND_IN_EVAL "eval.json"
#define STAND_IN_RUNS "nights"
#define STAND_IN_RUN STAND_IN_RUNS "/first"
#define STAND_IN_PREDICTIONS "predictions"

// Writes them to the scratch folder, makes that the current one, and shuts off the hub.
void stand_ins_make(void);

// Runs `longhaul plan`, with a stand-in for each model and file that is not here. Returns NULL, or why it
// failed.
char *plan_on_stand_ins(const Job *job);
