#include "kernels/cpu/multiply.h"

enum { MAX_TILE_VECTORS = 8, FRACTION = 1 << 16 };

typedef struct {
    Rows out, start, in;
    const Block *block;
    uintptr_t next;
    size_t fetched, pace; // in FRACTIONs of a byte: so far, and for each vector of products
} Walk;

// Keeps the compiler from holding a walk's addresses in the registers that the innermost loop needs.
INLINE Walk *reread(Walk *walk) {
    __asm__ volatile("" : "+r"(walk));
    return walk;
}

// `rows`, `vectors` and `type` are constants at each call, so the sums stay in registers.
INLINE void multiply_tile(int rows, int vectors, Dtype type, Walk *walk, int column) {
    walk = reread(walk);
    const Block *block = walk->block;
    Rows start = walk->start, in = walk->in;
    Vec sums[TILE_ROWS][MAX_TILE_VECTORS];
    UNROLLED
    for (size_t row = 0; row < (size_t)rows; row++) {
        UNROLLED
        for (size_t i = 0; i < (size_t)vectors; i++)
            sums[row][i] =
                start.data ? vec_load(start.data + row * start.stride + column + i * LANES) : (Vec){0};
    }
    size_t bytes = dtype_bytes(type), step = block->stride * bytes, share = walk->pace * rows * vectors;
    const char *line = (const char *)block->data + column * bytes;
    uintptr_t ahead = walk->next + walk->fetched / FRACTION, advance = (share + FRACTION - 1) / FRACTION;
    walk->fetched += share * block->depth;
    const float *x = in.data, *end = x + block->depth;
    // A loop that might not run at all makes GCC spill the sums.
    do {
        // Whichever factors are fewer wait in registers for the others.
        Vec inputs[TILE_ROWS], weights[MAX_TILE_VECTORS];
        bool few_rows = rows < vectors;
        size_t outers = few_rows ? vectors : rows, inners = few_rows ? rows : vectors;
        UNROLLED
        for (size_t outer = 0; outer < outers; outer++) {
            UNROLLED
            for (size_t inner = 0; inner < inners; inner++) {
                size_t row = few_rows ? inner : outer, i = few_rows ? outer : inner;
                if (!i)
                    inputs[row] = vec_splat(x[row * in.stride]);
                if (!row)
                    weights[i] = vec_load_as(line, type, i * LANES);
                if (!row && i * LANES * bytes % CACHE_LINE == 0)
                    prefetch(ahead + i * LANES * bytes);
                sums[row][i] = vec_fma(inputs[row], weights[i], sums[row][i]);
            }
        }
        line += step;
        ahead += advance;
    } while (++x < end);
    Rows out = reread(walk)->out;
    UNROLLED
    for (size_t row = 0; row < (size_t)rows; row++) {
        UNROLLED
        for (size_t i = 0; i < (size_t)vectors; i++)
            vec_store(out.data + row * out.stride + column + i * LANES, sums[row][i]);
    }
}

// Fewer rows take wider tiles, which keeps enough sums in flight to hide the multiplier's latency.
INLINE void multiply_band(int rows, Dtype type, Walk *walk) {
    int column = 0;
    UNROLLED
    for (int shift = 0; shift < 4; shift++) {
        int vectors = MAX_TILE_VECTORS >> shift;
        if (rows * vectors > ACCUMULATORS || vectors * LANES > 64)
            continue;
        for (; column + vectors * LANES <= walk->block->columns; column += vectors * LANES)
            multiply_tile(rows, vectors, type, walk, column);
    }
}

INLINE void multiply_as(Dtype type, Walk *walk, int rows) {
    for (; rows >= TILE_ROWS; rows -= TILE_ROWS) {
        multiply_band(TILE_ROWS, type, walk);
        walk->out = rows_from(walk->out, TILE_ROWS);
        walk->in = rows_from(walk->in, TILE_ROWS);
        if (walk->start.data)
            walk->start = rows_from(walk->start, TILE_ROWS);
    }
    UNROLLED
    for (int left = 1; left < TILE_ROWS; left++)
        if (rows == left)
            multiply_band(left, type, walk);
}

void multiply_onto(Rows out, Rows start, Rows in, int rows, const Block *block, size_t next_bytes) {
    size_t products = (size_t)rows * block->depth * (block->columns / LANES);
    Walk walk = {out,
                 start,
                 in,
                 block,
                 (uintptr_t)(block->next ? block->next : block->data),
                 0,
                 block->next && rows ? next_bytes * FRACTION / products : 0};
    if (block->type == DTYPE_F32)
        multiply_as(DTYPE_F32, &walk, rows);
    else if (block->type == DTYPE_F16)
        multiply_as(DTYPE_F16, &walk, rows);
    else
        multiply_as(DTYPE_BF16, &walk, rows);
}

INLINE void widen_as(Dtype type, float *space, Block block) {
    for (size_t row = 0; row < (size_t)block.depth; row++)
        for (int column = 0; column < block.columns; column += LANES)
            vec_store(space + row * block.columns + column,
                      vec_load_as(block.data, type, row * block.stride + column));
}

Block widen(float *space, const Block *block) {
    if (block->type == DTYPE_F32)
        return *block;
    if (block->type == DTYPE_F16)
        widen_as(DTYPE_F16, space, *block);
    else
        widen_as(DTYPE_BF16, space, *block);
    return (Block){space, DTYPE_F32, block->depth, block->columns, block->columns, NULL};
}
