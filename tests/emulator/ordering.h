// What is known to happen before what, and the rules that this sets for shared memory. Hopper only.
//
// Each warp has a vector clock, which barriers pass on, and each chunk of shared memory records its last
// accesses. A race with a bulk copy or a wgmma is thus a fault in whichever order the warps happened to run.
#pragma once

#include "tests/emulator/threads.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MOST_MBARRIERS = 56 };

// The parts of a clock, and what their times count.
enum {
    WARP_CLOCKS = 0,                              // a warp's releases and fences
    FENCED_CLOCKS = WARP_CLOCKS + MOST_WARPS,     // the same, as far as a proxy fence has followed them
    WGMMA_CLOCKS = FENCED_CLOCKS + MOST_WARPS,    // a warpgroup's completed wgmmas
    MBARRIER_CLOCKS = WGMMA_CLOCKS + MOST_GROUPS, // an mbarrier's completed phases
    CLOCK_PARTS = MBARRIER_CLOCKS + MOST_MBARRIERS,
};

typedef struct {
    int times[CLOCK_PARTS];
} Clock;

// Time 0 is before the block started.
typedef struct {
    int part, time;
} Moment;

void ordering_start_block(size_t shared_bytes);

// These are for the running thread's warp.
Moment order_now(void);
bool order_has_seen(Moment moment);
bool order_has_fenced(Moment moment); // a warp's moment, with a proxy fence since
void order_release(Clock *to);
void order_acquire(const Clock *from);
void order_proxy_fence(void);

// A barrier among these warps.
void order_warps(int first, int end);
void order_wgmmas_completed(int group, int count);

// An ordinary access, aligned to its size of at most a chunk.
void shared_store(uint32_t address, const void *from, size_t bytes);
void shared_load(void *to, uint32_t address, size_t bytes);

// A bulk copy claims a chunk, which holds NaN until it lands, and is visible once `complete` is.
void shared_claim(uint32_t address, Moment complete);
void shared_land(uint32_t address, const void *from);

// What all four warps of a warpgroup have seen, for the reads of its wgmma with this number.
typedef struct {
    Clock seen;
    int group, number;
} WgmmaReader;
WgmmaReader wgmma_reader(int group, int number);
const void *wgmma_read(const WgmmaReader *reader, uint32_t address);

#ifdef __cplusplus
}
#endif
