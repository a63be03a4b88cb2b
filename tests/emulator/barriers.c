#include "tests/emulator/barriers.h"

#include <glib.h>

enum { NAMED_BARRIERS = 16, MOST_COUNT = (1 << 20) - 1, MOST_COPIES = 256 };

// What every warp did before it arrived in the present phase, and in those that are complete.
typedef struct {
    int number;
    Clock present, complete;
} Phases;

static void complete_phase(Phases *phases) {
    phases->number++;
    phases->complete = phases->present;
}

typedef struct {
    Phases phases;
    int threads;
    uint32_t warps; // those that have arrived
} Named;

typedef struct {
    Wait wait;
    int id, threads, phase;
} NamedWait;

static Named named[NAMED_BARRIERS];

static int arrived_threads(const Named *barrier) {
    return __builtin_popcount(barrier->warps) * WARP_LANES;
}

static void arrive_at_named(void *const operands[]) {
    const NamedWait *first = operands[0];
    int id = first->id, threads = first->threads;
    if (id < 1 || id >= NAMED_BARRIERS || threads < 1 || threads > block_threads() || threads % WARP_LANES)
        fault("line %d: barrier %d for %d threads; expected 1 to 15, and whole warps", first->wait.line, id,
              threads);
    Named *barrier = &named[id];
    for (int lane = 0; lane < WARP_LANES; lane++) {
        NamedWait *own = operands[lane];
        if (own->id != id || own->threads != (barrier->warps ? barrier->threads : threads))
            fault("line %d: threads disagree about barrier %d or its count", first->wait.line, id);
        own->phase = barrier->phases.number;
    }
    uint32_t warp = 1u << thread_number() / WARP_LANES;
    if (barrier->warps & warp)
        fault("line %d: a warp arrives twice in one phase of barrier %d", first->wait.line, id);
    barrier->warps |= warp;
    barrier->threads = threads;
    order_release(&barrier->phases.present);
    if (arrived_threads(barrier) == threads) {
        complete_phase(&barrier->phases);
        barrier->warps = 0;
    }
}

static bool named_is_complete(const Wait *wait) {
    const NamedWait *own = (const NamedWait *)wait;
    return named[own->id].phases.number > own->phase;
}

static char *describe_named(const Wait *wait) {
    const NamedWait *own = (const NamedWait *)wait;
    return g_strdup_printf("barrier %d, which has %d of %d threads", own->id,
                           arrived_threads(&named[own->id]), own->threads);
}

void named_barrier(int id, int threads, bool waits, int line) {
    NamedWait own = {{named_is_complete, describe_named, line, false}, id, threads, 0};
    meet_warp(arrive_at_named, &own, line);
    if (waits && wait_for(&own.wait))
        order_acquire(&named[id].phases.complete);
}

typedef struct {
    uint32_t address;
    Phases phases;
    Moment created;
    int arrivals, pending, bytes, copy_count;
    bool unseen; // no wait has yet returned for the last phase
} Mbarrier;

typedef struct {
    Wait wait;
    Mbarrier *barrier;
    int parity;
} MbarrierWait;

// Stands in shared memory for the opaque state.
static const uint64_t MBARRIER_MARK = 0x7FF8BA221E2BA221;

static Mbarrier mbarriers[MOST_MBARRIERS];
static BulkCopy copies[MOST_MBARRIERS][MOST_COPIES];
static int mbarrier_count;

void barriers_start_block(void) {
    for (Named *barrier = named; barrier < named + NAMED_BARRIERS; barrier++)
        if (barrier->threads)
            *barrier = (Named){0};
    mbarrier_count = 0;
}

static void require(bool holds, uint32_t address, const char *problem) {
    if (!holds)
        fault("the mbarrier at shared offset %u %s", address - SHARED_START, problem);
}

void barriers_end_block(void) {
    for (const Mbarrier *barrier = mbarriers; barrier < mbarriers + mbarrier_count; barrier++)
        require(!barrier->copy_count || grid_is_stalled(), barrier->address,
                "has a bulk copy in flight when the block ends");
}

static Mbarrier *find_mbarrier(uint32_t address) {
    for (Mbarrier *barrier = mbarriers; barrier < mbarriers + mbarrier_count; barrier++)
        if (barrier->address == address)
            return barrier;
    return NULL;
}

static uint64_t *mark_at(uint32_t address) {
    return shared_range(address, sizeof MBARRIER_MARK, sizeof MBARRIER_MARK);
}

static Mbarrier *mbarrier_at(uint32_t address) {
    Mbarrier *barrier = find_mbarrier(address);
    require(barrier && order_has_seen(barrier->created), address, "may not have been initialised yet");
    require(*mark_at(address) == MBARRIER_MARK, address, "was overwritten");
    return barrier;
}

void barrier_create(uint32_t address, int arrivals) {
    require(!find_mbarrier(address), address, "is initialised twice");
    require(arrivals >= 1 && arrivals <= MOST_COUNT, address, "has a count that is out of range");
    if (mbarrier_count == MOST_MBARRIERS)
        fault("more than %d mbarriers are not emulated", MOST_MBARRIERS);
    *mark_at(address) = MBARRIER_MARK;
    mbarriers[mbarrier_count++] =
        (Mbarrier){.address = address, .created = order_now(), .arrivals = arrivals, .pending = arrivals};
}

static Moment end_of_phase(const Mbarrier *barrier) {
    return (Moment){MBARRIER_CLOCKS + (int)(barrier - mbarriers), barrier->phases.number + 1};
}

static void complete_if_due(Mbarrier *barrier) {
    if (barrier->pending || barrier->bytes || barrier->copy_count)
        return;
    Moment end = end_of_phase(barrier);
    barrier->phases.present.times[end.part] = end.time;
    complete_phase(&barrier->phases);
    barrier->pending = barrier->arrivals;
    barrier->unseen = true;
}

void barrier_expect_bytes(uint32_t address, int bytes) {
    Mbarrier *barrier = mbarrier_at(address);
    require(bytes >= 0 && bytes <= MOST_COUNT - barrier->bytes, address,
            "expects more bytes than it can count");
    barrier->bytes += bytes;
}

void barrier_arrive(uint32_t address) {
    Mbarrier *barrier = mbarrier_at(address);
    require(barrier->pending && !barrier->unseen, address,
            "has an arrival before any wait saw its last phase end");
    barrier->pending--;
    order_release(&barrier->phases.present);
    complete_if_due(barrier);
}

void barrier_start_copy(uint32_t address, const BulkCopy *copy) {
    Mbarrier *barrier = mbarrier_at(address);
    require(order_has_fenced(barrier->created), address,
            "is given to a bulk copy with no fence since it was initialised");
    if (barrier->copy_count == MOST_COPIES)
        fault("more than %d bulk copies on an mbarrier are not emulated", MOST_COPIES);
    bulk_copy_start(copy, end_of_phase(barrier));
    copies[barrier - mbarriers][barrier->copy_count++] = *copy;
}

static void land_copies(Mbarrier *barrier) {
    for (const BulkCopy *copy = copies[barrier - mbarriers]; barrier->copy_count;
         copy++, barrier->copy_count--)
        barrier->bytes -= bulk_copy_land(copy);
    require(barrier->bytes >= 0, barrier->address, "receives more bytes than it expects");
    complete_if_due(barrier);
}

static bool phase_is_complete(const Wait *wait) {
    const MbarrierWait *own = (const MbarrierWait *)wait;
    Mbarrier *barrier = own->barrier;
    if (barrier->phases.number % 2 == own->parity && !barrier->pending && !grid_is_stalled())
        land_copies(barrier);
    return barrier->phases.number % 2 != own->parity;
}

static char *describe_phase(const Wait *wait) {
    const Mbarrier *barrier = ((const MbarrierWait *)wait)->barrier;
    return g_strdup_printf(
        "phase %d of the mbarrier at shared offset %u, which lacks %d arrivals and %d bytes",
        barrier->phases.number, barrier->address - SHARED_START, barrier->pending, barrier->bytes);
}

bool barrier_wait(uint32_t address, int parity, int line) {
    require(parity == 0 || parity == 1, address, "is waited for with a parity other than 0 or 1");
    MbarrierWait own = {{phase_is_complete, describe_phase, line, true}, mbarrier_at(address), parity};
    if (!wait_for(&own.wait))
        return false;
    own.barrier->unseen = false;
    order_acquire(&own.barrier->phases.complete);
    return true;
}
