// Tensor maps, and cp.async.bulk.tensor from device memory to shared memory.
#pragma once

#include "tests/emulator/ordering.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MOST_RANK = 5 };

typedef struct {
    CUtensorMap map;
    uint32_t to;
    int rank, corner[MOST_RANK]; // the box's first element, innermost first
} BulkCopy;

void bulk_copy_start(const BulkCopy *copy, Moment complete);

// Returns the box's bytes, in bounds or not.
int bulk_copy_land(const BulkCopy *copy);

#ifdef __cplusplus
}
#endif
