// The input is config.json, and also generation_config.json. Its member "header", if it has one, is that of
// the weights. They are checked and measured as `plan` does.
#include "tests/fuzz/facts.h"
#include "tests/fuzz/target.h"

enum { DATA_BYTES = 4 << 20, TOKENS = 1000 };

static void plan(const ModelConfig *config, const Json *header) {
    const WorkerFacts *facts = fuzz_worker_facts();
    ModelSetup setup = {.folder = (char *)fuzz_folder(),
                        .random_weights = !header,
                        .device = "cpu",
                        .dtype = "float16",
                        .attention = "flash"};
    g_autofree char *text = json_format(header);
    fuzz_write_tensors("model.safetensors", span_of(text), DATA_BYTES);
    GError *error = NULL;
    if (fuzz_outcome(facts->check_checkpoint(&setup, config, &error), &error))
        facts->memory_need(&setup, config, MIN(config->kv_heads, 2), MIN(config->max_positions, TOKENS));
}

void fuzz_one(TextSpan input) {
    fuzz_write("config.json", input);
    fuzz_write("generation_config.json", input);
    GError *error = NULL;
    ModelConfig config;
    if (!fuzz_outcome(model_config_load(&config, fuzz_folder(), NULL, &error), &error))
        return;
    g_autoptr(Json) root = fuzz_json(input);
    plan(&config, json_get(root, "header"));
}
