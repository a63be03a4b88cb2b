// What a rank computes on: its share of the host's processor, or one GPU.
#pragma once

#include "common/work.h"
#include "common/worker_facts.h"
#include "kernels/cuda/module.h"
#include "worker/parallel/world.h"

typedef struct {
    int rank; // among all
    bool on_gpu;
    int ordinal;
    GpuInfo gpu;
    uint64_t memory; // this rank's share of what was free at the start
} Seat;

// Collective over the world. Afterwards either every rank has an error or none has.
bool seat_take(Seat *seat, const World *world, DeviceChoice choice, int tp, GError **error);

// The kernels that it computes with.
const Backend *seat_backend(const Seat *seat, GError **error);

// Collective over the group. Free with group_info_clear.
GroupInfo seat_describe_group(const Seat *seat, Group *group, int threads);

// A quick comparison of the kernels with the reference.
bool seat_test(const Seat *seat, const Backend *backend, Dtype operand, GError **error);
// The same, but a test suite that starts many workers may name a folder in LONGHAUL_TEST_PASSES. Each pass is
// noted there and not repeated.
bool seat_test_once(const Seat *seat, const Backend *backend, Dtype operand, GError **error);
