// Lists of values that both the emulator and CUTLASS can work out. tests/peers/cutlass_layouts.cpp compares
// them, and writes a line for each: the fields of its LayoutCase, then a digest of CUTLASS's values.
#pragma once

#include "kernels/integers.h"

#ifdef __cplusplus
extern "C" {
#endif

// Kind          Value number i
// k_major       The address of element (i % size, i / size) of the operand whose descriptor is `where`
// mn_major      The same
// box           The address of byte i of a bulk copy to `where`, whose swizzle mode is `size`
// accumulator   row + 64 x column of element i / 128 of thread i % 128
// left_operand  The same
// widened       The bits of E4M3 number i in float32, with one NaN for both
// narrowed      narrowing_input(i) in E4M3
typedef struct {
    char kind[16];
    int count, element_bytes, size;
    uint64_t where;
} LayoutCase;

uint32_t emulated_value(const LayoutCase *list, int index);

// Every bfloat16, and the float32 on either side of it. They include all ties.
enum { NARROWING_INPUTS = 3 << 16 };
float narrowing_input(int index);

static inline uint64_t add_to_digest(uint64_t digest, uint32_t value) {
    return random_bits(digest, value);
}

#ifdef __cplusplus
}
#endif
