// `longhaul --complete WORD...`, which the shells' completion scripts ask, so that they hold no lists.
#pragma once

#include "common/work.h"

// Prints what the last word can become, given those before it: a line each, with a tab before any
// description. Nothing means that a file's name is the best guess.
bool completion_print(char **words, const PolicyInfo *const *policies, GError **error);
