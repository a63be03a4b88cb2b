// The files that come with the program. They are found from its own place, so an installation can be moved.
#pragma once

#include "common/error.h"

// The real path of `in_prefix` in an installation, or of `in_build` in a build folder. The error names both.
char *installation_find(const char *in_prefix, const char *in_build, GError **error);
