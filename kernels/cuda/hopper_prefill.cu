// Attention for prompt tokens on Hopper. A block holds a tile of one KV head's query rows, 64 to a warpgroup,
// while the producer streams keys and values into two rings of buffers.
//
// The softmax is hidden in two ways. A warpgroup starts the next tile's scores and the last tile's product
// with the values together, and weighs the scores while that product runs. And the warpgroups take turns to
// start their products, so that one's run while the others weigh.
#include "kernels/cuda/hopper.cuh"
#include "kernels/cuda/prefill.cuh"

template <Dtype TYPE, int WIDTH, bool FP8, int ROWS, int SLOTS> struct PrefillBlock {
    static_assert(!FP8 || (SLOTS == FP8_KEYS && TYPE == DTYPE_BF16));
    static constexpr int CONSUMERS = ROWS / WARPGROUP_ROWS, PER_STEP = STEP_BYTES / (FP8 ? 1 : 2);
    static constexpr WgmmaType OPERANDS = WGMMA_TYPE<TYPE, FP8>;
    // e4m3 reaches from 2^-9 to 448, so its weights are moved up to use the range.
    static constexpr float LIFT = FP8 ? 6 : 0;

    // Whether a tile's weights fit in registers beside the next tile's softmax.
    static constexpr bool OVERLAPS = WIDTH + SLOTS < 384;

    using Scores = ScoreTile<1, SLOTS>;
    using Weights = uint32_t[SLOTS / PER_STEP][4];
    using Buffers = Ring<PREFILL_STAGES>;

    const HopperArguments &call;
    Assignment own;
    QueryRows rows;
    int first_slot, tiles;

    // The last rows see the most, so they go first.
    __device__ __forceinline__ PrefillBlock(const HopperArguments &arguments)
        : call(arguments), own(assignment_of(call)),
          rows(*own.span, call.attention.heads.group, call.tiles - 1 - own.rank, ROWS) {
        int origin = tile_origin(*own.span, SLOTS);
        first_slot = origin + (rows.slots.first - origin) / SLOTS * SLOTS;
        tiles = rows.slots.first < rows.slots.end ? divide_up(rows.slots.end - first_slot, SLOTS) : 0;
    }

    // Shared memory holds the queries, each stage's keys and values, and the barriers.
    static __device__ Panels<ROWS> queries() {
        return {first_tile_address()};
    }
    static __device__ uint32_t stage_start(int stage) {
        return queries().start + tile_bytes(ROWS, WIDTH, FP8) + stage * stage_bytes(SLOTS, WIDTH, FP8);
    }
    static __device__ Panels<SLOTS> entries(Side side, unsigned tile) {
        return {stage_start(tile % PREFILL_STAGES) + side * entry_tile_bytes(KEYS, SLOTS, WIDTH, FP8)};
    }
    static __device__ Buffers ring(Side side) {
        return {stage_start(PREFILL_STAGES) + side * Buffers::BYTES};
    }
    static __device__ uint32_t queries_ready() {
        return ring(VALUES).start + Buffers::BYTES;
    }
    static __device__ uint32_t turn(int warpgroup) {
        return queries_ready() + (1 + warpgroup) * BARRIER_BYTES;
    }

    static __device__ __forceinline__ void init_barriers() {
        constexpr int WARPS = WARPGROUP / WARP;
        ring(KEYS).init(1, CONSUMERS * WARPS);
        ring(VALUES).init(1, CONSUMERS * WARPS);
        mbarrier_init(queries_ready(), CONSUMERS * WARPGROUP);
        UNROLLED
        for (int warpgroup = 0; warpgroup < CONSUMERS; warpgroup++)
            mbarrier_init(turn(warpgroup), WARPS);
    }

    __device__ __forceinline__ void claim(Side side, int tile) const {
        ring(side).await_empty(call, tile);
        mbarrier_arrive_expect_tx(ring(side).full(tile), entry_tile_bytes(side, SLOTS, WIDTH, FP8));
    }

    __device__ __forceinline__ void copy_pages(Side side, int tile) const {
#pragma unroll 1
        for (int row = 0; row < SLOTS; row += PAGE_SLOTS) {
            PageRows page = entries_at(call, own, side, rows.slots, first_slot + tile * SLOTS + row);
            if (row == 0) // only now, so that the page table is read during the wait
                claim(side, tile);
            page.copy_all<WIDTH>(call, entries(side, tile).from_row(row), ring(side).full(tile));
        }
    }

    __device__ __forceinline__ void copy_fp8_tile(Side side, int tile) const {
        const char *from = fp8_tile(call, own.stream, divide_up(first_slot, SLOTS) + tile, side, WIDTH);
        claim(side, tile);
#pragma unroll 1
        for (int at = 0; at < entry_tile_bytes(side, SLOTS, WIDTH, true); at += BOX_BYTES)
            PageRows(call, (uintptr_t)(from + at), PAGE_SLOTS, PANEL_BYTES)
                .copy(call, entries(side, tile).start + at, 0, ring(side).full(tile));
    }

    // One thread copies the keys, and one of another warp the values.
    __device__ __forceinline__ void produce() const {
        int warp = threadIdx.x % WARPGROUP / WARP;
        if (threadIdx.x % WARP || warp > VALUES)
            return;
#pragma unroll 1
        for (int tile = 0; tile < tiles; tile++) {
            if constexpr (FP8)
                copy_fp8_tile((Side)warp, tile);
            else
                copy_pages((Side)warp, tile);
        }
    }

    // A tile may start anywhere within a group of heads, which no box can, so the consumers load it.
    __device__ __forceinline__ void load_own_queries() const {
        auto copy = [](int row, int index, const void *from, bool exists) {
            if constexpr (FP8)
                st_shared_v2(queries().chunk(row, index / 2) + index % 2 * CHUNK,
                             chunk_as_e4m3(from, exists));
            else
                copy_chunk(queries().chunk(row, index), from, exists);
        };
        each_query_chunk<ROWS, CONSUMERS * WARPGROUP, WIDTH>(call.attention, *own.span, own.head, rows.first,
                                                             copy);
        cp_async_wait_all();
        fence_proxy_async();
        mbarrier_arrive(queries_ready());
        await_phase(call, queries_ready(), 0);
    }

    __device__ __forceinline__ void take_turn(int warpgroup, int tile) const {
        await_phase(call, turn(warpgroup), (tile + (warpgroup == 0)) & 1);
    }

    static __device__ __forceinline__ void pass_turn(int warpgroup) {
        arrive_as_warp(turn(warpgroup + 1 == CONSUMERS ? 0 : warpgroup + 1));
    }

    static __device__ __forceinline__ void start_scores(Scores &scores, int warpgroup, int tile) {
        Panels<ROWS> left = queries().from_row(warpgroup * WARPGROUP_ROWS);
        wgmma_fence();
        UNROLLED
        for (int step = 0; step < WIDTH / PER_STEP; step++)
            wgmma_ss<OPERANDS, SLOTS>(scores.at[0], left.along_rows(step),
                                      entries(KEYS, tile).along_rows(step), step > 0);
        wgmma_commit_group();
    }

    __device__ __forceinline__ void start_mixing(ScoreTile<1, WIDTH> &mixed, const Weights &weights,
                                                 int tile) const {
        ring(VALUES).await_full(call, tile);
        Panels<SLOTS> values = entries(VALUES, tile);
        wgmma_fence();
        UNROLLED
        for (int step = 0; step < SLOTS / PER_STEP; step++)
            wgmma_rs<OPERANDS, WIDTH, !FP8>(mixed.at[0], weights[step],
                                            FP8 ? values.along_rows(step) : values.over_rows(step), true);
        wgmma_commit_group();
    }

    // An FP8 operand wants four neighbouring columns in a lane, which holds two pairs that are eight apart.
    // They stay where they are, and the values are stored in the order that this gives the keys.
    static __device__ __forceinline__ void round_weights(Weights &weights, const Scores &scores) {
        UNROLLED
        for (int step = 0; step < SLOTS / PER_STEP; step++) {
            if constexpr (FP8) {
                UNROLLED
                for (int i = 0; i < 4; i++) {
                    const float *near = &scores.at[0][4 * step + i / 2 * 2][i % 2 * 2],
                                *far = &scores.at[0][4 * step + i / 2 * 2 + 1][i % 2 * 2];
                    weights[step][i] = pack_e4m3(near[0], near[1], far[0], far[1]);
                }
            } else {
                scores.template as_operand<TYPE>(weights[step], 0, step);
            }
        }
        pin(weights);
    }

    __device__ __forceinline__ void attend(Softmax<TYPE, 1, WIDTH> &softmax, int warpgroup,
                                           int warp_row) const {
        Scores scores;
        Weights weights;
        float scale = call.scale, factors[2];
        auto weigh = [&](int tile) {
            pin(scores.at[0]);
            ring(KEYS).release(tile);
            rows.adjust(scores, call.attention, *own.span, own.head, warp_row, first_slot + tile * SLOTS);
            bool rose = softmax.raise_references(scores, scale, factors, LIFT);
            softmax.weigh(scores, scale);
            pin(scores.at[0]);
            // Waiting here also ends a basic block, or ptxas would move the wait for the mixing above the
            // exponentials.
            if (tile + 1 < tiles)
                ring(KEYS).await_full(call, tile + 1);
            return rose;
        };
        auto finish_mixing = [&](int tile) {
            wgmma_wait_group<0>();
            pin(softmax.mixed.at[0]);
            ring(VALUES).release(tile);
        };

        ring(KEYS).await_full(call, 0);
        take_turn(warpgroup, 0);
        start_scores(scores, warpgroup, 0);
        pass_turn(warpgroup);
        wgmma_wait_group<0>();
        weigh(0);
        round_weights(weights, scores);
        pin(softmax.mixed.at[0]);
#pragma unroll 1
        for (int tile = 1; tile < tiles; tile++) {
            take_turn(warpgroup, tile);
            start_scores(scores, warpgroup, tile);
            start_mixing(softmax.mixed, weights, tile - 1);
            pass_turn(warpgroup);
            wgmma_wait_group<OVERLAPS ? 1 : 0>();
            bool rose = weigh(tile);
            finish_mixing(tile - 1);
            if (rose)
                softmax.rescale(factors);
            pin(softmax.mixed.at[0]);
            round_weights(weights, scores);
        }
        start_mixing(softmax.mixed, weights, tiles - 1);
        finish_mixing(tiles - 1);
    }

    __device__ __forceinline__ void consume(int warpgroup) const {
        int warp_row = threadIdx.x / WARP * MMA_ROWS;
        Softmax<TYPE, 1, WIDTH> softmax;
        if (tiles) {
            load_own_queries();
            attend(softmax, warpgroup, warp_row);
        }
        write_rows(softmax, call.attention, *own.span, own.head, rows.first + warp_row);
    }
};

template <Dtype TYPE, int WIDTH, bool FP8, int ROWS, int SLOTS>
static __global__ void __launch_bounds__(hopper_threads(ROWS), 1)
    hopper_prefill(const __grid_constant__ HopperArguments call) {
    using Block = PrefillBlock<TYPE, WIDTH, FP8, ROWS, SLOTS>;
    Block block(call);
    if (block.rows.first < block.own.span->rows * call.attention.heads.group)
        specialise<Block::CONSUMERS>([] { Block::init_barriers(); }, [&] { block.produce(); },
                                     [&](int warpgroup) { block.consume(warpgroup); });
}

template <int WIDTH, bool FP8, int ROWS, int SLOTS> static Kernel of_type(Dtype type) {
    if constexpr (!FP8)
        if (type == DTYPE_F16)
            return KERNEL_ENTRY(hopper_prefill<DTYPE_F16, WIDTH, FP8, ROWS, SLOTS>);
    return type == DTYPE_BF16 ? KERNEL_ENTRY(hopper_prefill<DTYPE_BF16, WIDTH, FP8, ROWS, SLOTS>) : nullptr;
}

Kernel hopper_prefill_kernel(Dtype type, int width, HopperOptions options) {
#define MATCH(WIDTH, FP8, ROWS, SLOTS)                                                                       \
    if (width == WIDTH && options.fp8 == FP8 && options.tile.rows == ROWS && options.tile.keys == SLOTS)     \
        return of_type<WIDTH, FP8, ROWS, SLOTS>(type);
    HOPPER_TILES(MATCH)
    return nullptr;
}
