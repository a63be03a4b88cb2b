// What the journal keeps of one result. A record names no model, task, policy or protocol: the index does.
#pragma once

#include "common/digest.h"
#include "common/wire/group_info.h"
#include "jobs/tasks/task.h"

// Hashes all that record_grade reads, but for the output.
Digest record_grading_key(const Task *task, const Sample *sample);

Json *record_new(const Result *result, const Sample *sample, const ModelText *text, const GroupInfo *group);

// {result: {error}, measured, device, work}. `measured` is null after a failure.
Json *record_of_timing(const Result *result, const GroupInfo *group);

// Which of the coordinator's groups was sent the work, and when, in milliseconds since 1970; 0 if that is
// unknown.
typedef struct {
    int group;
    int64_t sent_ms;
} Stint;

int64_t wall_clock_ms(void);

// Adds the stint to the record's work, as ending now.
void record_stamp(Json *record, Stint stint);

// Adds the sample's description and the scores, or replaces them.
void record_grade(Json *record, const Task *task, const SampleSet *set, const Sample *sample);
