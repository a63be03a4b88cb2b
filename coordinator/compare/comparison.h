// Two runs, and what has been found about them so far.
#pragma once

#include "common/json.h"
#include "coordinator/compare/change.h"

typedef enum { RUN_A, RUN_B, SIDES } Side;

typedef struct {
    const char *folder;
    Json *results;
    Json *job; // NULL when the folder lacks it
} ComparedRun;

typedef struct {
    Json *row; // borrowed from the report
    Change change;
} Finding;

typedef struct {
    ComparedRun runs[SIDES];
    Json *report;     // what --json prints
    GArray *findings; // of Finding
} Comparison;

// Reads both runs' aggregates. Clear the comparison whether or not this succeeds.
bool comparison_open(Comparison *comparison, const char *folder_a, const char *folder_b, GError **error);
void comparison_clear(Comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

const char *side_name(Side side); // "A"
Json *comparison_rows(const Comparison *comparison, Side side);
Json *comparison_environment(const Comparison *comparison, Side side, const char *key);

// Two runs of one model each are matched whatever the models are called.
bool comparison_ignores_model(const Comparison *comparison);

// Equal for rows or samples that agree in `labels`, which ends with NULL.
char *comparison_key(const Comparison *comparison, const Json *row, const char *const *labels);

// Groups rows by their labels: {key: [A's rows, B's rows]}, in order of appearance. `wanted` may be NULL.
Json *comparison_match(const Comparison *comparison, const Json *rows_a, const Json *rows_b,
                       bool (*wanted)(const Json *row), const char *const *labels);

// Whether both runs have rows in one of those groups. If not, it is listed as left out.
bool comparison_check_match(Comparison *comparison, const Json *match);

// Adds a row with the labels of `like` to a list of the report. It gets its verdict once all have been added.
Json *comparison_add(Comparison *comparison, const char *list, const Json *like, Change change);

void comparison_leave_out(Comparison *comparison, const Json *like, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void comparison_note(Comparison *comparison, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Gives every row its interval and verdict, and the report its totals.
void comparison_judge(Comparison *comparison, double threshold);

void add_distinct(Json *list, Json *value); // takes a reference of its own
