// The parts of tensor-core attention: tiles in shared memory, their loaders, the two products and the
// softmax.
//
// In an accumulator fragment, lane l holds rows l / 4 and l / 4 + 8, at columns 2 * (l % 4) and the next.
#pragma once

#include "kernels/cuda/common.cuh"

constexpr int STAGES = pipeline_stages(CAPABILITY);

// Rows of WIDTH 16-bit values. Chunks are permuted within each row, so that the eight rows that ldmatrix
// reads together lie in different banks.
template <int WIDTH> struct Tile {
    uint32_t start;

    __device__ uint32_t chunk(int row, int index) const {
        return start + row * (WIDTH * 2) + (index ^ (row % 8)) * 16;
    }
    // The chunk `step` pairs to the right of one in the first pair, and `rows` down, a multiple of 8.
    static __device__ uint32_t moved(uint32_t address, int rows, int step) {
        return (address ^ (step % 4 * 32)) + step / 4 * 128 + rows * (WIDTH * 2);
    }
    __device__ Tile after(int rows) const {
        return {start + rows * (WIDTH * 2)};
    }
};

// Zeros stand in for a chunk that does not exist. `from` must be a valid address all the same.
DEVICE void copy_chunk(uint32_t to, const void *from, bool exists) {
    if constexpr (STAGES > 1)
        cp_async_16(to, from, exists ? 16 : 0);
    else
        st_shared_v4(to, exists ? *(const uint4 *)from : uint4{0, 0, 0, 0});
}

DEVICE void await_tiles() {
    if constexpr (STAGES > 1)
        cp_async_wait_all();
    __syncthreads();
}

// A span's query rows are numbered token by token, and within a token by the heads of one group. Calls
// copy(row, index, from, exists) for this thread's chunks of those from `first` on.
template <int ROWS, int THREADS, int WIDTH, class Copy>
DEVICE void each_query_chunk(const AttentionArguments &call, const Span &span, int head, int first,
                             Copy copy) {
    constexpr int CHUNKS = WIDTH / CHUNK, STEP = THREADS / CHUNKS;
    const Heads &heads = call.heads;
    int index = threadIdx.x % CHUNKS, own = threadIdx.x / CHUNKS,
        rows = index * CHUNK < heads.size ? span.rows : 0;
    // The bias keeps the division's operand positive, and stepping spares a division a row.
    int biased = first + own + PAGE_SLOTS * heads.group, token = biased / heads.group - PAGE_SLOTS,
        member = biased % heads.group;
    int tokens_a_step = STEP / heads.group, members_a_step = STEP % heads.group;
    const uint16_t *queries =
        (const uint16_t *)call.queries + vector_index(heads, span.first_row, head, 0) * heads.size;
    UNROLLED
    for (int row = 0; row < ROWS; row += STEP) {
        bool exists = (unsigned)token < (unsigned)rows;
        // A benchmark's span is a whole sequence, whose values can be too many to count in 32 bits.
        unsigned chunk = exists ? ((unsigned)token * heads.kv_heads * heads.group + member) * (heads.size / CHUNK) + index : 0;
        copy(row + own, index, (const uint4 *)queries + chunk, exists);
        member += members_a_step;
        token += tokens_a_step + (member >= heads.group);
        member -= member >= heads.group ? heads.group : 0;
    }
}

// Rows outside the span are zeros.
template <int ROWS, int THREADS, int WIDTH>
DEVICE void load_queries(Tile<WIDTH> tile, const AttentionArguments &call, const Span &span, int head,
                         int first) {
    each_query_chunk<ROWS, THREADS, WIDTH>(call, span, head, first,
                                           [&](int row, int index, const void *from, bool exists) {
                                               copy_chunk(tile.chunk(row, index), from, exists);
                                           });
}

DEVICE uint4 pack_chunk(Dtype type, const float (&x)[CHUNK]) {
    return {pack_pair(type, x[0], x[1]), pack_pair(type, x[2], x[3]), pack_pair(type, x[4], x[5]),
            pack_pair(type, x[6], x[7])};
}

// Loads the keys or values of ROWS slots of one page, unpacking those that are quantised.
template <Dtype TYPE, int ROWS, int THREADS, int WIDTH>
DEVICE void load_entries(Tile<WIDTH> tile, const Heads &heads, const PageTable &table, int head, int first,
                         int length) {
    constexpr int CHUNKS = WIDTH / CHUNK, STEP = THREADS / CHUNKS;
    int index = threadIdx.x % CHUNKS, own = threadIdx.x / CHUNKS, packed = table.packed;
    const uint16_t *page = (const uint16_t *)table.pages[(unsigned)first / PAGE_SLOTS];
    if (first >= packed && first + ROWS <= length && heads.size == WIDTH) {
        const uint16_t *from =
            page + (head * PAGE_SLOTS + (unsigned)first % PAGE_SLOTS + own) * WIDTH + index * CHUNK;
        UNROLLED
        for (int row = 0; row < ROWS; row += STEP)
            copy_chunk(tile.chunk(row % 8 + own, index) + row / 8 * 8 * (WIDTH * 2), from + row * WIDTH,
                       true);
        return;
    }
    // Starting from `first` keeps the compiler from holding this rare path's addresses in registers
    // throughout.
#pragma unroll 1
    for (unsigned at = first * CHUNKS + threadIdx.x; at < (unsigned)(first + ROWS) * CHUNKS; at += THREADS) {
        int row = at / CHUNKS % ROWS;
        index = at % CHUNKS;
        int slot = at / CHUNKS;
        if (slot >= length || index * CHUNK >= heads.size) {
            st_shared_v4(tile.chunk(row, index), uint4{0, 0, 0, 0});
        } else if (slot >= packed) {
            copy_chunk(tile.chunk(row, index), page + entry_index(&heads, head, slot) + index * CHUNK, true);
        } else {
            float x[CHUNK];
            unpack_chunk(x, heads, table, head, slot, index * CHUNK);
            st_shared_v4(tile.chunk(row, index), pack_chunk(TYPE, x));
        }
    }
}

// Calls use(tile, stage) for the tiles from `first` up to `end`, each after load(tile, stage) has arrived.
// With two stages the next tile loads meanwhile. Whatever was being loaded before the call has arrived by the
// first use.
template <class Load, class Use> DEVICE void pipeline(int first, int end, Load load, Use use) {
    constexpr int AHEAD = STAGES - 1;
    for (int tile = first - AHEAD; tile < end; tile++) {
        if (tile >= first)
            await_tiles();
        if (tile + AHEAD < end)
            load(tile + AHEAD, (tile + AHEAD) & AHEAD);
        if (!AHEAD)
            __syncthreads();
        if (tile >= first)
            use(tile, tile & AHEAD);
    }
}

template <Dtype TYPE> DEVICE void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    if constexpr (CAPABILITY < 80) {
        mma_m16n8k8_f16(c, a[0], a[1], b0);
        mma_m16n8k8_f16(c, a[2], a[3], b1);
    } else if constexpr (TYPE == DTYPE_F16) {
        mma_m16n8k16_f16(c, a, b0, b1);
    } else {
        mma_m16n8k16_bf16(c, a, b0, b1);
    }
}

// This lane's address for ldmatrix, when a tile's rows are the rows of a left-hand operand or are transposed.
template <int WIDTH> DEVICE uint32_t row_operand(Tile<WIDTH> tile) {
    return tile.chunk(threadIdx.x % 16, threadIdx.x % WARP / 16);
}

// A warp's BANDS x 16 rows of scores against COLUMNS rows of a tile.
template <int BANDS, int COLUMNS> struct ScoreTile {
    float at[BANDS][COLUMNS / 8][4];

    // left(fragment, band, step) supplies 16 channels of 16 rows.
    template <Dtype TYPE, int WIDTH, class Left>
    __device__ __forceinline__ void compute(Left left, Tile<WIDTH> right) {
        each([](float &score, int, int) { score = 0; });
        int lane = threadIdx.x % WARP;
        uint32_t address = right.chunk(lane % 8 + lane / 16 * 8, lane / 8 % 2);
        UNROLLED
        for (int step = 0; step < WIDTH / 16; step++) {
            uint32_t a[BANDS][4], b[4];
            UNROLLED
            for (int band = 0; band < BANDS; band++)
                left(a[band], band, step);
            UNROLLED
            for (int pair = 0; pair < COLUMNS / 16; pair++) {
                ldmatrix_x4(b, Tile<WIDTH>::moved(address, pair * 16, step));
                UNROLLED
                for (int band = 0; band < BANDS; band++) {
                    mma<TYPE>(at[band][2 * pair], a[band], b[0], b[1]);
                    mma<TYPE>(at[band][2 * pair + 1], a[band], b[2], b[3]);
                }
            }
        }
    }

    __device__ __forceinline__ void cap(SoftCap soft_cap) {
        if (soft_cap.limit != 0)
            each([&](float &score, int, int) { score = soft_capped(score, soft_cap); });
    }

    // A lane's rows are numbered 0 to 2 * BANDS, and its columns 0 to COLUMNS / 4.
    static __device__ int row_of(int own_row) {
        return own_row * 8 + threadIdx.x % WARP / 4;
    }
    static __device__ int column_of(int own_column) {
        return own_column / 2 * 8 + threadIdx.x % 4 * 2 + own_column % 2;
    }

    // A bit for each of this lane's columns that lies from `first` up to `end`.
    static __device__ __forceinline__ uint32_t own_columns(int first, int end) {
        auto below = [](int column) {
            unsigned past = max_int(0, min_int(column, COLUMNS) - column_of(0));
            return (uint32_t)(((uint64_t)1 << (past / 8 * 2 + min_int(past % 8, 2))) - 1);
        };
        return below(end) & ~below(first);
    }

    // Replaces each score whose bit is clear among its row's.
    __device__ __forceinline__ void keep(const uint32_t (&bits)[2 * BANDS], float otherwise) {
        static_assert(COLUMNS / 4 <= 32);
        UNROLLED
        for (int row = 0; row < 2 * BANDS; row++) {
            UNROLLED
            for (int column = 0; column < COLUMNS / 4; column++) {
                float &score = at[row / 2][column / 2][row % 2 * 2 + column % 2];
                score = bits[row] & 1u << column ? score : otherwise;
            }
        }
    }

    // Two accumulator fragments side by side have the layout of one left-hand operand.
    template <Dtype TYPE>
    __device__ __forceinline__ void as_operand(uint32_t (&a)[4], int band, int step) const {
        UNROLLED
        for (int i = 0; i < 4; i++) {
            const float *pair = &at[band][2 * step + i / 2][i % 2 * 2];
            a[i] = pack_pair(TYPE, pair[0], pair[1]);
        }
    }

    // Calls visit(score, own row, own column).
    template <class Visit> __device__ __forceinline__ void each(Visit visit) {
        UNROLLED
        for (int column = 0; column < COLUMNS / 4; column++) {
            UNROLLED
            for (int row = 0; row < 2 * BANDS; row++)
                visit(at[row / 2][column / 2][row % 2 * 2 + column % 2], row, column);
        }
    }
};

// Adds the rows of `values`, so weighted, to `mixed`.
template <Dtype TYPE, int BANDS, int KEYS, int WIDTH>
DEVICE void mix(ScoreTile<BANDS, WIDTH> &mixed, ScoreTile<BANDS, KEYS> &weights, Tile<WIDTH> values) {
    uint32_t address = row_operand(values);
    UNROLLED
    for (int step = 0; step < KEYS / 16; step++) {
        uint32_t a[BANDS][4], b[4];
        UNROLLED
        for (int band = 0; band < BANDS; band++)
            weights.template as_operand<TYPE>(a[band], band, step);
        UNROLLED
        for (int pair = 0; pair < WIDTH / 16; pair++) {
            ldmatrix_x4_trans(b, Tile<WIDTH>::moved(address, step * 16, pair));
            UNROLLED
            for (int band = 0; band < BANDS; band++) {
                mma<TYPE>(mixed.at[band][2 * pair], a[band], b[0], b[1]);
                mma<TYPE>(mixed.at[band][2 * pair + 1], a[band], b[2], b[3]);
            }
        }
    }
}

// The online softmax of a warp's rows. A weight is 2 to the power of its scaled score less the row's
// reference, which rises only when a score is far above it, so that the outputs are seldom rescaled.
template <Dtype TYPE, int BANDS, int WIDTH> struct Softmax {
    static constexpr int ROWS = 2 * BANDS;
    static constexpr float HEADROOM = 8;

    ScoreTile<BANDS, WIDTH> mixed;
    float references[ROWS], sums[ROWS]; // a row's sum is spread over its four lanes

    __device__ __forceinline__ Softmax() {
        mixed.each([](float &value, int, int) { value = 0; });
        UNROLLED
        for (int row = 0; row < ROWS; row++)
            references[row] = UNSET, sums[row] = 0;
    }

    // Returns whether `mixed` must be rescaled by the factors. A score that raises its row's reference gets
    // the weight 2^lift.
    template <int KEYS>
    __device__ __forceinline__ bool raise_references(ScoreTile<BANDS, KEYS> &scores, float scale,
                                                     float (&factors)[ROWS], float lift = 0) {
        float largest[ROWS] = {};
        scores.each([&](float score, int row, int column) {
            largest[row] = column ? fmaxf(largest[row], score) : score;
        });
        bool any = false;
        UNROLLED
        for (int row = 0; row < ROWS; row++)
            any |= largest[row] * scale > references[row] + HEADROOM;
        if (!__any_sync(WHOLE_WARP, any))
            return false;
        // A row that need not rise is multiplied by exactly 1, so it does not depend on its neighbours.
        UNROLLED
        for (int row = 0; row < ROWS; row++) {
            float top = reduce_lanes(largest[row], Greatest(), 4) * scale;
            bool rises = top > references[row] + HEADROOM;
            factors[row] = rises ? ex2_approx(references[row] - (top - lift)) : 1;
            references[row] = rises ? top - lift : references[row];
            sums[row] *= factors[row];
        }
        return true;
    }

    __device__ __forceinline__ void rescale(const float (&factors)[ROWS]) {
        mixed.each([&](float &value, int row, int) { value *= factors[row]; });
    }

    // Turns scores into weights.
    template <int KEYS> __device__ __forceinline__ void weigh(ScoreTile<BANDS, KEYS> &scores, float scale) {
        scores.each([&](float &score, int row, int) {
            score = ex2_approx(fmaf(score, scale, -references[row]));
            sums[row] += score;
        });
    }

    template <int KEYS>
    __device__ __forceinline__ void add(ScoreTile<BANDS, KEYS> &scores, float scale, Tile<WIDTH> values) {
        float factors[ROWS];
        if (raise_references(scores, scale, factors))
            rescale(factors);
        weigh(scores, scale);
        mix<TYPE>(mixed, scores, values);
    }
};

// The slots that every row from `first_row` to `last_row` of a span sees, as far as that is known without
// looking at positions.
DEVICE Slots clear_slots(const Span &span, int first_row, int last_row) {
    bool sees_any_position = span.generated && span.window == NO_WINDOW && !span.min_distance;
    return span.cache.positions && !sees_any_position ? Slots{0, 0}
                                                      : visible_slots(&span, last_row, first_row);
}

// Past every position, yet small enough to add to one.
constexpr int FARTHEST = 1 << 30;

// Slots outside the cache lie in the far future.
DEVICE int32_t position_or_future(const Span &span, int head, int slot) {
    return (unsigned)slot < (unsigned)span.cache.length ? entry_position(&span.cache, head, slot) : FARTHEST;
}

// Sets the scores of entries that their row does not see to -infinity. token_of(row) is a row's token in the
// span.
template <int BANDS, int COLUMNS, class TokenOf>
DEVICE void hide_unseen(ScoreTile<BANDS, COLUMNS> &scores, const Span &span, int head, int first_slot,
                        TokenOf token_of) {
    int newest[2 * BANDS], reach = min_int(span.window, FARTHEST) - span.min_distance;
    uint32_t seen[2 * BANDS] = {};
    UNROLLED
    for (int row = 0; row < 2 * BANDS; row++)
        newest[row] = span.position + token_of(scores.row_of(row)) - span.min_distance;
    if (span.cache.positions) {
#pragma unroll(COLUMNS > 64 ? 1 : 4)
        for (int column = 0; column < COLUMNS / 4; column++) {
            int position = position_or_future(span, head, first_slot + scores.column_of(column));
            UNROLLED
            for (int row = 0; row < 2 * BANDS; row++)
                seen[row] |= (uint32_t)(position <= newest[row] && newest[row] - position < reach) << column;
        }
    } else {
        UNROLLED
        for (int row = 0; row < 2 * BANDS; row++)
            seen[row] = scores.own_columns(max_int(0, max_int(0, newest[row] + 1) - reach) - first_slot,
                                           min_int(newest[row] + 1, span.cache.length) - first_slot);
    }
    scores.keep(seen, -INFINITY);
}

// Turing has no bfloat16, so those kernels are left empty there.
template <Dtype TYPE> constexpr bool ON_THIS_TARGET = TYPE == DTYPE_F16 || CAPABILITY >= 80;

#define EXPORT_TILE_KERNEL(name)                                                                             \
    template <Dtype TYPE> static Kernel name##_of_width(int width) {                                         \
        return width == 64    ? KERNEL_ENTRY(name<TYPE, 64>)                                                 \
               : width == 128 ? KERNEL_ENTRY(name<TYPE, 128>)                                                \
                              : KERNEL_ENTRY(name<TYPE, 256>);                                               \
    }                                                                                                        \
    Kernel name##_kernel(Dtype type, int width) {                                                            \
        return type == DTYPE_F16 ? name##_of_width<DTYPE_F16>(width) : name##_of_width<DTYPE_BF16>(width);   \
    }
