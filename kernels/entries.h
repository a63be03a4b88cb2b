// The rules for cache entries that every back end follows.
#pragma once

#include "kernels/backend.h"
#include "kernels/integers.h"

ANYWHERE int32_t entry_position(const LayerCache *cache, int head, int slot) {
    return cache->positions ? cache->positions[(size_t)head * cache->stride + slot] : slot;
}

// Whether the span's row sees the entry at this position.
ANYWHERE bool sees(const Span *span, int row, int32_t position) {
    int distance = span->position + row - position;
    return distance >= span->min_distance && distance < span->window;
}

// Rows before this one need no attention at all.
ANYWHERE int first_needed(const Span *span) {
    return span->cache.totals ? 0 : span->unread;
}

// The same span, with leading pages that none of its rows sees left off the cache.
static inline Span span_without_pages(Span span, int pages) {
    LayerCache *cache = &span.cache;
    int slots = pages * PAGE_SLOTS;
    for (PageTable *table = cache->sides; table <= &cache->sides[VALUES]; table++) {
        table->pages += pages;
        table->packed_pages = table->packed_pages ? table->packed_pages + pages : NULL;
        table->packed = max_int(0, table->packed - slots);
    }
    cache->totals = cache->totals ? cache->totals + slots : NULL;
    cache->bias = cache->bias ? cache->bias + slots : NULL;
    cache->length -= slots;
    span.cropped += slots;
    if (cache->positions)
        cache->positions += slots;
    else
        span.position -= slots;
    return span;
}

// Orders entries by score, then earlier positions above later ones. No two entries of a head tie.
ANYWHERE uint64_t rank_of(float score, int32_t position) {
    uint32_t bits = float_bits(score + 0.0f); // the addition turns -0 into +0
    uint32_t ordered = bits ^ ((uint32_t)((int32_t)bits >> 31) | 0x80000000u);
    return (uint64_t)ordered << 32 | (uint32_t)(INT32_MAX - position);
}

// The range of a group of values that are being quantised together.
typedef struct {
    float low, high, poison;
} Extent;

ANYWHERE Extent extent_with(Extent extent, float value) {
    extent.low = value < extent.low ? value : extent.low;
    extent.high = value > extent.high ? value : extent.high;
    extent.poison += value * 0; // a value that is not finite must still spoil the logits
    return extent;
}

// Both are float16.
typedef struct {
    uint16_t minimum, step;
} Levels;

ANYWHERE Levels levels_of(Extent extent, int bits) {
    Levels levels = {to_f16(extent.low + extent.poison),
                     to_f16((extent.high - extent.low) / (float)((1 << bits) - 1))};
    return levels;
}

ANYWHERE uint32_t code_of(float value, Levels levels, int bits) {
    uint32_t top = (1u << bits) - 1;
    float step = from_f16(levels.step), level = step > 0 ? (value - from_f16(levels.minimum)) / step : 0;
    level = level > 0 ? level < (float)top ? level : (float)top : 0;
    return float_bits(level + 0x1p23f) & top; // the addition rounds half to even
}
