// A clock that never jumps, for deadlines and durations.
#pragma once

#include <glib.h>
#include <stdint.h>

static inline int64_t now_ms(void) {
    return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
}

static inline double seconds_now(void) {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}
