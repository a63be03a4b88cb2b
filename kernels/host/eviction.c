// Chooses cache entries by score, and moves the ones that stay.
#include "kernels/host/host.h"
#include "kernels/host/layout.h"

#include <math.h>

// The nth lowest rank, counting from 1, found a bit at a time. Overwrites the ranks.
static uint64_t nth_lowest(uint64_t *ranks, int count, int n) {
    for (int bit = 63; n > 1 && bit >= 0; bit--) {
        int clear = 0, left = 0;
        for (int i = 0; i < count; i++)
            clear += !(ranks[i] >> bit & 1);
        if (clear == 0 || clear == count)
            continue;
        uint64_t wanted = n > clear;
        n -= wanted ? clear : 0;
        for (int i = 0; i < count; i++) {
            ranks[left] = ranks[i];
            left += (ranks[i] >> bit & 1) == wanted;
        }
        count = left;
    }
    uint64_t lowest = UINT64_MAX;
    for (int i = 0; i < count; i++)
        lowest = ranks[i] < lowest ? ranks[i] : lowest;
    return lowest;
}

typedef struct {
    const Host *host;
    int32_t *kept;
    Scores scores;
    int keep;
} Selection;

static void select_head(const void *context, int head, int thread) {
    const Selection *selection = context;
    int length = selection->scores.length;
    const float *scores = selection->scores.data + (size_t)head * selection->scores.stride;
    uint64_t *ranks = host_own_scratch(selection->host, thread);
    for (int slot = 0; slot < length; slot++)
        ranks[slot] = rank_of(scores[slot], slot);
    uint64_t lowest_kept = nth_lowest(ranks, length, length - selection->keep + 1);
    int32_t *kept = selection->kept + (size_t)head * selection->keep;
    for (int slot = 0; slot < length; slot++)
        if (rank_of(scores[slot], slot) >= lowest_kept)
            *kept++ = slot;
}

void host_select(Device *device, int32_t *kept, Scores scores, int keep) {
    Selection selection = {host_of(device), kept, scores, keep};
    host_run(host_of(device), scores.heads, select_head, &selection, scores.length * sizeof(uint64_t));
}

static inline void copy_column(char *to, const char *from, int rows, size_t bytes) {
    for (size_t row = 0; row < (size_t)rows; row++)
        memcpy(to + row * PAGE_SLOTS * bytes, from + row * PAGE_SLOTS * bytes, bytes);
}

static char *entry_start(const Heads *heads, Side side, const LayerCache *cache, int head, int slot) {
    char *block = plain_block(heads, side, &cache->sides[side], slot / PAGE_SLOTS, head);
    return block + block_index(heads, side, slot, 0) * dtype_bytes(heads->type);
}

static void move_entry(const Heads *heads, int head, const LayerCache *to, int to_slot,
                       const LayerCache *from, int from_slot) {
    char *key = entry_start(heads, KEYS, to, head, to_slot);
    const char *old_key = entry_start(heads, KEYS, from, head, from_slot);
    if (heads->type == DTYPE_F32)
        copy_column(key, old_key, heads->size, 4);
    else
        copy_column(key, old_key, heads->size, 2);
    memcpy(entry_start(heads, VALUES, to, head, to_slot), entry_start(heads, VALUES, from, head, from_slot),
           padded_head_size(heads) * dtype_bytes(heads->type));
    size_t at = (size_t)head * to->stride + to_slot;
    to->positions[at] = entry_position(from, head, from_slot);
    if (to->totals)
        to->totals[at] = from->totals[(size_t)head * from->stride + from_slot];
}

typedef struct {
    const Heads *heads;
    const LayerCache *to, *from;
    const int32_t *kept;
} Compaction;

static void compact_block(const void *context, int task, int thread) {
    (void)thread;
    const Compaction *compaction = context;
    int head = task % compaction->heads->kv_heads, first = task / compaction->heads->kv_heads * PAGE_SLOTS;
    int length = compaction->to->length;
    const int32_t *kept = compaction->kept + (size_t)head * length;
    for (int slot = first; slot < min_int(length, first + PAGE_SLOTS); slot++)
        move_entry(compaction->heads, head, compaction->to, slot, compaction->from, kept[slot]);
}

void host_compact(Device *device, const Heads *heads, const LayerCache *to, const LayerCache *from,
                  const int32_t *kept) {
    Compaction compaction = {heads, to, from, kept};
    host_run(host_of(device), divide_up(to->length, PAGE_SLOTS) * heads->kv_heads, compact_block, &compaction,
             0);
}

typedef struct {
    const Host *host;
    const Heads *heads;
    const LayerCache *layers;
    int before, drop;
} Eviction;

static void evict_in_head(const void *context, int task, int thread) {
    (void)thread;
    const Eviction *eviction = context;
    const LayerCache *cache = &eviction->layers[task / eviction->heads->kv_heads];
    int head = task % eviction->heads->kv_heads, last = cache->length - 1, victim = last;
    const float *totals = cache->totals + (size_t)head * cache->stride;
    const int32_t *positions = cache->positions + (size_t)head * cache->stride;
    uint64_t lowest = UINT64_MAX;
    for (int slot = 0; slot <= last; slot++) {
        uint64_t rank = rank_of(totals[slot], positions[slot]);
        if (rank < lowest && positions[slot] < eviction->before)
            lowest = rank, victim = slot;
    }
    if (victim != last)
        move_entry(eviction->heads, head, cache, victim, cache, last);
    cache->totals[(size_t)head * cache->stride + last] = 0;
}

void host_evict_lowest(Device *device, const Heads *heads, const LayerCache *layers, int count, int before) {
    Eviction eviction = {host_of(device), heads, layers, before, 1};
    host_run(host_of(device), count * heads->kv_heads, evict_in_head, &eviction, 0);
}

static void mask_in_head(const void *context, int task, int thread) {
    const Eviction *eviction = context;
    int query_heads = eviction->heads->kv_heads * eviction->heads->group, visible = 0;
    const LayerCache *cache = &eviction->layers[task / query_heads];
    const float *totals = cache->totals + (size_t)(task % query_heads) * cache->stride;
    float *bias = cache->bias + (size_t)(task % query_heads) * cache->stride;
    uint64_t *ranks = host_own_scratch(eviction->host, thread);
    for (int slot = 0; slot < eviction->before; slot++) {
        ranks[visible] = rank_of(totals[slot], slot);
        visible += bias[slot] == 0;
    }
    uint64_t highest_hidden = nth_lowest(ranks, visible, eviction->drop);
    static const float penalties[] = {0, -INFINITY}; // a branch here would be a coin toss
    for (int slot = 0; slot < eviction->before; slot++)
        bias[slot] += penalties[rank_of(totals[slot], slot) <= highest_hidden];
}

void host_mask_lowest(Device *device, const Heads *heads, const LayerCache *layers, int count, int before,
                      int drop) {
    Eviction eviction = {host_of(device), heads, layers, before, drop};
    host_run(host_of(device), count * heads->kv_heads * heads->group, mask_in_head, &eviction,
             before * sizeof(uint64_t));
}
