// The arithmetic that tensor cores and cuBLASLt share.
#pragma once

#include "kernels/dtype.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PATCH_ROWS = 4, PATCH_COLUMNS = 8, RUN_DEPTH = 8 };

// The value of each bit pattern of a 16-bit type.
const float *widening_table(Dtype type);

// E4M3 has no infinities: narrowing rounds to nearest, ties to even, and saturates at 448.
const float *e4m3_table(void);
uint8_t narrow_to_e4m3(float value);

// A patch of the product of two row-major matrices, summed in order.
void multiply_patch(float out[PATCH_ROWS][PATCH_COLUMNS], const float *left, size_t left_stride,
                    const float *right, size_t right_stride, size_t depth);

// Adds the product of two dense row-major matrices, whose depth is a multiple of RUN_DEPTH.
void add_product(float *sums, const float *left, const float *right, size_t rows, size_t columns,
                 size_t depth);

#ifdef __cplusplus
}
#endif
