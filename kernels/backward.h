// The gradients of attention. Only a benchmark asks for them, so they are not in the operator table, but they
// run on its devices and under its rules.
#pragma once

#include "kernels/backend.h"
#include "kernels/integers.h"

// Self-attention over `batch` sequences of one length. Of `heads`, `unrotated` and `cap` are not used.
typedef struct {
    Heads heads;
    int batch, length;
    bool causal;
    int window; // NO_WINDOW unless causal
} BackwardShape;

// Every array is [sequence][token][head][channel], with no padding. Keys and values have the heads' type, and
// the rest are operands.
typedef struct {
    BackwardShape shape;
    const void *queries, *entries[2];
    const void *out;       // of the forward pass
    const float *log_sums; // of the forward pass too: one for each query head
    const void *out_gradients;
    void *query_gradients, *entry_gradients[2];
    void *scratch;
} BackwardCall;

// Memory is linear in the length, and the bits depend on nothing but the call.
struct Backward {
    size_t (*scratch_bytes)(const BackwardShape *shape);
    void (*run)(Device *device, const BackwardCall *call);
};

// A query sees a key when its token less the key's is from `least` to `most`.
typedef struct {
    int least, most;
} Distances;

ANYWHERE Distances seen_distances(const BackwardShape *shape) {
    Distances seen = {shape->causal ? 0 : 1 - shape->length, min_int(shape->window, shape->length) - 1};
    return seen;
}

ANYWHERE int query_heads(const BackwardShape *shape) {
    return shape->heads.kv_heads * shape->heads.group;
}

// Where a vector is in an array that has `heads` of them for each token.
ANYWHERE size_t dense_vector(const BackwardShape *shape, int heads, int sequence, int token, int head) {
    return ((size_t)sequence * shape->length + token) * heads + head;
}
