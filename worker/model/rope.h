// RoPE's frequencies, some of which depend on how long the sequence is.
#pragma once

#include "common/model/model_config.h"

// The shortest length that gives the frequencies of a sequence of `tokens`, or 0 while they are the first
// ones. Tokens that are read under the same stage are rotated alike.
int rope_stage(const ModelConfig *config, int tokens);

// Fills in rope->pairs frequencies, each step rounded to float32 as transformers rounds it: far into a long
// context, the last bit of a frequency moves an angle visibly.
void rope_frequencies(float *out, const RopeConfig *rope, int stage);
