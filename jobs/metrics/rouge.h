// ROUGE-L as the `rouge` package computes it, which is not the textbook's: see docs/scoring.md.
#pragma once

#include "jobs/text/span.h"

enum { ROUGE_MAX_STEPS = 990 };

// The F score, from 0 to 1. It is 0 if a text has no sentence, or if tracing a pair of sentences takes more
// than `max_steps`: there the package overflows Python's stack. `max_steps` is at most ROUGE_MAX_STEPS.
double rouge_l(TextSpan output, TextSpan reference, size_t max_steps);
