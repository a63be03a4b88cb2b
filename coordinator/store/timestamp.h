// Times as run folders hold them, such as 2027-01-02T03:00:00Z, to and from Unix time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool parse_time(const char *text, int64_t *time); // `text` may be NULL
char *format_time(int64_t time);
