// The operator table: all the arithmetic that the forward pass and the cache policies use.
//
// Data pointers are device memory, which callers offset but never read. Structs, page tables and arrays of
// `int` are host memory. A `void *` of activations holds operands: the inputs of matrix products, in the
// device's operand type. What an operator computes for a row never depends on the other rows of the call or
// on the thread count. Operators return nothing and may run later, in order. After a failure they do nothing.
#pragma once

#include "kernels/matrix.h"

#include <stdbool.h>

// Matrix products may read and write this many rows past their last, so their buffers must have the room.
enum { SPARE_ROWS = 64 };

enum { PAGE_SLOTS = 64, MAX_HEAD_SIZE = 256, NO_WINDOW = INT32_MAX };

enum { READ_UNIT = 64 << 10 };

typedef struct Backend Backend;
typedef struct Backward Backward; // see backward.h

typedef struct {
    const Backend *ops;
    Dtype operand;
} Device;

typedef struct {
    int threads; // on a CPU
    int ordinal; // among the GPUs
    Dtype operand;
} DeviceOptions;

// The generated tokens of a batch come first. A back end may multiply them in another way than prompt tokens.
typedef struct {
    int rows, generated;
} Batch;

// What the ranks of a group need to find each other's devices.
typedef struct {
    char bytes[128];
} Invitation;

// Both are x * sigmoid(a): for SILU a is x, and for GELU in its tanh form it is the cubic with these terms.
typedef enum { SILU, GELU } Activation;
#define GELU_LINEAR 1.59576912f
#define GELU_CUBIC 0.0713548163f

typedef struct {
    Activation activation;
    const float *bias; // NULL, or the gate's and then up's
} Gating;

// The attention heads that one rank holds. A row of queries is [kv_heads][group][size].
typedef struct {
    int kv_heads, group, size;
    Dtype type;    // of the cache
    int unrotated; // RoPE passes over this many channels at the end of a head
    float cap;     // unless 0, a scaled score s becomes cap x tanh(s / cap) before any bias
} Heads;

// What RoPE turns a head's pairs of channels by.
typedef struct {
    int pairs;
    float amplitude; // of the cosines and sines
    float frequencies[MAX_HEAD_SIZE / 2];
} Waves;

// Min-max quantisation: each group of values shares a float16 minimum and step.
typedef struct {
    int bits;           // 2, 4 or 8
    int group;          // 16, 32 or 64
    bool across_tokens; // keys only: a group is one channel of several tokens, not several channels of one
} Packing;

typedef enum { KEYS, VALUES } Side;

// The keys or the values of a layer. A page holds PAGE_SLOTS slots of every head. The first `packed` slots
// are read from `packed_pages` and the others from `pages`; both tables are indexed by slot / PAGE_SLOTS.
typedef struct {
    void **pages, **packed_pages;
    int packed;
    Packing packing;
} PageTable;

// One sequence's cache in one layer. The arrays have a row per head and `stride` entries a row.
typedef struct {
    PageTable sides[2];
    int length, stride;
    int32_t *positions; // per KV head; NULL while every entry sits in the slot of its position
    float *totals;      // NULL, or where attention adds what each entry receives from the heads of its group
    float *bias;        // NULL, or per query head, 0 or -infinity; `totals` is then per query head too
} LayerCache;

// Consecutive tokens of one sequence, as rows of a batch.
typedef struct {
    LayerCache cache; // its last `rows` slots are these tokens'
    int first_row, rows;
    int position; // of the first row
    int unread;   // this many leading rows need no output; they still add to the totals
    // A query sees the entries whose position is at least `min_distance` and less than `window` before its
    // own.
    int min_distance, window;
    int cropped;    // slots left off the front of `cache`, so that tiles can keep their absolute places
    bool generated; // a single generated token; only these may have a bias
} Span;

typedef struct {
    float max, sum; // sum of exp(logit - max); not finite if any logit is not
    int32_t best;   // the first column that holds the maximum
} LogitSummary;

typedef struct {
    float temperature, top_p;
    int top_k;  // 0 keeps all
    float draw; // in [0, 1)
} Sampling;

typedef struct {
    int32_t token;
    float logit;
} Choice;

// A number per head and cache entry, or some columns of the rows of a batch.
typedef struct {
    float *data;
    int heads, length, stride;
} Scores;

// `log_sums` is NULL, or takes each row's and head's log-sum-exp. A row that sees nothing gives zeros and
// -infinity.
typedef void Attention(Device *device, void *out, float *log_sums, const void *queries, const Heads *heads,
                       const Span *spans, int count);

// The query rows that a block of the Hopper kernel holds, and the keys that it takes at a time. Users name
// one as ROWSxKEYS.
typedef struct {
    int rows, keys;
} AttentionTile;

enum { MOST_ATTENTION_TILES = 4 };

typedef struct {
    AttentionTile tile; // zeros for the default
    // Rounds queries, keys, values and weights to e4m3 within each call, unscaled. It takes bfloat16 operands
    // and prompts without totals.
    bool fp8;
} HopperOptions;

struct Backend {
    const char *name;
    int chunk_tokens;   // the prompt tokens that a step should have
    int head_size_unit; // `attention` takes head sizes that are multiples of this
    // Operands, weights and caches all have the type that the device was opened with. Otherwise operands are
    // float32, weights keep their stored type, and a cache may have any.
    bool one_type;

    Device *(*open)(const Backend *backend, DeviceOptions options);
    void (*close)(Device *device);
    // Waits for the operators called so far. Returns NULL, or why the device has failed.
    const char *(*finish)(Device *device);
    // NULL where memory is the host's.
    uint64_t (*free_bytes)(Device *device);
    void *(*alloc)(Device *device, size_t bytes);
    void (*free)(Device *device, void *data);
    void (*upload)(Device *device, void *to, const void *from, size_t bytes);
    void (*download)(Device *device, void *to, const void *from, size_t bytes);
    void (*copy)(Device *device, void *to, const void *from, size_t bytes);
    void (*fill)(Device *device, Scores scores, float value);

    // NULL where memory is the host's. One rank invites, all join, and then `gather` acts as group_gather
    // does.
    void (*invite)(Device *device, Invitation *invitation);
    void (*join)(Device *device, const Invitation *invitation, int rank, int ranks);
    void (*gather)(Device *device, void *items, size_t item_bytes, const int *first);

    size_t (*matrix_bytes)(const Matrix *matrix);
    // `rows` is host memory, [count][inputs]. Only with `one_type` may `stored` differ from the matrix's
    // type.
    void (*matrix_load)(Device *device, const Matrix *matrix, int first_output, int count, const void *rows,
                        Dtype stored);
    // Row `token - first_token` of the matrix, or zeros for a token that it does not hold.
    void (*embed)(Device *device, float *out, const Matrix *matrix, int first_token, const int *tokens,
                  int rows);
    // Adds the [count][rows][width] parts to the residual in order, then RMS-normalises it into `out`.
    void (*add_and_normalize)(Device *device, void *out, float *residual, const float *parts, int count,
                              const float *weight, float epsilon, int rows, int width);
    void (*linear)(Device *device, float *out, const void *in, Batch batch, const Matrix *matrix);
    // activation(gate(in)) * up(in), where `up` has the shape of `gate` and follows it directly in memory.
    void (*gated_linear)(Device *device, void *out, const void *in, Batch batch, const Matrix *gate,
                         Gating gating);
    // Part s of the [count][rows][outputs] result sums over the inputs from cuts[s] up to cuts[s + 1]. NULL
    // where results may depend on the number of ranks, each of which then gives one part. A quantised matrix
    // must have been sorted for these cuts.
    void (*sliced_linear)(Device *device, float *parts, const void *in, Batch batch, const Matrix *matrix,
                          const int *cuts, int count);

    void (*add_bias)(Device *device, Scores rows, const float *bias);
    // `rows` is the first of `parts` blocks of rows. Adds the others to it in order, and then RMS-normalises
    // each run of `size` columns.
    void (*normalize)(Device *device, Scores rows, int parts, const float *weight, float epsilon, int size);
    // cap x tanh(value / cap), or NaN for a value that is not finite.
    void (*soft_cap)(Device *device, Scores rows, float cap);

    // For each row, `pairs` cosines then `pairs` sines of position x frequency, the angle formed in float32.
    void (*rotations)(Device *device, float *out, const Waves *waves, const int *positions, int rows);
    // A row of `projected` holds queries, keys and values. Rotates the queries into `queries` and, with
    // `append`, writes the rotated keys, the values and any positions to the spans' slots. A row of
    // `rotations` has rotated_pairs(heads) cosines and as many sines, which carry any amplitude.
    void (*rotate)(Device *device, void *queries, const float *projected, const float *rotations,
                   const Heads *heads, const Span *spans, int count, bool append);
    Attention *attention, *eager_attention;
    // NULL but for CUDA. It takes what `attention` takes, and fails on any card but Hopper. Generated tokens
    // keep the kernel of `attention`.
    Attention *hopper_attention;
    HopperOptions hopper; // a caller sets these in the copy of the table that it opens the device with
    // The tiles that are compiled for a head size, the default first. Returns how many.
    int (*hopper_tiles)(AttentionTile tiles[MOST_ATTENTION_TILES], int head_size, bool fp8);
    // Makes `out` the attention over the entries of both calls, for `count` vectors of `size`.
    void (*merge_attention)(Device *device, void *out, const float *log_sums, const void *other,
                            const float *other_log_sums, int count, int size);

    // Summary [s][row] covers the columns from cuts[s] up to cuts[s + 1]; a row has cuts[count] columns.
    void (*summarize_logits)(Device *device, LogitSummary *out, const float *logits, int rows,
                             const int *cuts, int count);
    // out[i] is logits[places[i]], or 0 for a place below 0.
    void (*pick_logits)(Device *device, float *out, const float *logits, const int *places, int count);
    // For a KL divergence. Entry [s][row] sums exp(base - max) x (base - logit) over the columns of that
    // summary of `base`.
    void (*weigh_differences)(Device *device, float *out, const float *base, const LogitSummary *summaries,
                              const float *logits, int rows, const int *cuts, int count);
    // Draws a token for each row whose temperature is above 0.
    void (*sample)(Device *device, Choice *out, const float *logits, int rows, int columns,
                   const Sampling *samplings);

    // `packing` is NULL for a plain page.
    size_t (*page_bytes)(const Heads *heads, Side side, const Packing *packing);
    // Quantises the plain slots from table->packed up to `end` into the packed pages.
    void (*pack)(Device *device, const Heads *heads, Side side, const PageTable *table, int end);
    // For each head, the `keep` best slots in rising order, as [heads][keep]. Ties keep the earlier slot.
    void (*select)(Device *device, int32_t *kept, Scores scores, int keep);
    // Fills `to` with the entries, positions and any totals of the slots kept, [kv_heads][to->length].
    void (*compact)(Device *device, const Heads *heads, const LayerCache *to, const LayerCache *from,
                    const int32_t *kept);
    // In each layer and head, the last slot replaces the lowest total of the positions before `before`, and
    // its own total is cleared. Ties evict the later position.
    void (*evict_lowest)(Device *device, const Heads *heads, const LayerCache *layers, int count, int before);
    // In each layer and query head, hides the `drop` lowest totals still visible in the slots before
    // `before`.
    void (*mask_lowest)(Device *device, const Heads *heads, const LayerCache *layers, int count, int before,
                        int drop);

    void (*negative_key_norms)(Device *device, Scores out, const Heads *heads, const LayerCache *cache);
    void (*scale)(Device *device, Scores out, Scores in, float factor);
    // A centred moving average over `kernel` entries, padded with zeros.
    void (*smooth)(Device *device, Scores out, Scores in, int kernel);
    // Entry j is divided by length - j, the number of queries that can have seen it.
    void (*divide_by_age)(Device *device, Scores out, Scores in);
    // Every head of `out` gets the sum of the heads of `in`, added in order.
    void (*sum_heads)(Device *device, Scores out, Scores in);
    // Entry j of head h gets random_fraction(random_bits(seed, first_head + h), j).
    void (*random_scores)(Device *device, Scores out, uint64_t seed, int first_head);

    // The rest serve benchmarks.

    // NULL where the host's clock serves. `stop_timer` waits, and gives the seconds that the device took.
    void (*start_timer)(Device *device);
    double (*stop_timer)(Device *device);
    // The most memory that has been allocated at once since the last call.
    uint64_t (*take_peak_bytes)(Device *device);
    // Reads memory as fast as it can, to no effect. `bytes` is a multiple of READ_UNIT.
    void (*read_through)(Device *device, const void *data, size_t bytes);
    // Multiplies and adds in registers, and returns the number of operations. NULL where only a matrix
    // product reaches the fastest arithmetic.
    double (*spin_arithmetic)(Device *device);
};

// The entries from `first` up to `end` of every head.
static inline Scores scores_range(Scores scores, int first, int end) {
    scores.data += first;
    scores.length = end - first;
    return scores;
}

ANYWHERE int rotated_pairs(const Heads *heads) {
    return (heads->size - heads->unrotated) / 2;
}

static inline void *operand_at(const Device *device, const void *operands, size_t index) {
    return (char *)operands + index * dtype_bytes(device->operand);
}

static inline Matrix matrix_after(const Backend *ops, const Matrix *matrix) {
    Matrix next = *matrix;
    next.data = (char *)matrix->data + ops->matrix_bytes(matrix);
    return next;
}

// `gate` with itself and `up` as its parts.
static inline Matrix gate_in_parts(const Backend *ops, const Matrix *gate) {
    Matrix both = in_parts(gate);
    if (!gate->part_count) {
        Matrix up = matrix_after(ops, gate);
        both.parts[both.part_count++] = plain_part(&up);
    }
    return both;
}

// Plain loops in double precision, which the other back ends are tested against. It rounds operands to any
// type.
const Backend *reference_backend(void);

typedef struct {
    const Backend *backend;
    bool supported; // by this processor and its operating system
    const Backward *backward;
} CpuVariant;

enum { MAX_CPU_VARIANTS = 4 };

// The instruction sets that this build has, from the slowest to the fastest. Returns how many.
int cpu_variants(CpuVariant variants[MAX_CPU_VARIANTS]);
