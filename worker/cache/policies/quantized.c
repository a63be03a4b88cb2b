// Quantised caches. KIVI groups keys by channel and leaves the newest entries exact. FlexGen groups both keys
// and values by token, and quantises everything before it is first read.
#include "worker/cache/policy.h"

enum { BITS, GROUP, RESIDUAL };

static const char *objection(const PolicySetting *setting) {
    int bits = (int)setting->values[BITS], group = (int)setting->values[GROUP];
    if (bits & (bits - 1))
        return "bits must be 2, 4 or 8";
    if (group & (group - 1))
        return "group must be 16, 32 or 64";
    return (int)setting->values[RESIDUAL] % group ? "residual must be a multiple of group" : NULL;
}

static int own_entries(const PolicyRun *run, int window) {
    const double *values = run->setting.values;
    return (int)(MIN(run->tokens, window) * (values[BITS] + 32 / values[GROUP]) / 16);
}

static void set_packing(PolicyRun *run, bool keys_across_tokens) {
    int bits = (int)run->setting.values[BITS], group = (int)run->setting.values[GROUP];
    cache_set_packing(run->cache, KEYS, (Packing){bits, group, keys_across_tokens});
    cache_set_packing(run->cache, VALUES, (Packing){bits, group, false});
}

static void pack_older_entries(PolicyRun *run) {
    int length = run->cache->position, residual = (int)run->setting.values[RESIDUAL];
    for (int layer = 0; layer < run->cache->store->layers; layer++) {
        cache_pack(run->cache, layer, KEYS, length - length % residual);
        cache_pack(run->cache, layer, VALUES, length - residual);
    }
}

static void start_kivi(PolicyRun *run) {
    set_packing(run, true);
    pack_older_entries(run);
}

static void start_flexgen(PolicyRun *run) {
    set_packing(run, false);
    run->cache->packs_at_once = true;
}

const Policy policy_kivi = {
    .info = {.name = "kivi",
             .summary = "quantised keys by channel and values by token, with an exact tail",
             .parameters = {[BITS] = {"bits", 2, 2, 8, true},
                            [GROUP] = {"group", 32, 16, 64, true},
                            [RESIDUAL] = {"residual", 128, 16, 1 << 20, true}},
             .objection = objection},
    .quantises = true,
    .own_entries = own_entries,
    .start = start_kivi,
    .after_step = pack_older_entries,
};

const Policy policy_flexgen = {
    .info = {.name = "flexgen",
             .summary = "everything quantised by token, in the prefill too",
             .own_prefill = true,
             .parameters = {[BITS] = {"bits", 4, 2, 8, true}, [GROUP] = {"group", 32, 16, 64, true}},
             .objection = objection},
    .quantises = true,
    .own_entries = own_entries,
    .start = start_flexgen,
};
