// Sums up the rounds of a benchmark's point as rows of results.json.
#pragma once

#include "common/json.h"

// A summary is an object that maps each metric to its row. Appends one for each kind of device that the
// rounds ran on. `series` is the index's description; `records` has each round's, or null where there is
// none.
void timing_summarise(Json *summaries, const Json *series, const Json *records);

Json *timing_records_by_device(const Json *records); // {device: [records]}
void timing_sort(GArray *values);                    // of double

// Compares the workers of each point that ran on all of them, and gives their rows `vs_median_worker` and
// `slow`.
void timing_mark_slow_workers(const Json *summaries);

// Adds what the round ran on to an object whose values are the distinct ones.
void timing_note_hardware(Json *set, const Json *record);

// A round's line of samples.jsonl. `number` counts from 0.
Json *timing_sample_line(const Json *series, int number, const Json *record);

// Whether two rows are of the same point, on whichever worker and device.
bool same_point(const Json *a, const Json *b);
