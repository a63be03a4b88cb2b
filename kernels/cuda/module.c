#include "kernels/cuda/module.h"

#include "kernels/cuda/backward.h"
#include "kernels/cuda/operators.h"

#include <stdio.h>

#define ENTRY(name) .name = cuda_##name

static const Backend backend = {
    .name = "cuda",
    .chunk_tokens = 4096,
    .head_size_unit = CHUNK,
    .one_type = true,
    ENTRY(open),
    ENTRY(close),
    ENTRY(finish),
    ENTRY(free_bytes),
    ENTRY(alloc),
    ENTRY(free),
    ENTRY(upload),
    ENTRY(download),
    ENTRY(copy),
    ENTRY(fill),
    ENTRY(invite),
    ENTRY(join),
    ENTRY(gather),
    ENTRY(matrix_bytes),
    ENTRY(matrix_load),
    ENTRY(embed),
    ENTRY(add_and_normalize),
    ENTRY(linear),
    ENTRY(gated_linear),
    ENTRY(add_bias),
    ENTRY(normalize),
    ENTRY(soft_cap),
    ENTRY(rotations),
    ENTRY(rotate),
    ENTRY(attention),
    ENTRY(eager_attention),
    ENTRY(hopper_attention),
    ENTRY(hopper_tiles),
    ENTRY(merge_attention),
    ENTRY(summarize_logits),
    ENTRY(pick_logits),
    ENTRY(weigh_differences),
    ENTRY(sample),
    ENTRY(page_bytes),
    ENTRY(pack),
    ENTRY(select),
    ENTRY(compact),
    ENTRY(evict_lowest),
    ENTRY(mask_lowest),
    ENTRY(negative_key_norms),
    ENTRY(scale),
    ENTRY(smooth),
    ENTRY(divide_by_age),
    ENTRY(sum_heads),
    ENTRY(random_scores),
    ENTRY(start_timer),
    ENTRY(stop_timer),
    ENTRY(take_peak_bytes),
    ENTRY(read_through),
};

static GpuCensus census(void) {
    GpuCensus found = {.state = DRIVER_WORKS};
    int version = 0;
    cudaError_t status = cudaGetDeviceCount(&found.count);
    if (status == cudaSuccess)
        return found;
    found.count = 0;
    if (status == cudaErrorNoDevice)
        return found;
    cudaDriverGetVersion(&version);
    found.state = version ? DRIVER_BROKEN : DRIVER_MISSING;
    if (!version)
        snprintf(found.problem, sizeof found.problem, "the NVIDIA driver's libcuda.so.1 was not found");
    else
        snprintf(found.problem, sizeof found.problem,
                 "%s (the driver is for CUDA %d.%d, and this build for %d.%d)", cudaGetErrorString(status),
                 version / 1000, version % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    return found;
}

static bool describe(int ordinal, GpuInfo *info) {
    struct cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, ordinal) ||
        cudaDeviceGetPCIBusId(info->bus_id, sizeof info->bus_id, ordinal))
        return false;
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    info->capability = 10 * properties.major + properties.minor;
    info->memory_bytes = properties.totalGlobalMem;
    info->cache_bytes = properties.l2CacheSize;
    return true;
}

const CudaModule *longhaul_cuda_module(void) {
    static const CudaModule module = {sizeof backend, &backend, census, describe, &cuda_backward};
    return &module;
}
