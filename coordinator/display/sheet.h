// Titles, lines and tables, for the terminal or as Markdown. Whatever they hold stays text.
#pragma once

#include "coordinator/display/columns.h"

#include <stdbool.h>

typedef struct {
    GString *text;
    bool markdown;
} Sheet;

void sheet_title(Sheet sheet, const char *format, ...) G_GNUC_PRINTF(2, 3);

// In Markdown it is a paragraph, or, if the format starts with spaces, a list's item: a level for every two.
void sheet_line(Sheet sheet, const char *format, ...) G_GNUC_PRINTF(2, 3);

// A blank line, unless the sheet is empty or ends with one.
void sheet_gap(Sheet sheet);

void sheet_table(Sheet sheet, const Columns *columns);
