#include "common/model/quant_config.h"

#include <string.h>

enum { MAX_GROUP_SIZE = 1 << 20, USUAL_GROUP_SIZE = 128 };

static bool is_word(const Json *value, const char *word) {
    return json_string(value) && g_ascii_strcasecmp(json_string(value), word) == 0;
}

// The first of two names for one setting that is given.
static const char *either_key(const Json *settings, const char *key, const char *other) {
    return json_get(settings, key) || !json_get(settings, other) ? key : other;
}

static bool read_flag(ConfigReader *reader, const Json *settings, const char *key, bool preset) {
    const Json *value = json_get(settings, key);
    if (value && json_kind(value) != JSON_BOOL)
        reader_refuse(reader, key, value, "expected true or false");
    return json_flag(value, preset);
}

static const Json *read_mapping(ConfigReader *reader, const Json *settings, const char *key) {
    const Json *value = json_get(settings, key);
    if (value && json_kind(value) != JSON_OBJECT)
        reader_refuse(reader, key, value, "expected a mapping");
    return value;
}

// Its writer takes one from each zero within the code's bits, so a zero of 0 is stored as the highest code.
static bool is_from_gptqmodel(ConfigReader *reader, const Json *settings) {
    g_autofree char *writers = json_format(json_get(read_mapping(reader, settings, "meta"), "quantizer"));
    return strstr(writers, "gptqmodel") != NULL;
}

static void read_gptq(ConfigReader *reader, const Json *settings, QuantConfig *config) {
    const char *key = either_key(settings, "checkpoint_format", "format");
    const Json *format = json_get(settings, key), *bits = json_get(settings, "bits");
    if (format && !is_word(format, "gptq") && !is_word(format, "gptq_v2"))
        reader_refuse(reader, key, format, "only the gptq and gptq_v2 formats are implemented");
    if (read_flag(reader, settings, "is_marlin_format", false))
        reader_refuse(reader, "is_marlin_format", json_get(settings, "is_marlin_format"),
                      "only the gptq and gptq_v2 formats are implemented");
    config->bits = json_number(bits, 0) == 8 ? 8 : 4;
    if (json_number(bits, 0) != config->bits)
        reader_refuse(reader, "bits", bits, "only 4-bit and 8-bit GPTQ are implemented");
    config->act_order = read_flag(reader, settings, "desc_act", false);
    config->zero_offset = !is_word(format, "gptq_v2");
    config->zeros_wrap = is_from_gptqmodel(reader, settings);
}

static void read_awq(ConfigReader *reader, const Json *settings, QuantConfig *config) {
    static const char *const layout_keys[] = {"version", "format", "checkpoint_format"};
    for (size_t i = 0; i < G_N_ELEMENTS(layout_keys); i++) {
        const Json *layout = json_get(settings, layout_keys[i]);
        if (layout && !is_word(layout, "gemm"))
            reader_refuse(reader, layout_keys[i], layout, "only AWQ's gemm layout is implemented");
    }
    const Json *bits = json_get(settings, "bits"), *backend = json_get(settings, "backend");
    if (is_word(backend, "llm-awq") || (backend && !json_string(backend)))
        reader_refuse(reader, "backend", backend, "only AWQ's gemm layout is implemented");
    if (bits && json_number(bits, 0) != 4)
        reader_refuse(reader, "bits", bits, "only 4-bit AWQ is implemented");
    if (!read_flag(reader, settings, "zero_point", true))
        reader_refuse(reader, "zero_point", json_get(settings, "zero_point"),
                      "only AWQ with zero points is implemented");
    config->method = QUANT_AWQ;
    config->bits = 4;
}

static void refuse_extensions(ConfigReader *reader, const Json *settings) {
    const Json *words = json_get(settings, "pack_dtype");
    if (words && !is_word(words, "int32"))
        reader_refuse(reader, "pack_dtype", words, "only int32 is implemented");
    static const char *const features[] = {"adapter", "rotation"};
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        if (json_get(settings, features[i]))
            reader_refuse(reader, features[i], json_get(settings, features[i]), "this is not implemented");
}

// `names` is a name, or lists of them to any depth. Each is followed by `ending` and a bar.
static void append_names(ConfigReader *reader, GString *pattern, const char *key, const Json *names,
                         const char *ending) {
    if (json_string(names)) {
        g_autofree char *escaped = g_regex_escape_string(json_string(names), -1);
        g_string_append_printf(pattern, "%s%s|", escaped, ending);
    } else if (names && json_kind(names) != JSON_ARRAY) {
        reader_refuse(reader, key, names, "expected the names of modules");
    }
    for (size_t i = 0; json_kind(names) == JSON_ARRAY && i < json_length(names); i++)
        append_names(reader, pattern, key, json_at(names, i), ending);
}

static const char *read_plain_modules(ConfigReader *reader, const Json *settings) {
    static const char plain_key[] = "modules_to_not_convert", chosen_key[] = "modules_in_block_to_quantize";
    g_autoptr(GString) choices = g_string_new(NULL);
    append_names(reader, choices, plain_key, json_get(settings, plain_key), "");
    const Json *chosen = json_get(settings, chosen_key), *rules = read_mapping(reader, settings, "dynamic");
    if (json_length(chosen)) {
        g_string_append(choices, "\\.layers\\.\\d+\\.(?!");
        append_names(reader, choices, chosen_key, chosen, "$");
        g_string_append(choices, "$)|");
    }
    for (JsonMember rule = json_first(rules); rule.key; rule = json_next(rule)) {
        if (g_str_has_prefix(rule.key, "-:"))
            g_string_append_printf(choices, "^(?:%s)|", rule.key + 2);
        else if (json_length(rule.value))
            reader_refuse(reader, "dynamic", rules,
                          "only rules that leave modules out (\"-:\") are implemented");
    }
    if (!choices->len)
        return NULL;
    g_autofree char *pattern = g_strconcat("(*LIMIT_MATCH=100000)", choices->str, "(*FAIL)", NULL);
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    const char *key = either_key(settings, "dynamic", plain_key);
    if (!regex)
        reader_refuse(reader, key, json_get(settings, key),
                      "a pattern is not valid, or the list is too long");
    return g_intern_string(pattern);
}

// AutoGPTQ's own file need not name its method, and has another preset for the group size.
static QuantConfig read_settings(ConfigReader *reader, const Json *settings, bool own_file) {
    QuantConfig config = {0};
    const Json *method = json_get(settings, "quant_method");
    if (is_word(method, "awq") || (own_file && !method && json_get(settings, "version")))
        read_awq(reader, settings, &config);
    else if (is_word(method, "gptq") || (own_file && !method))
        read_gptq(reader, settings, &config);
    else
        reader_refuse(reader, "quant_method", method, "only gptq and awq are implemented");
    refuse_extensions(reader, settings);
    if (json_number(json_get(settings, "group_size"), 0) != -1)
        config.group_size =
            reader_size(reader, settings, "group_size", own_file ? 0 : USUAL_GROUP_SIZE, MAX_GROUP_SIZE);
    config.head = read_flag(reader, settings, "lm_head", false);
    config.plain_modules = read_plain_modules(reader, settings);
    return config;
}

QuantConfig quant_config_read(ConfigReader *reader, const Json *root, const char *folder) {
    const Json *settings = read_mapping(reader, root, "quantization_config");
    if (settings)
        return read_settings(reader, settings, false);
    g_autofree char *path = g_build_filename(folder, "quantize_config.json", NULL);
    if (reader->error || !g_file_test(path, G_FILE_TEST_EXISTS))
        return (QuantConfig){0};
    ConfigReader own = {.path = path};
    g_autoptr(Json) file = json_load(path, &own.error);
    QuantConfig config = read_settings(&own, file, true);
    reader->error = own.error;
    return config;
}

QuantName quant_config_name(const QuantConfig *config) {
    QuantName name;
    g_autofree char *groups =
        config->group_size ? g_strdup_printf("groups of %d", config->group_size) : g_strdup("one group");
    g_snprintf(name.text, sizeof name.text, "%d-bit %s, %s%s", config->bits,
               config->method == QUANT_AWQ ? "AWQ" : "GPTQ", groups, config->act_order ? ", act-order" : "");
    return name;
}

bool quant_config_covers(const QuantConfig *config, const char *module) {
    bool eligible = g_str_has_suffix(module, "lm_head") ? config->head : strstr(module, ".layers.") != NULL;
    return config->bits && eligible &&
           !(config->plain_modules && g_regex_match_simple(config->plain_modules, module, 0, 0));
}
