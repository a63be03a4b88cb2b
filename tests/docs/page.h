// As much of a Markdown page as the checks of the manual need.
#pragma once

#include "tests/support/support.h"

#define ROOT TESTS_DIR "/.."

// A paragraph, a row of a table, a heading or a block of code.
typedef struct {
    int line;
    char *text;
    char *language; // NULL for prose; "" for an indented block, or a fence that names none
    char *heading;  // the nearest above it
    char *column;   // in a table, the title of its first column
} Passage;

typedef struct {
    char *name; // from the repository's root
    GPtrArray *passages;
    GString *faults; // a line for each
} Page;

Page *page_parse(const char *name, const char *text);
Page *page_load(const char *name);
void page_free(Page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)

void page_fault(Page *page, const Passage *place, const char *format, ...) G_GNUC_PRINTF(3, 4);

// What the pattern's first group matches, each time that it does.
char **find_all(const char *pattern, const char *text);

// The texts between backticks.
char **code_spans(const char *prose);
