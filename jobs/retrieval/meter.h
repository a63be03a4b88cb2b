// How far the indexing is, on standard error.
#pragma once

#include "common/error.h"

#include "common/status_line.h"

typedef struct {
    uint64_t passages; // callers keep it up to date
    StatusLine line;
} Meter;

Meter meter_start(const char *corpus);

// `done` is the share of this stage, or negative when that is not known.
void meter_update(Meter *meter, const char *stage, double done);

// `path` is NULL after a failure.
void meter_finish(const Meter *meter, const char *path);
