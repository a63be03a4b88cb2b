// The kinds of task that are scored.
#pragma once

#include "jobs/tasks/kind.h"

// Ends with NULL.
extern const TaskKind *const task_kinds[];

// NULL when there is none of that name, or no name.
const TaskKind *task_kind_find(const char *name);
