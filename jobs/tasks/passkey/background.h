// The filler of longctx_bench's needle test: text files, repeated in order and measured in words.
#pragma once

#include "common/digest.h"

typedef struct Background Background;

// Reads a text file, or as many of the files in a folder as `most_words` needs.
Background *background_load(const char *location, size_t most_words, GError **error);
void background_free(Background *background);
void background_digest(const Background *background, Digest *digest);

// Appends so many words, with the needle at a fraction of them. Thread-safe.
void background_append(const Background *background, size_t words, double depth, const char *needle,
                       GString *text);
