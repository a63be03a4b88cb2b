// `longhaul dashboard`: a site over many runs, and a verdict on the newest.
#pragma once

#include "coordinator/cli/cli.h"

// Accepts what it is told to, updates the site and prints the summary. With --check it then fails: with
// STATUS_REGRESSION if a series has regressed, and with STATUS_INCOMPLETE for any other failure.
bool dashboard_run(const Cli *cli, GError **error);
