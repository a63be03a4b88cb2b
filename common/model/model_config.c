#include "common/model/model_config.h"

#include "common/model/architecture.h"
#include "common/model/config_layout.h"

#include <math.h>
#include <string.h>

static void add_eos_id(ConfigReader *reader, ModelConfig *config, const Json *value) {
    int64_t id = json_int(value, -1);
    for (int i = 0; i < config->eos_count; i++)
        if (config->eos_ids[i] == id)
            return;
    if (id < 0 || id > INT32_MAX || config->eos_count == MODEL_MAX_EOS_IDS)
        reader_refuse(reader, "eos_token_id", value, "expected a token id, or a list of at most 32");
    else
        config->eos_ids[config->eos_count++] = (int32_t)id;
}

static void read_eos_ids(ConfigReader *reader, const Json *root, ModelConfig *config) {
    const Json *ids = json_get(root, "eos_token_id");
    if (json_kind(ids) == JSON_ARRAY)
        for (size_t i = 0; i < json_length(ids); i++)
            add_eos_id(reader, config, json_at(ids, i));
    else if (ids)
        add_eos_id(reader, config, ids);
}

// `neutral` is the number that turns the setting off.
static bool is_in_force(const Json *value, double neutral) {
    if (json_is_number(value))
        return json_number(value, 0) != neutral;
    return json_kind(value) == JSON_BOOL ? json_flag(value, false) : json_length(value) > 0;
}

static void list_unapplied(const Json *generation, ModelConfig *config) {
    static const struct {
        const char *key;
        double neutral;
    } settings[] = {{"repetition_penalty", 1},    {"encoder_repetition_penalty", 1},
                    {"no_repeat_ngram_size", 0},  {"encoder_no_repeat_ngram_size", 0},
                    {"bad_words_ids", NAN},       {"force_words_ids", NAN},
                    {"suppress_tokens", NAN},     {"begin_suppress_tokens", NAN},
                    {"sequence_bias", NAN},       {"min_length", 0},
                    {"min_new_tokens", 0},        {"forced_bos_token_id", NAN},
                    {"forced_eos_token_id", NAN}, {"exponential_decay_length_penalty", NAN},
                    {"stop_strings", NAN},        {"num_beams", 1},
                    {"penalty_alpha", 0},         {"dola_layers", NAN},
                    {"guidance_scale", 1},        {"token_healing", NAN},
                    {"watermarking_config", NAN}};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (!is_in_force(json_get(generation, settings[i].key), settings[i].neutral))
            continue;
        g_strlcat(config->unapplied, *config->unapplied ? ", " : "", sizeof config->unapplied);
        g_strlcat(config->unapplied, settings[i].key, sizeof config->unapplied);
    }
}

typedef struct {
    const char *folder;
    const Json *file, *overrides;
} Sources;

static void read_settings(ConfigReader *reader, Sources sources, ModelConfig *config) {
    g_autoptr(Json) settings = config_flatten(sources.file, sources.overrides);
    *config = (ModelConfig){0};
    const Json *text = json_get(sources.file, "text_config");
    if (text && json_kind(text) != JSON_OBJECT)
        reader_refuse(reader, "text_config", text, "expected a mapping");
    g_autoptr(Json) own = config_flatten(sources.file, NULL),
                    changes = config_flatten(NULL, sources.overrides);
    architecture_read(reader, settings, own, changes, config);
    // A job's null turns quantize_config.json off too.
    if (!json_has(changes, "quantization_config") || json_get(changes, "quantization_config"))
        config->quant = quant_config_read(reader, settings, sources.folder);
    const Json *dtype = json_get(settings, "dtype");
    if (json_kind(dtype) == JSON_ARRAY)
        reader_refuse(reader, "dtype", dtype, "expected the name of a type");
    config->stored_float16 = json_string_is(dtype, "float16");
    config->stored_bytes = config->stored_float16 || json_string_is(dtype, "bfloat16") ? 2 : 4;
    read_eos_ids(reader, settings, config);
}

// No setting takes a list of mappings, so one that is accepted in a member's place shows that nothing reads
// it.
static bool is_read(Sources sources, Json *object, JsonMember member) {
    Json *value = json_ref(member.value);
    json_append(json_set(object, member.key, json_new_array()), json_new_object());
    ConfigReader reader = {.path = ""};
    ModelConfig config;
    read_settings(&reader, sources, &config);
    json_set(object, member.key, value);
    g_autoptr(GError) refusal = reader.error;
    return refusal != NULL;
}

// Model cards often give the type of RoPE under its old name too.
static bool repeats_type(const Json *object, JsonMember member) {
    const char *type = json_string(json_get(object, "rope_type"));
    return type && strcmp(member.key, "type") == 0 && json_string_is(member.value, type);
}

static bool holds_settings(Sources sources, const Json *object, const char *key) {
    if (object == sources.overrides)
        return g_str_has_prefix(key, "rope_") || strcmp(key, "quantization_config") == 0;
    return object != json_get(sources.overrides, "quantization_config");
}

// `object` is the overrides, or a mapping of settings within them.
static void refuse_unread(ConfigReader *reader, Sources sources, Json *object) {
    for (JsonMember member = json_first(object); member.key && !reader->error; member = json_next(member)) {
        if (!repeats_type(object, member) && !is_read(sources, object, member))
            bad_input(
                &reader->error,
                "%s: \"%.100s\" would have no effect, since this model does not read it; check its spelling "
                "and the settings that turn it on, or remove it",
                reader->path, member.key);
        else if (holds_settings(sources, object, member.key))
            refuse_unread(reader, sources, member.value);
    }
}

static void read_generation(ConfigReader *reader, const char *folder, ModelConfig *config) {
    g_autofree char *path = g_build_filename(folder, "generation_config.json", NULL);
    if (reader->error || !g_file_test(path, G_FILE_TEST_EXISTS))
        return;
    ConfigReader own = {.path = path};
    g_autoptr(Json) generation = json_load(path, &own.error);
    read_eos_ids(&own, generation, config);
    list_unapplied(generation, config);
    reader->error = own.error;
}

bool model_config_load(ModelConfig *config, const char *folder, const char *overrides, GError **error) {
    g_autofree char *path = g_build_filename(folder, "config.json", NULL);
    g_autoptr(Json) file = json_load(path, error);
    if (!file)
        return false;
    ConfigReader reader = {.path = path};
    g_autoptr(Json) changes =
        overrides ? json_parse(overrides, strlen(overrides), "config", 1, &reader.error) : NULL;
    g_autofree char *both = g_strdup_printf("%s, with the job's config", path);
    if (json_length(changes))
        reader.path = both;
    Sources sources = {folder, file, changes};
    read_settings(&reader, sources, config);
    refuse_unread(&reader, sources, changes);
    read_generation(&reader, folder, config);
    if (!reader.error)
        return true;
    g_propagate_error(error, reader.error);
    return false;
}
