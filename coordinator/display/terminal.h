// Text for people. What came from a user, a file or a model cannot move the cursor or change colours.
#pragma once

#include "common/error.h"

#include <stdint.h>

// One line, with control characters and bytes that are not UTF-8 spelt out as in C.
char *terminal_escape(const char *text, size_t length);

// The same of about `most` bytes, leaving out the middle. Backslashes are doubled, so it reads one way only.
char *terminal_excerpt(const char *text, size_t length, size_t most);

// The columns that printable text takes.
int display_width(const char *text);

// Appends a formatted line, made printable.
void append_line(GString *text, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Prints a message to standard error. It may have several lines.
void terminal_message(const char *format, ...) G_GNUC_PRINTF(1, 2);

// Writes to standard output, and fails if the text did not get there.
bool print_output(const char *text, GError **error);

// The ending of a regular noun.
const char *plural(int64_t count);
