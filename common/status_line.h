// How far some work is: a line that is redrawn on a terminal, and otherwise a plain one now and then.
#pragma once

#include "common/clock.h"

#include <stdbool.h>
#include <stdio.h>

// Times are in seconds, on any one clock.
typedef struct {
    FILE *stream;
    bool redraws;
    double started, next_update;
} StatusLine;

StatusLine status_line_start(FILE *stream, double now);

// Whether to show it now. If so, it is not due again until a pause has passed.
bool status_line_is_due(StatusLine *line, double now);

// `done` is a share, which goes before the text, or is negative for none. A `last` line stays on a terminal.
void status_line_show(const StatusLine *line, double done, const char *text, bool last);
void status_line_erase(const StatusLine *line);
