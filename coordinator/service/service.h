// `longhaul serve`: a standing coordinator, whose groups and jobs come and go.
#pragma once

#include "coordinator/cli/cli.h"

// Returns after stop_requested(), or when the folder cannot be written.
bool service_run(const Cli *cli, const WorkerFacts *facts, GError **error);
