// What all the kernels share: the target's abilities, reductions over a block, and reading cache entries.
#pragma once

#include "kernels/cuda/kernels.h"
#include <kernels/cuda/ptx.cuh>

#include <math.h>

#ifdef __CUDA_ARCH__
constexpr int CAPABILITY = __CUDA_ARCH__ / 10;
#else
constexpr int CAPABILITY = 80; // the host pass, which only names the kernels
#endif

constexpr unsigned WHOLE_WARP = 0xFFFFFFFFu;
constexpr float LOG2_E = 1.44269504f;

#define UNROLLED _Pragma("unroll")
#define EXPORT_KERNEL(name)                                                                                  \
    Kernel name##_kernel(void) {                                                                             \
        return KERNEL_ENTRY(name);                                                                           \
    }

// Two operands in one word, the first in the low half.
DEVICE uint32_t pack_pair(Dtype type, float first, float second) {
    if constexpr (CAPABILITY >= 80)
        return type == DTYPE_F16 ? cvt_f16x2_f32(second, first) : cvt_bf16x2_f32(second, first);
    else
        return cvt_f16_f32(first) | (uint32_t)cvt_f16_f32(second) << 16;
}

struct Sum {
    template <class T> __device__ T operator()(T a, T b) const {
        return a + b;
    }
};

struct Least {
    template <class T> __device__ T operator()(T a, T b) const {
        return b < a ? b : a;
    }
};

struct Greatest {
    template <class T> __device__ T operator()(T a, T b) const {
        return b > a ? b : a;
    }
};

// Over each run of `lanes` lanes. Every lane gets the result.
template <class T, class Combine> DEVICE T reduce_lanes(T value, Combine combine, int lanes = WARP) {
    UNROLLED
    for (int distance = 1; distance < lanes; distance *= 2)
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

// The block's warps must be a power of two. Every thread gets the result, combined in a fixed order.
template <class T, class Combine> DEVICE T reduce_block(T value, Combine combine) {
    T *of_warps = (T *)shared_memory();
    int warps = blockDim.x / WARP;
    value = reduce_lanes(value, combine);
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    return reduce_lanes(of_warps[threadIdx.x % warps], combine, warps);
}

// The sum of the values of the threads before this one.
template <class T> DEVICE T sum_before(T value) {
    T *of_warps = (T *)shared_memory(), before = 0;
    // After each round, `value` is the sum over a run of lanes twice as long.
    for (int distance = 1; distance < WARP; distance *= 2) {
        T other = __shfl_xor_sync(WHOLE_WARP, value, distance);
        before += threadIdx.x & distance ? other : 0;
        value += other;
    }
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    for (unsigned warp = 0; warp < threadIdx.x / WARP; warp++)
        before += of_warps[warp];
    return before;
}

// A thread's run of `count` items, when the block shares them out in order.
DEVICE Slots own_run(int count) {
    int each = divide_up(count, blockDim.x), first = min_int(count, threadIdx.x * each);
    return {first, min_int(count, first + each)};
}

// Where a chunk of channels is in a packed page. Its codes take `bits` bytes.
struct PackedChunk {
    uint16_t *codes;
    Levels *levels; // of the first channel; across tokens, the others' follow
};

DEVICE PackedChunk packed_chunk(const Heads &heads, const PageTable &table, int head, int slot, int channel) {
    const Packing &packing = table.packing;
    char *block = (char *)table.packed_pages[slot / PAGE_SLOTS] + head * packed_head_bytes(&heads, &packing);
    int row = slot % PAGE_SLOTS, per_row = levels_per_row(&heads, &packing), shift = __ffs(packing.group) - 1;
    int group =
        packing.across_tokens ? (row >> shift) * per_row + channel : row * per_row + (channel >> shift);
    return {(uint16_t *)(block + (row * entry_width(&heads) + channel) / CHUNK * packing.bits),
            (Levels *)(block + code_bytes(&heads, &packing)) + group};
}

DEVICE void unpack_chunk(float (&out)[CHUNK], const Heads &heads, const PageTable &table, int head, int slot,
                         int channel) {
    PackedChunk chunk = packed_chunk(heads, table, head, slot, channel);
    int bits = table.packing.bits, apart = table.packing.across_tokens;
    uint64_t codes = bits == 2   ? *chunk.codes
                     : bits == 4 ? *(const uint32_t *)chunk.codes
                                 : *(const uint64_t *)chunk.codes;
    UNROLLED
    for (int i = 0; i < CHUNK; i++) {
        uint32_t levels = ((const uint32_t *)chunk.levels)[i * apart],
                 code = (uint32_t)(codes >> i * bits) & ((1 << bits) - 1);
        out[i] = fmaf((float)code, cvt_f32_f16(levels >> 16), cvt_f32_f16(levels & 0xFFFF));
    }
}

// A chunk of a key or value in any form, as attention reads it.
DEVICE void read_chunk(float (&out)[CHUNK], const Heads &heads, const PageTable &table, int head, int slot,
                       int channel) {
    if (slot < table.packed)
        unpack_chunk(out, heads, table, head, slot, channel);
    UNROLLED
    for (int i = 0; i < CHUNK; i++)
        out[i] = slot < table.packed ? dtype_round(heads.type, out[i])
                                     : dtype_get(table.pages[slot / PAGE_SLOTS], heads.type,
                                                 entry_index(&heads, head, slot) + channel + i);
}

// Where a query head's vector is among the batch's, and where its log-sum-exp is in `row_logs`.
DEVICE size_t vector_index(const Heads &heads, int batch_row, int head, int member) {
    return ((size_t)batch_row * heads.kv_heads + head) * heads.group + member;
}

DEVICE float *row_log(const AttentionArguments &call, int batch_row, int head, int member) {
    return call.row_logs + ((size_t)head * call.batch_rows + batch_row) * call.heads.group + member;
}

// Records a finished softmax, whose weights are 2^(score - reference). Returns the factor that normalises it.
DEVICE float finish_softmax(const AttentionArguments &call, const Span &span, int row, int head, int member,
                            float reference, float sum, bool writes) {
    float log = reference + log2f(sum);
    if (writes && span.cache.totals)
        *row_log(call, span.first_row + row, head, member) = log;
    if (writes && call.log_sums && row >= span.unread)
        call.log_sums[vector_index(call.heads, span.first_row + row, head, member)] = log / LOG2_E;
    return sum == 0 ? 0 : 1 / sum;
}

DEVICE float score_scale(const Heads &heads) {
    return scale_for_size(heads.size);
}

// An infinity gives NaN, so that the cap does not hide an overflow.
DEVICE float soft_capped(float value, SoftCap cap) {
    float tangent = fmaf(-2, rcp_approx(1 + ex2_approx(value * cap.rate)), 1);
    return fmaf(value, 0, cap.limit * tangent);
}

// The reference of a row that has seen nothing yet.
constexpr float UNSET = -1e30f;
