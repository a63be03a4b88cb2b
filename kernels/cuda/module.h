// The CUDA back end is a module loaded at run time, so that the program starts on hosts with no NVIDIA
// libraries.
#pragma once

#include "kernels/backend.h"

typedef struct {
    char name[256];
    char bus_id[32];
    int capability; // 75 for Turing, 90 for Hopper
    uint64_t memory_bytes, cache_bytes;
} GpuInfo;

typedef enum { DRIVER_WORKS, DRIVER_MISSING, DRIVER_BROKEN } DriverState;

typedef struct {
    DriverState state;
    int count;         // of the GPUs that this process may use
    char problem[256]; // unless the driver works
} GpuCensus;

typedef struct {
    size_t backend_bytes; // sizeof(Backend) in the module's build, which must be the program's
    const Backend *backend;
    GpuCensus (*census)(void);
    bool (*describe)(int ordinal, GpuInfo *info);
    const Backward *backward;
} CudaModule;

enum { OLDEST_CAPABILITY = 75, BFLOAT16_CAPABILITY = 80, HOPPER_CAPABILITY = 90 };

// The module's one exported symbol.
__attribute__((visibility("default"))) const CudaModule *longhaul_cuda_module(void);
