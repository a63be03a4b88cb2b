// The run folder: its files, its format and its lock. docs/formats.md describes the format.
#pragma once

#include "coordinator/store/lock.h"

enum { RUN_FORMAT = 1 };

#define MARKER_FILE "longhaul-run.json"
#define JOB_FILE "job.json"
#define INDEX_FILE "index.jsonl"
#define JOURNAL_FOLDER "journal"
#define SAMPLES_FILE "samples.jsonl"
#define RESULTS_FILE "results.json"
#define CSV_FILE "results.csv"
#define PAGE_FILE "report.html"
#define EARLIER_FOLDER "earlier"

// Refuses the `format` of a file or folder that a later release wrote.
bool check_not_later(int64_t format, const char *path, GError **error);

bool folder_holds(const char *folder, const char *name);

// Whether this is a run folder in a format that this release reads.
bool folder_check(const char *folder, GError **error);

// Makes the folder a run folder, unless that would put someone's files at risk, and becomes its one writer.
Lock *folder_lock(const char *folder, GError **error);

// Moves the run's files into a new run folder under earlier/, and says so.
bool folder_set_aside(const char *folder, GError **error);

// Removes what `report` can make again.
void folder_remove_reports(const char *folder);
