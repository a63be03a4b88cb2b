// The tensor maps that bulk copies read through. Elements are bytes, and every box is one panel of a page.
#include "kernels/cuda/tensor_maps.h"

enum { RANK = 4 };

typedef __typeof__(cuTensorMapEncodeTiled) Encoder;

// The module does not link to the driver, so that it loads where there is none.
static Encoder *find_encoder(Gpu *gpu) {
    static const char name[] = "cuTensorMapEncodeTiled";
    if (gpu->encode_map)
        return (Encoder *)gpu->encode_map;
#if CUDART_VERSION >= 12050
    gpu_check(gpu, cudaGetDriverEntryPointByVersion(name, &gpu->encode_map, 12000, cudaEnableDefault, NULL),
              name);
#else
    gpu_check(gpu, cudaGetDriverEntryPoint(name, &gpu->encode_map, cudaEnableDefault, NULL), name);
#endif
    if (!gpu->encode_map)
        gpu_fail(gpu, "GPU %d: the driver has no %s", gpu->ordinal, name);
    return (Encoder *)gpu->encode_map;
}

static void encode(Gpu *gpu, CUtensorMap *map, const void *start, const cuuint64_t extents[RANK],
                   const cuuint64_t strides[RANK - 1]) {
    static const cuuint32_t box[RANK] = {PANEL_BYTES, PAGE_SLOTS, 1, 1}, steps[RANK] = {1, 1, 1, 1};
    Encoder *encoder = find_encoder(gpu);
    if (!encoder)
        return;
    CUresult status = encoder(map, CU_TENSOR_MAP_DATA_TYPE_UINT8, RANK, (void *)start, extents, strides, box,
                              steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                              CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status != CUDA_SUCCESS)
        gpu_fail(gpu, "GPU %d: describing a tensor: driver error %d", gpu->ordinal, (int)status);
}

void map_pages(Gpu *gpu, CUtensorMap *map, const void *origin, int row_bytes) {
    const cuuint64_t places = (cuuint64_t)1 << PLACE_BITS;
    encode(gpu, map, origin, (cuuint64_t[]){row_bytes, PAGE_SLOTS, places, places},
           (cuuint64_t[]){row_bytes, PLACE_BYTES, PLACE_BYTES * places});
}

void map_queries(Gpu *gpu, CUtensorMap *map, const void *queries, const Heads *heads, int rows) {
    cuuint64_t vector = heads->size * dtype_bytes(heads->type), group = vector * heads->group;
    encode(gpu, map, queries, (cuuint64_t[]){vector, rows, heads->group, heads->kv_heads},
           (cuuint64_t[]){group * heads->kv_heads, vector, group});
}
