#include "tests/emulator/faulty_kernels.h"

#include <kernels/cuda/ptx_hopper.cuh>

// The upper warp reads what the lower writes, so one order of the warps hides a missing barrier.
DEVICE void hand_over(float *data, bool with_barrier) {
    float *shared = (float *)shared_memory();
    if (threadIdx.x < WARP_LANES)
        shared[threadIdx.x] = (float)(threadIdx.x + WARP_LANES);
    if (with_barrier)
        __syncthreads();
    data[threadIdx.x] = threadIdx.x < WARP_LANES ? (float)threadIdx.x : shared[threadIdx.x - WARP_LANES];
}

// The first warp reads its copy too soon.
DEVICE void copy_and_read(float *data) {
    start_copy(shared_start() + threadIdx.x * 16, data, 0);
    if (threadIdx.x >= WARP_LANES)
        finish_copies();
    data[threadIdx.x] = ((const float *)shared_memory())[(size_t)threadIdx.x * 4];
}

DEVICE void diverge(Mistake mistake) {
    if (mistake == SKIPPED_SHUFFLE && threadIdx.x % 2)
        __shfl_xor_sync(~0u, 0, 1);
    if (mistake != SKIPPED_SHUFFLE && threadIdx.x < WARP_LANES)
        __syncthreads();
    if (mistake == SPLIT_BARRIER && threadIdx.x >= WARP_LANES)
        __syncthreads();
}

static __global__ void faulty(const FaultyArguments call) {
    uint32_t fragment[4] = {};
    float sums[1][4] = {};
    switch (call.mistake) {
    case NO_MISTAKE:
    case MISSING_BARRIER:
        return hand_over(call.data, call.mistake == NO_MISTAKE);
    case MISSING_WAIT:
        return copy_and_read(call.data);
    case SKIPPED_BARRIER:
    case SPLIT_BARRIER:
    case SKIPPED_SHUFFLE:
        return diverge(call.mistake);
    case SHARED_OVERRUN:
        shared_memory()[FAULTY_SHARED_BYTES] = 0;
        return;
    case DEVICE_OVERRUN:
        call.data[threadIdx.x + 1] = 0;
        return;
    case MISALIGNED_MATRIX:
        return ldmatrix_x4(fragment, shared_start() + 8);
    case AMPERE_COPY:
        return cp_async_16(shared_start(), call.data, 16);
    case AMPERE_PRODUCT:
        return mma_m16n8k16_bf16(sums[0], fragment, 0, 0);
    case HOPPER_BARRIER:
        return mbarrier_init(shared_start(), 1);
    case HOPPER_PRODUCT:
        return wgmma_ss<WGMMA_F16, 8>(sums, 0, 0, false);
    }
}

const void *faulty_kernel(void) {
    return KERNEL_ENTRY(faulty);
}
