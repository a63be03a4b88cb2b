// How far a kernel's results are from float64's, over sampled vectors.
#pragma once

#include "kernels/backend.h"

#include <math.h>

// Both are NaN if any result is.
typedef struct {
    double absolute;
    double relative; // to the size that a vector's values are expected to have
} AttentionError;

static inline double worse_error(double a, double b) {
    return isnan(a) || a > b ? a : b;
}

static inline double exact_dot(const float *a, const float *b, int size) {
    double sum = 0;
    for (int i = 0; i < size; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

// Takes in one vector of an array of operands on the device.
static inline void attention_error_add(AttentionError *error, Device *device, const void *array,
                                       size_t vector, size_t size, const double *expected, double spread) {
    float found[MAX_HEAD_SIZE] = {0};
    device->ops->download(device, found, operand_at(device, array, vector * size),
                          size * dtype_bytes(device->operand));
    for (size_t i = 0; i < size; i++) {
        double gap = fabs(dtype_get(found, device->operand, i) - expected[i]);
        *error =
            (AttentionError){worse_error(error->absolute, gap), worse_error(error->relative, gap / spread)};
    }
}
