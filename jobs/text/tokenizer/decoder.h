// The "decoder" of tokenizer.json: from tokens' texts back to text.
#pragma once

#include "jobs/text/span.h"

typedef struct TokenDecoder TokenDecoder;

TokenDecoder *token_decoder_read(const Json *file, GError **error);
void token_decoder_free(TokenDecoder *decoder);

// Appends the text of whole output, as valid UTF-8.
void token_decoder_decode(const TokenDecoder *decoder, const TextSpan *tokens, size_t count, GString *output);

// Appends the bytes that one token adds in the middle of an output. They may be part of a character.
void token_decoder_bytes(const TokenDecoder *decoder, TextSpan token, GString *output);
