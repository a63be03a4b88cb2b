// The gradients of attention on tensor cores. One kernel holds queries and streams the keys past them, and
// its mirror image holds keys and streams the queries. Both work the weights out afresh, which makes seven
// products where five would do, but nothing is added atomically and the bits are always the same.
#include "kernels/cuda/backward.h"
#include "kernels/cuda/tiles.cuh"

// The weights of a long row would be subnormal in float16, so all are raised by this power of two until the
// sums are written. The gradient of a score must therefore be below 256 there.
constexpr int LIFT = 8;

DEVICE RowTerms *terms_of(const BackwardCall &call, int sequence, int head) {
    return (RowTerms *)call.scratch + ((size_t)sequence * query_heads(&call.shape) + head) * padded_length(&call.shape);
}

// Grid: padded tokens of all sequences, TERM_LANES threads each; query heads.
static __global__ void row_terms(const BackwardCall call) {
    const BackwardShape &shape = call.shape;
    int row = blockIdx.x * (TERM_THREADS / TERM_LANES) + threadIdx.x / TERM_LANES, size = shape.heads.size;
    int sequence = row / padded_length(&shape), token = row % padded_length(&shape);
    size_t vector = dense_vector(&shape, query_heads(&shape), sequence, token, blockIdx.y);
    bool exists = token < shape.length;
    Dtype type = shape.heads.type == DTYPE_F16 ? DTYPE_F16 : DTYPE_BF16; // so no float32 path is compiled
    float delta = 0;
    for (int first = threadIdx.x % TERM_LANES * CHUNK; exists && first < size; first += TERM_LANES * CHUNK) {
        uint4 chunks[] = {((const uint4 *)call.out)[(vector * size + first) / CHUNK],
                          ((const uint4 *)call.out_gradients)[(vector * size + first) / CHUNK]};
        uint16_t halves[2 * CHUNK];
        memcpy(halves, chunks, sizeof halves);
        UNROLLED
        for (int i = 0; i < CHUNK; i++)
            delta = fmaf(dtype_get(halves, type, i),
                         dtype_get(halves, type, CHUNK + i), delta);
    }
    delta = reduce_lanes(delta, Sum(), TERM_LANES);
    if (threadIdx.x % TERM_LANES == 0)
        terms_of(call, sequence, blockIdx.y)[token] = {exists ? call.log_sums[vector] * LOG2_E - LIFT : 0, delta};
}

EXPORT_KERNEL(row_terms)

// One head of one sequence, in the arrays of queries or in those of keys.
struct Strand {
    size_t start; // of its first token, in values
    int stride;

    __device__ Strand(const BackwardShape &shape, int heads, int sequence, int head)
        : start(dense_vector(&shape, heads, sequence, 0, head) * shape.heads.size), stride(heads * shape.heads.size) {
    }
    __device__ size_t at(int token) const {
        return start + (size_t)token * stride;
    }
};

// Loads ROWS tokens of each of two arrays, one tile after the other, with zeros for what does not exist.
template <int ROWS, int THREADS, int WIDTH>
DEVICE void load_both(Tile<WIDTH> tile, const void *one, const void *other, const BackwardShape &shape, Strand strand,
                      int first) {
    constexpr int CHUNKS = WIDTH / CHUNK, STEP = THREADS / CHUNKS;
    int index = threadIdx.x % CHUNKS, own = threadIdx.x / CHUNKS;
    int rows = index * CHUNK < shape.heads.size ? shape.length - first : 0;
    size_t at = strand.at(first + own) + index * CHUNK;
    // Turing's loads pass through registers, and there is room for few.
#pragma unroll(STAGES > 1 ? ROWS / STEP : 2)
    for (int row = own; row < own + ROWS; row += STEP, at += STEP * strand.stride) {
        size_t safe = row < rows ? at : 0;
        copy_chunk(tile.chunk(row, index), (const uint16_t *)one + safe, row < rows);
        copy_chunk(tile.after(ROWS).chunk(row, index), (const uint16_t *)other + safe, row < rows);
    }
}

template <Dtype TYPE, int BANDS, int WIDTH>
DEVICE void write_sums(void *to, ScoreTile<BANDS, WIDTH> &sums, float factor, const BackwardShape &shape, Strand strand,
                       int first) {
    UNROLLED
    for (int own = 0; own < 2 * BANDS; own++) {
        int token = first + sums.row_of(own);
        uint32_t *pairs = (uint32_t *)to + strand.at(token) / 2 + threadIdx.x % 4;
        UNROLLED
        for (int chunk = 0; chunk < WIDTH / CHUNK; chunk++) {
            const float *pair = &sums.at[own / 2][chunk][own % 2 * 2];
            if (token < shape.length && chunk * CHUNK < shape.heads.size)
                pairs[chunk * 4] = pack_pair(TYPE, pair[0] * factor, pair[1] * factor);
        }
    }
}

// Each side is two arrays: queries and the output's gradients, or keys and values. The first ones' product is
// the scores, and the second ones' is the gradients of the weights.
template <Dtype TYPE, int WIDTH, Gradients WANTED> DEVICE void sum_gradients(const BackwardCall &call) {
    constexpr bool HOLDS_KEYS = WANTED != OF_QUERIES, THROUGH_SCORES = WANTED != OF_VALUES,
                   THROUGH_WEIGHTS = WANTED == OF_ENTRIES || WANTED == OF_VALUES;
    constexpr int HELD = backward_held_rows(WIDTH, CAPABILITY), STREAMED = backward_streamed_rows(WIDTH),
                  THREADS = backward_threads(WIDTH, CAPABILITY), BANDS = HELD / (THREADS / WARP) / MMA_ROWS;
    constexpr int AT_ONCE = WANTED == OF_ENTRIES ? (STAGES > 1 ? 32 / BANDS : 16) : STREAMED / BANDS;
    using Products = ScoreTile<BANDS, AT_ONCE>;
    const BackwardShape &shape = call.shape;
    int tiles = gridDim.x / shape.batch, sequence = blockIdx.x / tiles, head = blockIdx.y, group = shape.heads.group;
    // Under a causal mask the first keys and the last queries have the most work, so they start first.
    int first_held = (HOLDS_KEYS ? blockIdx.x % tiles : tiles - 1 - blockIdx.x % tiles) * HELD;
    int warp_row = threadIdx.x / WARP * BANDS * MMA_ROWS, first_own = first_held + warp_row;
    // From here on, a distance is the streamed token less the held one.
    Distances seen = seen_distances(&shape);
    if (!HOLDS_KEYS)
        seen = {-seen.most, -seen.least};
    int first_tile = max_int(0, first_held + seen.least) / STREAMED;
    int count = divide_up(min_int(shape.length, first_held + HELD + seen.most), STREAMED) - first_tile;

    const void *const sides[2][2] = {{call.queries, call.out_gradients}, {call.entries[KEYS], call.entries[VALUES]}};
    Strand strand(shape, gridDim.y, sequence, head);
    Tile<WIDTH> held = {shared_start()};
    auto streamed = [&](int stage) { return held.after(2 * HELD + stage * 2 * STREAMED); };
    load_both<HELD, THREADS>(held, sides[HOLDS_KEYS][0], sides[HOLDS_KEYS][1], shape, strand, first_held);
    uint32_t held_address = row_operand(held.after(warp_row));

    RowTerms own_terms[2 * BANDS] = {};
    UNROLLED
    for (int row = 0; row < 2 * BANDS && !HOLDS_KEYS; row++)
        own_terms[row] = terms_of(call, sequence, head)[first_own + Products::row_of(row)];
    ScoreTile<BANDS, WIDTH> through_scores = {}, through_weights = {};
    float scale = score_scale(shape.heads);

    // Keys meet the tiles of each head of their group in turn.
    auto head_of = [&](int turn) { return HOLDS_KEYS ? head * group + turn / count : head / group; };
    auto token_of = [&](int turn) { return (first_tile + (HOLDS_KEYS ? turn % count : turn)) * STREAMED; };
    auto load = [&](int turn, int stage) {
        Strand from(shape, HOLDS_KEYS ? query_heads(&shape) : shape.heads.kv_heads, sequence, head_of(turn));
        load_both<STREAMED, THREADS>(streamed(stage), sides[!HOLDS_KEYS][0], sides[!HOLDS_KEYS][1], shape, from,
                                     token_of(turn));
    };
    auto multiply = [&](Products &products, int array, Tile<WIDTH> tile) {
        products.template compute<TYPE>(
            [&](uint32_t(&a)[4], int band, int step) {
                ldmatrix_x4(a, Tile<WIDTH>::moved(held_address, array * HELD + band * MMA_ROWS, step));
            },
            tile.after(array * STREAMED));
    };
    auto add = [&](Tile<WIDTH> tile, int first, const RowTerms *terms) {
        int least = first - first_own - (BANDS * MMA_ROWS - 1), most = first - first_own + AT_ONCE - 1;
        if (most < seen.least || least > seen.most || first >= shape.length)
            return;
        auto terms_at = [&](int row, int column) {
            return HOLDS_KEYS ? terms[first + Products::column_of(column)] : own_terms[row];
        };
        Products weights, gradients;
        multiply(weights, 0, tile);
        weights.each([&](float &weight, int row, int column) {
            weight = ex2_approx(fmaf(weight, scale, -terms_at(row, column).log));
        });
        if (least < seen.least || most > seen.most || first + AT_ONCE > shape.length)
            weights.each([&](float &weight, int row, int column) {
                int token = first + Products::column_of(column), distance = token - first_own - Products::row_of(row);
                weight = distance >= seen.least && distance <= seen.most && token < shape.length ? weight : 0;
            });
        if constexpr (THROUGH_WEIGHTS)
            mix<TYPE>(through_weights, weights, tile.after(STREAMED));
        if constexpr (THROUGH_SCORES) {
            multiply(gradients, 1, tile);
            gradients.each([&](float &gradient, int row, int column) {
                gradient = weights.at[row / 2][column / 2][row % 2 * 2 + column % 2] *
                           (gradient - terms_at(row, column).delta);
            });
            mix<TYPE>(through_scores, gradients, tile);
        }
    };
    pipeline(0, HOLDS_KEYS ? count * group : count, load, [&](int turn, int stage) {
        const RowTerms *terms = terms_of(call, sequence, head_of(turn));
        int first = token_of(turn);
#pragma unroll 1
        for (int done = 0; done < STREAMED; done += AT_ONCE)
            add(streamed(stage).after(done), first + done, terms);
    });

    constexpr float LOWERED = 1.0f / (1 << LIFT);
    if constexpr (THROUGH_SCORES)
        write_sums<TYPE>(HOLDS_KEYS ? call.entry_gradients[KEYS] : call.query_gradients, through_scores,
                         LOWERED / sqrtf((float)shape.heads.size), shape, strand, first_own);
    if constexpr (THROUGH_WEIGHTS)
        write_sums<TYPE>(call.entry_gradients[VALUES], through_weights, LOWERED, shape, strand, first_own);
}

// Grid: tiles of the held side, of all sequences; that side's heads.
template <Dtype TYPE, int WIDTH, Gradients WANTED>
static __global__ void __launch_bounds__(TILE_THREADS, 2) backward(const BackwardCall call) {
    if constexpr (ON_THIS_TARGET<TYPE>)
        sum_gradients<TYPE, WIDTH, WANTED>(call);
}

template <Dtype TYPE, int WIDTH> static Kernel backward_at_width(Gradients gradients) {
    if (gradients == OF_QUERIES)
        return KERNEL_ENTRY(backward<TYPE, WIDTH, OF_QUERIES>);
    if constexpr (WIDTH <= 128)
        return KERNEL_ENTRY(backward<TYPE, WIDTH, OF_ENTRIES>);
    else
        return gradients == OF_KEYS ? KERNEL_ENTRY(backward<TYPE, WIDTH, OF_KEYS>)
                                    : KERNEL_ENTRY(backward<TYPE, WIDTH, OF_VALUES>);
}

template <Dtype TYPE> static Kernel backward_in_type(int width, Gradients gradients) {
    return width == 64    ? backward_at_width<TYPE, 64>(gradients)
           : width == 128 ? backward_at_width<TYPE, 128>(gradients)
                          : backward_at_width<TYPE, 256>(gradients);
}

Kernel backward_kernel(Dtype type, int width, Gradients gradients) {
    return type == DTYPE_F16 ? backward_in_type<DTYPE_F16>(width, gradients)
                             : backward_in_type<DTYPE_BF16>(width, gradients);
}
