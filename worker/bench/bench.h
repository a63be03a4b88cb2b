// Benchmarks: one round of one point at a time.
#pragma once

#include "common/json.h"
#include "common/measurement.h"
#include "worker/engine/engine.h"
#include "worker/seat.h"

// What a rank measures with.
typedef struct {
    Group *group;
    const Seat *seat;
    const Backend *backend; // the seat's own
    int threads;
    Model *model;             // for generation
    EngineLimits limits;      // for generation
    const Backward *backward; // the seat's own
} Bench;

// Collective. The leader's answer holds the timings. On an error, every rank has it.
Json *bench_measure(const Bench *bench, const Measurement *measurement, GError **error);

// See WorkerFacts.
bool bench_check_attention(const char *device, const AttentionPoint *point, double *bytes, GError **error);
