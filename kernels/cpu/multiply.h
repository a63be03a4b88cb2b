// The one matrix product under the linear layers and both halves of attention.
#pragma once

#include "kernels/cpu/simd.h"

// A row-major right-hand side in its stored type. `depth` is not 0, and `columns` is a multiple of LANES.
typedef struct {
    const void *data;
    Dtype type;
    int depth, columns, stride;
    const void *next; // NULL, or memory to prefetch meanwhile
} Block;

// Rows of float32.
typedef struct {
    float *data;
    size_t stride;
} Rows;

static inline Rows rows_from(Rows rows, size_t first) {
    return (Rows){rows.data + first * rows.stride, rows.stride};
}

// Whether widening a block once costs less than widening it in every tile, where it overlaps with fetching.
static inline bool worth_widening(Dtype type, int rows) {
    return rows >= (type == DTYPE_F16 && !NATIVE_F16 ? 2 * TILE_ROWS : 96);
}

#define multiply_onto PER_VARIANT(multiply_onto)
#define widen PER_VARIANT(widen)

// out = start + in x block, where a `start` with no data is zero. Each sum runs down the block in order, so
// its bits depend neither on the other rows nor on how the block was cut or widened. `next_bytes` from
// block->next are fetched at an even pace, so that memory is busy for as long as the multipliers are.
void multiply_onto(Rows out, Rows start, Rows in, int rows, const Block *block, size_t next_bytes);

static inline size_t block_bytes(const Block *block) {
    return (size_t)block->depth * block->stride * dtype_bytes(block->type);
}

// With `accumulate` the sums continue from `out`. What is next is as large as the block.
static inline void multiply(Rows out, Rows in, int rows, const Block *block, bool accumulate) {
    multiply_onto(out, accumulate ? out : (Rows){0}, in, rows, block, block_bytes(block));
}

// The same block in float32, using `space` for depth x columns floats unless it already is.
Block widen(float *space, const Block *block);
