// Records a plan in its run folder, in the form that store/index.h reads.
#pragma once

#include "coordinator/plan/plan.h"

// Writes job.json and the index. The plan's weights must be bound.
bool index_write(const char *folder, const Plan *plan, const Cli *cli, int ranks, Digest build,
                 GError **error);
