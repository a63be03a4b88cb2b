// What all the caches of one model on one rank share: the device, the heads' shape, and the pages.
#pragma once

#include "common/model/model_config.h"
#include "kernels/integers.h"
#include "worker/cache/pages.h"
#include "worker/parallel/group.h"

typedef struct {
    Device *device;
    Group *group;
    Heads heads;
    const ModelConfig *config;
    int layers;
    int *first_heads; // of each rank, then the number of KV heads in all
    Pages *pages;
    // Per KV head, so that every rank counts the same.
    uint64_t side_bytes;  // held beside the pages: positions, totals, bias and kept states
    uint64_t state_bytes; // of a token's final state
} CacheStore;

// A store borrows the config. This one is for planning: it has no group and no pages.
CacheStore store_shape(Device *device, Heads heads, const ModelConfig *config, int ranks);

CacheStore *store_new(Device *device, Group *group, Heads heads, const ModelConfig *config);
void store_free(CacheStore *store);

int store_first_head(const CacheStore *store);
int store_all_heads(const CacheStore *store);

// group_gather, for device memory.
void store_gather(CacheStore *store, void *items, size_t item_bytes, const int *first);

// Waits for the device, and says whether that of any rank has failed. Collective.
bool store_failed(CacheStore *store);

// The model's own, or NO_WINDOW.
int store_window(const CacheStore *store, int layer);

// Whether a policy that keeps `budget` entries acts on the layer. It leaves a window that shows a new token
// no more entries than that.
bool store_governs(const CacheStore *store, int layer, int budget);
