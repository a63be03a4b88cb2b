// How a checkpoint's weights are quantised.
#pragma once

#include "common/model/config_reader.h"

typedef enum { QUANT_GPTQ, QUANT_AWQ } QuantMethod;

typedef struct {
    int bits; // 0 when they are not
    QuantMethod method;
    int group_size; // 0 for one group of all the inputs
    bool act_order;
    int zero_offset;           // to add to a stored zero
    bool zeros_wrap;           // that sum keeps only its low bits
    bool head;                 // lm_head is quantised too
    const char *plain_modules; // NULL, or an interned regular expression
} QuantConfig;

// `root` is the whole of config.json, which lies in `folder`. If it says nothing of quantisation,
// quantize_config.json may.
QuantConfig quant_config_read(ConfigReader *reader, const Json *root, const char *folder);

typedef struct {
    char text[64];
} QuantName;

// Such as "4-bit GPTQ, groups of 128, act-order". The config must have bits.
QuantName quant_config_name(const QuantConfig *config);

// Whether the settings call for quantising a module, such as "model.layers.0.mlp.up_proj".
bool quant_config_covers(const QuantConfig *config, const char *module);
