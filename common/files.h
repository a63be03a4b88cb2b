// Small chores with files and paths.
#pragma once

#include "common/error.h"

// Leaves errno set when it fails.
bool write_all(int descriptor, const char *bytes, size_t length);

// Sets the error from errno and returns false.
bool cannot_read(const char *path, GError **error);

bool same_file(const char *path, const char *other); // false if either is missing

// Takes an exclusive flock. If it has to wait, it says that another process is `doing` something. False where
// the file system has no locks.
bool lock_or_wait(int descriptor, const char *doing);

// Absolute, with a leading "~/" expanded. `folder` is what it is relative to, or NULL for the current one.
char *expand_path(const char *path, const char *folder);

// A relative path that stays inside its folder and holds no control characters.
bool is_safe_relative_path(const char *path);

// Of the UTF-8 byte order mark that a file starts with, or 0.
size_t bom_length(const char *head, size_t length);

int ascending_texts(const void *a, const void *b); // for a GPtrArray of strings
