// `longhaul run`, on rank 0: run_prepare; then, if run_has_work, run_start and the workers; then run_finish.
#pragma once

#include "coordinator/dispatch/ledger.h"
#include "coordinator/plan/plan.h"

typedef struct Run Run;

// Checks the job, fetches what it lacks, plans it, locks the run folder and finds the results to reuse.
// `cli` and `facts` must outlive the run.
Run *run_prepare(const Cli *cli, const WorkerFacts *facts, int ranks, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

int run_tp(const Run *run); // divides the ranks
DeviceChoice run_device(const Run *run);
bool run_has_work(const Run *run);

// What a service needs, which dispatches and reports the run itself.
const Plan *run_plan(const Run *run);

uint64_t run_reused(const Run *run);
uint64_t run_scheduled(const Run *run);
Ledger *run_new_ledger(const Run *run, uint64_t salt);

// Refuses a job that does not fit in what the ranks have found free on their GPUs.
bool run_check_gpu_memory(const Run *run, uint64_t least_free, GError **error);

// Starts the coordinator's thread, which has the server to itself until run_finish returns. Whether the work
// gets done or not, the thread ends with server_shut_down.
void run_start(Run *run, Server *server);

// Waits for the thread, if there is one, writes the reports, and prints the table and whatever went wrong.
// `failure` is NULL, or an error of this process's worker that the coordinator may not have heard of. It
// ends the run.
ExitStatus run_finish(Run *run, const GError *failure);
