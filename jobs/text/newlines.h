#pragma once

#include <glib.h>

// Turns each CRLF and each lone CR into LF, as Python does when it reads a text file.
void unify_newlines(GString *text);
