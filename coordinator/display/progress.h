// The progress of a run's results.
#pragma once

#include "common/status_line.h"

typedef struct {
    uint64_t results, prompt_tokens;
    double prefill_share; // of the estimated time
} Workload;

// Callers add to the three counts. Times are in seconds, on any one clock.
typedef struct {
    uint64_t results, prompt_tokens, generated_tokens;
    Workload total;
    StatusLine line;
} Progress;

Progress progress_start(FILE *stream, Workload total, double now);
void progress_update(Progress *progress, double now);
void progress_finish(Progress *progress, double now);
