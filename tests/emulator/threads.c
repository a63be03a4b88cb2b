#include "tests/emulator/threads.h"

#include "tests/emulator/barriers.h"
#include "tests/emulator/fiber.h"
#include "tests/emulator/memory.h"
#include "tests/emulator/ordering.h"
#include "tests/emulator/registers.h"
#include "tests/emulator/warpgroup.h"

#include <glib.h>
#include <stdio.h>

enum { MOST_COPIES = 128, ENDED = 0 };
enum { TIMEOUT_NANOSECONDS = 1000000000, MOST_TIMEOUTS = 1000 };

typedef struct {
    uint32_t address;
    char data[CHUNK_BYTES];
} Copy;

typedef enum { WARP, GROUP, BLOCK } Scope;

typedef struct Thread {
    Fiber fiber;
    struct Thread *next;    // of its warp's lanes that run in turn
    const Wait *wait;       // NULL unless it waits alone
    Collective *collective; // what it meets others for
    Scope scope;            // whom it meets
    int line;               // where, or ENDED
    dim3 index;
    int number, copies;
} Thread;

// Sets of lanes. Those that are present, and neither ready nor waiting alone, are at a meeting.
typedef struct {
    uint32_t present, ready, waiting;
    uint32_t linked; // those that `first` leads to
    Thread *first;
} Warp;

dim3 threadIdx, blockIdx, blockDim, gridDim;
char *block_shared_memory;

static const Grid *running;
static Fiber scheduler;
static Thread threads[MOST_THREADS], *current;
static Warp warps[MOST_WARPS];
static void *thread_operands[MOST_THREADS];
static Copy copies[MOST_THREADS][MOST_COPIES];
static int warp_count, timeouts;
static bool reversed, trapped;

void fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "emulator: %s\n", message);
    if (running)
        fprintf(stderr, "  in kernel %s, block (%u, %u, %u), thread (%u, %u, %u)\n", running->kernel->name,
                blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z);
    abort();
}

int thread_number(void) {
    return current->number;
}

int block_threads(void) {
    return (int)(blockDim.x * blockDim.y * blockDim.z);
}

bool grid_is_stalled(void) {
    return running->stalled;
}

uint64_t elapsed_nanoseconds(void) {
    return (uint64_t)timeouts * TIMEOUT_NANOSECONDS;
}

Stack thread_stack(int thread) {
    const Fiber *fiber = &threads[thread].fiber;
    const char *start = fiber->stack_pointer;
    return (Stack){start, fiber->base - start};
}

static Thread *first_lane(int warp) {
    return &threads[(size_t)warp * WARP_LANES];
}

static void make_current(Thread *thread) {
    current = thread;
    threadIdx = thread->index;
}

// A warp's ready lanes hand over to each other, and the last to the scheduler.
static void hand_over(Fiber *from, Thread *next) {
    if (next)
        make_current(next);
    fiber_switch(from, next ? &next->fiber : &scheduler);
}

static void meet(Scope scope, Collective *collective, void *operands, int line) {
    current->scope = scope;
    current->collective = collective;
    current->line = line;
    thread_operands[thread_number()] = operands;
    hand_over(&current->fiber, current->next);
}

void meet_warp(Collective *collective, void *operands, int line) {
    meet(WARP, collective, operands, line);
}

void meet_group(Collective *collective, void *operands, int line) {
    meet(GROUP, collective, operands, line);
}

void meet_block(int line) {
    meet(BLOCK, NULL, NULL, line);
}

bool wait_for(const Wait *wait) {
    if (wait->over(wait))
        return true;
    int warp = thread_number() / WARP_LANES;
    current->wait = wait;
    warps[warp].waiting |= 1u << thread_number() % WARP_LANES;
    hand_over(&current->fiber, current->next);
    return wait->over(wait);
}

void trap_kernel(void) {
    trapped = true;
    fiber_switch(&current->fiber, &scheduler);
    abort();
}

// A fiber serves the same thread of every block.
static void serve(void) {
    for (;;) {
        running->kernel->run(running->arguments);
        current->copies = 0;
        meet_block(ENDED);
    }
}

static inline void require_together(const char *group, const Thread *one, const Thread *other) {
    if (one->line == other->line && one->collective == other->collective)
        return;
    if (one->line == ENDED || other->line == ENDED)
        fault("deadlock: part of a %s waits at line %d for threads that have ended", group,
              MAX(one->line, other->line));
    fault("divergence: parts of a %s wait at lines %d and %d", group, one->line, other->line);
}

static void wake(int warp, bool time_is_up) {
    for (uint32_t left = warps[warp].waiting; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        make_current(first_lane(warp) + lane);
        if (time_is_up ? current->wait->can_time_out : current->wait->over(current->wait)) {
            current->wait = NULL;
            warps[warp].waiting ^= 1u << lane;
            warps[warp].ready |= 1u << lane;
        }
    }
}

static size_t in_order(size_t index, size_t count) {
    return reversed ? count - 1 - index : index;
}

static void link_ready_lanes(Warp *warp, Thread *lanes) {
    warp->linked = warp->ready;
    warp->first = NULL;
    for (int i = WARP_LANES - 1; i >= 0; i--) {
        size_t lane = in_order(i, WARP_LANES);
        if (warp->ready >> lane & 1) {
            lanes[lane].next = warp->first;
            warp->first = &lanes[lane];
        }
    }
}

// Runs a warp until it needs other warps or ends. Returns whether it moved.
static bool run_warp(int index) {
    Warp *warp = &warps[index];
    Thread *lanes = first_lane(index);
    int count = MIN(WARP_LANES, block_threads() - index * WARP_LANES);
    for (bool moved = false;; moved = true) {
        wake(index, false);
        if (!warp->ready || trapped)
            return moved;
        if (warp->ready != warp->linked)
            link_ready_lanes(warp, lanes);
        warp->ready = 0;
        hand_over(&scheduler, warp->first);
        if (warp->waiting || trapped)
            continue;
        for (int lane = 1; lane < count; lane++)
            require_together("warp", lanes, &lanes[lane]);
        if (lanes->scope != BLOCK && count < WARP_LANES)
            fault("line %d needs a whole warp, and this one has %d lanes", lanes->line, count);
        if (lanes->scope == WARP) {
            lanes->collective(&thread_operands[lanes - threads]);
            warp->ready = warp->present;
        }
    }
}

// If none of these warps waits alone, and one has come to a meeting of this scope, all must have. Holds it.
static bool hold_meeting(Scope scope, int first, int end) {
    const Thread *lead = first_lane(first);
    bool called = false;
    for (int warp = first; warp < end; warp++) {
        if (warps[warp].waiting || first_lane(warp)->scope < scope)
            return false;
        called |= first_lane(warp)->scope == scope;
    }
    if (!called)
        return false;
    for (int warp = first + 1; warp < end; warp++)
        require_together(scope == GROUP ? "warpgroup" : "block", lead, first_lane(warp));
    if (lead->line == ENDED)
        return false;
    if (scope == BLOCK)
        order_warps(first, end);
    else if (end - first < GROUP_WARPS)
        fault("line %d needs a whole warpgroup, and this one has %d warps", lead->line, end - first);
    else
        lead->collective(&thread_operands[lead - threads]);
    for (int warp = first; warp < end; warp++)
        warps[warp].ready = warps[warp].present;
    return true;
}

static bool run_group(int group) {
    int first = group * GROUP_WARPS, count = MIN(GROUP_WARPS, warp_count - first);
    bool moved = false;
    do {
        for (int i = 0; i < count; i++)
            moved |= run_warp(first + (int)in_order(i, count));
    } while (!trapped && hold_meeting(GROUP, first, first + count));
    return moved;
}

static void report_deadlock(void) {
    GString *places = g_string_new(NULL);
    for (int warp = warp_count - 1; warp >= 0; warp--) {
        uint32_t waiting = warps[warp].waiting;
        Thread *thread = first_lane(warp) + (waiting ? __builtin_ctz(waiting) : 0);
        if (!waiting && thread->line == ENDED)
            continue;
        make_current(thread);
        g_autofree char *cause = waiting ? thread->wait->describe(thread->wait) : g_strdup("other warps");
        g_autofree char *place = g_strdup_printf("\n  warp %d waits at line %d for %s", warp,
                                                 waiting ? thread->wait->line : thread->line, cause);
        g_string_prepend(places, place);
    }
    fault("deadlock%s:%s", timeouts ? ", and the kernel does not give up" : "", places->str);
}

// When nothing can move. Returns false if that is because every thread has ended.
static bool time_out(void) {
    bool waiting = false;
    for (int warp = 0; warp < warp_count; warp++)
        waiting |= warps[warp].waiting != 0;
    if (!waiting)
        return false;
    if (!running->stalled || timeouts++ == MOST_TIMEOUTS)
        report_deadlock();
    for (int warp = 0; warp < warp_count; warp++)
        wake(warp, true);
    return true;
}

static void run_block(void) {
    memset(block_shared_memory, NAN_BYTE, running->shared_bytes);
    ordering_start_block(running->shared_bytes);
    barriers_start_block();
    registers_start_block();
    warpgroups_start_block();
    timeouts = 0;
    for (int warp = 0; warp < warp_count; warp++) {
        warps[warp].ready = warps[warp].present;
        warps[warp].waiting = 0;
    }
    int groups = (warp_count + GROUP_WARPS - 1) / GROUP_WARPS;
    for (bool moved = true; moved || hold_meeting(BLOCK, 0, warp_count) || time_out();) {
        moved = false;
        for (int group = 0; group < groups; group++)
            moved |= run_group((int)in_order(group, groups));
        if (trapped)
            return;
    }
    barriers_end_block();
    warpgroups_end_block();
}

static dim3 coordinates(size_t index, dim3 extents) {
    return (dim3){index % extents.x, index / extents.x % extents.y, index / extents.x / extents.y};
}

bool run_grid(const Grid *grid) {
    running = grid;
    gridDim = grid->grid;
    blockDim = grid->block;
    reversed = grid->kernel->launches++ % 2;
    trapped = false;
    warp_count = (block_threads() + WARP_LANES - 1) / WARP_LANES;
    memset(warps, 0, sizeof warps);
    for (int i = 0; i < block_threads(); i++) {
        if (!threads[i].fiber.body)
            fiber_init(&threads[i].fiber, serve);
        threads[i].index = coordinates(i, blockDim);
        threads[i].number = i;
        warps[i / WARP_LANES].present |= 1u << i % WARP_LANES;
    }
    block_shared_memory = memory_take(grid->shared_bytes, ON_CHIP);
    for (size_t i = 0, blocks = (size_t)gridDim.x * gridDim.y * gridDim.z; i < blocks && !trapped; i++) {
        blockIdx = coordinates(in_order(i, blocks), gridDim);
        run_block();
    }
    for (int i = 0; trapped && i < block_threads(); i++) {
        fiber_restart(&threads[i].fiber);
        threads[i].copies = 0;
    }
    memory_release(block_shared_memory);
    running = NULL;
    return !trapped;
}

void *shared_range(uint32_t address, size_t bytes, size_t alignment) {
    size_t offset = address - SHARED_START;
    if (address & (alignment - 1) || offset + bytes > running->shared_bytes)
        fault("offset %d is not an aligned chunk of the block's %zu shared bytes (%zu bytes, aligned to %zu)",
              (int)offset, running->shared_bytes, bytes, alignment);
    return block_shared_memory + offset;
}

void *shared_chunk(uint32_t address) {
    return shared_range(address, CHUNK_BYTES, CHUNK_BYTES);
}

void start_copy(uint32_t address, const void *from, int bytes) {
    if (bytes < 0 || bytes > CHUNK_BYTES || (uintptr_t)from % CHUNK_BYTES || !memory_holds(from, bytes))
        fault("cp.async reads %d bytes at %p, which is misaligned or outside device memory", bytes, from);
    if (current->copies == MOST_COPIES)
        fault("more than %d copies in flight are not emulated", MOST_COPIES);
    Copy *copy = &copies[thread_number()][current->copies++];
    *copy = (Copy){address, {0}};
    memcpy(copy->data, from, bytes);
    shared_store(address, (uint64_t[]){UINT64_MAX, UINT64_MAX}, CHUNK_BYTES);
}

void finish_copies(void) {
    for (const Copy *copy = copies[thread_number()]; current->copies; copy++, current->copies--)
        shared_store(copy->address, copy->data, CHUNK_BYTES);
}
