// Loads tokenizer.json. The JSON library cuts a key short at a NUL, yet a vocabulary may have tokens that
// hold one, so in keys a pair of Unicode's noncharacters stands in for it.
#pragma once

#include "common/digest.h"
#include "jobs/text/span.h"

// Folds the file's bytes into `contents`.
Json *tokenizer_file_load(const char *path, Digest *contents, GError **error);

// The key as the file has it, written to `buffer`.
TextSpan tokenizer_file_key(const char *key, GString *buffer);
