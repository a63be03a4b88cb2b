// One GPU, as the operators use it.
//
// An operator does not run its work: it stages its host data and queues commands. When something has to wait
// for the device, the staged data goes over in one copy and the commands follow on one stream. All that
// varies from one decode step to the next is in the staged data, so a step whose commands repeat is replayed
// as a CUDA graph: in a group, as one graph for each run of commands between exchanges.
#pragma once

#include "kernels/cuda/kernels.h"

#include <cuda_runtime_api.h>

typedef struct Queue Queue;
typedef struct Products Products;
typedef struct Peers Peers;

typedef struct {
    Device device;
    int ordinal, capability, processors;
    cudaStream_t stream;
    Queue *queue;
    Products *products; // made by the first matrix product
    Peers *peers;       // NULL unless the device has joined a group
    void *scratch;
    size_t scratch_bytes;
    void *code_scratch; // for quantised weights
    size_t code_scratch_bytes;
    cudaEvent_t started, stopped; // made by the first timing
    void *encode_map;             // the driver's function, found by the first tensor map
    int *stalled;                 // pinned memory, which a Hopper kernel sets before it traps
    char failure[256];
} Gpu;

static inline Gpu *gpu_of(Device *device) {
    return (Gpu *)device;
}

static inline bool gpu_failed(const Gpu *gpu) {
    return *gpu->failure;
}

// Both keep the first failure. gpu_check returns whether the device is still sound.
void gpu_fail(Gpu *gpu, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool gpu_check(Gpu *gpu, cudaError_t status, const char *action);

// Device memory that lasts until the next operator. Ask for it before staging anything.
void *gpu_scratch(Gpu *gpu, size_t bytes);

Queue *queue_new(Gpu *gpu);
void queue_free(Queue *queue);

// An operator that stages data calls this first. It may run what is queued.
void stage_begin(Gpu *gpu);
// Copies `bytes` to a place of `room` bytes, and returns where that will be on the device.
void *stage(Gpu *gpu, const void *data, size_t bytes, size_t room);

// `arguments` must have no padding, and are copied.
typedef void Command(Gpu *gpu, const void *arguments);
void enqueue(Gpu *gpu, Command *command, const void *arguments, size_t bytes);
// For a command that calls NCCL. It never goes into a graph: NCCL needs all ranks to capture and replay
// together, and their queues are cut at different places.
void enqueue_exchange(Gpu *gpu, Command *command, const void *arguments, size_t bytes);

typedef struct {
    unsigned x, y, z;
} Extents;

// A grid with an extent of 0 launches nothing.
void launch(Gpu *gpu, Kernel kernel, Extents grid, Extents block, int shared_bytes, const void *arguments,
            size_t bytes);
#define LAUNCH(gpu, kernel, grid, block, shared_bytes, arguments)                                            \
    launch(gpu, kernel, grid, block, shared_bytes, &(arguments), sizeof(arguments))

// Runs what is queued, and waits for it.
void gpu_flush(Gpu *gpu);

// Waits for the stream, or fails when the other ranks of the group do not take part in time.
void peers_wait(Gpu *gpu);
// While the alarm is on, a call that blocks past the deadline ends the process. Does nothing with no group.
void peers_set_alarm(Gpu *gpu, bool on);
void peers_free(Gpu *gpu);
void products_free(Gpu *gpu);
void timer_free(Gpu *gpu);

// Rows of one role, by [outputs][inputs] weights.
typedef struct {
    float *out;
    const void *in, *weights;
    int outputs, inputs, rows, generated;
    size_t out_stride;
} Product;

void multiply_plain(Gpu *gpu, Product product);
// Takes the weights and their outputs from each part in turn.
void multiply_parts(Gpu *gpu, Product product, const Matrix *matrix);

// These give a copy whose page tables are on the device. stage_table copies the entries for the slots from
// `first_slot` up to `end_slot`, and leaves room for `room_slots`, so that what is staged next does not move
// as a sequence grows.
PageTable stage_table(Gpu *gpu, const PageTable *table, int first_slot, int end_slot, int room_slots);
LayerCache stage_cache(Gpu *gpu, const LayerCache *cache);

static inline Extents extents(int x, int y, int z) {
    return (Extents){x, y, z};
}

static inline Extents threads(int count) {
    return extents(count, 1, 1);
}

// For a block that loops over `items` and may reduce: a power of two of warps.
static inline Extents threads_for(int items) {
    int count = WARP;
    while (count < MOST_BLOCK_THREADS && count < items)
        count *= 2;
    return threads(count);
}
