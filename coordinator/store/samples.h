// Reads a run's samples.jsonl.
#pragma once

#include "jobs/data/rows.h"

// Most of the file is numbers for each token, which are slow to parse. So in its rows `output_ids` is a
// string, fit only for comparing, and `output_logprobs` is an empty one.
Rows *samples_open(const char *run_folder, GError **error);
