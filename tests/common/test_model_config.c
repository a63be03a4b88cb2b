#include "common/model/model_config.h"
#include "tests/support/support.h"

// Later keys replace earlier ones.
static bool load(ModelConfig *config, const char *extra, GError **error) {
    g_autofree char *text = g_strdup_printf(
        "{\"model_type\": \"llama\", \"num_hidden_layers\": 2, \"hidden_size\": 256, \"vocab_size\": 99,"
        " \"intermediate_size\": 512, \"num_attention_heads\": 16, %s}",
        extra);
    g_autofree char *path = scratch_file("model/config.json", text), *folder = g_path_get_dirname(path);
    return model_config_load(config, folder, NULL, error);
}

static void absent_keys_take_the_defaults_of_transformers(void **state) {
    (void)state;
    ModelConfig config;
    assert_true(load(&config, "\"sliding_window\": 8", NULL));
    assert_true(config.kv_heads == 16 && config.head_size == 16 && config.max_positions == 2048);
    assert_true(config.ropes[0].theta == 10000 && !config.layer[0].window && !config.tied_embeddings);
    assert_true(load(&config, "\"model_type\": \"mistral\"", NULL));
    assert_true(config.kv_heads == 8 && config.layer[0].window == 4096 && config.max_positions == 131072);
    assert_true(load(&config, "\"model_type\": \"mistral\", \"sliding_window\": null", NULL));
    assert_int_equal(config.layer[0].window, 0);
}

static void both_rope_layouts_agree(void **state) {
    (void)state;
    static const char *const layouts[] = {
        "\"rope_theta\": 5e5, \"rope_scaling\": {\"type\": \"linear\", \"factor\": 4}",
        "\"rope_parameters\": {\"rope_type\": \"linear\", \"factor\": 4.0, \"rope_theta\": 500000}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        ModelConfig config;
        assert_true(load(&config, layouts[i], NULL));
        assert_true(config.ropes[0].type == ROPE_LINEAR && config.ropes[0].theta == 5e5 &&
                    config.ropes[0].factor == 4);
    }
}

static void what_is_not_implemented_is_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\"model_type\": \"gpt2\"", "\"model_type\" is \"gpt2\""},
        {"\"architectures\": [\"LlamaForSequenceClassification\"]", "LlamaForSequenceClassification"},
        {"\"hidden_act\": \"gelu\"", "gelu"},
        {"\"model_type\": \"mistral\", \"attention_bias\": true", "attention_bias"},
        {"\"quantization_config\": {\"bits\": 4}", "quant_method"},
        {"\"rope_scaling\": {\"rope_type\": \"axial\", \"factor\": 4}", "axial"},
        {"\"rope_scaling\": {\"rope_type\": \"linear\"}", "\"factor\" is missing"},
        {"\"rope_scaling\": {\"factor\": 4}", "a factor needs a \"rope_type\""},
        {"\"partial_rotary_factor\": 0.5", "partial_rotary_factor"},
        {"\"num_key_value_heads\": 3", "must divide"},
        {"\"head_dim\": 512", "head size is 512"},
        {"\"hidden_size\": \"256\"", "\"hidden_size\" is \"256\": expected a whole number"},
        {"\"eos_token_id\": [1, \"x\"]", "eos_token_id"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        ModelConfig config;
        GError *error = NULL;
        assert_false(load(&config, cases[i][0], &error));
        assert_contains(error->message, "config.json");
        assert_error_contains(&error, cases[i][1]);
    }
}

static void end_ids_come_from_both_files(void **state) {
    (void)state;
    g_free(scratch_file("model/generation_config.json", "{\"eos_token_id\": [2, 7]}"));
    ModelConfig config;
    assert_true(load(&config, "\"eos_token_id\": 7", NULL));
    assert_true(config.eos_count == 2 && config.eos_ids[0] == 7 && config.eos_ids[1] == 2);
}

static void only_generation_settings_in_force_are_listed(void **state) {
    (void)state;
    g_free(scratch_file("model/generation_config.json",
                        "{\"repetition_penalty\": 1.0, \"num_beams\": 1, \"min_length\": 0, \"top_k\": 20, "
                        "\"suppress_tokens\": [], \"sequence_bias\": null, \"token_healing\": false, "
                        "\"bad_words_ids\": [[3]], \"forced_bos_token_id\": 0}"));
    ModelConfig config;
    assert_true(load(&config, "\"eos_token_id\": 7", NULL));
    assert_string_equal(config.unapplied, "bad_words_ids, forced_bos_token_id");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_keys_take_the_defaults_of_transformers),
        cmocka_unit_test(both_rope_layouts_agree),
        cmocka_unit_test(what_is_not_implemented_is_refused_by_name),
        cmocka_unit_test(end_ids_come_from_both_files),
        cmocka_unit_test(only_generation_settings_in_force_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
