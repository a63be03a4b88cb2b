// What CUDA adds to C++, as far as the kernels use it.
#pragma once

#include "tests/emulator/warp.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

struct alignas(8) float2 {
    float x, y;
};

struct alignas(8) uint2 {
    unsigned x, y;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

#define CALL_SITE int line = __builtin_LINE()

static inline void meet_lanes(unsigned mask, Collective *collective, void *operands, int line) {
    if (~mask)
        fault("line %d: masks for part of a warp are not emulated", line);
    meet_warp(collective, operands, line);
}

static inline void __syncthreads(CALL_SITE) {
    meet_block(line);
}

static inline void __syncwarp(unsigned mask = ~0u, CALL_SITE) {
    meet_lanes(
        mask, [](void *const[]) {}, nullptr, line);
}

template <class T> static inline T __shfl_sync(unsigned mask, T value, int source, CALL_SITE) {
    static_assert(sizeof value <= sizeof(uint64_t));
    Shuffle shuffle = {0, 0, source};
    memcpy(&shuffle.given, &value, sizeof value);
    meet_lanes(mask, warp_shuffle, &shuffle, line);
    memcpy(&value, &shuffle.taken, sizeof value);
    return value;
}

template <class T> static inline T __shfl_xor_sync(unsigned mask, T value, int distance, CALL_SITE) {
    return __shfl_sync(mask, value, thread_number() ^ distance, line);
}

static inline bool __any_sync(unsigned mask, bool predicate, CALL_SITE) {
    uint32_t votes = predicate;
    meet_lanes(mask, warp_ballot, &votes, line);
    return votes;
}

static inline int __ffs(int value) {
    return __builtin_ffs(value);
}
// NOLINTEND(bugprone-reserved-identifier)

template <class Arguments> Arguments argument_of(void (*kernel)(Arguments));

template <auto KERNEL> static const void *kernel_entry(const char *name) {
    using Arguments = decltype(argument_of(KERNEL));
    static KernelEntry entry = {name, [](const void *arguments) { KERNEL(*(const Arguments *)arguments); },
                                sizeof(Arguments), DEFAULT_SHARED_LIMIT, 0};
    return &entry;
}
