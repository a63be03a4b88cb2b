// wgmma, which four warps run together, and its fence and waits. Each is a Collective over its struct of
// operands.
//
// From a wgmma until the wait that retires it, its accumulators hold NaN, and its registers must not change.
#pragma once

#include "tests/emulator/threads.h"

#ifdef __cplusplus
extern "C" {
#endif

void warpgroups_start_block(void);
void warpgroups_end_block(void);

typedef enum { WGMMA_F16, WGMMA_BF16, WGMMA_E4M3 } WgmmaType;

// The same in every thread.
typedef struct {
    uint64_t a, b; // descriptors; `a` is 0 for registers
    WgmmaType type;
    int columns;
    int a_mn_major, b_mn_major, accumulate;
    int line;
} WgmmaShape;

typedef struct {
    float *d;          // columns / 2 registers
    const uint32_t *a; // four registers, or NULL
    WgmmaShape shape;
} Wgmma;
Collective group_wgmma;

// These two have no operands.
Collective group_fence, group_commit;

// The operand is an int: how many of the latest commits may stay in flight.
Collective group_wait;

#ifdef __cplusplus
}
#endif
