// What the portable and the Hopper kernel for the totals share. Here the rows of a product are keys.
#pragma once

#include "kernels/cuda/tiles.cuh"

// The tokens of a span that may see any of some slots, and those known to see them all.
struct Readers {
    int first, end, first_clear, end_clear;
};

DEVICE Readers readers_of(const Span &span, int first_slot, int slots) {
    if (span.cache.positions)
        return {0, span.rows, span.rows, 0};
    int nearest = first_slot - span.position + span.min_distance,
        reach = min_int(span.window, FARTHEST) - span.min_distance;
    return {max_int(0, nearest), min_int(span.rows, nearest + reach + slots - 1),
            max_int(0, nearest + slots - 1), min_int(span.rows, nearest + reach)};
}

DEVICE bool gains_totals(const Span &span, int first_slot, int slots) {
    Slots seen = visible_slots(&span, 0, span.rows - 1);
    return span.cache.totals && first_slot < seen.end && first_slot + slots > seen.first;
}

// Clears the weights of query rows that are outside the span or do not see the key.
template <int BANDS, int COLUMNS>
DEVICE void hide_unseeing(ScoreTile<BANDS, COLUMNS> &weights, const Span &span, int head, int first_slot,
                          int first_row, int group) {
    uint32_t seeing[2 * BANDS];
    UNROLLED
    for (int key = 0; key < 2 * BANDS; key++) {
        int nearest = min_int(span.rows, position_or_future(span, head, first_slot + weights.row_of(key)) -
                                             span.position);
        auto column_at = [&](int distance) {
            return max_int(0, min_int(span.rows, nearest + min_int(distance, FARTHEST))) * group - first_row;
        };
        seeing[key] = weights.own_columns(column_at(span.min_distance), column_at(span.window));
    }
    weights.keep(seeing, 0);
}

// The totals of a warp's keys. Weights join them a page of tokens at a time, by absolute position, so the
// order of the additions does not depend on where the prompt was cut.
template <int BANDS, int COLUMNS> struct KeyTotals {
    using Weights = ScoreTile<BANDS, COLUMNS>;

    const Span &span;
    int head, first_slot;
    float running[2 * BANDS], recent[2 * BANDS];

    __device__ __forceinline__ KeyTotals(const Span &own_span, int kv_head, int warp_slot)
        : span(own_span), head(kv_head), first_slot(warp_slot) {
        UNROLLED
        for (int key = 0; key < 2 * BANDS; key++) {
            running[key] = exists(key) ? total(key) : 0;
            recent[key] = 0;
        }
    }

    __device__ __forceinline__ bool exists(int key) const {
        return first_slot + Weights::row_of(key) < span.cache.length;
    }
    __device__ __forceinline__ float &total(int key) const {
        return span.cache.totals[(size_t)head * span.cache.stride + first_slot + Weights::row_of(key)];
    }

    // The columns are query rows from `first_row` on, `group` to a token, with these log-sum-exps.
    __device__ __forceinline__ void add(Weights &scores, const float (&logs)[COLUMNS / 4], SoftCap cap,
                                        float scale, Readers readers, int first_row, int group) {
        scores.cap(cap);
        scores.each(
            [&](float &score, int, int column) { score = ex2_approx(fmaf(score, scale, -logs[column])); });
        if (first_row < readers.first_clear * group || first_row + COLUMNS > readers.end_clear * group)
            hide_unseeing(scores, span, head, first_slot, first_row, group);
        scores.each([&](float weight, int key, int) { recent[key] += weight; });
    }

    __device__ __forceinline__ void end_page() {
        UNROLLED
        for (int key = 0; key < 2 * BANDS; key++) {
            running[key] += reduce_lanes(recent[key], Sum(), 4);
            recent[key] = 0;
        }
    }

    __device__ __forceinline__ void store() const {
        UNROLLED
        for (int key = 0; key < 2 * BANDS; key++)
            if (threadIdx.x % 4 == 0 && exists(key))
                total(key) = running[key];
    }
};
