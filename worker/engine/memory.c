#include "worker/engine/memory.h"

uint64_t memory_live(const CacheStore *store) {
    return pages_live_bytes(store->pages) / store->heads.kv_heads + store->side_bytes;
}

// The plain pages of one layer. Positions and totals will lie beside them.
static uint64_t layer_bytes(const CacheStore *store, int64_t tokens) {
    const Backend *ops = store->device->ops;
    Heads one = store->heads;
    one.kv_heads = 1;
    uint64_t pages = (tokens + PAGE_SLOTS - 1) / PAGE_SLOTS,
             bytes = pages * (ops->page_bytes(&one, KEYS, NULL) + ops->page_bytes(&one, VALUES, NULL));
    return bytes + bytes / 16;
}

// What a layer holds while it reads `tokens`, when its window must reach `lag` tokens further back.
static uint64_t sliding_bytes(const CacheStore *store, int layer, int64_t tokens, int64_t lag) {
    int64_t most = store_window(store, layer) + lag + store->device->ops->chunk_tokens + PAGE_SLOTS;
    return layer_bytes(store, MIN(tokens, most));
}

static uint64_t totals_bytes(const CacheStore *store, int layer, int tokens, int budget) {
    return store_governs(store, layer, budget) ? sizeof(float) * tokens : 0;
}

static bool slides(const CacheStore *store, int layer, int tokens) {
    return store_window(store, layer) < tokens;
}

uint64_t memory_for_prefill(const CacheStore *store, int tokens, PrefillNeeds needs) {
    uint64_t bytes = 0;
    // A sliding layer has totals for more entries than its pages' allowance covers.
    for (int layer = 0; layer < store->layers; layer++)
        bytes += sliding_bytes(store, layer, tokens, needs.observed) +
                 (slides(store, layer, tokens) ? totals_bytes(store, layer, tokens, needs.totals_budget) : 0);
    return bytes;
}

uint64_t memory_for_fork(const CacheStore *store, int position, PrefillNeeds needs) {
    uint64_t bytes = 0;
    for (int layer = 0; layer < store->layers; layer++) {
        int window = store_window(store, layer);
        bytes += totals_bytes(store, layer, position, needs.totals_budget) +
                 (window == NO_WINDOW ? 0 : layer_bytes(store, MIN(position, window)));
    }
    return bytes;
}

static int budget_of(const CacheStore *store, const Sequence *sequence, int layer) {
    PolicyRun run = sequence->run;
    return policy_layer_budget(&run, layer, store->layers);
}

// Arrays as long as the whole sequence, which it has to itself however many pages it shares.
static uint64_t arrays_to_come(const CacheStore *store, const Sequence *sequence) {
    const PolicyRun *run = &sequence->run;
    const Continuations *continuations = &sequence->sample->continuations;
    bool masks = run->policy->info.decode_only && !(run->cache && run->cache->position >= run->prompt_tokens);
    if (run->cache && !masks)
        return 0;
    uint64_t rows = 0;
    for (int layer = 0; (masks || run->policy->needs_totals) && layer < store->layers; layer++)
        rows += totals_bytes(store, layer, sequence_limit(sequence), budget_of(store, sequence, layer));
    return masks
               ? 2 * rows * store->heads.group
               : rows + continuations->divergence * store->state_bytes * continuations_length(continuations);
}

// The entries that the policy will compact a layer to, or 0 if it leaves the layer as it is.
static int compacted_entries(const CacheStore *store, const Sequence *sequence, int layer) {
    int budget = sequence->run.policy->score ? budget_of(store, sequence, layer) : NO_BUDGET;
    return budget < sequence_limit(sequence) && store_governs(store, layer, budget) ? budget : 0;
}

// The new pages that hold a layer's compressed tokens.
static uint64_t compressed_copy(const CacheStore *store, const Sequence *sequence, int layer) {
    const PolicyRun *run = &sequence->run;
    if (!run->policy->own_entries)
        return layer_bytes(store, compacted_entries(store, sequence, layer));
    return layer_bytes(store, run->policy->own_entries(run, store_window(store, layer)) +
                                  (run->policy->info.own_prefill ? store->device->ops->chunk_tokens : 0));
}

// The first write to a shared page copies it. While another continuation is to follow, the prompt's window
// stays behind the one in hand. A compacted layer may hold two windows.
static uint64_t growth_from(const CacheStore *store, const Sequence *sequence, int layer, int position) {
    const Continuations *continuations = &sequence->sample->continuations;
    int64_t tokens = (int64_t)sequence_limit(sequence) - position + PAGE_SLOTS;
    if (!slides(store, layer, sequence_limit(sequence)))
        return layer_bytes(store, tokens);
    int64_t lag = continuations->count > 1 ? longest_continuation(continuations) : 0;
    return sliding_bytes(store, layer, tokens,
                         lag + (compacted_entries(store, sequence, layer) ? store_window(store, layer) : 0));
}

// Hopper attention unpacks a layer at a time for the given tokens that read a quantised cache.
static uint64_t unpacked_layer(const CacheStore *store, const Sequence *sequence) {
    const Backend *ops = store->device->ops;
    const PolicyRun *run = &sequence->run;
    int read = run->cache ? run->cache->position : run->policy->info.own_prefill ? 0 : run->tokens;
    bool unpacks = ops->attention == ops->hopper_attention && run->policy->quantises &&
                   (read < run->prompt_tokens || sequence->sample->continuations.count);
    uint64_t most = 0;
    for (int layer = 0; unpacks && layer < store->layers; layer++)
        most = MAX(most, sliding_bytes(store, layer, sequence_limit(sequence), 0));
    return most;
}

uint64_t memory_to_come(const CacheStore *store, const Sequence *sequence) {
    const PolicyRun *run = &sequence->run;
    bool yet_to_compress = !run->cache || (run->policy->score && run->budget >= run->tokens);
    uint64_t bytes = arrays_to_come(store, sequence) + unpacked_layer(store, sequence);
    for (int layer = 0; layer < store->layers; layer++) {
        uint64_t in_all =
            compressed_copy(store, sequence, layer) + growth_from(store, sequence, layer, run->tokens);
        bytes +=
            yet_to_compress ? in_all : MIN(in_all, growth_from(store, sequence, layer, run->cache->position));
    }
    return bytes;
}

uint64_t memory_alone(const CacheStore *store, const Sequence *sequence) {
    const PolicyRun *run = &sequence->run;
    uint64_t prefill =
        run->policy->info.own_prefill ? 0 : memory_for_prefill(store, run->tokens, prefill_needs(run));
    // With no other policy waiting for the prefill, each layer of it is freed as soon as it is compressed.
    bool in_place =
        prefill && sequence->sample->request_count == 1 && !sequence->sample->continuations.divergence;
    uint64_t copy = 0, growth = 0;
    for (int layer = 0; layer < store->layers; layer++) {
        uint64_t own = compressed_copy(store, sequence, layer);
        copy = in_place ? MAX(copy, own) : copy + own;
        growth += growth_from(store, sequence, layer, run->tokens);
    }
    return prefill + copy + growth + arrays_to_come(store, sequence) + unpacked_layer(store, sequence);
}

double memory_together(const CacheStore *store, const Sequence *sequence, int count) {
    const Policy *policy = sequence->run.policy;
    uint64_t alone = memory_alone(store, sequence);
    uint64_t kept = policy->score || policy->own_entries ? memory_to_come(store, sequence) : alone;
    return (double)alone + (double)(kept - unpacked_layer(store, sequence)) * (count - 1);
}
