// A tokenizer that follows tokenizer.json as Hugging Face `tokenizers` does. Threads may share a const one.
#pragma once

#include "common/digest.h"
#include "jobs/text/tokenizer/vocabulary.h"

typedef struct Tokenizer Tokenizer;

// Folds the file's bytes into `contents`.
Tokenizer *tokenizer_load(const char *path, Digest *contents, GError **error);
void tokenizer_free(Tokenizer *tokenizer);

// Adds a token, given as its text or as an entry like those of "added_tokens", unless it is added already. It
// keeps the id that the model has for it, or takes the next free one.
bool tokenizer_add_token(Tokenizer *tokenizer, const Json *token, bool special, GError **error);

// The text of a token given in either of those forms.
TextSpan tokenizer_token_content(const Json *token);

int32_t tokenizer_id(const Tokenizer *tokenizer, TextSpan token); // NO_TOKEN when unknown
int tokenizer_id_limit(const Tokenizer *tokenizer);               // the highest id, plus one

// The int32_t ids of valid UTF-8.
GArray *tokenizer_encode(const Tokenizer *tokenizer, TextSpan text, bool add_special, GError **error);

GString *tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, bool keep_special);

// Appends the bytes that a token adds in the middle of an output: none for a special or unknown one.
void tokenizer_append_bytes(const Tokenizer *tokenizer, int32_t id, GString *output);
