// worker/worker.h cannot be included beside jobs/text/span.h: each has a type named TextSpan.
#pragma once

#include "common/worker_facts.h"

const WorkerFacts *fuzz_worker_facts(void);
