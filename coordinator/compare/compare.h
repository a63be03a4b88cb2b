// `longhaul compare`: run B against run A.
#pragma once

#include "common/json.h"

extern const char *const compare_formats[]; // ends with NULL

typedef struct {
    const char *threshold, *run_noise; // percentages as typed, or NULL for the defaults
    bool json;
    const char *format; // as typed, or NULL
} CompareOptions;

// The report that --json prints.
Json *compare_report(const char *folder_a, const char *folder_b, CompareOptions options, GError **error);

// Prints it. After that, fails with STATUS_REGRESSION if anything is worse, with STATUS_BAD_INPUT if nothing
// has a verdict, and with STATUS_INCOMPLETE if either run is, or if B lacks a task of A.
bool compare_runs(const char *folder_a, const char *folder_b, CompareOptions options, GError **error);
