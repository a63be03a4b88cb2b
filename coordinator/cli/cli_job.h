// The job that the command line describes.
#pragma once

#include "coordinator/cli/cli.h"
#include "jobs/job.h"

Job *job_from_cli(const Cli *cli, const WorkerFacts *facts, GError **error);
