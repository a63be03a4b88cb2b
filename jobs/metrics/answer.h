// Scores a short answer against its references, after SQuAD's normalisation.
#pragma once

#include "jobs/text/span.h"

typedef enum { METRIC_F1, METRIC_EXACT_MATCH, METRIC_CONTAINS, ANSWER_METRIC_COUNT } AnswerMetric;

extern const char *const answer_metric_names[ANSWER_METRIC_COUNT + 1];

// Lower case, with no ASCII punctuation, no "a", "an" or "the", and single spaces between words.
char *answer_normalize(const char *text);
GString *answer_normalize_span(TextSpan text);

// Each score is the best over the references, from 0 to 100.
void answer_scores(const char *output, char *const *references, double scores[ANSWER_METRIC_COUNT]);
