// The backward pass's kernels, as the C code sees them.
#pragma once

#include "kernels/backward.h"
#include "kernels/cuda/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

// The call's scratch is [sequence][query head][token, padded with zeros] of these.
typedef struct {
    float log;   // what makes a scaled score a weight, in base 2
    float delta; // the row's output times its gradient
} RowTerms;

enum { TERM_PADDING = 128, TERM_LANES = 8, TERM_THREADS = 256 };

ANYWHERE int padded_length(const BackwardShape *shape) {
    return round_up(shape->length, TERM_PADDING);
}

// What a kernel sums. Past a width of 128, one warp has no registers for both of a key's gradients.
typedef enum { OF_QUERIES, OF_ENTRIES, OF_KEYS, OF_VALUES } Gradients;

// A block holds this many rows of two arrays, and streams tiles of two others past them. All fit in 64 KB on
// Turing, and with two stages in the 99 KB that some Ampere cards have.
SHAPE int backward_held_rows(int width, int capability) {
    return width == 64 ? 128 : width == 128 || capability >= 80 ? 64 : 32;
}

SHAPE int backward_streamed_rows(int width) {
    return width <= 128 ? 64 : 16;
}

SHAPE int backward_threads(int width, int capability) {
    return backward_held_rows(width, capability) == 32 ? 2 * WARP : TILE_THREADS;
}

SHAPE int backward_shared_bytes(int width, int capability) {
    return 2 *
           (backward_held_rows(width, capability) +
            pipeline_stages(capability) * backward_streamed_rows(width)) *
           width * 2;
}

// Both take a BackwardCall.
Kernel row_terms_kernel(void);
Kernel backward_kernel(Dtype type, int width, Gradients gradients);

extern const Backward cuda_backward;

#ifdef __cplusplus
}
#endif
