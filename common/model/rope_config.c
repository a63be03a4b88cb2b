#include "common/model/rope_config.h"

#include "common/model/family.h"

#include <limits.h>
#include <math.h>

enum { MAX_POSITIONS = INT_MAX / 2, PHI_ORIGINAL_POSITIONS = 4096 };

#define LENGTH_KEY "max_position_embeddings"
#define ORIGINAL_KEY "original_max_position_embeddings"
#define REACH_KEY "max_sequence_length"

static const char *const TYPE_NAMES[] = {
    [ROPE_DEFAULT] = "default", [ROPE_LINEAR] = "linear", [ROPE_DYNAMIC] = "dynamic",
    [ROPE_YARN] = "yarn",       [ROPE_LLAMA3] = "llama3", [ROPE_LONGROPE] = "longrope"};

const char *rope_type_name(RopeType type) {
    return TYPE_NAMES[type];
}

static bool has_phi_rope(const RopeSource *source) {
    return family_has(json_get(source->root, "model_type"), HAS_PHI_ROPE);
}

static const char *type_key(const Json *settings) {
    return json_has(settings, "rope_type") ? "rope_type" : "type";
}

static RopeType read_type(ConfigReader *reader, const RopeSource *source) {
    const Json *settings = source->settings;
    const char *key = type_key(settings);
    const Json *type = json_get(settings, key);
    // The first Phi-3 files had other names for LongRoPE.
    if (has_phi_rope(source) && (json_string_is(type, "su") || json_string_is(type, "yarn"))) {
        if (!json_get(settings, "short_factor") && !json_get(settings, "long_factor"))
            reader_refuse(reader, key, type,
                          "in a phi3 model that is an old name for longrope, which needs a short_factor and "
                          "a long_factor");
        return ROPE_LONGROPE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(TYPE_NAMES); i++)
        if (json_string_is(type, TYPE_NAMES[i]))
            return (RopeType)i;
    if (type)
        reader_refuse(reader, key, type,
                      "the RoPE types implemented are default, linear, dynamic, yarn, llama3 and longrope");
    else if (json_number(json_get(settings, "factor"), 1) != 1 || json_get(settings, "long_factor"))
        reader_refuse(reader, source->key, settings, "a factor needs a \"rope_type\", such as \"linear\"");
    return ROPE_DEFAULT;
}

static int read_pairs(ConfigReader *reader, const RopeSource *source) {
    static const char key[] = "partial_rotary_factor";
    const Json *holder = json_get(source->settings, key) ? source->settings : source->root;
    double share = reader_positive(reader, holder, key, 1), channels = floor(source->head_size * share);
    if (share != 1 && !has_phi_rope(source))
        reader_refuse(reader, key, json_get(holder, key), "only phi3 models rotate a part of each head");
    if (share <= 1 && channels >= 2 && channels <= 2 * ROPE_MAX_PAIRS && fmod(channels, 2) == 0)
        return (int)channels / 2;
    reader_refuse(reader, key, json_get(holder, key), "it must leave an even number of a head's channels");
    return 1;
}

// As in transformers, the top level goes before the settings, and a Phi model always has a value there.
static int read_original_positions(ConfigReader *reader, const RopeSource *source) {
    if (has_phi_rope(source) || json_get(source->root, ORIGINAL_KEY))
        return reader_size(reader, source->root, ORIGINAL_KEY, PHI_ORIGINAL_POSITIONS, MAX_POSITIONS);
    return reader_size(reader, source->settings, ORIGINAL_KEY, source->max_positions, MAX_POSITIONS);
}

static bool gives_original(const RopeSource *source) {
    return has_phi_rope(source) || json_get(source->root, ORIGINAL_KEY) ||
           json_get(source->settings, ORIGINAL_KEY);
}

// transformers takes a 0 for an absent key.
static double read_unless_zero(ConfigReader *reader, const Json *settings, const char *key, double preset) {
    const Json *value = json_get(settings, key);
    return !value || json_number(value, 1) == 0 ? preset : reader_positive(reader, settings, key, REQUIRED);
}

static double yarn_amplitude(double factor, double weight) {
    return factor <= 1 ? 1 : 0.1 * weight * log(factor) + 1;
}

static void read_yarn(ConfigReader *reader, const RopeSource *source, RopeConfig *rope) {
    const Json *settings = source->settings, *truncate = json_get(settings, "truncate");
    double implied = (double)source->max_positions / rope->original_positions;
    rope->factor = reader_positive(reader, settings, "factor", implied == 1 ? REQUIRED : implied);
    rope->beta_fast = read_unless_zero(reader, settings, "beta_fast", 32);
    rope->beta_slow = read_unless_zero(reader, settings, "beta_slow", 1);
    rope->truncate = json_flag(truncate, !json_has(settings, "truncate"));
    if (truncate && json_kind(truncate) != JSON_BOOL)
        reader_refuse(reader, "truncate", truncate, "expected true or false");
    if (rope->theta <= 1)
        reader_refuse(reader, source->key, settings, "yarn needs a rope_theta above 1");
    double above = read_unless_zero(reader, settings, "mscale", 0),
           below = read_unless_zero(reader, settings, "mscale_all_dim", 0);
    double usual = above > 0 && below > 0
                       ? yarn_amplitude(rope->factor, above) / yarn_amplitude(rope->factor, below)
                       : yarn_amplitude(rope->factor, 1);
    rope->amplitude = reader_positive(reader, settings, "attention_factor", usual);
}

static void read_factors(ConfigReader *reader, const Json *settings, const char *key, float *out, int pairs) {
    const Json *list = json_get(settings, key);
    bool sound = json_kind(list) == JSON_ARRAY && json_length(list) == (size_t)pairs;
    for (int i = 0; sound && i < pairs; i++) {
        out[i] = (float)json_number(json_at(list, i), 0);
        sound = out[i] > 0 && isfinite(out[i]);
    }
    g_autofree char *cause =
        g_strdup_printf("expected a list of %d positive numbers, one for each rotated pair", pairs);
    if (!sound)
        reader_refuse(reader, key, list, cause);
}

static void read_longrope(ConfigReader *reader, const RopeSource *source, RopeConfig *rope) {
    const Json *settings = source->settings;
    read_factors(reader, settings, "short_factor", rope->short_factors, rope->pairs);
    read_factors(reader, settings, "long_factor", rope->long_factors, rope->pairs);
    rope->factor =
        reader_positive(reader, settings, "factor", (double)source->max_positions / rope->original_positions);
    double usual = rope->factor <= 1 ? 1 : sqrt(1 + log(rope->factor) / log(rope->original_positions));
    rope->amplitude = reader_positive(reader, settings, "attention_factor", usual);
    rope->rereads = has_phi_rope(source);
}

static void read_scaling(ConfigReader *reader, const RopeSource *source, RopeConfig *rope) {
    const Json *settings = source->settings;
    rope->original_positions =
        rope->type == ROPE_DYNAMIC ? source->max_positions : read_original_positions(reader, source);
    if (rope->type == ROPE_YARN)
        read_yarn(reader, source, rope);
    else if (rope->type == ROPE_LONGROPE)
        read_longrope(reader, source, rope);
    else
        rope->factor = reader_positive(reader, settings, "factor", REQUIRED);
    if (rope->type == ROPE_LLAMA3) {
        rope->low_freq_factor = reader_positive(reader, settings, "low_freq_factor", REQUIRED);
        rope->high_freq_factor = reader_positive(reader, settings, "high_freq_factor", REQUIRED);
    }
    if (rope->type == ROPE_DYNAMIC && rope->pairs == 1)
        reader_refuse(reader, source->key, settings, "dynamic needs more than two rotated channels");
}

static bool job_gives(const RopeSource *source, const char *key) {
    return json_get(source->changes, key) != NULL;
}

static bool follows_length(const RopeSource *source, const RopeConfig *rope) {
    if (rope->type == ROPE_DEFAULT || rope->type == ROPE_LINEAR || !job_gives(source, LENGTH_KEY) ||
        json_number(json_get(source->own, LENGTH_KEY), 0) == source->max_positions)
        return false;
    bool implies_factor = !json_get(source->settings, "factor") &&
                          (rope->type == ROPE_YARN || !json_get(source->settings, "attention_factor"));
    return rope->type == ROPE_DYNAMIC || !gives_original(source) || implies_factor;
}

// The length that a job's linear factor multiplies. It replaces the file's own, and does not add to it.
static double unstretched_length(const RopeSource *source) {
    const Json *scaling = json_get(source->own, "rope_scaling");
    double factor = json_number(json_get(scaling, "factor"), 1);
    if (!json_string_is(json_get(scaling, type_key(scaling)), "linear") || factor <= 1)
        return source->max_positions;
    double reached = fmax(source->max_positions, json_number(json_get(source->own, REACH_KEY), 0));
    return json_number(json_get(scaling, ORIGINAL_KEY), reached / factor);
}

static double stretched_length(const RopeSource *source, const RopeConfig *rope) {
    // These files give the stretched length themselves, and a factor that would overstate it.
    if (rope->type == ROPE_LINEAR && !gives_original(source))
        return job_gives(source, "rope_scaling") ? round(rope->factor * unstretched_length(source)) : 0;
    if ((rope->type == ROPE_LLAMA3 || rope->type == ROPE_LONGROPE) &&
        rope->original_positions < source->max_positions)
        return 0;
    return rope->factor * rope->original_positions;
}

static int read_window(ConfigReader *reader, const RopeSource *source, const RopeConfig *rope) {
    bool reads_reach = rope->type == ROPE_LINEAR || rope->type == ROPE_DYNAMIC;
    int reach = reads_reach ? reader_size(reader, source->root, REACH_KEY, 0, MAX_POSITIONS) : 0;
    if (reach && job_gives(source, REACH_KEY))
        return reach;
    if (job_gives(source, LENGTH_KEY))
        return source->max_positions;
    // A file's max_sequence_length holds only for its own scaling.
    double length = reach && !job_gives(source, "rope_scaling") ? reach : stretched_length(source, rope);
    return (int)CLAMP(length, source->max_positions, MAX_POSITIONS);
}

RopeConfig rope_config_read(ConfigReader *reader, const RopeSource *source) {
    if (source->settings && json_kind(source->settings) != JSON_OBJECT)
        reader_refuse(reader, source->key, source->settings, "expected a mapping");
    RopeConfig rope = {.type = read_type(reader, source), .factor = 1, .amplitude = 1};
    rope.pairs = read_pairs(reader, source);
    rope.theta = reader_positive(reader, source->settings, "rope_theta", source->theta);
    if (rope.type != ROPE_DEFAULT)
        read_scaling(reader, source, &rope);
    rope.window = reader->error ? source->max_positions : read_window(reader, source, &rope);
    rope.follows_length = follows_length(source, &rope);
    return rope;
}
