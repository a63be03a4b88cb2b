// The tables of scores, on standard output or in Markdown.
#pragma once

#include "common/json.h"
#include "coordinator/display/sheet.h"

// Appends a table for each of the section's metrics, and notes on whatever qualifies the numbers. `rows` and
// `example` are the section's aggregate's.
void table_append_section(Sheet sheet, const Json *heading, const Json *rows, const Json *example);

// `rows` come from averages_rows.
void table_append_averages(Sheet sheet, const Json *rows);
