// Writing that survives a crash.
#pragma once

#include "common/files.h"
#include "common/json.h"

#include <stdio.h>

// A file that replaces its namesake whole, or not at all. Freeing it without a commit leaves no trace.
typedef struct AtomicFile AtomicFile;

AtomicFile *atomic_file_open(const char *folder, const char *name, GError **error);
void atomic_file_add(AtomicFile *file, const char *text, size_t length);
void atomic_file_add_line(AtomicFile *file, const Json *value);
bool atomic_file_commit(AtomicFile *file, GError **error); // also reports any earlier write that failed
void atomic_file_free(AtomicFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AtomicFile, atomic_file_free)

bool save_text(const char *folder, const char *name, const char *text, GError **error);
bool save_json(const char *folder, const char *name, const Json *value, GError **error);

// A series of files is named by numbers of eight digits and a suffix.
enum { MAX_FILE_NUMBER = 99999999 };
char *numbered_path(const char *folder, unsigned number, const char *suffix);
GArray *list_numbered(const char *folder, const char *suffix, GError **error); // of unsigned, rising
unsigned last_number(const GArray *numbers);                                   // 0 for none

// Makes the folder's list of names durable, where the file system can.
void sync_folder(const char *folder);

// Sets the error from errno and returns false.
bool cannot_write(const char *path, GError **error);
