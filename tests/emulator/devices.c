// The runtime's view of the driver and the GPUs.
#include "tests/emulator/runtime.h"
#include "tests/emulator/settings.h"
#include "tests/emulator/target.h"

#include <cuda.h>
#include <stdio.h>
#include <string.h>

// Few, to keep grids small, yet enough for decode to split a sequence.
enum { MULTIPROCESSORS = 6 };

// Small, since benchmarks read several times as much.
enum { CACHE_BYTES = 32 << 10 };

static _Thread_local int current_ordinal;

const char *cudaGetErrorString(cudaError_t status) {
    static const char *const texts[] = {
        [cudaSuccess] = "no error",
        [cudaErrorInvalidValue] = "invalid argument",
        [cudaErrorMemoryAllocation] = "out of memory",
        [cudaErrorInvalidConfiguration] = "invalid configuration argument",
        [cudaErrorInsufficientDriver] = "CUDA driver version is insufficient for CUDA runtime version",
        [cudaErrorNoDevice] = "no CUDA-capable device is detected",
        [cudaErrorInvalidDevice] = "invalid device ordinal",
        [cudaErrorNoKernelImageForDevice] = "no kernel image is available for execution on the device",
        [cudaErrorIllegalState] = "the operation cannot be performed in the present state",
        [cudaErrorNotReady] = "device not ready",
        [cudaErrorLaunchFailure] = "unspecified launch failure",
        [cudaErrorStreamCaptureUnsupported] = "operation not permitted when stream is capturing",
        [cudaErrorStreamCaptureInvalidated] = "operation failed due to a previous error during capture",
    };
    return texts[status];
}

cudaError_t cudaDriverGetVersion(int *version) {
    DriverState state = driver_state();
    *version = state == DRIVER_WORKS ? CUDART_VERSION : state == DRIVER_BROKEN ? 11040 : 0;
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *result) {
    if (flags != cudaEnableDefault)
        return cudaErrorInvalidValue;
    bool found = strcmp(name, "cuTensorMapEncodeTiled") == 0;
    *function = found ? (void *)cuTensorMapEncodeTiled : NULL;
    if (result)
        *result = found ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    int gpus[MOST_GPUS];
    if (driver_state() != DRIVER_WORKS)
        return cudaErrorInsufficientDriver;
    *count = visible_gpus(gpus);
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

static cudaError_t check_ordinal(int ordinal) {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    return status == cudaSuccess && (ordinal < 0 || ordinal >= count) ? cudaErrorInvalidDevice : status;
}

int gpu_at(int ordinal) {
    int gpus[MOST_GPUS] = {0};
    return ordinal >= 0 && ordinal < visible_gpus(gpus) ? gpus[ordinal] : NO_GPU;
}

int current_gpu(void) {
    return gpu_at(current_ordinal);
}

cudaError_t cudaSetDevice(int ordinal) {
    cudaError_t status = check_ordinal(ordinal);
    if (status == cudaSuccess)
        current_ordinal = ordinal;
    return status;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal) {
    *properties = (struct cudaDeviceProp){"", gpu_memory_bytes(), reported_capability() / 10,
                                          reported_capability() % 10, CACHE_BYTES};
    snprintf(properties->name, sizeof properties->name, "%s", TARGET_NAME);
    return check_ordinal(ordinal);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int ordinal) {
    const int values[] = {
        [cudaDevAttrMultiProcessorCount] = MULTIPROCESSORS,
        [cudaDevAttrComputeCapabilityMajor] = reported_capability() / 10,
        [cudaDevAttrComputeCapabilityMinor] = reported_capability() % 10,
    };
    *value = values[which];
    return check_ordinal(ordinal);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int ordinal) {
    snprintf(text, size, "0000:%02X:00.0", 0xE0 + gpu_at(ordinal));
    return check_ordinal(ordinal);
}
