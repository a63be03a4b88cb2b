// The settings of rotary position embeddings.
#pragma once

#include "common/model/config_reader.h"

enum { ROPE_MAX_PAIRS = 128 };

typedef enum { ROPE_DEFAULT, ROPE_LINEAR, ROPE_DYNAMIC, ROPE_YARN, ROPE_LLAMA3, ROPE_LONGROPE } RopeType;

typedef struct {
    RopeType type;
    int pairs;              // the first 2 x pairs channels of a head are rotated
    int original_positions; // the length that the scaling starts from
    int window;             // and the length that it reaches
    double theta, factor;
    double amplitude;                         // of the cosines and sines
    double low_freq_factor, high_freq_factor; // llama3 only
    double beta_fast, beta_slow;              // yarn only
    bool truncate;                            // yarn only
    bool follows_length;                      // the job's max_position_embeddings has changed the scaling too
    bool rereads; // an output that passes original_positions has all its tokens read again
    float short_factors[ROPE_MAX_PAIRS], long_factors[ROPE_MAX_PAIRS]; // longrope only
} RopeConfig;

// Where one kind of layer has its settings, whichever family and layout the file has.
typedef struct {
    const Json *root;     // for partial_rotary_factor and original_max_position_embeddings at the top level
    const char *key;      // of `settings`, for messages
    const Json *settings; // rope_scaling, rope_parameters or one of its members; may be NULL
    const Json *own;      // the top level without the job's overrides
    const Json *changes;  // and those alone
    double theta;         // unless `settings` has a rope_theta
    int head_size, max_positions;
} RopeSource;

RopeConfig rope_config_read(ConfigReader *reader, const RopeSource *source);

const char *rope_type_name(RopeType type);
