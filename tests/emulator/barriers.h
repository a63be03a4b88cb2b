// Named barriers and mbarriers, for the running thread. An mbarrier is named by its shared address.
#pragma once

#include "tests/emulator/bulk_copy.h"

#ifdef __cplusplus
extern "C" {
#endif

void barriers_start_block(void);
void barriers_end_block(void);

// bar.sync if it waits, and otherwise bar.arrive.
void named_barrier(int id, int threads, bool waits, int line);

void barrier_create(uint32_t address, int arrivals);
void barrier_expect_bytes(uint32_t address, int bytes);
void barrier_arrive(uint32_t address);

// Whether the latest phase of this parity is complete. Blocks until it is, except on a stalled GPU.
bool barrier_wait(uint32_t address, int parity, int line);

// The copy lands as late as it can: when every arrival has come, and a thread waits for the phase.
void barrier_start_copy(uint32_t address, const BulkCopy *copy);

#ifdef __cplusplus
}
#endif
