// A model's config.json and generation_config.json, checked and with transformers' defaults filled in.
#pragma once

#include "common/model/quant_config.h"
#include "common/model/rope_config.h"

enum { MODEL_MAX_EOS_IDS = 32, MODEL_MAX_LAYERS = 1024, MODEL_MAX_ROPES = 2 };

typedef struct {
    int window; // a query sees this many tokens, its own included; 0 when it sees all earlier ones
    int rope;   // which of the model's
} LayerConfig;

typedef struct {
    int layers, hidden_size, intermediate_size, vocab_size;
    int heads, kv_heads, head_size;
    int max_positions; // the model's window
    LayerConfig layer[MODEL_MAX_LAYERS];
    float norm_epsilon, norm_offset; // a norm multiplies by its weight plus the offset
    float embedding_scale;
    float query_scale;              // on top of 1 / sqrt(head_size)
    float attention_cap, logit_cap; // soft caps, or 0
    bool qkv_bias, output_bias, mlp_bias;
    bool head_norms;   // on each query and key, before RoPE
    bool output_norms; // on what attention and the MLP add to the residual
    bool gelu;         // in its tanh form; otherwise SiLU
    bool tied_embeddings;
    bool fused_weights; // qkv_proj and gate_up_proj
    bool has_vision;    // the checkpoint also holds an image encoder, which is not loaded
    int stored_bytes;   // per weight, as the config's dtype declares
    bool stored_float16;
    QuantConfig quant;
    int rope_count;
    RopeConfig ropes[MODEL_MAX_ROPES]; // a second is for sliding layers, and has the same pairs
    int eos_count;                     // from both files
    int32_t eos_ids[MODEL_MAX_EOS_IDS];
    char unapplied[512]; // the generation settings that would change transformers' greedy output: "a, b"
} ModelConfig;

// Reads the files in `folder`. Whatever the forward pass does not implement is refused by name. `overrides`
// is NULL, or the text of a JSON object whose members replace those of config.json; one that nothing reads is
// refused.
bool model_config_load(ModelConfig *config, const char *folder, const char *overrides, GError **error);
