// Opening a GPU, its failures and its memory.
#include "kernels/cuda/module.h"
#include "kernels/cuda/operators.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void gpu_fail(Gpu *gpu, const char *format, ...) {
    if (gpu_failed(gpu))
        return;
    va_list arguments;
    va_start(arguments, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses va_start on a second pass over a file
    vsnprintf(gpu->failure, sizeof gpu->failure, format, arguments);
    va_end(arguments);
}

bool gpu_check(Gpu *gpu, cudaError_t status, const char *action) {
    if (status != cudaSuccess && gpu->stalled && *gpu->stalled)
        gpu_fail(gpu,
                 "GPU %d: hopper attention waited %d s for a copy or for its other warps, and gave up: use "
                 "--attention flash",
                 gpu->ordinal, LONGEST_WAIT_SECONDS);
    else if (status != cudaSuccess)
        gpu_fail(gpu, "GPU %d: %s: %s", gpu->ordinal, action, cudaGetErrorString(status));
    return !gpu_failed(gpu);
}

static int attribute(Gpu *gpu, enum cudaDeviceAttr which) {
    int value = 0;
    gpu_check(gpu, cudaDeviceGetAttribute(&value, which, gpu->ordinal), "reading its properties");
    return value;
}

// Memory that is freed stays in the pool, or every wait would hand it back to the driver.
static void keep_freed_memory(Gpu *gpu) {
    cudaMemPool_t pool;
    uint64_t threshold = UINT64_MAX;
    if (gpu_check(gpu, cudaDeviceGetDefaultMemPool(&pool, gpu->ordinal), "finding its memory pool"))
        gpu_check(gpu, cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
                  "setting up its memory pool");
}

Device *cuda_open(const Backend *backend, DeviceOptions options) {
    Gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return NULL;
    gpu->device = (Device){backend, options.operand};
    gpu->ordinal = options.ordinal;
    if (!gpu_check(gpu, cudaSetDevice(options.ordinal), "opening it"))
        return &gpu->device;
    gpu->capability = 10 * attribute(gpu, cudaDevAttrComputeCapabilityMajor) +
                      attribute(gpu, cudaDevAttrComputeCapabilityMinor);
    gpu->processors = attribute(gpu, cudaDevAttrMultiProcessorCount);
    if (options.operand == DTYPE_BF16 && gpu->capability < BFLOAT16_CAPABILITY)
        gpu_fail(gpu, "GPU %d has no bfloat16", gpu->ordinal);
    keep_freed_memory(gpu);
    if (gpu_check(gpu, cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking), "making a stream"))
        gpu->queue = queue_new(gpu);
    return &gpu->device;
}

void cuda_close(Device *device) {
    Gpu *gpu = gpu_of(device);
    gpu_flush(gpu);
    queue_free(gpu->queue);
    gpu->queue = NULL;
    peers_free(gpu);
    products_free(gpu);
    timer_free(gpu);
    cuda_free(device, gpu->scratch);
    cuda_free(device, gpu->code_scratch);
    cudaMemPool_t pool;
    if (gpu->stream && !cudaStreamSynchronize(gpu->stream) &&
        !cudaDeviceGetDefaultMemPool(&pool, gpu->ordinal))
        cudaMemPoolTrimTo(pool, 0);
    if (gpu->stream)
        cudaStreamDestroy(gpu->stream);
    if (gpu->stalled)
        cudaFreeHost(gpu->stalled);
    free(gpu);
}

const char *cuda_finish(Device *device) {
    Gpu *gpu = gpu_of(device);
    gpu_flush(gpu);
    return gpu_failed(gpu) ? gpu->failure : NULL;
}

uint64_t cuda_free_bytes(Device *device) {
    size_t free = 0, total = 0;
    gpu_check(gpu_of(device), cudaMemGetInfo(&free, &total), "measuring its memory");
    return free;
}

void *cuda_alloc(Device *device, size_t bytes) {
    Gpu *gpu = gpu_of(device);
    void *data = NULL;
    if (gpu_failed(gpu))
        return NULL;
    cudaError_t status = cudaMallocAsync(&data, bytes ? bytes : 1, gpu->stream);
    if (status == cudaErrorMemoryAllocation)
        gpu_fail(gpu, "GPU %d: out of memory asking for %zu bytes", gpu->ordinal, bytes);
    return gpu_check(gpu, status, "allocating") ? data : NULL;
}

void cuda_free(Device *device, void *data) {
    Gpu *gpu = gpu_of(device);
    if (!data)
        return;
    gpu_flush(gpu); // queued commands may still use it
    gpu_check(gpu, cudaFreeAsync(data, gpu->stream), "freeing");
}

void *gpu_scratch(Gpu *gpu, size_t bytes) {
    if (bytes > gpu->scratch_bytes) {
        cuda_free(&gpu->device, gpu->scratch);
        gpu->scratch_bytes = bytes + bytes / 8;
        gpu->scratch = cuda_alloc(&gpu->device, gpu->scratch_bytes);
    }
    return gpu->scratch;
}

static void transfer(Gpu *gpu, void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    gpu_flush(gpu);
    if (bytes && !gpu_failed(gpu) &&
        gpu_check(gpu, cudaMemcpyAsync(to, from, bytes, kind, gpu->stream), "copying"))
        gpu_check(gpu, cudaStreamSynchronize(gpu->stream), "copying");
}

void cuda_upload(Device *device, void *to, const void *from, size_t bytes) {
    transfer(gpu_of(device), to, from, bytes, cudaMemcpyHostToDevice);
}

void cuda_download(Device *device, void *to, const void *from, size_t bytes) {
    transfer(gpu_of(device), to, from, bytes, cudaMemcpyDeviceToHost);
}

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
} Copy;

static void run_copy(Gpu *gpu, const void *arguments) {
    const Copy *copy = arguments;
    gpu_check(gpu, cudaMemcpyAsync(copy->to, copy->from, copy->bytes, cudaMemcpyDeviceToDevice, gpu->stream),
              "copying");
}

void cuda_copy(Device *device, void *to, const void *from, size_t bytes) {
    if (bytes)
        enqueue(gpu_of(device), run_copy, &(Copy){to, from, bytes}, sizeof(Copy));
}
