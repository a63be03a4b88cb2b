// Stands in for the kernels' header of the same name: each PTX instruction, on the emulator.
#pragma once

#include "tests/emulator/language.h"
#include "tests/emulator/ordering.h"
#include "tests/emulator/target.h"

#include <float.h>
#include <math.h>

#define DEVICE static inline
#define KERNEL_ENTRY(...) kernel_entry<__VA_ARGS__>(#__VA_ARGS__)

DEVICE void require_ampere(const char *instruction) {
    if (TARGET_CAPABILITY < 80)
        fault("%s needs sm_80", instruction);
}

DEVICE char *shared_memory() {
    return block_shared_memory;
}

DEVICE uint32_t shared_start() {
    return SHARED_START;
}

DEVICE void st_shared_v4(uint32_t address, uint4 value) {
    shared_store(address, &value, sizeof value);
}

DEVICE void cp_async_16(uint32_t address, const void *from, int bytes) {
    require_ampere("cp.async");
    start_copy(address, from, bytes);
}

DEVICE void cp_async_wait_all() {
    require_ampere("cp.async.wait_all");
    finish_copies();
}

DEVICE void ldmatrix_x4(uint32_t (&out)[4], uint32_t address, CALL_SITE) {
    MatrixLoad load = {out, address, false};
    meet_warp(warp_ldmatrix, &load, line);
}

DEVICE void ldmatrix_x4_trans(uint32_t (&out)[4], uint32_t address, CALL_SITE) {
    MatrixLoad load = {out, address, true};
    meet_warp(warp_ldmatrix, &load, line);
}

DEVICE void mma_m16n8k8_f16(float (&c)[4], uint32_t a0, uint32_t a1, uint32_t b, CALL_SITE) {
    Mma mma = {c, {a0, a1}, {b}, DTYPE_F16, 8};
    meet_warp(warp_mma, &mma, line);
}

DEVICE void mma_m16n8k16(Dtype type, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                         int line) {
    require_ampere("mma.m16n8k16");
    Mma mma = {c, {a[0], a[1], a[2], a[3]}, {b0, b1}, type, 16};
    meet_warp(warp_mma, &mma, line);
}

DEVICE void mma_m16n8k16_f16(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1, CALL_SITE) {
    mma_m16n8k16(DTYPE_F16, c, a, b0, b1, line);
}

DEVICE void mma_m16n8k16_bf16(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1, CALL_SITE) {
    mma_m16n8k16(DTYPE_BF16, c, a, b0, b1, line);
}

// Subnormal results are flushed to zero.
DEVICE float ex2_approx(float x) {
    return x < FLT_MIN_EXP - 1 ? 0 : exp2f(x);
}

DEVICE float rcp_approx(float x) {
    return fabsf(1 / x) < FLT_MIN ? 0 : 1 / x;
}

DEVICE uint16_t cvt_f16_f32(float value) {
    return to_f16(value);
}

DEVICE float cvt_f32_f16(uint16_t half) {
    return from_f16(half);
}

DEVICE uint32_t cvt_f16x2_f32(float high, float low) {
    require_ampere("cvt.f16x2");
    return (uint32_t)to_f16(high) << 16 | to_f16(low);
}

DEVICE uint32_t cvt_bf16x2_f32(float high, float low) {
    require_ampere("cvt.bf16x2");
    return (uint32_t)to_bf16(high) << 16 | to_bf16(low);
}
