// Chooses what a model runs on.
#pragma once

#include "common/worker_facts.h"
#include "kernels/cuda/module.h"

// The fastest instruction set that this processor has, or the one that LONGHAUL_CPU forces.
const Backend *cpu_backend(GError **error);

// The backward kernel that runs on this back end's devices. NULL for a GPU's outline.
const Backward *backward_beside(const Backend *backend);

// The processor's own name for itself.
char *cpu_model(void);

// The value of --device in lower case, with NULL as auto.
const char *device_named(const char *wanted, GError **error);

// For a worker that has no model yet.
bool device_choose(const char *wanted, DeviceFacts *device, GError **error);

bool device_resolve(ModelSetup *setup, const ModelConfig *config, Destination destination,
                    DeviceFacts *device, GError **error);

// Replaces "auto" in the dtype and the attention with what suits the GPU, and refuses what it cannot do.
bool setup_suit_gpu(ModelSetup *setup, const ModelConfig *config, const GpuInfo *gpu, GError **error);

bool dtype_named(const char *name, Dtype *type, GError **error);
// Makes `attention` the flash, the eager or the hopper kernel.
void backend_choose_attention(Backend *backend, const char *implementation);

// For a setup that has been resolved.
Dtype setup_cache_type(const ModelSetup *setup);
Dtype setup_operand_type(const ModelSetup *setup, const Backend *backend);
// Where no CUDA module is open, a GPU's back end is an outline that serves only to estimate memory.
bool setup_backend(const ModelSetup *setup, Backend *backend, GError **error);
