// Deals the lines of samples.jsonl out to a file for each model, task, protocol and policy.
#pragma once

#include "coordinator/export/formats.h"

typedef struct {
    const Json *row; // of results.json: any that has these samples' labels
    char *name;      // of the file; taken
    void *data;      // for `line`
} SampleFile;

// What the file gets for a sample that did not fail. `position` counts the task's samples from 0.
typedef Json *(*SampleLine)(const SampleFile *file, const Json *sample, int64_t position);

GArray *sample_files_new(void); // of SampleFile

// A file with no line is not made.
bool sample_files_write(const GArray *files, SampleLine line, const Exported *run, OutFolder *out,
                        GError **error);
