// Reads a task's entry in a job.
#pragma once

#include "jobs/policies.h"

// An item of `tasks` as a mapping, whether it is one or is in the short form. NULL when it fails.
Json *task_entry(Fields *job, Item entry);

// Finishes `fields`. The task starts zeroed but for its seed and part, and needs clearing even after a
// failure.
bool task_read(Task *task, Fields *fields, PolicyReader *policies, GError **error);

// The keys that a job may also give, for all its tasks.
void task_read_inherited(Task *task, Fields *fields, PolicyReader *policies);

void task_clear(Task *task);
