// A pipeline of bulk copies and wgmma, which can make each mistake that the emulated Hopper exists to find.
//
// One warpgroup streams tiles of B through a stage, and two others each add up A x B over them.
#pragma once

#include "tests/emulator/warpgroup.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SIDE = 64, ROW_BYTES = 128, TILE_BYTES = SIDE * ROW_BYTES, TILES = 3, CONSUMERS = 2 };
enum { PIPELINE_THREADS = (1 + CONSUMERS) * GROUP_THREADS, PIPELINE_SHARED_BYTES = 3 * TILE_BYTES };

typedef enum {
    SOUND,
    EARLY_RESULT,
    ENDLESS_WAIT,
    SCALED_IN_FLIGHT,
    A_WRITTEN_IN_FLIGHT,
    NO_COMMIT,
    NO_WGMMA_FENCE,
    ONE_WGMMA_FENCE,
    SCALED_AFTER_FENCE,
    A_WRITTEN_AFTER_FENCE,
    MULTIPLIED_BEFORE_FULL,
    LOADED_BEFORE_FULL,
    RELEASED_BEFORE_WAIT,
    LOADED_AFTER_RELEASE,
    STORED_IN_FLIGHT,
    REFILLED_BEFORE_EMPTY,
    NO_PROXY_FENCE,
    NO_NAMED_BARRIER,
    SHORT_NAMED_BARRIER,
    POINTER_STORE,
    NO_FENCE_AFTER_INIT,
    NO_BARRIER_AFTER_INIT,
    TOO_MANY_BYTES,
    TOO_FEW_BYTES,
    COPY_LEFT_IN_FLIGHT,
    MISALIGNED_BOX,
    MISALIGNED_PATTERN,
    UNEVEN_DESCRIPTORS,
    TOO_MANY_REGISTERS,
    COMPILED_WITH_FEWER_REGISTERS,
    REGISTERS_BACKWARDS,
    SLIPS,
} Slip;

typedef enum { A_IN_SHARED, A_IN_REGISTERS, B_TRANSPOSED } Form;

typedef struct {
    CUtensorMap b;     // boxes of SIDE rows of `span` bytes
    const uint32_t *a; // SIDE rows
    float *out;        // [consumer][row][column]
    int span;
    Form form;
    Slip slip;
} PipelineArguments;

const void *pipeline_kernel(WgmmaType type);

#ifdef __cplusplus
}
#endif
