// Which build of longhaul this is.
#pragma once

#include "common/digest.h"

// Stands for this program and, if there is one, the module that holds its kernels.
bool digest_build(const char *module, Digest *build, GError **error);

// The digest of this program, as text.
const char *program_digest(GError **error);
