#include "common/model/quant_config.h"
#include "tests/support/support.h"

#define GPTQ "\"quant_method\": \"gptq\", \"bits\": 4, "
#define AWQ "\"quant_method\": \"awq\", "

static QuantConfig read_with(const char *settings, GError **error) {
    g_autofree char *text = g_strdup_printf("{\"quantization_config\": {%s}}", settings);
    g_autoptr(Json) root = json_parse(text, strlen(text), "config.json", 1, NULL);
    assert_non_null(root);
    ConfigReader reader = {.path = "config.json"};
    QuantConfig config = quant_config_read(&reader, root, "nowhere");
    if (!error)
        assert_no_error(reader.error);
    else
        *error = reader.error;
    return config;
}

static void each_writer_has_its_conventions(void **state) {
    (void)state;
    QuantConfig config = read_with(GPTQ "\"sym\": true", NULL);
    assert_true(config.group_size == 128 && config.zero_offset == 1 && !config.zeros_wrap &&
                !config.act_order);
    config = read_with(GPTQ "\"group_size\": -1, \"format\": \"GPTQ_V2\"", NULL);
    assert_true(config.group_size == 0 && config.zero_offset == 0);
    config = read_with(GPTQ "\"meta\": {\"quantizer\": [\"optimum:1.24\", \"gptqmodel:2.0\"]}", NULL);
    assert_true(config.zero_offset == 1 && config.zeros_wrap);
    config = read_with(AWQ "\"version\": \"GEMM\", \"modules_to_not_convert\": null", NULL);
    assert_true(config.method == QUANT_AWQ && config.bits == 4 && config.zero_offset == 0);

    g_autofree char *path = scratch_file("own/quantize_config.json", "{\"bits\": 8, \"desc_act\": true}");
    g_autofree char *folder = g_path_get_dirname(path);
    config = quant_config_read(&(ConfigReader){.path = "config.json"}, NULL, folder);
    assert_true(config.method == QUANT_GPTQ && config.bits == 8 && config.group_size == 0 &&
                config.act_order);
}

static void modules_are_left_out_in_three_ways(void **state) {
    (void)state;
    static const char *const ways[] = {
        AWQ "\"modules_to_not_convert\": [\"visual\", \"k_proj\"]",
        GPTQ "\"modules_in_block_to_quantize\": [[\"self_attn.q_proj\"], [\"mlp.up_proj\"]]",
        GPTQ "\"dynamic\": {\"-:.*\\\\.k_proj\": {}}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        QuantConfig config = read_with(ways[i], NULL);
        assert_true(quant_config_covers(&config, "model.layers.12.self_attn.q_proj"));
        assert_false(quant_config_covers(&config, "model.layers.12.self_attn.k_proj"));
        assert_false(quant_config_covers(&config, "model.embed_tokens"));
        assert_false(quant_config_covers(&config, "lm_head"));
    }
}

static void anything_else_is_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\"quant_method\": \"bitsandbytes\"", "\"quant_method\" is \"bitsandbytes\""},
        {"\"quant_method\": \"gptq\"", "\"bits\" is missing"},
        {GPTQ "\"bits\": 3", "\"bits\" is 3"},
        {GPTQ "\"group_size\": 0", "\"group_size\" is 0"},
        {GPTQ "\"checkpoint_format\": \"marlin\"", "\"checkpoint_format\" is \"marlin\""},
        {GPTQ "\"is_marlin_format\": true", "is_marlin_format"},
        {GPTQ "\"pack_dtype\": \"int16\"", "int16"},
        {GPTQ "\"desc_act\": \"yes\"", "expected true or false"},
        {GPTQ "\"rotation\": \"hadamard\"", "hadamard"},
        {GPTQ "\"dynamic\": {\"+:.*\": {\"bits\": 8}}", "only rules that leave modules out"},
        {GPTQ "\"dynamic\": {\"-:(\": {}}", "a pattern is not valid"},
        {AWQ "\"bits\": 8", "only 4-bit AWQ"},
        {AWQ "\"version\": \"gemv\"", "\"version\" is \"gemv\""},
        {AWQ "\"backend\": \"llm-awq\"", "llm-awq"},
        {AWQ "\"zero_point\": false", "zero_point"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        read_with(cases[i][0], &error);
        assert_error_contains(&error, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_writer_has_its_conventions),
        cmocka_unit_test(modules_are_left_out_in_three_ways),
        cmocka_unit_test(anything_else_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
