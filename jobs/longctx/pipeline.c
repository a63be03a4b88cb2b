// longctx_bench's pipeline_params: the model, and the method as a policy.
#include "common/hub/hub.h"
#include "common/model/model_config.h"
#include "jobs/longctx/config.h"

#include <string.h>

static double required_ratio(Fields *fields, const char *key) {
    return item_number(fields, config_required(fields, key), 0, 1);
}

static void copy(Fields *fields, const char *origin, Json *policy, const char *key) {
    config_map(fields, origin, policy, key, json_ref(config_required(fields, origin).value));
}

static void read_h2o(Fields *fields, Json *policy) {
    double heavy = required_ratio(fields, "heavy_ratio"), recent = required_ratio(fields, "recent_ratio");
    config_refuse_unless(recent > 0, fields, "recent_ratio",
                         "must be above 0: at 0, longctx_bench hides the new token and nothing else");
    config_refuse_unless(heavy + recent <= 1, fields, "heavy_ratio", "and 'recent_ratio' add up to over 1");
    config_refuse_unless(fields_flag(fields, "use_flash_attn", true), fields, "use_flash_attn",
                         "must be true for H2O: longctx_bench's eager class has another rule");
    config_map(fields, "heavy_ratio", policy, "keep", json_new_double(heavy + recent));
    if (heavy != recent)
        config_map(fields, "recent_ratio", policy, "recent", json_new_double(recent / (heavy + recent)));
}

static void read_streaming(Fields *fields, Json *policy) {
    copy(fields, "compression_ratio", policy, "keep");
    copy(fields, "init_ratio", policy, "init");
    if (json_int(fields_item(fields, "model_max_len").value, NO_LIMIT) < NO_LIMIT)
        copy(fields, "model_max_len", policy, "max_len");
    config_refuse_unless(fields_number(fields, "distance_scale", 1, 0, G_MAXDOUBLE) == 1, fields,
                         "distance_scale", "other than 1 is not implemented");
    // The first is never used, and the second does not change what a query sees.
    fields_item(fields, "local_ratio");
    fields_item(fields, "chunk_size");
}

static void read_quantiser(Fields *fields, Json *policy) {
    copy(fields, "k_bits", policy, "bits");
    copy(fields, "group_size", policy, "group");
    int64_t value_bits = item_int(fields, config_required(fields, "v_bits"), 1, 16);
    config_refuse_unless(value_bits == json_int(json_get(policy, "bits"), 0), fields, "v_bits",
                         "must equal 'k_bits': keys and values of different widths are not implemented");
}

static void read_kivi(Fields *fields, Json *policy) {
    read_quantiser(fields, policy);
    copy(fields, "residual_length", policy, "residual");
}

static void read_flexgen(Fields *fields, Json *policy) {
    static const char *const dimensions[] = {"token", NULL};
    read_quantiser(fields, policy);
    config_refuse_unless(fields_int(fields, "residual_length", 0, 0, G_MAXINT) == 0, fields,
                         "residual_length", "other than 0 is not implemented for FlexGen");
    fields_choice(fields, "k_quant_dim", 0, dimensions);
    fields_choice(fields, "v_quant_dim", 0, dimensions);
}

static const struct {
    const char *name, *policy;
    void (*read)(Fields *fields, Json *policy);
} methods[] = {{"baseline", "full", NULL},          {"h2o_longbench", "h2o_masked", read_h2o},
               {"h2o_icl", "h2o_masked", read_h2o}, {"stream-llm", "streaming_window", read_streaming},
               {"KIVI", "kivi", read_kivi},         {"FlexGen", "flexgen", read_flexgen}};

// Returns whether it is StreamingLLM.
static bool read_method(Fields *fields, Json *job) {
    static const char *const unsupported[] = {"inf-llm", "llmlingua", "rnn", NULL};
    const char *names[G_N_ELEMENTS(methods) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        names[i] = methods[i].name;
    Item method = fields_item(fields, "method");
    const char *name = item_text(fields, method);
    if (g_strv_contains(unsupported, name)) {
        g_autofree char *all = g_strjoinv(", ", (char **)names);
        fields_fail(fields, method.place, "the method '%s' is not implemented (available: %s)", name, all);
    }
    int index = item_choice(fields, method, names);
    if (index < 0)
        return false;
    Json *policy = json_new_object();
    config_map(fields, "method", job, "policies", policy);
    config_map(fields, "method", policy, "name", json_new_string(methods[index].policy));
    if (methods[index].read)
        methods[index].read(fields, policy);
    return methods[index].read == read_streaming;
}

// StreamingLLM's code takes these from the pipeline config, where longhaul takes them from the model.
static void check_rope(Fields *fields, const char *model) {
    g_autoptr(HubModel) files = hub_model_open(model, false, &fields->problem);
    ModelConfig config;
    if (!files || !model_config_load(&config, hub_model_folder(files), NULL, &fields->problem))
        return;
    double scaling = config.ropes[0].type == ROPE_LINEAR ? config.ropes[0].factor : 1;
    config_refuse_unless(fields_number(fields, "base", config.ropes[0].theta, 0, G_MAXDOUBLE) ==
                             config.ropes[0].theta,
                         fields, "base", "other than the model's rope_theta is not implemented");
    config_refuse_unless(fields_number(fields, "rope_linear_scaling_factor", 1, 0, G_MAXDOUBLE) == scaling,
                         fields, "rope_linear_scaling_factor", "other than the model's is not implemented");
    config_refuse_unless(config.ropes[0].type != ROPE_LLAMA3, fields, "base",
                         "cannot describe this model's rope_scaling; --model runs it with its own");
}

// --model replaces all that describes the model. The factor describes the experiment, and stays.
static void read_model(Fields *fields, bool replaced, bool streams, Json *job) {
    config_map(fields, "rope_theta_factor", job, "rope_theta_factor",
               json_ref(fields_item(fields, "rope_theta_factor").value));
    Item model = fields_item(fields, "model_name"), tokenizer = fields_item(fields, "tokenizer_name");
    if (streams) {
        fields_item(fields, "base");
        fields_item(fields, "rope_linear_scaling_factor");
    }
    if (replaced)
        return;
    const char *name = item_text(fields, model);
    config_map(fields, "model_name", job, "model", json_new_string(name));
    config_refuse_unless(!tokenizer.value || json_string_is(tokenizer.value, name), fields, "tokenizer_name",
                         "must equal 'model_name': a model runs with its own tokenizer");
    if (streams && !fields->problem)
        check_rope(fields, name);
}

static bool read_chat(Fields *fields) {
    static const char *const models_own[] = {"llama3", "mistral", "recurrentgemma", "mamba-chat"};
    Item item = fields_item(fields, "chat_template");
    if (!item.value)
        return false;
    g_autofree char *name = g_ascii_strdown(item_text(fields, item), -1);
    bool known = false;
    for (size_t i = 0; i < G_N_ELEMENTS(models_own); i++)
        known = known || strstr(name, models_own[i]);
    config_refuse_unless(known, fields, "chat_template",
                         "must be null, or llama3 or mistral_instruct for the model's own template; "
                         "longctx_bench's other templates are not implemented");
    return true;
}

static void read_execution(Fields *fields, const char *flash_key, Json *job) {
    config_map(fields, flash_key, job, "attention",
               json_new_string(fields_flag(fields, flash_key, true) ? "flash" : "eager"));
    config_map(fields, "method", job, "dtype", json_new_string("float16"));
    fields_int(fields, "batch_size", 1, 1, G_MAXINT); // results do not depend on it
}

Pipeline pipeline_read(Fields *fields, const JobFlags *flags, Json *job) {
    static const char *const modes[] = {"middle", NULL};
    Pipeline pipeline = {.streams = read_method(fields, job)};
    pipeline.chat = read_chat(fields);
    Item mode = fields_item(fields, "truncation_mode"), max_len = config_required(fields, "model_max_len");
    pipeline.may_exceed_max_len = fields_flag(fields, "out_of_max_len_allowed", false);
    // StreamingLLM's code alone lets that key override the mode.
    pipeline.truncates = mode.value && item_choice(fields, mode, modes) == 0 &&
                         !(pipeline.streams && pipeline.may_exceed_max_len);
    config_refuse_unless(!pipeline.truncates || !pipeline.streams, fields, "truncation_mode",
                         "must be null for stream-llm, whose own truncation is not implemented; "
                         "--max-prompt-tokens gives LongBench's");
    pipeline.max_len = (int)item_int(fields, max_len, 1, G_MAXINT);
    pipeline.place = max_len.place;
    read_execution(fields, pipeline.streams ? "fattn" : "use_flash_attn", job);
    read_model(fields, flags->models != NULL, pipeline.streams, job);
    return pipeline;
}
