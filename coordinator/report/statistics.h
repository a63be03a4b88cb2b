// Means, 95% intervals and tests from running sums: of scores from 0 to 100, and of rates. docs/statistics.md
// gives the reasoning.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The chance that an interval misses, and the share of a run's verdicts that may be false.
#define SIGNIFICANCE 0.05

typedef struct {
    double low, high;
} Interval;

typedef struct {
    int64_t count;
    double sum, squares;
} Tally;

void tally_add(Tally *tally, double value);
void tally_merge(Tally *tally, const Tally *more);
double tally_mean(const Tally *tally); // NaN for an empty tally

// Totals, each over a number of units, such as a window's loss over its tokens.
typedef struct {
    Tally totals, weights;
    double products;
} RateTally;

void rate_add(RateTally *rate, double total, double weight);
void rate_merge(RateTally *rate, const RateTally *more);
double rate_mean(const RateTally *rate);
Interval rate_interval(const RateTally *rate); // NaN for fewer than two samples

// Here and below, `clusters` has the same values as a total for each context over its number of samples. It
// is NULL for independent samples. An empty tally gives NaN.
Interval score_interval(const Tally *scores, const RateTally *clusters);

// Two scores for each sample: a policy's and its baseline's.
typedef struct {
    Tally differences;
    double highest_score;
} PairedTally;

void paired_add(PairedTally *pairs, double score, double baseline);

// A mean with Student's distribution. Its error is NaN when there are too few samples.
typedef struct {
    double centre, error, freedom;
    // Only of paired scores: as many independent pairs as tell as much, their variance, and the size of a
    // flip.
    double pairs, variance, swing;
} Estimate;

enum { IMAGINED_PAIRS = 2 }; // a win and a loss, which paired_estimate adds

Estimate paired_estimate(const PairedTally *pairs, const RateTally *clusters);
Estimate rate_estimate(const RateTally *rate);
// From a value and its interval, whose end towards zero gives the error.
Estimate interval_estimate(double value, Interval interval);

Interval estimate_interval(Estimate estimate);
double estimate_p(Estimate estimate); // two-sided, against zero

// The smallest true mean that a test at this level finds four times in five, or NaN if there is none.
double estimate_detectable(Estimate estimate, double level);

// Replaces p-values with Benjamini and Hochberg's adjusted ones.
void adjust_for_discoveries(double *p, size_t count);

// "better" or "worse" when the interval of a difference excludes zero, otherwise "no change".
const char *difference_verdict(Interval difference);

int reals_ascending(const void *a, const void *b); // for sorting doubles
