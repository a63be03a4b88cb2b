// `longhaul examples`: the job files that come with the program.
#pragma once

#include "common/error.h"

// Sorted, and without ".yaml".
char **example_names(GError **error);

// Prints the path of one example, or a list of all when `name` is NULL.
bool examples_show(const char *name, GError **error);
