// jieba's words and how often they occur, looked up in the text of dict.txt.
#pragma once

#include "jobs/text/span.h"

typedef struct Dictionary Dictionary;

// The text must outlive it.
Dictionary *dictionary_new(TextSpan text);

// 0 for a word that it lacks.
uint32_t dictionary_count(const Dictionary *dictionary, TextSpan word);
uint64_t dictionary_total(const Dictionary *dictionary);

// Bit n is set if some word of n bytes starts with this character.
uint64_t dictionary_lengths(const Dictionary *dictionary, gunichar first);
