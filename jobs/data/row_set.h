// The rows of a task: checked once, and then read again by index.
#pragma once

#include "common/digest.h"
#include "jobs/data/rows.h"

typedef struct RowSet RowSet;

// Checks a row, and may set `id`, which must then be unique. An error gets the file and the line put before
// it.
typedef bool (*RowCheck)(const void *context, const Json *row, size_t index, char **id, GError **error);

// Reads the first `limit` rows, or all for 0. A file with none is an error.
RowSet *row_set_open(const char *location, const char *member, int limit, RowCheck check, const void *context,
                     GError **error);
void row_set_free(RowSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowSet, row_set_free)

size_t row_set_count(const RowSet *set);

// Folds in the text of its rows.
void row_set_digest(const RowSet *set, Digest *digest);

// Thread-safe.
Json *row_set_read(const RowSet *set, size_t index, GError **error);
