#include "common/model/architecture.h"

#include "common/model/config_layout.h"
#include "common/model/family.h"

#include <limits.h>
#include <math.h>

enum { MAX_WIDTH = 1 << 20, MAX_VOCAB = 1 << 22, MAX_HEADS = 1024, WIDEST_HEAD = 256 };
// The kernels' tanh is exact to a fixed fraction of the cap.
enum { HIGHEST_CAP = 500 };

typedef struct {
    ConfigReader *reader;
    const Json *root, *own, *changes; // the file with the job's overrides, without them, and those alone
    const Family *family;
} Settings;

static bool has(Settings settings, Trait trait) {
    return settings.family->traits & trait;
}

static void refuse(Settings settings, const char *key, const char *cause) {
    reader_refuse(settings.reader, key, json_get(settings.root, key), cause);
}

static int read_size(Settings settings, const char *key, int preset, int max) {
    return reader_size(settings.reader, settings.root, key, preset, max);
}

static double read_positive(Settings settings, const char *key, double preset) {
    return reader_positive(settings.reader, settings.root, key, preset);
}

static bool read_flag(Settings settings, const char *key) {
    const Json *value = json_get(settings.root, key);
    if (value && json_kind(value) != JSON_BOOL)
        refuse(settings, key, "expected true or false");
    return json_flag(value, false);
}

static void refuse_in_family(Settings settings, const char *key) {
    g_autofree char *cause = g_strdup_printf("this is not implemented for %s", settings.family->type);
    refuse(settings, key, cause);
}

static void refuse_unimplemented(Settings settings) {
    const Json *architecture = json_at(json_get(settings.root, "architectures"), 0);
    const char *name = json_string(architecture);
    if (name && !g_str_has_suffix(name, "ForCausalLM") &&
        !(has(settings, HAS_VISION) && g_str_has_suffix(name, "ForConditionalGeneration")))
        reader_refuse(settings.reader, "architectures", architecture,
                      "only causal language models are implemented");
    static const char *const features[] = {"rope_interleaved", "use_bidirectional_attention"};
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        if (json_flag(json_get(settings.root, features[i]), false))
            refuse(settings, features[i], "this is not implemented");
}

static void read_shape(Settings settings, ModelConfig *config) {
    config->layers = read_size(settings, "num_hidden_layers", REQUIRED, MODEL_MAX_LAYERS);
    config->hidden_size = read_size(settings, "hidden_size", REQUIRED, MAX_WIDTH);
    config->intermediate_size = read_size(settings, "intermediate_size", REQUIRED, MAX_WIDTH);
    config->vocab_size = read_size(settings, "vocab_size", REQUIRED, MAX_VOCAB);
    config->heads = read_size(settings, "num_attention_heads", REQUIRED, MAX_HEADS);
    config->kv_heads = read_size(settings, "num_key_value_heads", config->heads, MAX_HEADS);
    config->head_size = read_size(settings, "head_dim", config->hidden_size / config->heads, MAX_WIDTH);
    config->max_positions = read_size(settings, "max_position_embeddings", REQUIRED, INT_MAX / 2);
    if (config->heads % config->kv_heads)
        refuse(settings, "num_key_value_heads", "it must divide num_attention_heads");
    if (config->kv_heads > MIN(config->vocab_size, config->intermediate_size))
        refuse(settings, "num_key_value_heads", "it must not exceed vocab_size or intermediate_size");
    ConfigReader *reader = settings.reader;
    if (!reader->error && (config->head_size < 2 || config->head_size % 2 || config->head_size > WIDEST_HEAD))
        bad_input(&reader->error, "%s: the head size is %d: only even sizes up to %d are implemented",
                  reader->path, config->head_size, WIDEST_HEAD);
}

static bool read_bias(Settings settings, const char *key, Trait trait) {
    if (has(settings, trait))
        return read_flag(settings, key);
    if (json_flag(json_get(settings.root, key), false))
        refuse_in_family(settings, key);
    return false;
}

static float read_cap(Settings settings, const char *key, Trait trait) {
    const Json *value = json_get(settings.root, key);
    double cap = json_number(value, 0);
    if (!has(settings, trait) && cap != 0)
        refuse_in_family(settings, key);
    if (has(settings, trait) && value && !(cap >= 1 && cap <= HIGHEST_CAP))
        refuse(settings, key, "expected a number from 1 to 500, or null");
    return (float)cap;
}

static bool read_gelu(Settings settings) {
    const char *key = has(settings, HAS_GEMMA_BLOCKS) ? "hidden_activation" : "hidden_act";
    const Json *name = json_get(settings.root, key);
    if (json_string_is(name, "gelu_pytorch_tanh") || json_string_is(name, "gelu_new"))
        return true;
    if (json_has(settings.root, key) && !json_string_is(name, "silu") && !json_string_is(name, "swish"))
        refuse(settings, key, "only silu and gelu_pytorch_tanh are implemented");
    return false;
}

static void read_blocks(Settings settings, ModelConfig *config) {
    bool gemma = has(settings, HAS_GEMMA_BLOCKS);
    config->norm_epsilon = (float)read_positive(settings, "rms_norm_eps", 1e-6);
    config->tied_embeddings = read_flag(settings, "tie_word_embeddings");
    config->output_bias =
        !has(settings, HAS_QKV_BIAS) && read_bias(settings, "attention_bias", MAY_BIAS_ATTENTION);
    config->qkv_bias = config->output_bias || has(settings, HAS_QKV_BIAS);
    config->mlp_bias = read_bias(settings, "mlp_bias", MAY_BIAS_MLP);
    config->head_norms = has(settings, HAS_HEAD_NORMS);
    config->fused_weights = has(settings, HAS_FUSED_WEIGHTS);
    config->has_vision = has(settings, HAS_VISION);
    config->gelu = read_gelu(settings);
    config->output_norms = gemma;
    config->norm_offset = gemma ? 1 : 0;
    config->embedding_scale = gemma ? sqrtf((float)config->hidden_size) : 1;
    config->query_scale =
        gemma ? (float)sqrt(config->head_size / read_positive(settings, "query_pre_attn_scalar", REQUIRED))
              : 1;
    config->attention_cap = read_cap(settings, "attn_logit_softcapping", MAY_CAP_ATTENTION);
    config->logit_cap = read_cap(settings, "final_logit_softcapping", MAY_CAP_LOGITS);
}

static bool windows_are_on(Settings settings) {
    Sliding sliding = settings.family->sliding;
    return sliding == SLIDES_LATE ? read_flag(settings, "use_sliding_window") : sliding != SLIDES_NEVER;
}

static bool slides_by_rule(Settings settings, int layer) {
    if (settings.family->sliding == SLIDES_IN_TURN)
        return layer % 2 == 0;
    if (settings.family->sliding == SLIDES_BY_PATTERN)
        return (layer + 1) % read_size(settings, "sliding_window_pattern", REQUIRED, INT_MAX) != 0;
    if (!windows_are_on(settings) || !json_get(settings.root, "sliding_window"))
        return false;
    if (settings.family->sliding == SLIDES_ALWAYS)
        return true;
    double first = json_number(json_get(settings.root, "max_window_layers"), -1);
    if (first < 0 || first != floor(first))
        refuse(settings, "max_window_layers",
               "expected the number of layers before the first that slides, 0 or more");
    return layer >= first;
}

static bool slides(Settings settings, int layer, int layers) {
    const Json *types = json_get(settings.root, "layer_types");
    if (!types)
        return slides_by_rule(settings, layer);
    bool listed = json_string_is(json_at(types, layer), "sliding_attention");
    if (json_kind(types) != JSON_ARRAY || json_length(types) != (size_t)layers)
        refuse(settings, "layer_types", "expected a list with num_hidden_layers items");
    else if (!listed && !json_string_is(json_at(types, layer), "full_attention"))
        reader_refuse(settings.reader, "layer_types", json_at(types, layer),
                      "only full_attention and sliding_attention are implemented");
    else if (!has(settings, MAY_LIST_LAYER_TYPES) && listed != slides_by_rule(settings, layer))
        refuse_in_family(settings, "layer_types");
    else if (listed && !windows_are_on(settings))
        refuse(settings, "use_sliding_window", "layer_types has sliding layers");
    return listed;
}

static int read_sliding_window(Settings settings, int layer) {
    ConfigReader *reader = settings.reader;
    if (!reader->error && !json_get(settings.root, "sliding_window"))
        bad_input(&reader->error,
                  "%s: \"sliding_window\" is null, but layer %d of this %s model slides; give it a size, or "
                  "list every layer as full_attention in \"layer_types\"",
                  reader->path, layer, settings.family->type);
    return read_size(settings, "sliding_window", REQUIRED, INT_MAX / 2);
}

// Qwen's windows take three settings, so name the one that keeps a job's from working.
static void refuse_idle_windows(Settings settings, int layers, bool any_slides) {
    bool asked =
        json_get(settings.changes, "use_sliding_window") || json_get(settings.changes, "sliding_window");
    bool idle = asked && windows_are_on(settings) && !any_slides;
    g_autofree char *cause = g_strdup_printf(
        "only the layers after that many slide, and the model has %d; lower it to use a sliding window",
        layers);
    if (json_get(settings.root, "layer_types") && (idle || json_get(settings.changes, "max_window_layers")))
        refuse(settings, "layer_types",
               "it decides which layers slide; change it, or set it to null so that max_window_layers does");
    else if (idle && !json_get(settings.root, "sliding_window"))
        refuse(settings, "sliding_window", "use_sliding_window needs a size");
    else if (idle)
        refuse(settings, "max_window_layers", cause);
}

static void read_layers(Settings settings, ModelConfig *config) {
    bool any_slides = false;
    for (int i = 0; i < config->layers; i++) {
        if (!slides(settings, i, config->layers))
            continue;
        config->layer[i] = (LayerConfig){read_sliding_window(settings, i), has(settings, HAS_LOCAL_ROPE)};
        any_slides = true;
    }
    if (settings.family->sliding == SLIDES_LATE)
        refuse_idle_windows(settings, config->layers, any_slides);
}

static void read_rope(Settings settings, const char *key, const char *shown_key, const char *theta_key,
                      ModelConfig *config) {
    RopeSource source = {.root = settings.root,
                         .key = shown_key,
                         .settings = json_get(settings.root, key),
                         .own = settings.own,
                         .changes = settings.changes,
                         .theta = read_positive(settings, theta_key, 10000),
                         .head_size = config->head_size,
                         .max_positions = config->max_positions};
    config->ropes[config->rope_count++] = rope_config_read(settings.reader, &source);
}

static void read_ropes(Settings settings, ModelConfig *config) {
    const char *shown_key = json_get(settings.root, "rope_parameters") ? "rope_parameters" : "rope_scaling";
    read_rope(settings, "rope_scaling", shown_key, "rope_theta", config);
    if (has(settings, HAS_LOCAL_ROPE))
        read_rope(settings, LOCAL_ROPE_KEY, LOCAL_ROPE_KEY, "rope_local_base_freq", config);
    else if (json_get(settings.root, LOCAL_ROPE_KEY))
        refuse_in_family(settings, LOCAL_ROPE_KEY);
}

void architecture_read(ConfigReader *reader, Json *settings, const Json *own, const Json *changes,
                       ModelConfig *config) {
    Settings all = {reader, settings, own, changes, family_find(reader, json_get(settings, "model_type"))};
    if (!all.family)
        return;
    family_add_defaults(all.family, settings);
    refuse_unimplemented(all);
    read_shape(all, config);
    if (reader->error)
        return;
    read_blocks(all, config);
    read_layers(all, config);
    read_ropes(all, config);
    config->max_positions = config->ropes[0].window;
}
