// Names the formats that are not read, from a file's first bytes, and says how to convert them.
#pragma once

#include "jobs/data/content.h"

// Refuses Parquet, UTF-16 and the like.
bool check_is_text(const Content *content, const char *head, size_t length, GError **error);

// Refuses CSV and web pages. `head` starts after any BOM and blank lines.
bool check_is_json(const Content *content, const char *head, size_t length, GError **error);

size_t count_newlines(const char *text, size_t length);
