// One round of one point of a benchmark, as the coordinator asks it of a group.
#pragma once

#include "common/policy.h"

#include <stdint.h>

typedef enum { MEASURE_ATTENTION, MEASURE_GENERATION, MEASURE_COLLECTIVE } MeasureKind;
typedef enum { PASS_FORWARD, PASS_DECODE, PASS_BACKWARD } AttentionPass;

enum { MEASURE_NAME_SIZE = 16 };

// A dtype of attention points alone, and the type in which its kernel is given its inputs.
#define FP8_NAME "float8_e4m3"
#define FP8_GIVEN_AS "bfloat16"

typedef struct {
    int batch, heads, kv_heads, length, head_size;
    bool causal;
    int window; // 0 for none
    AttentionPass pass;
    char dtype[MEASURE_NAME_SIZE], implementation[MEASURE_NAME_SIZE]; // resolved, as in ModelSetup
    char tile[MEASURE_NAME_SIZE];                                     // ROWSxKEYS, or empty for the default
} AttentionPoint;

// Runs on the model that the group has loaded.
typedef struct {
    int batch, prompt_tokens, new_tokens;
    PolicySetting policy;
} GenerationPoint;

typedef struct {
    uint64_t bytes; // of the message that every rank ends up with
} CollectivePoint;

typedef struct {
    uint64_t id; // the result carries it back
    MeasureKind kind;
    uint64_t seed;  // of the inputs
    int warmups;    // untimed iterations
    int iterations; // timed ones; 0 takes as many as fill a short, fixed time
    bool monitor_gpu;
    AttentionPoint attention;
    GenerationPoint generation;
    CollectivePoint collective;
} Measurement;
