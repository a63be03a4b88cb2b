// setmaxnreg. A block starts with as many of a multiprocessor's registers as its threads can share evenly,
// and can only pass those among its warpgroups.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

void registers_start_block(void);

// Raising the limit waits until other warpgroups have given up enough.
void set_register_limit(int count, bool raises, int line);

#ifdef __cplusplus
}
#endif
