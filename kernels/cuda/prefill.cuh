// What the portable and the Hopper kernel for prompt tokens share.
#pragma once

#include "kernels/cuda/tiles.cuh"

// A block's query rows, from `first` on, and the slots that any of them and that all of them see.
struct QueryRows {
    int first;
    Slots slots, clear;

    __device__ __forceinline__ QueryRows(const Span &span, int group, int tile, int rows) {
        first = first_needed(&span) * group + tile * rows;
        int first_token = first / group, last_token = min_int(span.rows - 1, (first + rows - 1) / group);
        slots = visible_slots(&span, first_token, last_token);
        clear = clear_slots(span, first_token, last_token);
    }

    // Caps and masks the scores of a warp whose rows start at `warp_row` of the block.
    template <int BANDS, int KEYS>
    __device__ __forceinline__ void adjust(ScoreTile<BANDS, KEYS> &scores, const AttentionArguments &call,
                                           const Span &span, int head, int warp_row, int first_slot) const {
        scores.cap(call.cap);
        if (first_slot < clear.first || first_slot + KEYS > clear.end)
            hide_unseen(scores, span, head, first_slot,
                        [&](int row) { return (first + warp_row + row) / call.heads.group; });
    }
};

template <Dtype TYPE, int BANDS, int WIDTH>
DEVICE void write_rows(Softmax<TYPE, BANDS, WIDTH> &softmax, const AttentionArguments &call, const Span &span,
                       int head, int first) {
    const Heads &heads = call.heads;
    UNROLLED
    for (int own = 0; own < 2 * BANDS; own++) {
        int row = first + softmax.mixed.row_of(own), token = row / heads.group, member = row % heads.group;
        float sum = reduce_lanes(softmax.sums[own], Sum(), 4);
        if (token >= span.rows)
            continue;
        float factor = finish_softmax(call, span, token, head, member, softmax.references[own], sum,
                                      threadIdx.x % 4 == 0);
        if (token < span.unread)
            continue;
        uint32_t *out =
            (uint32_t *)call.out + vector_index(heads, span.first_row + token, head, member) * heads.size / 2;
        UNROLLED
        for (int chunk = 0; chunk < WIDTH / CHUNK; chunk++) {
            const float *pair = &softmax.mixed.at[own / 2][chunk][own % 2 * 2];
            if (chunk * CHUNK < heads.size)
                out[chunk * 4 + threadIdx.x % 4] = pack_pair(TYPE, pair[0] * factor, pair[1] * factor);
        }
    }
}
