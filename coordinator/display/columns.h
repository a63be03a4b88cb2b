// Text laid out in aligned columns.
#pragma once

#include <glib.h>

typedef struct Columns Columns;

// The first `left_aligned` columns hold words, and the rest numbers. `headings` ends with NULL.
Columns *columns_new(const char *const *headings, int left_aligned);
void columns_free(Columns *columns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Columns, columns_free)

// Fills the next cell, row by row. The text is made printable.
void columns_add(Columns *columns, const char *format, ...) G_GNUC_PRINTF(2, 3);

void columns_append_to(const Columns *columns, GString *text);
void columns_append_markdown(const Columns *columns, GString *text);
