// The kernels, as the C code sees them. Each takes one struct by value, and only dynamic shared memory.
#pragma once

#include "kernels/cuda/layout.h"

#include <math.h>

#ifdef __cplusplus
extern "C" {
#endif

// For cudaLaunchKernel.
typedef const void *Kernel;

// A kernel that is launched with threads_for() takes this as its __launch_bounds__. Otherwise the compiler
// may give it more than the 64 registers a thread that such a block can have.
enum { MOST_BLOCK_THREADS = 1024 };

// A Hopper kernel gives up a wait after this long. No sound one lasts a millisecond, but a shared card may
// set a block aside for much longer.
enum { LONGEST_WAIT_SECONDS = 10 };

// Kernels that reduce over a block need this much shared memory.
enum { REDUCE_BYTES = (WARP + 1) * 8 };

// A step is replayed as a graph when its arguments are the same bytes as the last step's, so the arguments of
// the kernels in a decode step must have no padding.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

typedef struct {
    float *out;
    const void *weights;
    const int *tokens;
    Dtype type;
    int outputs, inputs, first_token;
} EmbedArguments;
Kernel embed_kernel(void);

// `quads` kernels take widths that are multiples of 4.
typedef struct {
    void *out;
    float *residual;
    const float *parts, *weight;
    Dtype type;
    int count, width;
    float epsilon;
} NormalizeArguments;
Kernel normalize_kernel(bool quads);

typedef struct {
    float *data;
    const float *weight;
    int stride, size, parts;
    float epsilon;
} InPlaceArguments;
Kernel normalize_in_place_kernel(void);

typedef struct {
    void *out;
    const float *in; // [row][gate, then up]
    Dtype type;
    int width;
} GateArguments;
Kernel gate_kernel(Activation activation, bool quads);

typedef struct {
    float *out;
    const Waves *waves;
    const int *positions;
} RotationsArguments;
Kernel rotations_kernel(void);

typedef struct {
    void *queries;
    const float *projected, *rotations;
    const Span *spans;
    Heads heads;
    int count, append;
} RotateArguments;
Kernel rotate_kernel(void);

typedef struct {
    LogitSummary *out;
    const float *logits;
    const int *cuts;
} SummaryArguments;
Kernel summary_kernel(void);

typedef struct {
    float *out;
    const float *logits;
    const int *places;
    size_t count;
} PickArguments;
Kernel pick_kernel(void);

typedef struct {
    float *out;
    const float *base, *logits;
    const LogitSummary *summaries;
    const int *cuts;
} DifferenceArguments;
Kernel differences_kernel(void);

typedef struct {
    Choice *out;
    const float *logits;
    const Sampling *samplings;
    float *weights; // scratch, shaped as the logits
    size_t columns;
} SampleArguments;
Kernel sample_kernel(void);

// For limit x tanh(value / limit). `rate` is 2 log2(e) / limit.
typedef struct {
    float limit, rate;
} SoftCap;

ANYWHERE SoftCap soft_cap_of(float limit) {
    SoftCap cap = {limit, limit != 0 ? 2.88539008f / limit : 0};
    return cap;
}

// Takes the product of a query and a key to a power of 2.
ANYWHERE float scale_for_size(int head_size) {
    return (float)M_LOG2E / sqrtf((float)head_size);
}

// One struct serves all of attention's kernels.
typedef struct {
    void *out;
    float *log_sums;
    const void *queries;
    const Span *spans;
    float *row_logs; // [KV head][batch row][head of the group]: each log-sum-exp, in base 2
    // Decode. A split leaves its unnormalised output, then its reference and its sum.
    float *partials;             // [span][query head][split][head size + 2]
    float *scores;               // for spans with totals: [query head][cache stride], in base 2
    const size_t *score_offsets; // per span
    Heads heads;
    int batch_rows, splits;
    SoftCap cap; // on a product that is not yet scaled
} AttentionArguments;
Kernel prefill_kernel(Dtype type, int width);
Kernel totals_kernel(Dtype type, int width);
Kernel decode_kernel(Dtype type, int width);
Kernel merge_splits_kernel(void);
Kernel decode_totals_kernel(void);
Kernel eager_kernel(void);
Kernel eager_totals_kernel(void);

typedef struct {
    void *out;
    const void *other;
    const float *log_sums, *other_log_sums;
    Dtype type;
    int size;
} MergeArguments;
Kernel merge_kernel(void);

typedef struct {
    const PageTable *table;
    const int *end;
    Heads heads;
} PackArguments;
Kernel pack_kernel(void);

// The elementwise operators on scores are one kernel.
typedef enum {
    SCORE_FILL,
    SCORE_SCALE,
    SCORE_SMOOTH,
    SCORE_BY_AGE,
    SCORE_SUM_HEADS,
    SCORE_ADD,
    SCORE_CAP,
    SCORE_RANDOM
} ScoreRule;

typedef struct {
    float *out;
    const float *in;
    uint64_t seed;
    ScoreRule rule;
    int length, out_stride, in_stride;
    int number; // the kernel's size, the heads to sum, or the first head
    float value;
} ScoreArguments;
Kernel score_kernel(void);

#pragma GCC diagnostic pop

typedef struct {
    void *out;
    const void *in;
    size_t count;
    Dtype out_type, in_type;
} ConvertArguments;
Kernel convert_kernel(void);

typedef struct {
    Scores out;
    const LayerCache *cache;
    Heads heads;
} KeyNormArguments;
Kernel key_norm_kernel(void);

typedef struct {
    int32_t *kept;
    Scores scores;
    int keep;
} SelectArguments;
Kernel select_kernel(void);

typedef struct {
    const LayerCache *caches; // to, then from
    const int32_t *kept;
    Heads heads;
} CompactArguments;
Kernel compact_kernel(void);

typedef struct {
    const LayerCache *layers;
    Heads heads;
    int before, drop;
} EvictArguments;
Kernel evict_kernel(void);
Kernel mask_kernel(void);

// A block reads READ_UNIT bytes.
enum { READ_THREADS = 512 };
typedef struct {
    const void *data;
    uint32_t *sink;
} ReadArguments;
Kernel read_through_kernel(void);

#ifdef __cplusplus
}
#endif
