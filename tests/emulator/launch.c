// Kernel launches and their limits.
#include "kernels/integers.h"
#include "tests/emulator/runtime.h"
#include "tests/emulator/settings.h"
#include "tests/emulator/target.h"
#include "tests/emulator/threads.h"

#include <glib.h>

enum { MOST_ARGUMENT_BYTES = 4096, ARGUMENT_ALIGNMENT = 128 };

typedef struct {
    Work work;
    Grid grid;
    cudaStream_t stream;
} Launch;

// Code for sm_80 also runs on sm_86 and sm_89, which have the least.
static int most_shared_bytes(void) {
    return TARGET_CAPABILITY < 80 ? 64 << 10 : TARGET_CAPABILITY < 90 ? 99 << 10 : HOPPER_SHARED_LIMIT;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    attributes->numRegs = most_registers();
    return kernel ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute which, int value) {
    if (which != cudaFuncAttributeMaxDynamicSharedMemorySize || value < 0 || value > most_shared_bytes())
        return cudaErrorInvalidValue;
    ((KernelEntry *)kernel)->shared_limit = value;
    return cudaSuccess;
}

static bool run_launch(const Work *work) {
    const Launch *launch = (const Launch *)work;
    if (!run_grid(&launch->grid))
        stream_fail(launch->stream);
    return true;
}

static void clear_launch(Work *work) {
    free((void *)((Launch *)work)->grid.arguments);
}

static bool within(dim3 extents, dim3 most) {
    return extents.x - 1 < most.x && extents.y - 1 < most.y && extents.z - 1 < most.z;
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **parameters,
                             size_t shared_bytes, cudaStream_t stream) {
    KernelEntry *entry = (KernelEntry *)kernel;
    if (reported_capability() < TARGET_CAPABILITY)
        return cudaErrorNoKernelImageForDevice;
    if (!within(grid, (dim3){INT32_MAX, UINT16_MAX, UINT16_MAX}) ||
        !within(block, (dim3){MOST_THREADS, MOST_THREADS, 64}) || block.x * block.y * block.z > MOST_THREADS)
        return cudaErrorInvalidConfiguration;
    if (shared_bytes > entry->shared_limit || entry->argument_bytes > MOST_ARGUMENT_BYTES)
        return cudaErrorInvalidValue;
    void *arguments = aligned_alloc(ARGUMENT_ALIGNMENT, align_up(entry->argument_bytes, ARGUMENT_ALIGNMENT));
    memcpy(arguments, parameters[0], entry->argument_bytes);
    Launch launch = {{run_launch, clear_launch},
                     {entry, grid, block, shared_bytes, arguments, gpu_is_stalled(stream_gpu(stream))},
                     stream};
    stream_wait_for_room(stream);
    stream_add(stream, &launch.work, sizeof launch);
    return cudaSuccess;
}
