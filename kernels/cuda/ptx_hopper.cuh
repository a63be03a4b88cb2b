// Each sm_90a instruction that the kernels use, behind one function. The tests' emulator replaces this file.
// Barriers and destinations are addresses in the shared space.
#pragma once

#include <kernels/cuda/ptx.cuh>

#include <cuda.h>

DEVICE void st_shared_v2(uint32_t address, uint2 value) {
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(value.x), "r"(value.y) : "memory");
}

DEVICE void mbarrier_init(uint32_t barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void mbarrier_arrive(uint32_t barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

DEVICE void mbarrier_arrive_expect_tx(uint32_t barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

// Whether the phase with this parity is over. It may first sleep for a time that the hardware limits.
DEVICE bool mbarrier_try_wait_parity(uint32_t barrier, int parity) {
    uint32_t over;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
        : "=r"(over)
        : "r"(barrier), "r"(parity)
        : "memory");
    return over;
}

// Orders this thread's ordinary accesses to shared memory with those of bulk copies and of wgmma.
DEVICE void fence_proxy_async() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Copies the map's box at these coordinates, innermost first. The map is a __grid_constant__ parameter.
DEVICE void cp_async_bulk_tensor_4d(uint32_t to, const CUtensorMap *map, int x, int y, int z, int w,
                                    uint32_t barrier) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.tile.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
                 "l"(map), "r"(x), "r"(y), "r"(z), "r"(w), "r"(barrier)
                 : "memory");
}

template <int REGISTERS> DEVICE void setmaxnreg_inc() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS> DEVICE void setmaxnreg_dec() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

// In nanoseconds.
DEVICE uint64_t globaltimer() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Makes this thread's writes visible to the host.
DEVICE void fence_system() {
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

DEVICE void trap() {
    asm volatile("trap;");
}

// Rounds to nearest, and saturates at 448.
DEVICE uint16_t cvt_e4m3x2_f32(float high, float low) {
    uint16_t pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}

DEVICE void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void wgmma_commit_group() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> DEVICE void wgmma_wait_group() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// No instruction: these keep the compiler from moving a register's uses across a wgmma fence or wait.
DEVICE void pin_register(float &value) {
    asm volatile("" : "+f"(value)::"memory");
}

DEVICE void pin_register(uint32_t &value) {
    asm volatile("" : "+r"(value)::"memory");
}

enum WgmmaType { WGMMA_F16, WGMMA_BF16, WGMMA_E4M3 };

// clang-format off
#define PLACES_64 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
    "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define PLACES_128 PLACES_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, " \
    "%47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define PLACES_256 PLACES_128 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, " \
    "%78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, " \
    "%98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, " \
    "%115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define SUMS_8(i) "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])
#define SUMS_32(i) SUMS_8(i), SUMS_8(i + 1), SUMS_8(i + 2), SUMS_8(i + 3)
#define SUMS_64 SUMS_32(0), SUMS_32(4)
#define SUMS_128 SUMS_64, SUMS_32(8), SUMS_32(12)
#define SUMS_256 SUMS_128, SUMS_32(16), SUMS_32(20), SUMS_32(24), SUMS_32(28)

#define WGMMA_AS(n, kind, flag, operands, ...) \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, " flag ", 0; wgmma.mma_async.sync.aligned.m64n" #n kind \
                 " {" PLACES_##n "}, " operands "; }" : SUMS_##n : __VA_ARGS__ : "memory")
// Only the 16-bit types have operands for transposing.
#define WGMMA(n, flag, factors, transposes, ...) \
    if constexpr (N == n && TYPE == WGMMA_F16) \
        WGMMA_AS(n, "k16.f32.f16.f16", flag, factors ", p, 1, 1, " transposes, __VA_ARGS__); \
    if constexpr (N == n && TYPE == WGMMA_BF16) \
        WGMMA_AS(n, "k16.f32.bf16.bf16", flag, factors ", p, 1, 1, " transposes, __VA_ARGS__); \
    if constexpr (N == n && TYPE == WGMMA_E4M3) \
        WGMMA_AS(n, "k32.f32.e4m3.e4m3", flag, factors ", p, 1, 1", __VA_ARGS__)
// clang-format on

// d = a x b, plus d if `accumulate`: 64 rows by N columns, over 32 bytes of K. `a` and `b` are descriptors of
// K-major matrices in shared memory.
template <WgmmaType TYPE, int N>
DEVICE void wgmma_ss(float (&d)[N / 8][4], uint64_t a, uint64_t b, bool accumulate) {
    static_assert(N == 64 || N == 128);
#define INPUTS "r"((int)accumulate), "l"(a), "l"(b)
    WGMMA(64, "%32", "%33, %34", "0, 0", INPUTS);
    WGMMA(128, "%64", "%65, %66", "0, 0", INPUTS);
#undef INPUTS
}

// The same with `a` in registers. With TRANSPOSED, `b` is N-major.
template <WgmmaType TYPE, int N, bool TRANSPOSED>
DEVICE void wgmma_rs(float (&d)[N / 8][4], const uint32_t (&a)[4], uint64_t b, bool accumulate) {
    static_assert((N == 64 || N == 128 || N == 256) && !(TRANSPOSED && TYPE == WGMMA_E4M3));
#define INPUTS "r"((int)accumulate), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"((int)TRANSPOSED)
    WGMMA(64, "%32", "{%33, %34, %35, %36}, %37", "%38", INPUTS);
    WGMMA(128, "%64", "{%65, %66, %67, %68}, %69", "%70", INPUTS);
    WGMMA(256, "%128", "{%129, %130, %131, %132}, %133", "%134", INPUTS);
#undef INPUTS
}
