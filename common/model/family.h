// What sets each model_type apart, as data.
#pragma once

#include "common/model/config_reader.h"

// Which layers slide when config.json has no layer_types.
typedef enum {
    SLIDES_NEVER,
    SLIDES_ALWAYS,     // if there is a sliding_window
    SLIDES_LATE,       // with use_sliding_window, those from max_window_layers on
    SLIDES_IN_TURN,    // every other one, from the first
    SLIDES_BY_PATTERN, // all but the last of every sliding_window_pattern
} Sliding;

typedef enum {
    // config.json may set these.
    MAY_BIAS_ATTENTION = 1 << 0,
    MAY_BIAS_MLP = 1 << 1,
    MAY_LIST_LAYER_TYPES = 1 << 2,
    MAY_CAP_ATTENTION = 1 << 3,
    MAY_CAP_LOGITS = 1 << 4,
    // These always hold.
    HAS_QKV_BIAS = 1 << 5,
    HAS_HEAD_NORMS = 1 << 6,
    HAS_FUSED_WEIGHTS = 1 << 7,
    HAS_GEMMA_BLOCKS = 1 << 8, // four norms of 1 + weight, and scaled embeddings and queries
    HAS_LOCAL_ROPE = 1 << 9,
    HAS_VISION = 1 << 10,   // and so the language model's settings are in text_config
    HAS_PHI_ROPE = 1 << 11, // Phi-3's rules for LongRoPE, and partial_rotary_factor
} Trait;

typedef struct {
    const char *type;
    Sliding sliding;
    unsigned traits;
    const char *defaults; // transformers' values for absent keys, as the members of a JSON object
} Family;

// False for a model_type that is not implemented.
bool family_has(const Json *model_type, Trait trait);

// Refuses a model_type that is not implemented, and gives NULL.
const Family *family_find(ConfigReader *reader, const Json *model_type);

// Adds the keys that `settings` lacks. A null stays, since it often turns a feature off.
void family_add_defaults(const Family *family, Json *settings);
