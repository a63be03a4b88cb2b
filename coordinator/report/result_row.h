// Reads a row of results.json, and puts it into words.
#pragma once

#include "common/json.h"
#include "coordinator/report/statistics.h"

const char *field_text(const Json *fields, const char *name); // "" for anything but a string

// Whether two rows, samples or params agree in this field.
bool same_field(const Json *a, const Json *b, const char *name);

// Whether the row is of one task's samples, all of them: no split, average or timing.
bool row_covers_task(const Json *row);
Interval row_interval(const Json *row); // its ci95, or NaN
bool row_is_partial(const Json *row);
bool row_prefers_lower(const Json *row);
bool rows_share_task(const Json *a, const Json *b); // and model

char *row_params(const Json *row); // "length=4096, depth=0.5"
char *row_task(const Json *row);   // "MODEL on TASK"

// All that tells it from the other rows of its task and metric, and its limit.
char *row_point(const Json *row);

// "40 samples", or "partial: 30 samples, 2 failed, 8 not run".
char *row_extent(const Json *row);

// The model, policy and protocol, to name a folder by.
char *row_variant(const Json *row);

int64_t started_seconds(const Json *results); // since 1970
