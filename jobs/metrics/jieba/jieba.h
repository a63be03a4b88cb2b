// Cuts Chinese text into words, as jieba 0.42.1 does in its precise mode with the HMM.
#pragma once

#include "jobs/text/span.h"

typedef struct Jieba Jieba;

// Loaded on first use, and kept until the process ends. Thread-safe.
const Jieba *jieba_shared(GError **error);

// Appends TextSpans that together make up the text, spaces and punctuation included. Thread-safe.
void jieba_cut(const Jieba *jieba, TextSpan text, GArray *words);
