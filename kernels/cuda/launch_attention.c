// Launches the cache append and attention.
#include "kernels/cuda/launch_attention.h"

#include "kernels/cuda/operators.h"

#include <math.h>
#include <stdlib.h>

enum { SLOT_THREADS = 256, ROTATE_THREADS = 512, MOST_SPLITS = 64 };

// Only the pages being written go to the device.
static Span stage_for_append(Gpu *gpu, Span span) {
    for (Side side = KEYS; side <= VALUES; side++) {
        PageTable *table = &span.cache.sides[side];
        *table = stage_table(gpu, &(PageTable){.pages = table->pages}, span.cache.length - span.rows,
                             span.cache.length, span.rows + PAGE_SLOTS - 1);
    }
    return span;
}

Staged stage_spans(Gpu *gpu, const Heads *heads, const Span *spans, int count, Selection selection) {
    Staged staged = {0};
    Span *copies = malloc(count * (sizeof *copies + sizeof(size_t)));
    if (!copies) {
        gpu_fail(gpu, "out of memory");
        return staged;
    }
    size_t *offsets = (size_t *)(copies + count), scores = 0;
    stage_begin(gpu);
    for (const Span *span = spans; span < spans + count; span++) {
        if (selection == (span->generated ? PROMPTS : GENERATED))
            continue;
        Span *copy = &copies[staged.count];
        *copy = selection == APPENDING ? stage_for_append(gpu, *span) : *span;
        if (selection != APPENDING)
            copy->cache = stage_cache(gpu, &span->cache);
        offsets[staged.count++] = scores;
        staged.most_rows = max_int(staged.most_rows, span->rows - first_needed(span));
        if (span->cache.totals) {
            // A generated token's grid is sized by the stride, which stays the same from step to step.
            staged.most_slots_with_totals = max_int(
                staged.most_slots_with_totals, span->generated ? span->cache.stride : span->cache.length);
            scores += (size_t)heads->kv_heads * heads->group * span->cache.stride;
        }
    }
    staged.spans = stage(gpu, copies, staged.count * sizeof *copies, staged.count * sizeof *copies);
    staged.score_offsets =
        stage(gpu, offsets, staged.count * sizeof *offsets, staged.count * sizeof *offsets);
    free(copies);
    return staged;
}

static int end_row(const Span *spans, int count) {
    return spans[count - 1].first_row + spans[count - 1].rows;
}

void cuda_rotate(Device *device, void *queries, const float *projected, const float *rotations,
                 const Heads *heads, const Span *spans, int count, bool append) {
    Gpu *gpu = gpu_of(device);
    RotateArguments call = {
        queries, projected, rotations, stage_spans(gpu, heads, spans, count, APPENDING).spans,
        *heads,  count,     append};
    int pairs = heads->size / 2, vectors = min_int(heads->group + 2, ROTATE_THREADS / pairs);
    LAUNCH(gpu, rotate_kernel(), extents(end_row(spans, count) - spans[0].first_row, heads->kv_heads, 1),
           extents(pairs, vectors, 1), 0, call);
}

// Lays the call's scratch out from `start`, and returns its size.
static size_t place_scratch(AttentionArguments *call, uintptr_t start, const Span *spans, int count) {
    size_t query_heads = (size_t)call->heads.kv_heads * call->heads.group, generated = 0, kept_slots = 0;
    for (const Span *span = spans; span < spans + count && call->splits; span++) {
        generated += span->generated;
        kept_slots += span->generated && span->cache.totals ? span->cache.stride : 0;
    }
    uintptr_t cursor = start;
    call->row_logs = carve(&cursor, sizeof(float) * query_heads * call->batch_rows);
    call->partials =
        carve(&cursor, sizeof(float) * generated * query_heads * call->splits * (call->heads.size + 2));
    call->scores = carve(&cursor, sizeof(float) * query_heads * kept_slots);
    return cursor - start;
}

static void *prepare(Gpu *gpu, AttentionArguments *call, const Span *spans, int count, size_t extra_bytes) {
    call->cap = soft_cap_of(call->heads.cap * sqrtf((float)call->heads.size));
    call->batch_rows = end_row(spans, count);
    uintptr_t start = (uintptr_t)gpu_scratch(gpu, place_scratch(call, 0, spans, count) + extra_bytes);
    return (void *)(start + place_scratch(call, start, spans, count));
}

void *prepare_for_tensor_cores(Gpu *gpu, AttentionArguments *call, const Span *spans, int count,
                               size_t extra_bytes) {
    if (call->heads.type == DTYPE_F32 || call->heads.size % CHUNK)
        gpu_fail(gpu, "tensor-core attention takes 16-bit types and head sizes that are multiples of %d",
                 CHUNK);
    // One long sequence should give every multiprocessor about two blocks.
    call->splits = max_int(1, min_int(MOST_SPLITS, 2 * gpu->processors / call->heads.kv_heads));
    return prepare(gpu, call, spans, count, extra_bytes);
}

static void attend_prompts(Gpu *gpu, AttentionArguments call, Staged staged) {
    const Heads *heads = &call.heads;
    int width = tile_width(heads->size), held = held_rows(width);
    call.spans = staged.spans;
    LAUNCH(gpu, prefill_kernel(heads->type, width),
           extents(divide_up(staged.most_rows * heads->group, held), heads->kv_heads, staged.count),
           threads(TILE_THREADS), attention_shared_bytes(width, held, 2, gpu->capability), call);
    LAUNCH(gpu, totals_kernel(heads->type, width),
           extents(divide_up(staged.most_slots_with_totals, held), heads->kv_heads, staged.count),
           threads(TILE_THREADS), attention_shared_bytes(width, held, 1, gpu->capability), call);
}

void attend_generated(Gpu *gpu, AttentionArguments call, Staged staged) {
    const Heads *heads = &call.heads;
    int width = tile_width(heads->size);
    call.spans = staged.spans;
    call.score_offsets = staged.score_offsets;
    LAUNCH(gpu, decode_kernel(heads->type, width),
           extents(call.splits, heads->kv_heads * divide_up(heads->group, MMA_ROWS), staged.count),
           threads(decode_threads(width)), attention_shared_bytes(width, MMA_ROWS, 2, gpu->capability), call);
    LAUNCH(gpu, merge_splits_kernel(), extents(heads->kv_heads * heads->group, staged.count, 1),
           threads(width), call.splits * 2 * (int)sizeof(float), call);
    LAUNCH(gpu, decode_totals_kernel(),
           extents(divide_up(staged.most_slots_with_totals, SLOT_THREADS), heads->kv_heads, staged.count),
           threads(SLOT_THREADS), 0, call);
}

void cuda_attention(Device *device, void *out, float *log_sums, const void *queries, const Heads *heads,
                    const Span *spans, int count) {
    Gpu *gpu = gpu_of(device);
    AttentionArguments call = {out, log_sums, queries, .heads = *heads};
    prepare_for_tensor_cores(gpu, &call, spans, count, 0);
    attend_prompts(gpu, call, stage_spans(gpu, heads, spans, count, PROMPTS));
    attend_generated(gpu, call, stage_spans(gpu, heads, spans, count, GENERATED));
}

void cuda_eager_attention(Device *device, void *out, float *log_sums, const void *queries, const Heads *heads,
                          const Span *spans, int count) {
    Gpu *gpu = gpu_of(device);
    AttentionArguments call = {out, log_sums, queries, .heads = *heads};
    prepare(gpu, &call, spans, count, 0);
    Staged staged = stage_spans(gpu, heads, spans, count, ALL);
    call.spans = staged.spans;
    LAUNCH(gpu, eager_kernel(), extents(staged.most_rows, heads->kv_heads * heads->group, count),
           threads(WARP), WARP * sizeof(float), call);
    LAUNCH(gpu, eager_totals_kernel(),
           extents(divide_up(staged.most_slots_with_totals, WARP), heads->kv_heads, count), threads(WARP), 0,
           call);
}

void cuda_merge_attention(Device *device, void *out, const float *log_sums, const void *other,
                          const float *other_log_sums, int count, int size) {
    MergeArguments call = {out, other, log_sums, other_log_sums, device->operand, size};
    LAUNCH(gpu_of(device), merge_kernel(), extents(count, 1, 1), threads_for(size / 2), 0, call);
}
