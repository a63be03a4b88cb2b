// A file that is written under a name of its own, and then replaces `path` whole. Failures set errno.
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    char *path, *temporary; // hidden, in the same folder
} Partial;

// Needs clearing even after a failure.
bool partial_open(Partial *file, const char *path);
bool partial_sync(Partial *file);
bool partial_commit(Partial *file); // once it is synced
void partial_clear(Partial *file);  // without a commit, leaves no trace

// Removes what killed processes left of their files for `path`.
void partial_sweep(const char *path);
