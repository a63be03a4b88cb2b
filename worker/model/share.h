// How a model is cut for tensor parallelism: into one slice per KV head, each with that head's attention
// group and an even share of the MLP and of the vocabulary. Ranks are dealt whole slices. The cuts depend on
// the model alone, so sums that go slice by slice come out the same for any number of ranks.
#pragma once

#include "common/model/model_config.h"

typedef struct {
    int first, end;
} Range;

static inline int range_length(Range range) {
    return range.end - range.first;
}

// Lower ranks take any extra slices.
static inline Range rank_slices(int slices, int ranks, int rank) {
    int each = slices / ranks, extra = slices % ranks, first = rank * each + MIN(rank, extra);
    return (Range){first, first + each + (rank < extra)};
}

// Where slice `slice` starts in a dimension of `size`.
static inline int slice_start(const ModelConfig *config, int size, int slice) {
    return (int)((int64_t)size * slice / config->kv_heads);
}

static inline Range slices_range(const ModelConfig *config, int size, Range slices) {
    return (Range){slice_start(config, size, slices.first), slice_start(config, size, slices.end)};
}
