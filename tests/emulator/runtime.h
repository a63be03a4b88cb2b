// What the stand-ins for the runtime, cuBLASLt and NCCL share.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

enum { NO_GPU = -1 };

// The host's number for the GPU at an ordinal, for the calling thread's, or for a stream's.
int gpu_at(int ordinal);
int current_gpu(void);
int stream_gpu(cudaStream_t stream);

// The start of a struct that holds an operation's arguments.
typedef struct Work Work;
struct Work {
    bool (*run)(const Work *work); // false while it waits for another process
    void (*clear)(Work *work);     // or NULL
};

// Copies the work to the stream, or to the graph being captured. Nothing runs until the host waits for it.
void stream_add(cudaStream_t stream, const Work *work, size_t bytes);
bool stream_is_capturing(cudaStream_t stream);

// After a trap: every later query of the stream is an error.
void stream_fail(cudaStream_t stream);

// Blocks, as a launch does, while the stream is full.
void stream_wait_for_room(cudaStream_t stream);
