// Answers the coordinator's questions while it plans.
#include "worker/bench/bench.h"
#include "worker/cache/policy.h"
#include "worker/device.h"
#include "worker/engine/memory.h"
#include "worker/free_memory.h"
#include "worker/headroom.h"
#include "worker/worker.h"

static bool measure(const ModelSetup *setup, const ModelConfig *config, Range slices, size_t *bytes,
                    GError **error) {
    Backend backend;
    if (!setup_backend(setup, &backend, error))
        return false;
    g_autoptr(Checkpoint) checkpoint = checkpoint_open(setup, config, error);
    return checkpoint &&
           weights_measure(checkpoint, config, &(Device){&backend, setup_operand_type(setup, &backend)},
                           slices, bytes, error);
}

static bool check_checkpoint(const ModelSetup *setup, const ModelConfig *config, GError **error) {
    size_t bytes = 0;
    return measure(setup, config, (Range){0, config->kv_heads}, &bytes, error);
}

static Backend planning_backend(const ModelSetup *setup) {
    Backend backend = *reference_backend();
    setup_backend(setup, &backend, NULL);
    return backend;
}

static MemoryNeed memory_need(const ModelSetup *setup, const ModelConfig *config, int tp, int tokens) {
    Range slices = rank_slices(config->kv_heads, tp, 0);
    size_t weights = 0;
    // Weights that have not been downloaded are measured as the config declares them.
    ModelSetup declared = *setup;
    declared.random_weights = true;
    if (!measure(setup, config, slices, &weights, NULL))
        measure(&declared, config, slices, &weights, NULL);
    Backend backend = planning_backend(setup);
    return (MemoryNeed){weights, model_scratch_bytes(config, &backend, slices, tp, tokens)};
}

static uint64_t request_need(const CacheStore *store, const UnitSample *sample,
                             const PolicySetting *setting) {
    return memory_alone(store, &(Sequence){.sample = sample, .run = request_run(sample, setting)});
}

// Counts as the engine does when it admits a sample.
static uint64_t cache_need(const ModelSetup *setup, const ModelConfig *config, int tp,
                           const UnitSample *sample) {
    Backend backend = planning_backend(setup);
    Device device = {&backend, setup_operand_type(setup, &backend)};
    Heads heads = model_heads(config, rank_slices(config->kv_heads, tp, 0), setup_cache_type(setup));
    CacheStore store = store_shape(&device, heads, config, tp);
    uint64_t head_bytes =
        sample->continuations.divergence ? request_need(&store, sample, &(PolicySetting){.name = "full"}) : 0;
    for (int i = 0; i < sample->request_count; i++) {
        uint64_t own = request_need(&store, sample, &sample->requests[i].policy);
        head_bytes = MAX(head_bytes, own);
    }
    return head_bytes * heads.kv_heads;
}

static uint64_t gpu_need(const ModelSetup *setup, const ModelConfig *config, int tp, uint64_t cache_bytes) {
    int chunk = planning_backend(setup).chunk_tokens;
    return bytes_to_hold(gpu_headroom(tp), memory_need(setup, config, tp, chunk), cache_bytes);
}

static bool governs_a_layer(const ModelConfig *config, const UnitSample *sample,
                            const PolicySetting *setting) {
    PolicyRun run = request_run(sample, setting);
    for (int layer = 0; layer < config->layers; layer++)
        if (store_governs(&(CacheStore){.config = config}, layer,
                          policy_layer_budget(&run, layer, config->layers)))
            return true;
    return false;
}

static uint64_t host_room(void) {
    return room_for_caches(HOST_HEADROOM, (MemoryNeed){0}, free_memory());
}

const WorkerFacts *worker_facts(void) {
    static WorkerFacts facts = {NULL,     device_resolve,  check_checkpoint,      memory_need, cache_need,
                                gpu_need, governs_a_layer, bench_check_attention, host_room};
    facts.policies = policy_catalog();
    return &facts;
}
