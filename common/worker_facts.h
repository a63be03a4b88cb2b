// What the coordinator asks of the worker's side before any work. main passes one to the other.
#pragma once

#include "common/measurement.h"
#include "common/model/model_config.h"
#include "common/work.h"

// For the rank of a group that holds the most.
typedef struct {
    uint64_t weights, scratch;
} MemoryNeed;

typedef enum { ON_CPU, ON_GPU_AS_FOUND, ON_GPU_AS_ASKED } DeviceChoice;

// Where the job is meant to run.
typedef struct {
    bool maybe_elsewhere;   // a GPU that is asked for need not be on this host
    uint64_t gpu_bytes;     // 0, or the memory of each GPU of another host
    int capability;         // 0, or that of the GPUs of a service's workers
    const char *forced_cpu; // NULL, or the LONGHAUL_CPU of the workers
    bool rehearsal;         // the CPU only stands in for a device that is chosen later
} Destination;

typedef struct {
    DeviceChoice choice;
    const char *module; // NULL, or the file that holds the kernels
    uint64_t gpu_bytes; // 0 on a CPU, and when it is not known
    bool assumed;       // the GPU was not seen, and is taken to suit the job
} DeviceFacts;

typedef struct {
    const PolicyInfo *const *policies; // NULL-terminated
    // Replaces "auto" in the setup's device, dtype and attention, or says why they cannot be served.
    bool (*resolve_device)(ModelSetup *setup, const ModelConfig *config, Destination destination,
                           DeviceFacts *device, GError **error);
    // Checks the checkpoint's headers and sizes against the config. Reads no weights.
    bool (*check_checkpoint)(const ModelSetup *setup, const ModelConfig *config, GError **error);
    // The memory beside the caches, with `tokens` of context.
    MemoryNeed (*memory_need)(const ModelSetup *setup, const ModelConfig *config, int tp, int tokens);
    // The least --cache-memory that runs this sample. Its token ids are not read.
    uint64_t (*cache_need)(const ModelSetup *setup, const ModelConfig *config, int tp,
                           const UnitSample *sample);
    // What must be free on each GPU to leave that much for caches.
    uint64_t (*gpu_need)(const ModelSetup *setup, const ModelConfig *config, int tp, uint64_t cache_bytes);
    // Whether a budgeted policy acts on any layer, rather than leave each to its sliding window.
    bool (*governs_a_layer)(const ModelConfig *config, const UnitSample *sample,
                            const PolicySetting *setting);
    // Refuses a resolved point that no kernel of the device serves, or gives the least memory that it takes.
    bool (*check_attention)(const char *device, const AttentionPoint *point, double *bytes, GError **error);
    // The most that a worker alone on this host could allocate now.
    uint64_t (*host_room)(void);
} WorkerFacts;
