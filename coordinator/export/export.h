// `longhaul report --format`: a run's results in other tools' formats.
#pragma once

#include "common/error.h"

// Ends with NULL. The caller frees the array, but not the names.
const char **export_formats(void);

// Rebuilds the reports first, and like report_run fails at the very end if the run is incomplete. `out` is
// NULL or the folder for a format of several files.
bool export_run(const char *folder, const char *format, const char *out, GError **error);
