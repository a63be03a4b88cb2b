// What a job asks of a group, in a service whose groups differ. All zero takes any group.
#pragma once

#include "common/wire/group_info.h"

#include <stdbool.h>

typedef enum { ANY_DEVICE, CPU_ONLY, GPU_ONLY } DeviceNeed;

typedef struct {
    DeviceNeed device;
    int ranks, most_ranks;
    bool bfloat16, hopper;
    char program[BUILD_TEXT_SIZE], build[BUILD_TEXT_SIZE];
    char forced_cpu[FORCED_CPU_SIZE]; // settled with `build`
} Needs;

// NULL when the group can serve. Otherwise what the job needs and the group is not, to follow "it needs".
const char *needs_unmet(const Needs *needs, const GroupInfo *group);

// Where a group computes: the same again after it is restarted.
const char *group_place(const GroupInfo *group);

// Whether `other` would disturb a timing on `timed`: they share a GPU or, if it is on a CPU, a host.
bool group_disturbs(const GroupInfo *other, const GroupInfo *timed);
