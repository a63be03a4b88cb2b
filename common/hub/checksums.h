#pragma once

#include "common/error.h"

// Text that identifies a file's content: its etag if it lies in the hub's cache, and otherwise its xxHash,
// which is remembered for as long as the file's path, size and times stay the same.
char *file_digest(const char *path, GError **error);

// Remembered in the same way.
char *file_sha256(const char *path, GError **error);
bool check_sha256(const char *found, const char *expected, GError **error);

bool is_hex(const char *text, size_t digits);
enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };
