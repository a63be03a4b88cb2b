// Brings the layouts that config.json has had into one, so that an override wins whichever the file uses.
#pragma once

#include "common/json.h"

// Beside rope_local_base_freq, the other settings of the sliding layers' RoPE.
#define LOCAL_ROPE_KEY "rope_parameters.sliding_attention"

// A new object with the text model's settings, and then `overrides`, which may be NULL. It is laid out as
// transformers 4 did: rope_theta, partial_rotary_factor and rope_local_base_freq lie beside rope_scaling.
// rope_parameters stays only to tell that rope_scaling came from it.
Json *config_flatten(const Json *file, const Json *overrides);
