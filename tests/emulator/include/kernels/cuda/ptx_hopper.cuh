// Stands in for the kernels' header of the same name: each sm_90a instruction, on the emulator.
#pragma once

#include "tests/emulator/arithmetic.h"
#include "tests/emulator/barriers.h"
#include "tests/emulator/registers.h"
#include "tests/emulator/warpgroup.h"
#include <kernels/cuda/ptx.cuh>

DEVICE void require_hopper(const char *instruction) {
    if (TARGET_CAPABILITY < 90)
        fault("%s needs sm_90", instruction);
}

DEVICE void st_shared_v2(uint32_t address, uint2 value) {
    shared_store(address, &value, sizeof value);
}

DEVICE void mbarrier_init(uint32_t barrier, int arrivals) {
    require_hopper("mbarrier.init");
    barrier_create(barrier, arrivals);
}

DEVICE void mbarrier_arrive(uint32_t barrier) {
    require_hopper("mbarrier.arrive");
    barrier_arrive(barrier);
}

DEVICE void mbarrier_arrive_expect_tx(uint32_t barrier, int bytes) {
    require_hopper("mbarrier.arrive.expect_tx");
    barrier_expect_bytes(barrier, bytes);
    barrier_arrive(barrier);
}

DEVICE bool mbarrier_try_wait_parity(uint32_t barrier, int parity, CALL_SITE) {
    require_hopper("mbarrier.try_wait");
    return barrier_wait(barrier, parity, line);
}

DEVICE void fence_proxy_async() {
    require_hopper("fence.proxy.async");
    order_proxy_fence();
}

DEVICE void cp_async_bulk_tensor_4d(uint32_t to, const CUtensorMap *map, int x, int y, int z, int w,
                                    uint32_t barrier) {
    require_hopper("cp.async.bulk.tensor");
    BulkCopy copy = {*map, to, 4, {x, y, z, w}};
    barrier_start_copy(barrier, &copy);
}

template <int REGISTERS> DEVICE void setmaxnreg_inc(CALL_SITE) {
    require_hopper("setmaxnreg");
    set_register_limit(REGISTERS, true, line);
}

template <int REGISTERS> DEVICE void setmaxnreg_dec(CALL_SITE) {
    require_hopper("setmaxnreg");
    set_register_limit(REGISTERS, false, line);
}

DEVICE uint64_t globaltimer() {
    return elapsed_nanoseconds();
}

// The host sees every write at once.
DEVICE void fence_system() {
}

DEVICE void trap() {
    trap_kernel();
}

DEVICE uint16_t cvt_e4m3x2_f32(float high, float low) {
    require_hopper("cvt.e4m3x2");
    return narrow_to_e4m3(high) << 8 | narrow_to_e4m3(low);
}

DEVICE void wgmma_fence(CALL_SITE) {
    require_hopper("wgmma.fence");
    meet_group(group_fence, nullptr, line);
}

DEVICE void wgmma_commit_group(CALL_SITE) {
    require_hopper("wgmma.commit_group");
    meet_group(group_commit, nullptr, line);
}

template <int PENDING> DEVICE void wgmma_wait_group(CALL_SITE) {
    require_hopper("wgmma.wait_group");
    int pending = PENDING;
    meet_group(group_wait, &pending, line);
}

// The emulator's registers are variables in memory, where this puts a value.
template <class T> DEVICE void pin_register(T &value) {
    asm volatile("" : "+m"(value));
}

template <WgmmaType TYPE, int N>
DEVICE void wgmma_ss(float (&d)[N / 8][4], uint64_t a, uint64_t b, bool accumulate, CALL_SITE) {
    require_hopper("wgmma.mma_async");
    Wgmma wgmma = {d[0], nullptr, {a, b, TYPE, N, false, false, accumulate, line}};
    meet_group(group_wgmma, &wgmma, line);
}

template <WgmmaType TYPE, int N, bool TRANSPOSED>
DEVICE void wgmma_rs(float (&d)[N / 8][4], const uint32_t (&a)[4], uint64_t b, bool accumulate, CALL_SITE) {
    require_hopper("wgmma.mma_async");
    Wgmma wgmma = {d[0], a, {0, b, TYPE, N, false, TRANSPOSED, accumulate, line}};
    meet_group(group_wgmma, &wgmma, line);
}
