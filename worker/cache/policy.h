// A KV-cache policy scores entries or encodes them. Selection, compaction and accounting are shared.
#pragma once

#include "common/policy.h"
#include "worker/cache/observation.h"

typedef struct Policy Policy;

// One policy at work on one sample.
typedef struct {
    const Policy *policy;
    PolicySetting setting;
    uint64_t seed;
    int tokens;        // that it compresses
    int prompt_tokens; // those and the rest of the prompt
    int budget;        // for a budgeted policy
    bool clamped, fell_back;
    double kept; // of the entries that the full cache would show the next token

    KvCache *cache;
    Device *device;
    Observation *observation; // only during the first compression
} PolicyRun;

// Every hook is optional.
struct Policy {
    PolicyInfo info;
    bool needs_totals; // the attention that each entry has received from every query so far
    bool quantises;
    int (*observed_queries)(const PolicySetting *setting);
    // For the memory plan of a policy that does not score: the most that it allocates for `tokens` in a
    // layer with this window, counted in 16-bit entries.
    int (*own_entries)(const PolicyRun *run, int window);

    // Runs once `tokens` are in the cache or, with info.own_prefill, before any are.
    void (*start)(PolicyRun *run);
    // After `start`, each head of a layer that is over its budget keeps its best-scored entries. The scores
    // of those that have left the layer's window count only if the policy goes on evicting `after_step`.
    void (*score)(PolicyRun *run, int layer, Scores out);
    // The earlier entries that a new token sees in a layer, where that is not the budget.
    int (*layer_budget)(PolicyRun *run, int layer, int layers);
    // Runs when the whole prompt has been read, and after each generated token has.
    void (*after_step)(PolicyRun *run);
};

// NULL-terminated.
const PolicyInfo *const *policy_catalog(void);
const Policy *policy_find(const char *name);

PolicyRun policy_prepare(const Policy *policy, const PolicySetting *setting, int tokens, int prompt_tokens,
                         uint64_t seed);
void policy_start(PolicyRun *run, KvCache *cache, Observation *observation);

// Call after policy_start, and after each step that extended the cache.
void policy_after_step(PolicyRun *run);

// What a policy asks of the exact prefill.
typedef struct {
    int observed;      // the last queries, which it scores with
    int totals_budget; // attention is added up in the layers that this governs
} PrefillNeeds;

PrefillNeeds prefill_needs(const PolicyRun *run);

// A layer's own budget. Sets `fell_back`.
int policy_layer_budget(PolicyRun *run, int layer, int layers);

// For policies: the share that `entries` in each layer are of what the full cache of `tokens` would show.
double share_kept(const PolicyRun *run, int entries, int tokens);
// For policies: scores the layers that are over budget and keeps the best. Slots must be in position order.
void keep_best_entries(PolicyRun *run);
// For policies: evicts one entry of each head of the compacted layers, among the positions before `before`.
void evict_lowest_total(PolicyRun *run, int before);
// For policies: makes the entries from `first` up to `end` outrank all others.
void protect_entries(const PolicyRun *run, Scores scores, int first, int end);
