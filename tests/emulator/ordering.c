#include "tests/emulator/ordering.h"

#include "tests/emulator/memory.h"
#include "tests/emulator/target.h"

#include <glib.h>

typedef struct {
    Moment written, loaded;
    int last_wgmmas[MOST_GROUPS];
    char content[CHUNK_BYTES]; // differs from shared memory after a write that was not seen here
} Chunk;

static Chunk chunks[HOPPER_SHARED_LIMIT / CHUNK_BYTES];
static Clock clocks[MOST_WARPS];

static bool tracking(void) {
    return TARGET_CAPABILITY >= 90;
}

void ordering_start_block(size_t shared_bytes) {
    if (!tracking())
        return;
    Chunk fresh = {0};
    memset(fresh.content, NAN_BYTE, CHUNK_BYTES);
    for (size_t i = 0; i * CHUNK_BYTES < shared_bytes; i++)
        chunks[i] = fresh;
    memset(clocks, 0, sizeof clocks);
    for (int warp = 0; warp < MOST_WARPS; warp++)
        clocks[warp].times[WARP_CLOCKS + warp] = 1;
}

static int own_warp(void) {
    return thread_number() / WARP_LANES;
}

static bool includes(const Clock *clock, Moment moment) {
    return clock->times[moment.part] >= moment.time;
}

static void join(Clock *to, const Clock *from) {
    for (int part = 0; part < CLOCK_PARTS; part++)
        to->times[part] = MAX(to->times[part], from->times[part]);
}

static void tick(int warp) {
    clocks[warp].times[WARP_CLOCKS + warp]++;
}

static Moment fenced(Moment moment) {
    return (Moment){moment.part - WARP_CLOCKS + FENCED_CLOCKS, moment.time};
}

Moment order_now(void) {
    int warp = own_warp();
    return (Moment){WARP_CLOCKS + warp, clocks[warp].times[WARP_CLOCKS + warp]};
}

bool order_has_seen(Moment moment) {
    return includes(&clocks[own_warp()], moment);
}

bool order_has_fenced(Moment moment) {
    return order_has_seen(fenced(moment));
}

void order_release(Clock *to) {
    join(to, &clocks[own_warp()]);
    tick(own_warp());
}

void order_acquire(const Clock *from) {
    join(&clocks[own_warp()], from);
}

// It may come before or after the barrier that passes a write on.
void order_proxy_fence(void) {
    int *times = clocks[own_warp()].times;
    memcpy(times + FENCED_CLOCKS, times + WARP_CLOCKS, MOST_WARPS * sizeof *times);
    tick(own_warp());
}

void order_warps(int first, int end) {
    if (!tracking())
        return;
    Clock all = {0};
    for (int warp = first; warp < end; warp++)
        join(&all, &clocks[warp]);
    for (int warp = first; warp < end; warp++) {
        clocks[warp] = all;
        tick(warp);
    }
}

void order_wgmmas_completed(int group, int count) {
    for (int warp = 0; warp < GROUP_WARPS; warp++)
        clocks[group * GROUP_WARPS + warp].times[WGMMA_CLOCKS + group] = count;
}

static Chunk *chunk_at(uint32_t address) {
    return &chunks[(address - SHARED_START) / CHUNK_BYTES];
}

static bool by_bulk_copy(Moment written) {
    return written.part >= MBARRIER_CLOCKS;
}

static void require(bool ordered, const char *access, uint32_t address, const char *problem) {
    if (!ordered)
        fault("race: %s shared offset %u %s", access, address - SHARED_START, problem);
}

static void require_landed(const Clock *clock, const char *access, uint32_t address) {
    Moment written = chunk_at(address)->written;
    require(!by_bulk_copy(written) || includes(clock, written), access, address,
            "without waiting for the bulk copy that fills it");
}

// For the async proxy, in which bulk copies and wgmma run.
static void require_visible(const Clock *clock, const char *access, uint32_t address) {
    Moment written = chunk_at(address)->written;
    require_landed(clock, access, address);
    if (by_bulk_copy(written))
        return;
    require(includes(clock, written), access, address, "with no barrier since another warp wrote it");
    require(includes(clock, fenced(written)), access, address, "with no proxy fence since it was written");
}

static void require_unread(const Clock *clock, const char *access, uint32_t address) {
    for (int group = 0; group < MOST_GROUPS; group++)
        require(includes(clock, (Moment){WGMMA_CLOCKS + group, chunk_at(address)->last_wgmmas[group]}),
                access, address, "while a wgmma may still be reading it");
}

static void write_both(uint32_t address, const void *from, size_t bytes) {
    memcpy(block_shared_memory + (address - SHARED_START), from, bytes);
    memcpy(chunk_at(address)->content + address % CHUNK_BYTES, from, bytes);
}

void shared_store(uint32_t address, const void *from, size_t bytes) {
    void *to = shared_range(address, bytes, bytes);
    if (!tracking()) {
        memcpy(to, from, bytes);
        return;
    }
    require_landed(&clocks[own_warp()], "a store writes", address);
    require_unread(&clocks[own_warp()], "a store writes", address);
    chunk_at(address)->written = order_now();
    write_both(address, from, bytes);
}

void shared_load(void *to, uint32_t address, size_t bytes) {
    memcpy(to, shared_range(address, bytes, bytes), bytes);
    if (!tracking())
        return;
    require_landed(&clocks[own_warp()], "a load reads", address);
    chunk_at(address)->loaded = order_now();
}

void shared_claim(uint32_t address, Moment complete) {
    const char *access = "a bulk copy writes";
    const Clock *clock = &clocks[own_warp()];
    shared_chunk(address);
    require_unread(clock, access, address);
    require(includes(clock, chunk_at(address)->loaded), access, address,
            "while a warp may still be loading it");
    require_visible(clock, access, address);
    chunk_at(address)->written = complete;
    shared_land(address, (uint64_t[]){UINT64_MAX, UINT64_MAX});
}

void shared_land(uint32_t address, const void *from) {
    write_both(address, from, CHUNK_BYTES);
}

WgmmaReader wgmma_reader(int group, int number) {
    const Clock *own = &clocks[(size_t)group * GROUP_WARPS];
    WgmmaReader reader = {*own, group, number};
    for (int warp = 1; warp < GROUP_WARPS; warp++)
        for (int part = 0; part < CLOCK_PARTS; part++)
            reader.seen.times[part] = MIN(reader.seen.times[part], own[warp].times[part]);
    return reader;
}

const void *wgmma_read(const WgmmaReader *reader, uint32_t address) {
    const void *data = shared_chunk(address);
    Chunk *chunk = chunk_at(address);
    require_visible(&reader->seen, "a wgmma reads", address);
    require(!memcmp(data, chunk->content, CHUNK_BYTES), "a wgmma reads", address,
            "after a write through a pointer, whose order cannot be checked");
    chunk->last_wgmmas[reader->group] = reader->number;
    return data;
}
