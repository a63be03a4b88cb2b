// The work that the coordinator hands to workers, and what comes back: token ids in, token ids out.
#pragma once

#include "common/policy.h"

#include <stdint.h>

// Cache pages hold this many tokens, and samples share a prefix in whole pages.
enum { PREFIX_BLOCK = 64 };

typedef struct {
    char *folder; // absolute
    bool random_weights;
    uint64_t seed;   // of the random weights
    char *device;    // resolved: "cpu" or "cuda"
    char *dtype;     // resolved: "float32", "float16" or "bfloat16"
    char *attention; // resolved: "flash", "eager" or "hopper"
    int eos_count;
    int32_t *eos_ids;
    // For stop strings: token i adds bytes [token_offsets[i], token_offsets[i + 1]) of token_bytes to the
    // output. Ids from token_count up add nothing.
    int token_count;
    uint32_t *token_offsets;
    char *token_bytes;
    char *overrides;   // for model_config_load
    char identity[33]; // a digest of its files, so that a model is never taken for one loaded before it
                       // changed
} ModelSetup;

typedef struct {
    int max_new_tokens; // at least 1
    bool ignore_eos;
    char **stop;        // NULL, or a NULL-terminated list
    double temperature; // 0 is greedy
    double top_p;       // 1 keeps all
    int top_k;          // 0 keeps all
    // LongBench's rule for dialogues: this token also ends the output, and no end token may come first.
    bool has_stop_token;
    int32_t stop_token;
} Generation;

// Texts that follow a prompt and are scored, each on its own, instead of generating.
typedef struct {
    int count; // 0 generates
    int *ends; // each one's tokens, at least one, run from the end before it
    int32_t *tokens;
    bool divergence; // also measure the KL divergence from the full cache; only for a single continuation
} Continuations;

static inline int continuation_start(const Continuations *continuations, int index) {
    return index ? continuations->ends[index - 1] : 0;
}

static inline int continuations_length(const Continuations *continuations) {
    return continuation_start(continuations, continuations->count);
}

static inline int longest_continuation(const Continuations *continuations) {
    int longest = 0;
    for (int i = 0; i < continuations->count; i++)
        longest = MAX(longest, continuations->ends[i] - continuation_start(continuations, i));
    return longest;
}

// The most tokens that can follow a prompt. The model never reads the last of them.
static inline int tokens_after_prompt(const Generation *generation, const Continuations *continuations) {
    return continuations->count ? longest_continuation(continuations) : generation->max_new_tokens;
}

// One output wanted of a sample.
typedef struct {
    uint64_t id; // chosen by the coordinator; the result carries it back
    PolicySetting policy;
} Request;

typedef struct {
    int token_count; // at least 1
    int32_t *tokens;
    int compress_at; // 1 to token_count: policies compress this many tokens, and the rest is read afterwards
    uint64_t seed;   // for sampling and for policies that draw at random
    Generation generation;
    Continuations continuations;
    int request_count;
    Request *requests;
} UnitSample;

// Samples in any order. The worker finds the prefixes that they share and computes each once.
typedef struct {
    int sample_count;
    UnitSample *samples;
} Unit;

typedef enum { STOP_EOS, STOP_STRING, STOP_TOKEN, STOP_LENGTH, STOP_SCORED, STOP_ERROR } StopReason;

typedef struct {
    uint64_t id;
    StopReason stop;
    char *error; // set with STOP_ERROR
    int token_count;
    // Generated, with the one that stopped it. For continuations: the likeliest token in the place of each of
    // theirs, and the log-probability of their own.
    int32_t *tokens;
    float *logprobs;
    double divergence;                   // summed over the tokens
    uint64_t kv_bytes, kv_bytes_prefill; // over the whole group
    double kept;            // of the compressed tokens' entries, the fraction that attention still reads
    bool clamped;           // `keep` gave fewer entries than the policy protects
    bool fell_back;         // the policy could not apply its own rule to this sample and used another
    double prefill_seconds; // reading the prompt: shared with the sample's other policies
    double own_seconds;     // compressing, and its rows' share of the steps that followed
    char *measured;         // NULL, or the JSON object that answers a Measurement
} Result;
