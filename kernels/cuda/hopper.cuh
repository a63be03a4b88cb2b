// The parts of the Hopper kernels: panels in shared memory, bulk copies into them, barriers and scheduling.
//
// A warp's share of a wgmma accumulator or operand has the layout of mma.sync's, so tiles.cuh serves here
// too.
#pragma once

#include "kernels/cuda/hopper.h"
#include "kernels/cuda/tiles.cuh"
#include <kernels/cuda/ptx_hopper.cuh>

template <Dtype TYPE, bool FP8 = false>
constexpr WgmmaType WGMMA_TYPE = FP8                 ? WGMMA_E4M3
                                 : TYPE == DTYPE_F16 ? WGMMA_F16
                                                     : WGMMA_BF16;

// One wgmma takes this much of each row.
constexpr int STEP_BYTES = 32;

DEVICE uint32_t first_tile_address() {
    return (shared_start() + SWIZZLE_PERIOD - 1) / SWIZZLE_PERIOD * SWIZZLE_PERIOD;
}

template <class T> DEVICE T *shared_pointer(uint32_t address) {
    return (T *)(shared_memory() + (address - shared_start()));
}

// A tile as [panel][ROWS][PANEL_BYTES]. Tile<64> permutes chunks just as the 128-byte swizzle does.
template <int ROWS> struct Panels {
    static constexpr int APART = ROWS * PANEL_BYTES;
    uint32_t start;

    __device__ Panels from_row(int row) const {
        return {start + row * PANEL_BYTES};
    }
    __device__ uint32_t chunk(int row, int index) const {
        return Tile<64>{start + index / 8 * APART}.chunk(row, index % 8);
    }
    // wgmma's descriptor of a step, where the product sums along the rows,
    __device__ uint64_t along_rows(int step) const {
        return describe(step / 4 * APART + step % 4 * STEP_BYTES, 16);
    }
    // and where it sums over them, 16 at a time.
    __device__ uint64_t over_rows(int step) const {
        return describe(step * 16 * PANEL_BYTES, APART);
    }

  private:
    // In units of 16 bytes: the start, the leading offset, and the stride between groups of eight rows.
    __device__ uint64_t describe(int offset, int leading) const {
        constexpr uint64_t SWIZZLE_128 = (uint64_t)1 << 62, STRIDE = (uint64_t)(SWIZZLE_PERIOD / 16) << 32;
        return SWIZZLE_128 | STRIDE | (uint32_t)(start % (1 << 18) / 16 + offset / 16 + (leading / 16 << 16));
    }
};

// Ends the kernel with an error if the phase is not over in time.
DEVICE void await_phase(const HopperArguments &call, uint32_t barrier, int parity) {
    if (mbarrier_try_wait_parity(barrier, parity))
        return;
    auto milliseconds = [] { return (uint32_t)(globaltimer() >> 20); };
    for (uint32_t start = milliseconds(); !mbarrier_try_wait_parity(barrier, parity);) {
        if ((int32_t)(milliseconds() - start) > LONGEST_WAIT_SECONDS * 1000) {
            *call.stalled = 1;
            fence_system();
            trap();
        }
    }
}

constexpr int BARRIER_BYTES = 8;

DEVICE void arrive_as_warp(uint32_t barrier) {
    if (threadIdx.x % WARP == 0)
        mbarrier_arrive(barrier);
}

// The barriers of buffers that a producer fills and consumers empty, over and over. `use` counts from 0.
template <int BUFFERS> struct Ring {
    static constexpr int BYTES = 2 * BUFFERS * BARRIER_BYTES;
    uint32_t start;

    __device__ uint32_t full(unsigned use) const {
        return start + use % BUFFERS * BARRIER_BYTES;
    }
    __device__ uint32_t empty(unsigned use) const {
        return full(use) + BUFFERS * BARRIER_BYTES;
    }
    __device__ __forceinline__ void init(int producers, int consumer_warps) const {
        UNROLLED
        for (int buffer = 0; buffer < BUFFERS; buffer++) {
            mbarrier_init(full(buffer), producers);
            mbarrier_init(empty(buffer), consumer_warps);
        }
    }
    __device__ __forceinline__ void await_full(const HopperArguments &call, unsigned use) const {
        await_phase(call, full(use), use / BUFFERS % 2);
    }
    // A new barrier counts as having ended a phase of parity 1, so the first round does not wait.
    __device__ __forceinline__ void await_empty(const HopperArguments &call, unsigned use) const {
        await_phase(call, empty(use), (use / BUFFERS + 1) % 2);
    }
    __device__ __forceinline__ void release(unsigned use) const {
        arrive_as_warp(empty(use));
    }
};

// The first thread calls init() to set the barriers up. Then the last warpgroup hands its registers to the
// others and calls produce(), and they call consume(warpgroup).
template <int CONSUMERS, class Init, class Produce, class Consume>
DEVICE void specialise(Init init, Produce produce, Consume consume) {
    static_assert(CONSUMERS == 2 || CONSUMERS == 3);
    if (threadIdx.x == 0) {
        init();
        fence_proxy_async();
    }
    __syncthreads();
    // The shuffle shows the compiler that a warp agrees, so that descriptors stay in uniform registers.
    int warpgroup = __shfl_sync(WHOLE_WARP, (int)(threadIdx.x / WARPGROUP), 0);
    if (warpgroup == CONSUMERS) {
        setmaxnreg_dec<CONSUMERS == 2 ? 24 : 32>();
        produce();
    } else {
        setmaxnreg_inc<CONSUMERS == 2 ? 240 : 160>();
        consume(warpgroup);
    }
}

// A few streams, whose entries fit the L2 cache together, go through their tiles in step. So the tiles of
// rank 0 start first, and the launch ends on those of the last ranks.
struct Assignment {
    int stream, rank, head;
    const Span *span;
};

DEVICE Assignment assignment_of(const HopperArguments &call) {
    unsigned blocks = call.together * call.tiles, first = blockIdx.x / blocks * call.together,
             within = blockIdx.x % blocks;
    unsigned count = min_int(call.together, call.streams - first), stream = first + within % count,
             heads = call.attention.heads.kv_heads;
    return {(int)stream, (int)(within / count), (int)(stream % heads), call.attention.spans + stream / heads};
}

// Some leading rows of a page, as coordinates in the page map. They are made the last rows that the map has,
// so the rest of the box is out of bounds and arrives as zeros, whatever the page holds there.
struct PageRows {
    int row, low, high;

    __device__ __forceinline__ PageRows(const HopperArguments &call, uintptr_t address, int rows,
                                        int row_bytes) {
        row = PAGE_SLOTS - rows;
        uint64_t place = (address - row * row_bytes - (uintptr_t)call.attention.queries) / PLACE_BYTES;
        low = (int)(place % (1 << PLACE_BITS));
        high = (int)(place >> PLACE_BITS);
    }
    __device__ __forceinline__ void copy(const HopperArguments &call, uint32_t to, int panel,
                                         uint32_t barrier) const {
        cp_async_bulk_tensor_4d(to, &call.page_map, panel * PANEL_BYTES, row, low, high, barrier);
    }
    template <int WIDTH, int ROWS>
    __device__ __forceinline__ void copy_all(const HopperArguments &call, Panels<ROWS> to,
                                             uint32_t barrier) const {
        UNROLLED
        for (int panel = 0; panel < panel_count(WIDTH, false); panel++)
            copy(call, to.start + panel * to.APART, panel, barrier);
    }
};

DEVICE char *unpacked_page(const HopperArguments &call, Side side, int slot) {
    const Heads &heads = call.attention.heads;
    return call.restaged +
           ((size_t)slot / PAGE_SLOTS * 2 + side) * (heads.kv_heads * PAGE_SLOTS * heads.size * 2);
}

// How many leading entries of the page at `slot` are needed. A page outside `slots` need not exist.
DEVICE int needed_rows(Slots slots, int slot) {
    return slot + PAGE_SLOTS <= slots.first ? 0 : max_int(0, min_int(PAGE_SLOTS, slots.end - slot));
}

DEVICE PageRows entries_at(const HopperArguments &call, const Assignment &own, Side side, Slots slots,
                           int slot) {
    const PageTable &table = own.span->cache.sides[side];
    int rows = needed_rows(slots, slot), row_bytes = call.attention.heads.size * 2;
    const void *page = !rows                 ? call.attention.queries
                       : slot < table.packed ? unpacked_page(call, side, slot)
                                             : table.pages[(unsigned)slot / PAGE_SLOTS];
    return PageRows(call, (uintptr_t)page + own.head * PAGE_SLOTS * row_bytes, rows, row_bytes);
}

// Where tile 0 of `keys` slots starts: before slot 0, if the span was cropped within a tile.
DEVICE int tile_origin(const Span &span, int keys) {
    return -(span.cropped % keys);
}

DEVICE char *fp8_tile(const HopperArguments &call, int stream, int tile, Side side, int width) {
    return call.restaged + ((size_t)stream * call.fp8_tiles + tile) * stage_bytes(FP8_KEYS, width, true) +
           side * entry_tile_bytes(KEYS, FP8_KEYS, width, true);
}

DEVICE uint32_t pack_e4m3(float a, float b, float c, float d) {
    return cvt_e4m3x2_f32(b, a) | (uint32_t)cvt_e4m3x2_f32(d, c) << 16;
}

// Of a word that holds two bfloat16 values.
DEVICE float bf16_half(uint32_t word, int half) {
    return from_bf16((uint16_t)(word >> half * 16));
}

DEVICE uint2 chunk_as_e4m3(const void *from, bool exists) {
    uint4 x = exists ? *(const uint4 *)from : uint4{0, 0, 0, 0};
    auto four = [](uint32_t a, uint32_t b) {
        return pack_e4m3(bf16_half(a, 0), bf16_half(a, 1), bf16_half(b, 0), bf16_half(b, 1));
    };
    return {four(x.x, x.y), four(x.z, x.w)};
}

template <class T, int COUNT> DEVICE void pin(T (&registers)[COUNT][4]) {
    UNROLLED
    for (int i = 0; i < COUNT * 4; i++)
        pin_register(registers[i / 4][i % 4]);
}
