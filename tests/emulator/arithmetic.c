#include "tests/emulator/arithmetic.h"

#include <math.h>

enum { PATTERNS = 1 << 16, E4M3_SIGN = 0x80, E4M3_NAN = 0x7F };

typedef float Quad __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float))));

static float halves[PATTERNS], brain_halves[PATTERNS], quarters[2 * E4M3_SIGN];

__attribute__((constructor)) static void fill_tables(void) {
    for (int bits = 0; bits < PATTERNS; bits++) {
        halves[bits] = from_f16(bits);
        brain_halves[bits] = from_bf16(bits);
    }
    for (int bits = 0; bits < E4M3_SIGN; bits++) {
        int exponent = bits >> 3, fraction = bits & 7;
        quarters[bits] = bits == E4M3_NAN ? NAN
                         : exponent       ? ldexpf(8 + fraction, exponent - 10)
                                          : ldexpf(fraction, -9);
        quarters[bits | E4M3_SIGN] = -quarters[bits];
    }
}

const float *widening_table(Dtype type) {
    return type == DTYPE_F16 ? halves : brain_halves;
}

const float *e4m3_table(void) {
    return quarters;
}

uint8_t narrow_to_e4m3(float value) {
    if (isnan(value))
        return E4M3_NAN;
    float size = fabsf(value);
    int below = 0;
    for (int step = E4M3_SIGN / 2; step; step /= 2)
        below += quarters[below + step] <= size ? step : 0;
    float middle = (quarters[below] + quarters[below + 1]) / 2; // NaN above the largest
    int nearest = below + (size > middle || (size == middle && below % 2));
    return (uint8_t)(nearest | (signbit(value) ? E4M3_SIGN : 0));
}

void multiply_patch(float out[PATCH_ROWS][PATCH_COLUMNS], const float *left, size_t left_stride,
                    const float *right, size_t right_stride, size_t depth) {
    Quad sums[PATCH_ROWS][PATCH_COLUMNS / 4] = {0};
    for (size_t k = 0; k < depth; k++)
        for (int row = 0; row < PATCH_ROWS; row++)
            for (int quad = 0; quad < PATCH_COLUMNS / 4; quad++)
                sums[row][quad] +=
                    left[row * left_stride + k] * ((const Quad *)(right + k * right_stride))[quad];
    memcpy(out, sums, sizeof sums);
}

// Each version adds in the same order.
#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

WIDEST_VECTORS static void add_row(float *restrict sums, const float *left, const float *right,
                                   size_t columns, size_t depth) {
    for (size_t k = 0; k < depth; k += RUN_DEPTH) {
        for (size_t column = 0; column < columns; column++) {
            float sum = sums[column];
            for (size_t i = 0; i < RUN_DEPTH; i++)
                sum += left[k + i] * right[(k + i) * columns + column];
            sums[column] = sum;
        }
    }
}

void add_product(float *sums, const float *left, const float *right, size_t rows, size_t columns,
                 size_t depth) {
    for (size_t row = 0; row < rows; row++)
        add_row(sums + row * columns, left + row * depth, right, columns, depth);
}
