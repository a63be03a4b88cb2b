// From text to the terms that BM25 counts, by bm25s's rules for English.
#pragma once

#include "jobs/text/span.h"

// Takes the next word off valid UTF-8: two or more letters, digits or underscores, put in lower case.
bool next_word(TextSpan *text, GString *word);

// One thread's.
typedef struct Stemmer Stemmer;

bool stemmer_is_built_in(void);
Stemmer *stemmer_new(bool stems); // one that does not stem leaves words as they are
void stemmer_free(Stemmer *stemmer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stemmer, stemmer_free)

// A term is known by the hash of its text. Among Wikipedia's terms, the chance that any two share one is a
// few in a million.
typedef uint64_t Term;

// False for a stop word.
bool word_term(Stemmer *stemmer, TextSpan word, Term *term);

// The terms of a text, in order.
GArray *text_terms(bool stems, TextSpan text);
