// Runs a kernel's grid, a fiber for each CUDA thread.
//
// Blocks run one at a time, and each warp runs as far ahead as barriers let it. Every other launch of a
// kernel takes blocks, warps and lanes in reverse, so a missing barrier shows whichever way the data flows.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WARP_LANES = 32, GROUP_WARPS = 4, GROUP_THREADS = GROUP_WARPS * WARP_LANES };
enum { MOST_THREADS = 1024, MOST_WARPS = MOST_THREADS / WARP_LANES, MOST_GROUPS = MOST_WARPS / GROUP_WARPS };
enum { CHUNK_BYTES = 16, DEFAULT_SHARED_LIMIT = 48 << 10, HOPPER_SHARED_LIMIT = 227 << 10 };

// Where a block's shared memory starts in the shared address space. Kernels may rely only on its alignment.
enum { SHARED_START = 9 * 128 };

// What cudaLaunchKernel takes in place of a function.
typedef struct {
    const char *name;
    void (*run)(const void *arguments);
    size_t argument_bytes, shared_limit;
    unsigned launches;
} KernelEntry;

typedef struct {
    KernelEntry *kernel;
    dim3 grid, block;
    size_t shared_bytes;
    const void *arguments;
    bool stalled; // bulk copies never land, and a wait that can time out does so
} Grid;

// Returns false if the kernel trapped.
bool run_grid(const Grid *grid);

// Reports what a real GPU would answer with a hang or undefined results, and aborts.
__attribute__((noreturn, format(printf, 1, 2))) void fault(const char *format, ...);

// The rest is for the running thread.
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern char *block_shared_memory;

// Its place in the block. In a collective, that of one of the threads that met.
int thread_number(void);
int block_threads(void);
bool grid_is_stalled(void);

// Check an access at an address in the shared space. A chunk is aligned to its size.
void *shared_range(uint32_t address, size_t bytes, size_t alignment);
void *shared_chunk(uint32_t address);

// Takes each thread's operands, in the order of the threads.
typedef void Collective(void *const operands[]);

// These wait for the whole warp, warpgroup or block, which must come from the same source line.
void meet_warp(Collective *collective, void *operands, int line);
void meet_group(Collective *collective, void *operands, int line);
void meet_block(int line);

// The start of a struct that describes what a thread waits for.
typedef struct Wait Wait;
struct Wait {
    bool (*over)(const Wait *wait);
    char *(*describe)(const Wait *wait); // for the report of a deadlock
    int line;
    bool can_time_out;
};

// Lets other threads run until the wait is over. Returns false if it timed out.
bool wait_for(const Wait *wait);

// Time passes only when waits time out.
uint64_t elapsed_nanoseconds(void);
__attribute__((noreturn)) void trap_kernel(void);

// The part of a waiting thread's stack that is in use, where its registers are.
typedef struct {
    const char *start;
    size_t bytes;
} Stack;
Stack thread_stack(int thread);

// The destination holds NaN until the thread waits for its copies.
void start_copy(uint32_t address, const void *from, int bytes);
void finish_copies(void);

#ifdef __cplusplus
}
#endif
