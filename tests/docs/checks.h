// What is checked on each page of the manual. docs/testing.md gives the rules for writers.
#pragma once

#include "tests/docs/page.h"

// Links lead to a file of the repository, and to a heading that it has.
void check_links(Page *page);

// Flags, variables, paths and the first columns of tables name things that exist.
void check_names(Page *page);

// Commands and job snippets work, on stand-ins for what they would download or are given.
void check_commands(Page *page);

// The flags, task kinds, keys, policies and parameters that none of the pages shows, a line for each.
char *undocumented_names(const GPtrArray *pages);
