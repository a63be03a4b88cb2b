// LongBench's metrics, as its own scorer computes them.
#pragma once

#include "jobs/text/span.h"

typedef enum {
    LONGBENCH_F1,
    LONGBENCH_F1_ZH,
    LONGBENCH_ROUGE_L,
    LONGBENCH_ROUGE_L_ZH,
    LONGBENCH_CLASS,
    LONGBENCH_COUNT,
    LONGBENCH_RETRIEVAL,
    LONGBENCH_RETRIEVAL_ZH,
    LONGBENCH_CODE
} LongbenchMetric;

typedef struct {
    const char *name;
    const char *category; // single_doc_qa, multi_doc_qa, summarization, few_shot, synthetic or code
    LongbenchMetric metric;
    bool chinese;
    bool raw;        // takes no chat template
    bool first_line; // only the output's first line is scored
    bool has_e;      // LongBench-E has it too
} LongbenchSubset;

enum { LONGBENCH_SUBSETS = 21, LONGBENCH_E_BUCKETS = 3 };

extern const LongbenchSubset longbench_subsets[LONGBENCH_SUBSETS];
extern const char *const longbench_e_buckets[LONGBENCH_E_BUCKETS]; // "0-4k", "4-8k" and "8k+"

const char *longbench_metric_name(LongbenchMetric metric); // as results show it
const char *longbench_e_bucket(int64_t length);            // one of longbench_e_buckets

typedef struct LongbenchScorer LongbenchScorer;

// Loads the word segmenter if the subset needs it. Scorers share one.
LongbenchScorer *longbench_scorer_new(const LongbenchSubset *subset, GError **error);
void longbench_scorer_free(LongbenchScorer *scorer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LongbenchScorer, longbench_scorer_free)

// Whether a row can be scored. `classes` is its all_classes.
bool longbench_check(const LongbenchScorer *scorer, char *const *answers, const Json *classes,
                     GError **error);

// The best over the answers, from 0 to 100. Thread-safe.
double longbench_score(const LongbenchScorer *scorer, const char *output, char *const *answers,
                       const Json *classes);

// The same from 0 to 1, as LongBench sums it, for an output that may hold NULs.
double longbench_fraction(const LongbenchScorer *scorer, TextSpan output, char *const *answers,
                          const Json *classes);

// Scores a folder of prediction files, giving what LongBench's result.json would hold.
Json *longbench_score_folder(const char *folder, bool by_length, GError **error);
