// Finds run folders and reads what each says, however little that is.
#pragma once

#include "common/json_slice.h"
#include "coordinator/dashboard/history.h"

// Fills the history's runs, unread and unordered, and its strangers.
bool past_runs_find(History *history, const char *site, GError **error);

// Fills in the run, and returns the rows of a run that has sound ones: slices of `*text`.
GArray *past_run_read(PastRun *run, char **text);
void past_run_free(PastRun *run);
