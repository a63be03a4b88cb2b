// A file of JSON objects: JSON Lines or one array; plain, or in gzip, zstd or zip. It is streamed, never
// held.
#pragma once

#include "common/json.h"

typedef struct Rows Rows;

typedef struct {
    uint64_t offset, hash; // of its text, after any decompression
    size_t length, line;
} RowPlace;

// `member` is NULL, or names a file of the folder or zip archive at `location`.
Rows *rows_open(const char *location, const char *member, GError **error);
void rows_close(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_close)

// Replaces json_parse.
typedef Json *(*RowParser)(const char *text, size_t length, const char *name, size_t line, GError **error);
void rows_parse_with(Rows *rows, RowParser parse);

const char *rows_name(const Rows *rows); // for messages
bool rows_are_array(const Rows *rows);

// Sets `row` to NULL at the end of the file.
bool rows_next(Rows *rows, Json **row, RowPlace *place, GError **error);

// Thread-safe. Fails if the row is no longer what rows_next saw, here or in an earlier process.
Json *rows_read(const Rows *rows, RowPlace place, GError **error);
