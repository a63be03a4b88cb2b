#include "tests/emulator/bulk_copy.h"

#include "tests/emulator/layouts.h"
#include "tests/emulator/memory.h"
#include "tests/emulator/settings.h"

#include <glib.h>

enum { MOST_BOX = 256, MOST_STEP = 8, MAP_ALIGNMENT = 64, BOX_ALIGNMENT = 128, ENCODED = 0x54454E53 };

// What a CUtensorMap holds here.
typedef struct {
    uintptr_t start;
    uint64_t sizes[MOST_RANK], strides[MOST_RANK];
    uint32_t mark;
    uint16_t counts[MOST_RANK]; // of the elements that a box takes
    uint8_t steps[MOST_RANK], rank, span;
    bool fills_nan;
} Map;
G_STATIC_ASSERT(sizeof(Map) <= sizeof(CUtensorMap));

static bool within(uint64_t value, uint64_t most) {
    return value >= 1 && value <= most;
}

// The checks are those that the driver's header documents.
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
    static const uint8_t element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
        fault("interleaved tensor maps are not emulated");
    if (reported_capability() < 90)
        fault("cuTensorMapEncodeTiled needs sm_90");
    if (!map || (uintptr_t)map % MAP_ALIGNMENT || type >= G_N_ELEMENTS(element_bytes) ||
        !within(rank, MOST_RANK) || (uintptr_t)address % CHUNK_BYTES ||
        swizzle > CU_TENSOR_MAP_SWIZZLE_128B || promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B ||
        fill > CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA ||
        (fill && type < CU_TENSOR_MAP_DATA_TYPE_FLOAT16))
        return CUDA_ERROR_INVALID_VALUE;
    Map encoded = {(uintptr_t)address, .mark = ENCODED, .rank = rank, .span = UNSWIZZLED << swizzle,
                   .fills_nan = fill};
    for (size_t i = 0; i < rank; i++) {
        if (!within(sizes[i], 1ull << 32) || !within(box[i], MOST_BOX) || !within(steps[i], MOST_STEP) ||
            (i && (strides[i - 1] % CHUNK_BYTES || strides[i - 1] >> 40)))
            return CUDA_ERROR_INVALID_VALUE;
        encoded.sizes[i] = sizes[i];
        encoded.strides[i] = i ? strides[i - 1] : element_bytes[type];
        encoded.steps[i] = i ? steps[i] : 1;
        encoded.counts[i] = (box[i] + encoded.steps[i] - 1) / encoded.steps[i];
    }
    uint32_t row_bytes = box[0] * element_bytes[type];
    if (row_bytes % CHUNK_BYTES || (swizzle && row_bytes > encoded.span))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(memset(map, 0, sizeof *map), &encoded, sizeof encoded);
    return CUDA_SUCCESS;
}

static Map map_of(const BulkCopy *copy) {
    Map map;
    memcpy(&map, &copy->map, sizeof map);
    return map;
}

static size_t box_row_bytes(const Map *map) {
    return map->counts[0] * map->strides[0];
}

static size_t box_bytes(const Map *map) {
    size_t bytes = box_row_bytes(map);
    for (int i = 1; i < map->rank; i++)
        bytes *= map->counts[i];
    return bytes;
}

void bulk_copy_start(const BulkCopy *copy, Moment complete) {
    Map map = map_of(copy);
    if (map.mark != ENCODED || map.rank != copy->rank)
        fault("a bulk copy of rank %d is given no tensor map of that rank", copy->rank);
    if (copy->corner[0] * map.strides[0] % CHUNK_BYTES)
        fault("a bulk copy starts at element %d of a row, which is misaligned", copy->corner[0]);
    if (map.span != UNSWIZZLED && box_row_bytes(&map) != map.span)
        fault("boxes that are narrower than their swizzle are not emulated");
    size_t bytes = box_bytes(&map);
    shared_range(copy->to, bytes, BOX_ALIGNMENT);
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES)
        shared_claim(swizzled(copy->to + done, map.span), complete);
}

// Leaves alone the elements that are out of bounds.
static void read_row(char *out, const Map *map, const int *corner, size_t row) {
    uintptr_t start = map->start;
    for (int i = 1; i < map->rank; row /= map->counts[i++]) {
        int64_t index = corner[i] + (int64_t)(row % map->counts[i]) * map->steps[i];
        if ((uint64_t)index >= map->sizes[i])
            return;
        start += index * map->strides[i];
    }
    int64_t first = MAX(corner[0], 0), end = MIN((int64_t)corner[0] + map->counts[0], (int64_t)map->sizes[0]);
    if (first >= end)
        return;
    const void *from = (const void *)(start + first * map->strides[0]);
    size_t bytes = (end - first) * map->strides[0];
    if (!memory_holds(from, bytes))
        fault("a bulk copy reads %zu bytes at %p, which is outside device memory", bytes, from);
    memcpy(out + (first - corner[0]) * map->strides[0], from, bytes);
}

int bulk_copy_land(const BulkCopy *copy) {
    Map map = map_of(copy);
    size_t bytes = box_bytes(&map), row_bytes = box_row_bytes(&map);
    for (size_t done = 0; done < bytes; done += row_bytes) {
        char row[MOST_BOX * sizeof(double)];
        read_row(memset(row, map.fills_nan ? NAN_BYTE : 0, row_bytes), &map, copy->corner, done / row_bytes);
        for (size_t i = 0; i < row_bytes; i += CHUNK_BYTES)
            shared_land(swizzled(copy->to + done + i, map.span), row + i);
    }
    return (int)bytes;
}
