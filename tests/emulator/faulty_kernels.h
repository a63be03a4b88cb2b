// Kernels with the mistakes that the emulator exists to find. Each is for one block of two warps.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum { FAULTY_THREADS = 64, FAULTY_SHARED_BYTES = 1024 };

typedef enum {
    NO_MISTAKE, // each thread stores its number, by way of a thread of the other warp
    MISSING_BARRIER,
    MISSING_WAIT,
    SKIPPED_BARRIER,
    SPLIT_BARRIER,
    SKIPPED_SHUFFLE,
    SHARED_OVERRUN,
    DEVICE_OVERRUN,
    MISALIGNED_MATRIX,
    AMPERE_COPY,
    AMPERE_PRODUCT,
    HOPPER_BARRIER,
    HOPPER_PRODUCT,
} Mistake;

typedef struct {
    float *data; // a value for each thread
    Mistake mistake;
} FaultyArguments;

const void *faulty_kernel(void);

#ifdef __cplusplus
}
#endif
