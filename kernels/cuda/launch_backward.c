// Launches the gradients of attention.
#include "kernels/cuda/backward.h"
#include "kernels/cuda/gpu.h"

static size_t scratch_bytes(const BackwardShape *shape) {
    return sizeof(RowTerms) * shape->batch * query_heads(shape) * padded_length(shape);
}

static void launch_gradients(Gpu *gpu, const BackwardCall *call, Gradients gradients) {
    const BackwardShape *shape = &call->shape;
    int width = tile_width(shape->heads.size),
        heads = gradients == OF_QUERIES ? query_heads(shape) : shape->heads.kv_heads;
    int tiles = divide_up(shape->length, backward_held_rows(width, gpu->capability));
    LAUNCH(gpu, backward_kernel(shape->heads.type, width, gradients), extents(tiles * shape->batch, heads, 1),
           threads(backward_threads(width, gpu->capability)), backward_shared_bytes(width, gpu->capability),
           *call);
}

static void run(Device *device, const BackwardCall *call) {
    Gpu *gpu = gpu_of(device);
    const BackwardShape *shape = &call->shape;
    if (shape->heads.type == DTYPE_F32 || shape->heads.size % CHUNK)
        gpu_fail(gpu, "the backward pass takes 16-bit types and head sizes that are multiples of %d", CHUNK);
    LAUNCH(gpu, row_terms_kernel(),
           extents(padded_length(shape) / (TERM_THREADS / TERM_LANES) * shape->batch, query_heads(shape), 1),
           threads(TERM_THREADS), 0, *call);
    if (tile_width(shape->heads.size) <= 128) {
        launch_gradients(gpu, call, OF_ENTRIES);
    } else {
        launch_gradients(gpu, call, OF_KEYS);
        launch_gradients(gpu, call, OF_VALUES);
    }
    launch_gradients(gpu, call, OF_QUERIES);
}

const Backward cuda_backward = {scratch_bytes, run};
