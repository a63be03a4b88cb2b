// `longhaul tokenize`: standard input as token ids.
#pragma once

#include "coordinator/cli/cli.h"

bool tokenize(const Cli *cli, GError **error);
