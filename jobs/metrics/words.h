// Words and letters by Python's rules, in which the reference scorers are written.
#pragma once

#include "jobs/text/span.h"

// A list of TextSpans.
GArray *words_new(void);

static inline void words_add(GArray *words, TextSpan word) {
    g_array_append_val(words, word);
}

// Appends the words of str.split().
void words_split(TextSpan text, GArray *words);

// One number for each word, the same for equal words, all below `*distinct`.
uint32_t *words_number(const GArray *words, size_t *distinct);

// How many of the words before `boundary` pair off with an equal one from there on.
size_t words_in_common(const GArray *words, size_t boundary);

// Appends str.lower(), without ASCII punctuation.
void append_bare_lower(GString *lower, TextSpan text);
