// How cache pages lie in GPU memory, and the shapes of attention's tiles. Host code and kernels both use
// these.
#pragma once

#include "kernels/entries.h"

// Kernels move channels eight at a time: 16 bytes of a 16-bit type.
enum { CHUNK = 8, WARP = 32 };

// A plain page is [head][slot][channel, padded with zeros to whole chunks], for keys and values alike.
ANYWHERE int entry_width(const Heads *heads) {
    return round_up(heads->size, CHUNK);
}

ANYWHERE size_t entry_index(const Heads *heads, int head, int slot) {
    return ((size_t)head * PAGE_SLOTS + slot % PAGE_SLOTS) * entry_width(heads);
}

// One head's part of a packed page is [slot][channel] codes, then the groups' Levels: [slot][group of
// channels], or across tokens [group of slots][channel].
ANYWHERE int code_bytes(const Heads *heads, const Packing *packing) {
    return PAGE_SLOTS * entry_width(heads) / CHUNK * packing->bits;
}

ANYWHERE int levels_per_row(const Heads *heads, const Packing *packing) {
    return packing->across_tokens ? entry_width(heads) : divide_up(heads->size, packing->group);
}

ANYWHERE int packed_head_bytes(const Heads *heads, const Packing *packing) {
    int rows = packing->across_tokens ? PAGE_SLOTS / packing->group : PAGE_SLOTS;
    return code_bytes(heads, packing) + rows * levels_per_row(heads, packing) * (int)sizeof(Levels);
}

// Tensor-core attention is compiled for three widths, and pads a head to the next with zeros in shared
// memory.
#ifdef __cplusplus
#define SHAPE ANYWHERE constexpr
#else
#define SHAPE ANYWHERE
#endif

SHAPE int tile_width(int head_size) {
    return head_size <= 64 ? 64 : head_size <= 128 ? 128 : 256;
}

// A block of four warps holds this many rows, and streams tiles of the other side past them. Together with
// one tile each of keys and values, they fit Turing's 64 KB.
SHAPE int held_rows(int width) {
    return width <= 128 ? 128 : 64;
}

SHAPE int streamed_rows(int width) {
    return width <= 128 ? 64 : 32;
}

enum { TILE_THREADS = 4 * WARP, MMA_ROWS = 16 };

// With cp.async, one tile loads while another is used.
SHAPE int pipeline_stages(int capability) {
    return capability >= 80 ? 2 : 1;
}

// In decode the rows are one group's heads, and each warp takes MMA_ROWS keys of a tile.
SHAPE int decode_threads(int width) {
    return streamed_rows(width) / MMA_ROWS * WARP;
}

SHAPE int attention_shared_bytes(int width, int rows, int streams, int capability) {
    return (rows + pipeline_stages(capability) * streams * streamed_rows(width)) * width * 2;
}

// The entries that rows `first_row` to `last_row` of a span can see lie in these slots.
typedef struct {
    int first, end;
} Slots;

ANYWHERE Slots visible_slots(const Span *span, int first_row, int last_row) {
    Slots slots = {0, span->cache.length};
    if (!span->cache.positions) {
        slots.first = max_int(0, span->position + first_row - span->window + 1);
        slots.end = min_int(slots.end, span->position + last_row - span->min_distance + 1);
    }
    return slots;
}
