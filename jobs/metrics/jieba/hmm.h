// jieba's hidden Markov model, which finds words that its dictionary lacks.
#pragma once

#include "jobs/text/span.h"

enum { FIRST_HAN = 0x4E00, LAST_HAN = 0x9FD5, HAN_BYTES = 3 };

static inline bool is_han(gunichar c) {
    return c >= FIRST_HAN && c <= LAST_HAN;
}

typedef struct Hmm Hmm;

// From the texts of jieba's three tables.
Hmm *hmm_new(TextSpan starts, TextSpan transitions, TextSpan emissions);

// Appends the words of a run of Han characters.
void hmm_cut(const Hmm *hmm, TextSpan run, GArray *words);
