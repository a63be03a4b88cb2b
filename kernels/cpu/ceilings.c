// Plain loops that go as fast as the processor and its memory can.
#include "kernels/cpu/operators.h"

// Twelve chains hide the latency of every instruction set's multiplier, and fit in its registers.
enum { CHAINS = 12, TURNS = 1 << 14, TASKS_PER_THREAD = 16 };

// A result goes to the thread's scratch, so that the compiler must compute it.
static void keep(const Host *host, int thread, Vec result) {
    vec_store(host_own_scratch(host, thread), result);
}

static void spin(const void *host, int task, int thread) {
    Vec chains[CHAINS], factor = vec_splat(1 / (float)(task + 2));
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        chains[i] = vec_splat((float)i);
    for (int turn = 0; turn < TURNS; turn++) {
        UNROLLED
        for (int i = 0; i < CHAINS; i++)
            chains[i] = vec_fma(chains[i], factor, factor);
    }
    UNROLLED
    for (int i = 1; i < CHAINS; i++)
        chains[0] += chains[i];
    keep(host, thread, chains[0]);
}

double cpu_spin_arithmetic(Device *device) {
    Host *host = host_of(device);
    int tasks = TASKS_PER_THREAD * host->thread_count;
    host_run(host, tasks, spin, host, sizeof(Vec));
    return 2.0 * LANES * CHAINS * TURNS * tasks;
}

typedef struct {
    const Host *host;
    const float *data;
    size_t units;
    int tasks;
} Reading;

static void read_share(const void *context, int task, int thread) {
    const Reading *reading = context;
    size_t first = reading->units * task / reading->tasks, end = reading->units * (task + 1) / reading->tasks;
    Bits seen = {0};
    const char *data = (const char *)reading->data;
    for (const char *page = data + first * READ_UNIT; page < data + end * READ_UNIT; page += MEMORY_PAGE) {
        for (size_t at = 0; at < MEMORY_PAGE; at += sizeof(Vec)) {
            if (at % ((size_t)MEMORY_PAGE / PRIMED_BYTES * CACHE_LINE) == 0)
                prefetch((uintptr_t)page + MEMORY_PAGE + at / (MEMORY_PAGE / PRIMED_BYTES));
            seen |= (Bits)vec_load((const float *)(page + at));
        }
    }
    keep(reading->host, thread, (Vec)seen);
}

void cpu_read_through(Device *device, const void *data, size_t bytes) {
    Host *host = host_of(device);
    Reading reading = {host, data, bytes / READ_UNIT, TASKS_PER_THREAD * host->thread_count};
    host_run(host, reading.tasks, read_share, &reading, sizeof(Vec));
}
