// How long a rank waits for another. It is all inline, since the CUDA module links to nothing of ours.
#pragma once

#include <stdlib.h>

#define PEER_TIMEOUT_VARIABLE "LONGHAUL_NCCL_TIMEOUT"
#define PEER_TIMEOUT_PROBLEM PEER_TIMEOUT_VARIABLE " is \"%.40s\": expected a positive number of seconds"

enum { USUAL_PEER_TIMEOUT = 300, LONGEST_PEER_TIMEOUT = 1000000000 };

// In seconds, or 0 when the variable is not a positive number.
static inline double peer_timeout(void) {
    const char *text = getenv(PEER_TIMEOUT_VARIABLE);
    if (!text)
        return USUAL_PEER_TIMEOUT;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0))
        return 0;
    return seconds < LONGEST_PEER_TIMEOUT ? seconds : LONGEST_PEER_TIMEOUT;
}
