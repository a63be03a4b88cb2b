// The Hopper kernels as the C code sees them, and their use of shared memory.
#pragma once

#include "kernels/cuda/kernels.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

// The prefill kernels that are compiled, as X(width, FP8, rows, keys). The first for a width is its default.
#define HOPPER_TILES(X)                                                                                      \
    X(64, false, 192, 128)                                                                                   \
    X(64, false, 128, 128)                                                                                   \
    X(128, false, 128, 128)                                                                                  \
    X(128, false, 192, 64)                                                                                   \
    X(256, false, 128, 64)                                                                                   \
    X(64, true, 192, 128)                                                                                    \
    X(128, true, 128, 128)                                                                                   \
    X(256, true, 128, 128)

// A warpgroup multiplies 64 rows. A block has one for each 64 that it holds, and one more that only copies.
enum { WARPGROUP = 4 * WARP, WARPGROUP_ROWS = 64 };

SHAPE int hopper_threads(int rows) {
    return (rows / WARPGROUP_ROWS + 1) * WARPGROUP;
}

// What a thread must start with, for there to be enough to hand from the producer to the consumers.
SHAPE int hopper_registers(int rows) {
    return (64 << 10) / hopper_threads(rows) / 8 * 8;
}

// A tile in shared memory is cut into panels, whose rows are as wide as the hardware's swizzle. A bulk copy
// brings a box: one panel of a page.
enum { PANEL_BYTES = 128, BOX_BYTES = PAGE_SLOTS * PANEL_BYTES, SWIZZLE_PERIOD = 8 * PANEL_BYTES };

// The page map counts addresses in units of PLACE_BYTES, as two digits of PLACE_BITS.
enum { PLACE_BYTES = 16, PLACE_BITS = 30 };

enum { PREFILL_STAGES = 2, TOTALS_STAGES = 4, TOTALS_SLOTS = 3 * WARPGROUP_ROWS, FP8_KEYS = PANEL_BYTES };

// Beside the tiles: room to align them, and the barriers.
enum { SPARE_SHARED_BYTES = SWIZZLE_PERIOD + 128 };

SHAPE int panel_count(int width, bool fp8) {
    return (width * (fp8 ? 1 : 2) + PANEL_BYTES - 1) / PANEL_BYTES;
}

SHAPE int tile_bytes(int rows, int width, bool fp8) {
    return rows * panel_count(width, fp8) * PANEL_BYTES;
}

// FP8 values are transposed: a row for each channel.
SHAPE int entry_tile_bytes(Side side, int keys, int width, bool fp8) {
    return fp8 && side == VALUES ? width * FP8_KEYS : tile_bytes(keys, width, fp8);
}

SHAPE int stage_bytes(int keys, int width, bool fp8) {
    return entry_tile_bytes(KEYS, keys, width, fp8) + entry_tile_bytes(VALUES, keys, width, fp8);
}

SHAPE int hopper_prefill_shared_bytes(int rows, int keys, int width, bool fp8) {
    return tile_bytes(rows, width, fp8) + PREFILL_STAGES * stage_bytes(keys, width, fp8) + SPARE_SHARED_BYTES;
}

SHAPE int hopper_totals_shared_bytes(int width) {
    return tile_bytes(TOTALS_SLOTS + TOTALS_STAGES * PAGE_SLOTS, width, false) +
           TOTALS_STAGES * PAGE_SLOTS * (int)sizeof(float) + SPARE_SHARED_BYTES;
}

typedef struct {
    CUtensorMap page_map, query_map;
    AttentionArguments attention; // its queries are the origin of the page map
    int *stalled;                 // host memory, set by a block that gives up waiting
    // Entries that bulk copies cannot take from the cache. Quantised pages of one span are unpacked here as
    // [page][side]; FP8 tiles are [span][KV head][tile][side], each as it lies in shared memory.
    char *restaged;
    int fp8_tiles;
    float scale; // of scores; here it takes no register
    // The grid is linear. A stream is one KV head of one span, and `together` of them take their tiles in
    // step.
    int streams, tiles, together;
} HopperArguments;

// NULL for a tile that is not compiled.
Kernel hopper_prefill_kernel(Dtype type, int width, HopperOptions options);
Kernel hopper_totals_kernel(Dtype type, int width);

enum { RESTAGE_THREADS = 256 };
Kernel unpack_pages_kernel(void);
Kernel fp8_tiles_kernel(void);

#ifdef __cplusplus
}
#endif
