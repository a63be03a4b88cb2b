#include "common/wire/measurement.h"

#include <math.h>

void policy_fields(Codec *codec, PolicySetting *policy) {
    codec_fixed_text(codec, "policy", policy->name, sizeof policy->name);
    codec_real(codec, "keep", &policy->keep, 0, 1);
    codec_int(codec, "budget", &policy->budget, 0, INT_MAX);
    for (int i = 0; i < POLICY_MAX_PARAMETERS; i++)
        codec_real(codec, "policy parameter", &policy->values[i], -INFINITY, INFINITY);
}

static void attention_fields(Codec *codec, AttentionPoint *point) {
    codec_int(codec, "batch", &point->batch, 1, INT_MAX);
    codec_int(codec, "heads", &point->heads, 1, INT_MAX);
    codec_int(codec, "kv_heads", &point->kv_heads, 1, point->heads);
    codec_int(codec, "length", &point->length, 1, INT_MAX);
    codec_int(codec, "head_size", &point->head_size, 1, INT_MAX);
    codec_flag(codec, "causal", &point->causal);
    codec_int(codec, "window", &point->window, 0, INT_MAX);
    codec_enum(codec, "pass", &point->pass, PASS_BACKWARD);
    codec_fixed_text(codec, "dtype", point->dtype, sizeof point->dtype);
    codec_fixed_text(codec, "implementation", point->implementation, sizeof point->implementation);
    codec_fixed_text(codec, "tile", point->tile, sizeof point->tile);
}

static void generation_fields(Codec *codec, GenerationPoint *point) {
    codec_int(codec, "batch", &point->batch, 1, INT_MAX);
    codec_int(codec, "prompt_tokens", &point->prompt_tokens, 1, INT_MAX);
    codec_int(codec, "new_tokens", &point->new_tokens, 1, INT_MAX);
    policy_fields(codec, &point->policy);
}

void measurement_fields(Codec *codec, Measurement *measurement) {
    codec_u64(codec, "id", &measurement->id);
    codec_enum(codec, "kind", &measurement->kind, MEASURE_COLLECTIVE);
    codec_u64(codec, "seed", &measurement->seed);
    codec_int(codec, "warmups", &measurement->warmups, 0, INT_MAX);
    codec_int(codec, "iterations", &measurement->iterations, 0, INT_MAX);
    codec_flag(codec, "monitor_gpu", &measurement->monitor_gpu);
    if (measurement->kind == MEASURE_ATTENTION)
        attention_fields(codec, &measurement->attention);
    else if (measurement->kind == MEASURE_GENERATION)
        generation_fields(codec, &measurement->generation);
    else
        codec_u64(codec, "bytes", &measurement->collective.bytes);
}
