// The "model" of tokenizer.json: byte-pair encoding of one word.
#pragma once

#include "jobs/text/tokenizer/merges.h"

typedef struct Bpe Bpe;

// Reads the tokens into the empty `vocabulary`, and borrows it.
Bpe *bpe_read(const Json *model, Vocabulary *vocabulary, GError **error);
void bpe_free(Bpe *bpe);

// Appends the word's int32_t ids.
void bpe_encode(const Bpe *bpe, MergeWork *work, TextSpan word, GArray *ids);
