// Tokens' texts and ids, looked up either way.
#pragma once

#include "jobs/text/span.h"

enum { NO_TOKEN = -1, MAX_TOKEN_ID = (1 << 22) - 1 };

typedef struct Vocabulary Vocabulary;

Vocabulary *vocabulary_new(void);
void vocabulary_free(Vocabulary *vocabulary);

// Copies the text. Neither it nor the id may be there already.
void vocabulary_add(Vocabulary *vocabulary, TextSpan text, int32_t id);

int32_t vocabulary_id(const Vocabulary *vocabulary, TextSpan text); // NO_TOKEN when unknown
TextSpan vocabulary_text(const Vocabulary *vocabulary, int32_t id); // empty when unknown
int vocabulary_size(const Vocabulary *vocabulary);                  // how many tokens
int vocabulary_id_limit(const Vocabulary *vocabulary);              // the highest id, plus one
