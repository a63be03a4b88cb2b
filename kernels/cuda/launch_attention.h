// What the launchers of attention share.
#pragma once

#include "kernels/cuda/gpu.h"

typedef enum { APPENDING, PROMPTS, GENERATED, ALL } Selection;

// Some spans on the device, and the grid that they need.
typedef struct {
    const Span *spans;
    const size_t *score_offsets;
    int count, most_rows, most_slots_with_totals;
} Staged;

Staged stage_spans(Gpu *gpu, const Heads *heads, const Span *spans, int count, Selection selection);

// Completes a call that has its buffers and heads. Returns `extra_bytes` more of scratch.
void *prepare_for_tensor_cores(Gpu *gpu, AttentionArguments *call, const Span *spans, int count,
                               size_t extra_bytes);

void attend_generated(Gpu *gpu, AttentionArguments call, Staged staged);
