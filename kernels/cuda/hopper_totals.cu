// The totals on Hopper. Each of three warpgroups holds a page of keys in registers, and the producer streams
// the queries past them: a page of tokens at a time, and for each the heads of the group in order. The
// warpgroups run freely, so that one's product overlaps the others' exponentials.
#include "kernels/cuda/hopper.cuh"
#include "kernels/cuda/totals.cuh"

template <Dtype TYPE, int WIDTH> struct TotalsBlock {
    static constexpr int CONSUMERS = TOTALS_SLOTS / WARPGROUP_ROWS, STEPS = WIDTH * 2 / STEP_BYTES;
    static constexpr int QUERY_BYTES = tile_bytes(PAGE_SLOTS, WIDTH, false);

    using Totals = KeyTotals<1, PAGE_SLOTS>;
    using Buffers = Ring<TOTALS_STAGES>;

    const HopperArguments &call;
    Assignment own;
    int first_slot, first_token, pages; // the first token starts a page, so it may be before the span's

    // The first keys are seen the most, so they go first.
    __device__ __forceinline__ TotalsBlock(const HopperArguments &arguments)
        : call(arguments), own(assignment_of(call)), first_slot(own.rank * TOTALS_SLOTS) {
        Readers readers = readers_of(*own.span, first_slot, TOTALS_SLOTS);
        first_token = readers.first - (own.span->position + readers.first) % PAGE_SLOTS;
        pages = divide_up(readers.end - first_token, PAGE_SLOTS);
    }

    // Shared memory holds the keys, each stage's queries, their log-sum-exps, and the barriers.
    static __device__ Panels<TOTALS_SLOTS> keys() {
        return {first_tile_address()};
    }
    static __device__ Panels<PAGE_SLOTS> queries(int stage) {
        return {keys().start + tile_bytes(TOTALS_SLOTS, WIDTH, false) + stage * QUERY_BYTES};
    }
    static __device__ uint32_t logs(int stage) {
        return queries(TOTALS_STAGES).start + stage * PAGE_SLOTS * (int)sizeof(float);
    }
    static __device__ Buffers ring() {
        return {logs(TOTALS_STAGES)};
    }
    static __device__ uint32_t keys_ready() {
        return ring().start + Buffers::BYTES;
    }

    static __device__ __forceinline__ void init_barriers() {
        ring().init(WARP, CONSUMERS * WARPGROUP / WARP);
        mbarrier_init(keys_ready(), 1);
    }

    __device__ __forceinline__ void copy_keys() const {
        Slots slots = visible_slots(own.span, 0, own.span->rows - 1);
        mbarrier_arrive_expect_tx(keys_ready(), tile_bytes(TOTALS_SLOTS, WIDTH, false));
#pragma unroll 1
        for (int row = 0; row < TOTALS_SLOTS; row += PAGE_SLOTS)
            entries_at(call, own, KEYS, slots, first_slot + row)
                .template copy_all<WIDTH>(call, keys().from_row(row), keys_ready());
    }

    // Each warp fills one stage. Tokens outside the span bring whatever is there, and are masked.
    __device__ __forceinline__ void produce() const {
        static_assert(TOTALS_STAGES == WARPGROUP / WARP && PAGE_SLOTS == 2 * WARP);
        int stage = threadIdx.x % WARPGROUP / WARP, lane = threadIdx.x % WARP,
            group = call.attention.heads.group;
        int first_row = own.span->first_row, last_token = own.span->rows - 1;
        if (threadIdx.x % WARPGROUP == 0)
            copy_keys();
#pragma unroll 1
        for (int use = stage; use < pages * group; use += TOTALS_STAGES) {
            int token = first_token + use / group * PAGE_SLOTS, member = use % group;
            auto log_of = [&](int column) {
                return *row_log(call.attention, first_row + max_int(0, min_int(token + column, last_token)),
                                own.head, member);
            };
            float2 pair = {log_of(2 * lane), log_of(2 * lane + 1)};
            ring().await_empty(call, use);
            shared_pointer<float2>(logs(stage))[lane] = pair;
            if (lane) {
                mbarrier_arrive(ring().full(use));
            } else {
                mbarrier_arrive_expect_tx(ring().full(use), QUERY_BYTES);
                UNROLLED
                for (int panel = 0; panel < panel_count(WIDTH, false); panel++)
                    cp_async_bulk_tensor_4d(queries(stage).start + panel * BOX_BYTES, &call.query_map,
                                            panel * PANEL_BYTES, first_row + token, member, own.head,
                                            ring().full(use));
            }
        }
    }

    __device__ __forceinline__ void multiply(typename Totals::Weights &scores,
                                             float (&column_logs)[PAGE_SLOTS / 4],
                                             const uint32_t (&held)[STEPS][4], unsigned use) const {
        int stage = use % TOTALS_STAGES;
        ring().await_full(call, use);
        wgmma_fence();
        UNROLLED
        for (int step = 0; step < STEPS; step++)
            wgmma_rs<WGMMA_TYPE<TYPE>, PAGE_SLOTS, false>(scores.at[0], held[step],
                                                          queries(stage).along_rows(step), step > 0);
        wgmma_commit_group();
        UNROLLED
        for (int column = 0; column < PAGE_SLOTS / 4; column += 2) {
            float2 pair =
                *shared_pointer<float2>(logs(stage) + scores.column_of(column) * (int)sizeof(float));
            column_logs[column] = pair.x, column_logs[column + 1] = pair.y;
        }
        wgmma_wait_group<0>();
        pin(scores.at[0]);
        __syncwarp(); // every lane has read its logs
        ring().release(use);
    }

    __device__ __forceinline__ void consume(int warpgroup) const {
        int warp_slot = threadIdx.x / WARP * MMA_ROWS;
        Totals totals(*own.span, own.head, first_slot + warp_slot);
        Readers readers = readers_of(*own.span, first_slot + warpgroup * WARPGROUP_ROWS, WARPGROUP_ROWS);
        uint32_t held[STEPS][4];
        await_phase(call, keys_ready(), 0);
        UNROLLED
        for (int step = 0; step < STEPS; step++)
            ldmatrix_x4(held[step],
                        keys().chunk(warp_slot + threadIdx.x % 16, 2 * step + threadIdx.x % WARP / 16));
        pin(held);
#pragma unroll 1
        for (int page = 0, use = 0; page < pages; page++) {
#pragma unroll 1
            for (int member = 0; member < call.attention.heads.group; member++) {
                typename Totals::Weights scores;
                float column_logs[PAGE_SLOTS / 4];
                multiply(scores, column_logs, held, use++);
                totals.add(scores, column_logs, call.attention.cap, call.scale, readers,
                           first_token + page * PAGE_SLOTS, 1);
            }
            totals.end_page();
        }
        totals.store();
    }
};

template <Dtype TYPE, int WIDTH>
static __global__ void __launch_bounds__(hopper_threads(TOTALS_SLOTS), 1)
    hopper_totals(const __grid_constant__ HopperArguments call) {
    using Block = TotalsBlock<TYPE, WIDTH>;
    Block block(call);
    if (gains_totals(*block.own.span, block.first_slot, TOTALS_SLOTS))
        specialise<Block::CONSUMERS>([] { Block::init_barriers(); }, [&] { block.produce(); },
                                     [&](int warpgroup) { block.consume(warpgroup); });
}

EXPORT_TILE_KERNEL(hopper_totals)
