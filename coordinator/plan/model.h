// One of a job's models, as far as the coordinator knows it: config, tokenizer and files, but no weights.
#pragma once

#include "common/digest.h"
#include "common/hub/hub.h"
#include "common/worker_facts.h"
#include "jobs/job.h"

typedef struct {
    const char *label;
    HubModel *files;
    ModelConfig config;
    ModelText *text;
    ModelSetup setup;
    DeviceFacts device;
    const char *forced_cpu; // see Destination
    Digest contents;        // of its weights, config and tokenizer; set with the identity
} PlannedModel;

// All the job's, which must outlive them. Refuses whatever cannot be run. Downloads no weights.
GPtrArray *planned_models_open(const Job *job, Destination destination, const WorkerFacts *facts,
                               GError **error);
void planned_model_free(PlannedModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlannedModel, planned_model_free)

// Downloads the weights that are missing, and checks them against the config.
bool planned_model_fetch(PlannedModel *model, const WorkerFacts *facts, GError **error);

// Whether planned_model_fetch would have to download.
bool planned_model_needs_download(const PlannedModel *model);

// Sets the setup's identity from all about the model and its setup that decides an output. The weights must
// have been fetched.
bool planned_model_identify(PlannedModel *model, GError **error);
bool planned_model_check_unchanged(const PlannedModel *model, GError **error);
