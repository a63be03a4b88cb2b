// The reports, which depend on nothing but the run folder.
#pragma once

#include "common/error.h"
#include "coordinator/display/sheet.h"

// Writes samples.jsonl, results.json, results.csv and report.html, and prints the table. After all that,
// fails with STATUS_INCOMPLETE if any result is missing or has failed.
bool report_run(const char *folder, GError **error);

// The same, but what it would print is appended: the table, and the lines for standard error.
bool report_write(const char *folder, GString *table, GString *remarks, GError **error);

// Markdown leaves out the timings. There are remarks if, and only if, the files were written.
bool report_write_sheet(const char *folder, Sheet table, GString *remarks, GError **error);
