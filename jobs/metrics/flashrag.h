// FlashRAG's metrics, from 0 to 100. Each is the best over the answers.
#pragma once

#include "jobs/text/span.h"

typedef enum {
    FLASHRAG_EXACT_MATCH,
    FLASHRAG_F1,
    FLASHRAG_ACCURACY,
    FLASHRAG_RETRIEVAL_RECALL,
    FLASHRAG_METRIC_COUNT
} FlashragMetric;

extern const char *const flashrag_metric_names[FLASHRAG_METRIC_COUNT];

// Fills in the scores that come before retrieval recall.
void flashrag_scores(const char *output, char *const *answers, double *scores);

// Whether any answer is a part of the text, once both are normalised.
bool flashrag_holds_answer(TextSpan text, char *const *answers);
