// Checks of attention, and of the operators that change what it reads.
#include "kernels/conformance/rig.h"
#include "kernels/entries.h"

#include <math.h>

static const double TOLERANCE = 1e-4;

// Runs the spans in one call or, piecewise, one span at a time with prompts cut at every page boundary and
// cropped to their window.
static void attend(Rig *rig, const Heads *heads, const void *queries, const Span *spans, int count) {
    size_t rows = spans[count - 1].first_row + spans[count - 1].rows,
           vectors = rows * heads->kv_heads * heads->group;
    void *out = rig_output(rig, vectors * heads->size * dtype_bytes(rig->device->operand));
    float *log_sums = rig_output(rig, vectors * sizeof(float));
    if (!rig->piecewise)
        rig->ops->attention(rig->device, out, log_sums, queries, heads, spans, count);
    for (const Span *span = spans; rig->piecewise && span < spans + count; span++) {
        for (int done = 0; done < span->rows;) {
            Span piece = *span;
            piece.first_row += done;
            piece.position += done;
            piece.rows = min_int(span->rows - done, PAGE_SLOTS - piece.position % PAGE_SLOTS);
            piece.unread = min_int(piece.rows, max_int(0, span->unread - done));
            done += piece.rows;
            if (!piece.generated && !piece.cache.positions)
                piece = span_without_pages(piece, max_int(0, piece.position - piece.window + 1) / PAGE_SLOTS);
            rig->ops->attention(rig->device, out, log_sums, queries, heads, &piece, 1);
        }
    }
    // Tensor cores round the weights too, and values reach 4.
    rig_record_operands(rig, "attention", out, vectors * heads->size, TOLERANCE, 3);
    rig_record(rig, "log_sums", log_sums, vectors, TOLERANCE);
    for (const Span *span = spans; span < spans + count; span++) {
        size_t array_rows = (size_t)heads->kv_heads * (span->cache.bias ? heads->group : 1);
        if (span->cache.totals)
            rig_record(rig, "totals", span->cache.totals, array_rows * span->cache.stride, TOLERANCE);
    }
}

// The last `rows` tokens of a filled cache. Rows of the batch are numbered by position.
static Span last_rows(Rig *rig, const CacheRig *filled, int rows) {
    int position = filled->cache.length - rows;
    Span span = {filled->cache, .first_row = position, .rows = rows, .position = position};
    span.window = rig_draw(rig, 0, 2) ? NO_WINDOW : rig_draw(rig, 1, 150);
    span.generated = rows == 1 && rig_draw(rig, 0, 3);
    if (rig_draw(rig, 0, 1))
        span.cache.totals = rig_zeros(rig, filled->heads.kv_heads, span.cache.stride);
    return span;
}

void check_prefill(Rig *rig) {
    int length = rig_draw(rig, 1, 300);
    CacheRig filled = rig_filled_cache(rig, rig_heads(rig), length, length + 3);
    rig_record_operands(rig, "queries", filled.queries, length * rig_query_width(&filled.heads), 1e-5, 1);
    Span span = last_rows(rig, &filled, rig_draw(rig, 1, min_int(length, 150)));
    span.unread = rig_draw(rig, 0, 2) ? 0 : rig_draw(rig, 0, span.rows);
    if (span.window == NO_WINDOW && rig_draw(rig, 0, 2) == 0) {
        span.min_distance = rig_draw(rig, 1, 100);
        span.cache.length = rig_draw(rig, 1, length);
    }
    attend(rig, &filled.heads, filled.queries, &span, 1);
}

void check_ragged_batch(Rig *rig) {
    enum { SPANS = 4, MOST_ROWS = 20 };
    Heads heads = rig_heads(rig);
    Span spans[SPANS];
    int rows = 0;
    for (int i = 0; i < SPANS; i++) {
        int length = rig_draw(rig, 1, i ? 140 : 1300);
        CacheRig filled = rig_filled_cache(rig, heads, length, length);
        spans[i] = last_rows(rig, &filled, i == 2 ? rig_draw(rig, 1, min_int(length, MOST_ROWS)) : 1);
        spans[i].first_row = rows;
        rows += spans[i].rows;
    }
    attend(rig, &heads, rig_operands(rig, rows * rig_query_width(&heads), 2), spans, SPANS);
}

static void pack_side(Rig *rig, CacheRig *filled, Side side, Packing packing) {
    PageTable *table = &filled->cache.sides[side];
    int length = filled->cache.length, unit = packing.across_tokens ? packing.group : 1;
    // Keys that are grouped by token are packed whole.
    int end = side == KEYS && !packing.across_tokens ? length : rig_draw(rig, 0, length / unit) * unit;
    table->packing = packing;
    table->packed_pages = rig_host(rig, divide_up(length, PAGE_SLOTS) * sizeof(void *));
    for (int page = 0; page * PAGE_SLOTS < end; page++)
        table->packed_pages[page] = rig_output(rig, rig->ops->page_bytes(&filled->heads, side, &packing));
    while (table->packed < end) {
        int next = rig->piecewise ? min_int(end, table->packed + round_up(23, unit)) : end;
        rig->ops->pack(rig->device, &filled->heads, side, table, next);
        table->packed = next;
    }
    for (int page = 0; page < end / PAGE_SLOTS; page++)
        table->pages[page] = NULL;
}

void check_packed(Rig *rig) {
    int length = rig_draw(rig, 1, 260);
    CacheRig filled = rig_filled_cache(rig, rig_heads(rig), length, length);
    Packing packing = {.bits = 2 << rig_draw(rig, 0, 2)};
    packing.group = 16 << rig_draw(rig, 0, 2);
    pack_side(rig, &filled, VALUES, packing);
    packing.across_tokens = rig_draw(rig, 0, 1);
    pack_side(rig, &filled, KEYS, packing);
    Span span = last_rows(rig, &filled, rig_draw(rig, 0, 1) ? 1 : rig_draw(rig, 1, min_int(length, 40)));
    attend(rig, &filled.heads, filled.queries, &span, 1);
}

// Compacts a cache, then decodes with it while evicting an entry a step.
void check_eviction(Rig *rig) {
    enum { STEPS = 3 };
    int length = rig_draw(rig, 2, 300), keep = rig_draw(rig, 1, length - 1), limit = length + STEPS;
    CacheRig filled = rig_filled_cache(rig, rig_heads(rig), length, limit);
    const Heads *heads = &filled.heads;
    // Totals this far apart make the choice the same whatever the rounding of the attention added to them.
    float *totals = rig_host(rig, sizeof(float) * heads->kv_heads * limit);
    for (int i = 0; i < heads->kv_heads * limit; i++)
        totals[i] = (float)(i * 7919 % 1009 + 1) * 64;
    filled.cache.totals = rig_upload(rig, totals, sizeof(float) * heads->kv_heads * limit);
    int32_t *kept = rig_output(rig, sizeof *kept * heads->kv_heads * keep);
    rig->ops->select(rig->device, kept, (Scores){filled.cache.totals, heads->kv_heads, length, limit}, keep);

    Span span = {rig_empty_cache(rig, heads, keep + 1), .rows = 1, .generated = true};
    span.window = rig_draw(rig, 0, 2) ? NO_WINDOW : rig_draw(rig, 1, 150);
    span.cache.length = keep;
    span.cache.positions = rig_output(rig, sizeof(int32_t) * heads->kv_heads * (keep + 1));
    span.cache.totals = rig_zeros(rig, heads->kv_heads, keep + 1);
    rig->ops->compact(rig->device, heads, &span.cache, &filled.cache, kept);
    span.cache.length = keep + 1;
    for (span.position = length; span.position < limit; span.position++) {
        span.first_row = span.position;
        rig->ops->rotate(rig->device, filled.queries, filled.projected, filled.rotations, heads, &span, 1,
                         true);
        attend(rig, heads, filled.queries, &span, 1);
        rig->ops->evict_lowest(rig->device, heads, &span.cache, 1, length);
        rig_record_ints(rig, "positions", span.cache.positions, (size_t)heads->kv_heads * (keep + 1));
        if (span.position - length + 1 >= keep)
            break;
    }
}

void check_masking(Rig *rig) {
    int length = rig_draw(rig, 4, 700);
    CacheRig filled = rig_filled_cache(rig, rig_heads(rig), length, length + 1);
    int query_heads = filled.heads.kv_heads * filled.heads.group, before = rig_draw(rig, 3, length - 1);
    Span span = last_rows(rig, &filled, 1);
    span.generated = true;
    span.cache.totals = rig_input(rig, (size_t)query_heads * span.cache.stride, 1);
    span.cache.bias = rig_zeros(rig, query_heads, span.cache.stride);
    rig->ops->mask_lowest(rig->device, &filled.heads, &span.cache, 1, before, rig_draw(rig, 1, before - 1));
    rig->ops->mask_lowest(rig->device, &filled.heads, &span.cache, 1, before, 1);
    rig_record(rig, "bias", span.cache.bias, (size_t)query_heads * span.cache.stride, 0);
    attend(rig, &filled.heads, filled.queries, &span, 1);
}

void check_merge(Rig *rig) {
    int count = rig_draw(rig, 1, 50), size = rig_draw(rig, 1, 130);
    void *out = rig_operands(rig, (size_t)count * size, 2),
         *other = rig_operands(rig, (size_t)count * size, 2);
    float *log_sums = rig_input(rig, count, 5), *other_log_sums = rig_input(rig, count, 5);
    rig->ops->fill(rig->device, (Scores){other_log_sums, 1, 1, 1}, -INFINITY);
    rig->ops->merge_attention(rig->device, out, log_sums, other, other_log_sums, count, size);
    rig_record_operands(rig, "merge_attention", out, (size_t)count * size, TOLERANCE, 1);
}

void check_scores(Rig *rig) {
    int length = rig_draw(rig, 1, 500), stride = length + 2;
    CacheRig filled = rig_filled_cache(rig, rig_heads(rig), length, stride);
    int heads = filled.heads.kv_heads, keep = rig_draw(rig, 1, length);
    size_t size = (size_t)heads * stride;
    Scores in = {rig_input(rig, size, 1), heads, length, stride},
           out = {rig_output(rig, size * sizeof(float)), heads, length, stride};
    rig->ops->negative_key_norms(rig->device, out, &filled.heads, &filled.cache);
    rig_record(rig, "negative_key_norms", out.data, size, 1e-5);
    rig->ops->scale(rig->device, out, in, 0.3f);
    rig_record(rig, "scale", out.data, size, 0);
    rig->ops->smooth(rig->device, out, in, 2 * rig_draw(rig, 0, 4) + 1);
    rig_record(rig, "smooth", out.data, size, 1e-6);
    rig->ops->divide_by_age(rig->device, out, in);
    rig_record(rig, "divide_by_age", out.data, size, 1e-6);
    rig->ops->sum_heads(rig->device, out, in);
    rig_record(rig, "sum_heads", out.data, size, 0);
    rig->ops->random_scores(rig->device, out, rig->seed, 3);
    rig->ops->fill(rig->device, scores_range(out, length / 3, length / 3 * 2), 0.5f);
    rig_record(rig, "random_scores and fill", out.data, size, 0);
    int32_t *kept = rig_output(rig, sizeof *kept * heads * keep);
    rig->ops->select(rig->device, kept, out, keep);
    rig_record_ints(rig, "select", kept, (size_t)heads * keep);
}
