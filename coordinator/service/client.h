// `submit`, `status` and `cancel`. They reach the coordinator only through the service's folder.
#pragma once

#include "coordinator/cli/cli.h"

bool client_submit(const Cli *cli, const WorkerFacts *facts, GError **error);
bool client_status(const Cli *cli, GError **error);
bool client_cancel(const Cli *cli, GError **error);
