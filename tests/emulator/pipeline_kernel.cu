#include "tests/emulator/pipeline_kernel.h"

#include <kernels/cuda/ptx_hopper.cuh>

constexpr int STEPS = ROW_BYTES / 32, A_STORED = 1;
constexpr uint64_t PATIENCE_NANOSECONDS = 5000000000;
constexpr uint32_t STAGE = (SHARED_START + 1023) / 1024 * 1024, A = STAGE + TILE_BYTES, FULL = A + TILE_BYTES,
                   EMPTY = FULL + 8;

DEVICE void await(const PipelineArguments &call, uint32_t barrier, int phase, CALL_SITE) {
    for (uint64_t start = globaltimer(); !mbarrier_try_wait_parity(barrier, phase % 2, line);)
        if (call.slip != ENDLESS_WAIT && globaltimer() - start > PATIENCE_NANOSECONDS)
            trap();
}

DEVICE uint64_t descriptor(uint32_t start, uint64_t leading, uint64_t stride, int span) {
    uint64_t mode = span == 128 ? 1 : span == 64 ? 2 : span == 32 ? 3 : 0;
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | mode << 62;
}

// A tile is a row of panels, each one span wide.
DEVICE uint64_t k_major(uint32_t tile, int span, int step) {
    return descriptor(tile + step * 32 / span * SIDE * span + step * 32 % span, SIDE * span, 8 * span, span);
}

DEVICE uint64_t n_major(uint32_t tile, int span, int step) {
    uint32_t start = tile + step * 16 * span, panel = SIDE * span, rows = 8 * span;
    return span == 16 ? descriptor(start, rows, panel, span) : descriptor(start, panel, rows, span);
}

DEVICE void store_a(const PipelineArguments &call) {
    for (int chunk = threadIdx.x; chunk < TILE_BYTES / 16; chunk += GROUP_THREADS) {
        uint32_t address = A + (chunk % 8 * SIDE + chunk / 8) * 16;
        if (call.slip == POINTER_STORE)
            *(uint4 *)shared_chunk(address) = ((const uint4 *)call.a)[chunk];
        else
            st_shared_v4(address, ((const uint4 *)call.a)[chunk]);
    }
    if (call.slip != NO_PROXY_FENCE && call.slip != NO_FENCE_AFTER_INIT)
        fence_proxy_async();
    if (call.slip != SHORT_NAMED_BARRIER)
        named_barrier(A_STORED, PIPELINE_THREADS, false, __LINE__);
}

DEVICE void produce(const PipelineArguments &call) {
    setmaxnreg_dec<24>();
    store_a(call);
    int error = call.slip == TOO_MANY_BYTES ? 16 : call.slip == TOO_FEW_BYTES ? -16 : 0;
    for (int tile = 0; threadIdx.x == 0 && tile < TILES + (call.slip == COPY_LEFT_IN_FLIGHT); tile++) {
        if (call.slip != REFILLED_BEFORE_EMPTY)
            await(call, EMPTY, tile + 1);
        mbarrier_arrive_expect_tx(FULL, TILE_BYTES + error);
        for (int x = 0; x < ROW_BYTES; x += call.span)
            cp_async_bulk_tensor_4d(STAGE + x * SIDE + (call.slip == MISALIGNED_BOX ? 64 : 0), &call.b, x,
                                    tile * SIDE, 0, 0, FULL);
    }
}

template <WgmmaType TYPE> struct Consumer {
    const PipelineArguments &call;
    int thread = threadIdx.x % GROUP_THREADS, row = thread / WARP_LANES * 16 + thread % WARP_LANES / 4;
    float sums[SIDE / 8][4] = {};
    uint32_t a[STEPS][4] = {}, loaded[4] = {};

    // Only one of the two slips, since the other's waits must not excuse it.
    bool slips(Slip slip) const {
        return call.slip == slip && threadIdx.x / GROUP_THREADS == CONSUMERS;
    }

    void meddle(Slip with_sums, Slip with_a) {
        if (slips(with_sums) && thread == 77)
            sums[3][1] = sums[3][1] * 2 + 1;
        if (slips(with_a) && thread == 77)
            a[2][1]++;
    }

    void multiply(int tile) {
        if (!slips(NO_WGMMA_FENCE) && !(slips(ONE_WGMMA_FENCE) && tile))
            wgmma_fence();
        if (tile)
            meddle(SCALED_AFTER_FENCE, A_WRITTEN_AFTER_FENCE);
        uint32_t b = STAGE + (slips(MISALIGNED_PATTERN) || (slips(UNEVEN_DESCRIPTORS) && row > 15) ? 128 : 0);
        for (int step = 0; step < STEPS; step++) {
            if (call.form == A_IN_SHARED)
                wgmma_ss<TYPE, SIDE>(sums, k_major(A, 16, step), k_major(b, call.span, step), tile || step);
            else if (call.form == A_IN_REGISTERS)
                wgmma_rs<TYPE, SIDE, false>(sums, a[step], k_major(b, call.span, step), tile || step);
            else
                wgmma_rs<TYPE, SIDE, true>(sums, a[step], n_major(b, call.span, step), tile || step);
        }
        if (!(slips(NO_COMMIT) && tile == TILES - 1))
            wgmma_commit_group();
    }

    void write_result() const {
        float *out = call.out + (threadIdx.x / GROUP_THREADS - 1) * SIDE * SIDE;
        for (int i = 0; i < SIDE / 2; i++)
            out[(row + i / 2 % 2 * 8) * SIDE + i / 4 * 8 + thread % 4 * 2 + i % 2] = sums[i / 4][i % 4];
    }

    void use(int tile) {
        if (slips(LOADED_BEFORE_FULL) && tile)
            ldmatrix_x4(loaded, STAGE);
        if (!slips(MULTIPLIED_BEFORE_FULL))
            await(call, FULL, tile);
        multiply(tile);
        meddle(SCALED_IN_FLIGHT, A_WRITTEN_IN_FLIGHT);
        if (slips(STORED_IN_FLIGHT))
            st_shared_v4(STAGE, uint4{0, 0, 0, 0});
        if (slips(RELEASED_BEFORE_WAIT))
            mbarrier_arrive(EMPTY);
        wgmma_wait_group<1>();
        if (slips(EARLY_RESULT))
            write_result();
        wgmma_wait_group<0>();
        if (!slips(RELEASED_BEFORE_WAIT) && !(slips(NO_COMMIT) && tile == TILES - 1))
            mbarrier_arrive(EMPTY);
        if (slips(LOADED_AFTER_RELEASE))
            ldmatrix_x4(loaded, STAGE);
    }

    void run() {
        if (slips(TOO_MANY_REGISTERS))
            setmaxnreg_inc<248>();
        else if (slips(REGISTERS_BACKWARDS))
            setmaxnreg_dec<240>();
        else
            setmaxnreg_inc<240>();
        for (int i = 0; i < STEPS * 4; i++)
            a[i / 4][i % 4] = call.a[(row + i % 2 * 8) * ROW_BYTES / 4 + i / 2 * 4 + thread % 4];
        named_barrier(A_STORED, PIPELINE_THREADS, !slips(NO_NAMED_BARRIER), __LINE__);
        for (int tile = 0; tile < TILES; tile++)
            use(tile);
        if (!slips(EARLY_RESULT))
            write_result();
    }
};

template <WgmmaType TYPE> static __global__ void pipeline(const __grid_constant__ PipelineArguments call) {
    if (threadIdx.x == GROUP_THREADS) {
        mbarrier_init(FULL, 1);
        mbarrier_init(EMPTY, CONSUMERS * GROUP_THREADS);
        if (call.slip != NO_FENCE_AFTER_INIT)
            fence_proxy_async();
    }
    if (call.slip != NO_BARRIER_AFTER_INIT)
        __syncthreads();
    if (threadIdx.x < GROUP_THREADS)
        produce(call);
    else
        Consumer<TYPE>{call}.run();
}

const void *pipeline_kernel(WgmmaType type) {
    return type == WGMMA_F16    ? KERNEL_ENTRY(pipeline<WGMMA_F16>)
           : type == WGMMA_BF16 ? KERNEL_ENTRY(pipeline<WGMMA_BF16>)
                                : KERNEL_ENTRY(pipeline<WGMMA_E4M3>);
}
