// Each family's config.json against what transformers makes of it, and a job's overrides.
#include "common/model/model_config.h"
#include "tests/support/support.h"

#include <math.h>

// Single quotes stand for double ones.
static bool load(ModelConfig *config, const char *file, const char *overrides, GError **error) {
    g_autofree char *text = g_strdelimit(g_strdup(file), "'", '"');
    g_autofree char *changes = overrides ? g_strdelimit(g_strdup(overrides), "'", '"') : NULL;
    g_autofree char *path = scratch_file("model/config.json", text), *folder = g_path_get_dirname(path);
    return model_config_load(config, folder, changes, error);
}

static ModelConfig loaded(const char *file, const char *overrides) {
    ModelConfig config;
    g_autoptr(GError) error = NULL;
    load(&config, file, overrides, &error);
    assert_no_error(error);
    return config;
}

static void assert_number(const char *file, const char *name, double found, const Json *expected) {
    if (!(fabs(found - json_number(expected, NAN)) <= 1e-6 * fabs(found)))
        fail_msg("%s: %s is %g, but %g in transformers", file, name, found, json_number(expected, NAN));
}

static void assert_numbers(const char *file, const ModelConfig *config, const Json *expected) {
    const struct {
        const char *name;
        double value;
    } numbers[] = {
        {"hidden", config->hidden_size},
        {"mlp", config->intermediate_size},
        {"vocab", config->vocab_size},
        {"heads", config->heads},
        {"kv_heads", config->kv_heads},
        {"head_size", config->head_size},
        {"rotated", 2 * config->ropes[0].pairs},
        {"positions", config->max_positions},
        {"epsilon", config->norm_epsilon},
        {"scaling", config->query_scale / sqrt(config->head_size)},
        {"attention_cap", config->attention_cap},
        {"logit_cap", config->logit_cap},
        {"tied", config->tied_embeddings},
        {"gelu", config->gelu},
        {"qkv_bias", config->qkv_bias},
        {"output_bias", config->output_bias},
        {"mlp_bias", config->mlp_bias},
        {"head_norms", config->head_norms},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        assert_number(file, numbers[i].name, numbers[i].value, json_get(expected, numbers[i].name));
}

static void configs_are_read_as_transformers_reads_them(void **state) {
    (void)state;
    g_autoptr(Json) reference = json_load(TESTS_DIR "/fixtures/reference/config/families.json", NULL);
    const Json *cases = json_get(reference, "cases");
    assert_true(json_length(cases) > 20);
    for (size_t i = 0; i < json_length(cases); i++) {
        const Json *own = json_at(cases, i), *layers = json_get(own, "layers");
        g_autofree char *file = json_format(json_get(own, "config"));
        ModelConfig config = loaded(file, NULL);
        assert_numbers(file, &config, json_get(own, "numbers"));
        assert_int_equal(config.layers, json_length(layers));
        for (int layer = 0; layer < config.layers; layer++) {
            const RopeConfig *rope = &config.ropes[config.layer[layer].rope];
            assert_number(file, "a window", config.layer[layer].window, json_at(json_at(layers, layer), 0));
            assert_number(file, "a base", rope->theta, json_at(json_at(layers, layer), 1));
            assert_number(file, "a factor", rope->factor, json_at(json_at(layers, layer), 2));
        }
    }
}

#define SIZES                                                                                                \
    "'num_hidden_layers': 2, 'hidden_size': 2048, 'vocab_size': 99, 'intermediate_size': 512, "              \
    "'num_attention_heads': 32"
#define MODEL(type, keys) "{'model_type': '" type "', " SIZES ", " keys "}"
#define TIMES_2 "'rope_type': 'linear', 'factor': 2"

static const char *const LAYOUTS[] = {
    MODEL("llama", "'rope_theta': 500, 'rope_scaling': {" TIMES_2 "}"),
    MODEL("qwen3", "'rope_parameters': {'rope_theta': 500, " TIMES_2 "}"),
    MODEL("gemma3_text", "'rope_theta': 500, 'rope_scaling': {" TIMES_2 "}"),
    "{'model_type': 'gemma3', 'text_config': {'rope_parameters': {'sliding_attention': {'rope_theta': 1e4}, "
    "'full_attention': {'rope_theta': 500, " TIMES_2 "}}}}",
};

static void overrides_win_in_every_layout(void **state) {
    (void)state;
    static const struct {
        const char *overrides;
        double theta, factor;
    } cases[] = {
        {"{}", 500, 2},
        {"{'rope_theta': 7}", 7, 2},
        {"{'rope_theta': 500}", 500, 2},
        {"{'rope_scaling': null}", 500, 1},
        {"{'rope_parameters': null}", 500, 1},
        {"{'rope_scaling': {'type': 'linear', 'factor': 3}}", 500, 3},
        {"{'rope_scaling': {'type': 'linear', 'rope_type': 'linear', 'factor': 3}, 'rope_theta': 7}", 7, 3},
        {"{'rope_parameters': {'rope_type': 'linear', 'factor': 3}}", 500, 3},
        {"{'rope_parameters': {'rope_type': 'default', 'rope_theta': 7}}", 7, 1},
    };
    for (size_t layout = 0; layout < G_N_ELEMENTS(LAYOUTS); layout++) {
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
            ModelConfig config = loaded(LAYOUTS[layout], cases[i].overrides);
            assert_true(config.ropes[0].theta == cases[i].theta && config.ropes[0].factor == cases[i].factor);
            assert_true(config.rope_count == 1 ||
                        (config.ropes[1].theta == 1e4 && config.ropes[1].factor == 1));
        }
        const char *longer = "{'max_position_embeddings': 999999, 'rope_scaling': null}";
        assert_int_equal(loaded(LAYOUTS[layout], longer).max_positions, 999999);
    }
    assert_true(loaded(LAYOUTS[3], "{'rope_local_base_freq': 9}").ropes[1].theta == 9);
    assert_true(loaded(MODEL("llama", "'dtype': 'bfloat16'"), "{'torch_dtype': 'float16'}").stored_float16);
    const char *sliding = "{'use_sliding_window': true, 'sliding_window': 9, 'max_window_layers': 1}";
    assert_int_equal(loaded(LAYOUTS[1], sliding).layer[1].window, 9);
}

static void assert_refused(const char *file, const char *overrides, const char *message) {
    ModelConfig config;
    GError *error = NULL;
    if (load(&config, file, overrides, &error))
        fail_msg("%s was accepted with %s", file, overrides ? overrides : "no overrides");
    assert_contains(error->message, overrides ? "config.json, with the job's config: " : "config.json: ");
    g_autofree char *expected = g_strdelimit(g_strdup(message), "'", '"');
    assert_error_contains(&error, expected);
}

static void an_override_that_would_have_no_effect_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{'rope_thetta': 7}", "'rope_thetta' would have no effect"},
        {"{'rope_theta': 7, 'attention_dropout': 0.1}", "'attention_dropout' would have no effect"},
        {"{'sliding_window': 64}", "'sliding_window' would have no effect"},
        {"{'rope_local_base_freq': 7}", "'rope_local_base_freq' would have no effect"},
        {"{'rope_scaling': {" TIMES_2 ", 'beta_fast': 8}}", "'beta_fast' would have no effect"},
        {"{'rope_scaling': {'rope_type': 'default', 'factor': 8}}", "'factor' would have no effect"},
        {"{'rope_theta': 7, 'rope_parameters': {'rope_theta': 8}}", "'rope_theta' would have no effect"},
        {"{'rope_theta': 'high'}", "'rope_theta' is 'high': expected a positive number"},
    };
    for (size_t layout = 0; layout < 2; layout++)
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
            assert_refused(LAYOUTS[layout], cases[i][0], cases[i][1]);
}

static void qwen_names_the_setting_that_keeps_its_windows_off(void **state) {
    (void)state;
    static const char plain[] = MODEL("qwen2", "'max_window_layers': 2"),
                      listed[] = MODEL("qwen3", "'layer_types': ['full_attention', 'full_attention']");
    assert_refused(plain, "{'use_sliding_window': true}", "'max_window_layers' is 2: only the layers after");
    assert_refused(plain, "{'use_sliding_window': true, 'sliding_window': 9}", "'max_window_layers' is 2");
    assert_refused(MODEL("qwen3", "'sliding_window': null"), "{'use_sliding_window': true}", "needs a size");
    assert_refused(listed, "{'use_sliding_window': true, 'max_window_layers': 0}",
                   "it decides which layers slide");
    const char *unlisted = "{'use_sliding_window': true, 'max_window_layers': 0, 'layer_types': null}";
    assert_int_equal(loaded(listed, unlisted).layer[0].window, 4096);
    assert_int_equal(loaded(MODEL("qwen2", "'use_sliding_window': true"), NULL).layer[1].window, 0);
}

#define QUANTISED(method, keys) "{'quantization_config': {'quant_method': '" method "', 'bits': 4, " keys "}}"

static void a_jobs_quantisation_settings_must_be_read(void **state) {
    (void)state;
    assert_refused(LAYOUTS[0], QUANTISED("gptq", "'groupsize': 32"), "'groupsize' would have no effect");
    assert_refused(LAYOUTS[0], QUANTISED("awq", "'desc_act': true"), "'desc_act' would have no effect");
    const char *gptq = QUANTISED(
        "gptq", "'group_size': 32, 'desc_act': true, 'lm_head': false, 'format': 'gptq', "
                "'meta': {'quantizer': ['gptqmodel']}, 'dynamic': {'-:x': {}}, 'pack_dtype': 'int32', "
                "'modules_in_block_to_quantize': [['mlp.up_proj']]");
    assert_int_equal(loaded(LAYOUTS[0], gptq).quant.group_size, 32);
    const char *awq = QUANTISED(
        "awq",
        "'version': 'gemm', 'backend': 'autoawq', 'zero_point': true, 'modules_to_not_convert': ['mlp']");
    assert_int_equal(loaded(LAYOUTS[0], awq).quant.method, QUANT_AWQ);
}

static void what_a_family_lacks_is_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {MODEL("qwen3_moe", "'auto_map': {}"),
         "'model_type' is 'qwen3_moe': the types that are implemented are"},
        {MODEL("qwen2", "'mlp_bias': true"), "'mlp_bias' is true: this is not implemented for qwen2"},
        {MODEL("llama", "'attention_bias': 'no'"), "expected true or false"},
        {MODEL("qwen3", "'layer_types': ['full_attention', 'linear_attention']"), "is 'linear_attention'"},
        {MODEL("qwen3", "'layer_types': ['full_attention']"), "num_hidden_layers items"},
        {MODEL("qwen3", "'layer_types': ['full_attention', 'sliding_attention']"), "'use_sliding_window'"},
        {MODEL("llama", "'layer_types': ['full_attention', 'sliding_attention']"),
         "not implemented for llama"},
        {MODEL("qwen3", "'rope_parameters': {'full_attention': {}, 'sliding_attention': {}}"), "for qwen3"},
        {MODEL("gemma2", "'sliding_window': null"),
         "'sliding_window' is null, but layer 0 of this gemma2 model slides"},
        {MODEL("qwen2", "'use_sliding_window': true, 'max_window_layers': -1"), "0 or more"},
        {MODEL("gemma2", "'hidden_activation': 'gelu'"), "'hidden_activation' is 'gelu'"},
        {MODEL("gemma2", "'attn_logit_softcapping': 0"), "from 1 to 500, or null"},
        {MODEL("gemma3_text", "'attn_logit_softcapping': 50"), "not implemented for gemma3_text"},
        {MODEL("gemma3_text", "'use_bidirectional_attention': true"), "use_bidirectional_attention"},
        {MODEL("gemma3_text", "'architectures': ['Gemma3TextModel']"), "only causal language models"},
        {"{'model_type': 'gemma3', 'text_config': 3}", "'text_config' is 3"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(configs_are_read_as_transformers_reads_them),
        cmocka_unit_test(overrides_win_in_every_layout),
        cmocka_unit_test(an_override_that_would_have_no_effect_is_refused),
        cmocka_unit_test(qwen_names_the_setting_that_keeps_its_windows_off),
        cmocka_unit_test(a_jobs_quantisation_settings_must_be_read),
        cmocka_unit_test(what_a_family_lacks_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
