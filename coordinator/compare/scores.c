#include "coordinator/compare/scores.h"

#include "coordinator/compare/differences.h"
#include "coordinator/compare/pairing.h"
#include "coordinator/report/clusters.h"
#include "coordinator/report/result_row.h"

#include <math.h>

static const char *const ROW[] = {"model", "task", "protocol", "policy", "metric", NULL};
static const char *const SERIES[] = {"model", "task", "protocol", "policy", NULL};
static const char *const ACROSS_TASKS[] = {"model", "protocol", "policy", NULL};

// One row that both runs have, and its pairs of samples.
typedef struct {
    const Json *rows[SIDES];
    ChangeKind kind;
    bool first_metric;
    int64_t pairs, other_samples, other_prompts, other_outputs;
    Tally scores_a;
    PairedTally scores;
    Clusters clusters;
    RateTally rate_a, rate_differences;
    Json *flips;
} Score;

typedef struct {
    Comparison *comparison;
    GPtrArray *scores;     // in order of appearance
    GHashTable *by_series; // to a GPtrArray of its scores, one for each metric
} Scores;

static void free_score(void *score) {
    json_unref(((Score *)score)->flips);
    clusters_clear(&((Score *)score)->clusters);
    g_free(score);
}

static GHashTable *new_groups(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
}

// Takes the key.
static GPtrArray *add_to_group(GHashTable *groups, char *key, Score *score) {
    GPtrArray *group = g_hash_table_lookup(groups, key);
    if (group)
        g_free(key);
    else
        g_hash_table_insert(groups, key, group = g_ptr_array_new());
    g_ptr_array_add(group, score);
    return group;
}

// Splits and averages hold these samples again, and the other perplexities these losses in other units.
static bool is_primary(const Json *row) {
    static const char *const derived[] = {"word_perplexity", "byte_perplexity", "bits_per_byte", NULL};
    return row_covers_task(row) && !g_strv_contains(derived, json_string(json_get(row, "metric")));
}

static void add_score(Scores *scores, const Json *match) {
    const Json *row = json_at(json_at(match, RUN_B), 0), *metric = json_get(row, "metric");
    Score *score = g_new(Score, 1);
    *score = (Score){.rows = {json_at(json_at(match, RUN_A), 0), row},
                     .kind = json_string_is(metric, "perplexity")      ? CHANGE_OF_PERPLEXITY
                             : json_string_is(metric, "kl_divergence") ? CHANGE_OF_DIVERGENCE
                                                                       : CHANGE_OF_SCORE,
                     .flips = json_new_array()};
    g_ptr_array_add(scores->scores, score);
    score->first_metric =
        add_to_group(scores->by_series, comparison_key(scores->comparison, row, SERIES), score)->len == 1;
}

static double scored_text(const Json *line, const char *key) {
    return json_number(json_get(json_at(json_get(line, "continuations"), 0), key), NAN);
}

// A sample's score, or its total over its tokens.
static double figure_of(const Score *score, const Json *line) {
    if (score->kind == CHANGE_OF_PERPLEXITY)
        return -scored_text(line, "logprob");
    if (score->kind == CHANGE_OF_DIVERGENCE)
        return json_number(json_get(line, "divergence"), NAN);
    const char *metric = json_string(json_get(score->rows[RUN_B], "metric"));
    return json_number(json_get(json_get(line, "scores"), metric), NAN);
}

static void add_flip(Score *score, const Json *a, const Json *b) {
    Json *flip = json_append(score->flips, json_new_object());
    json_set_from(flip, b, "id");
    json_set(flip, "a", json_new_double(figure_of(score, a)));
    json_set(flip, "b", json_new_double(figure_of(score, b)));
    json_set(flip, "output_a", json_ref(json_get(a, "output")));
    json_set(flip, "output_b", json_ref(json_get(b, "output")));
}

// A run from an earlier release records none. The two number theirs differently, so one run's must serve for
// all.
static unsigned cluster_of(const Score *score, const Json *a, const Json *b) {
    return (unsigned)json_int(json_get(json_has(score->rows[RUN_B], "contexts") ? b : a, "cluster"), 0);
}

static void add_figures(Score *score, const Json *a, const Json *b) {
    double before = figure_of(score, a), after = figure_of(score, b);
    score->pairs++;
    if (score->kind != CHANGE_OF_SCORE) {
        rate_add(&score->rate_a, before, scored_text(a, "tokens"));
        rate_add(&score->rate_differences, after - before, scored_text(a, "tokens"));
        return;
    }
    tally_add(&score->scores_a, before);
    paired_add(&score->scores, after, before);
    clusters_add(&score->clusters, cluster_of(score, a, b), after - before);
    if (after != before)
        add_flip(score, a, b);
}

static int64_t scored_in(const Score *score, Side side) {
    return json_int(json_get(score->rows[side], "n"), 0);
}

// An id alone can name another sample once the data or the seed has changed.
static bool add_pair(void *context, const Json *a, const Json *b, GError **error) {
    Scores *scores = context;
    g_autofree char *key = comparison_key(scores->comparison, b, SERIES);
    const GPtrArray *series = g_hash_table_lookup(scores->by_series, key);
    if (!series || json_get(a, "error") || json_get(b, "error"))
        return true;
    bool same_question = same_field(a, b, "answers") && same_field(a, b, "params");
    bool same_tokens = same_field(a, b, "output_ids");
    bool same_prompt =
        same_field(a, b, "prompt_tokens") && same_field(a, b, "truncated") &&
        (!json_get(a, "prompt_hash") || !json_get(b, "prompt_hash") || same_field(a, b, "prompt_hash"));
    for (unsigned i = 0; i < series->len; i++) {
        Score *score = series->pdata[i];
        if (!isfinite(figure_of(score, a) + figure_of(score, b)))
            return bad_input(error, "this sample has no '%s' in one of the runs",
                             json_string(json_get(score->rows[RUN_B], "metric")));
        if (score->pairs >= MIN(scored_in(score, RUN_A), scored_in(score, RUN_B)))
            return bad_input(
                error, "there are more samples than results.json counts; `longhaul report` rebuilds both");
        if (!same_question || (score->kind != CHANGE_OF_SCORE && !same_tokens)) {
            score->other_samples++;
            continue;
        }
        add_figures(score, a, b);
        score->other_prompts += !same_prompt;
        score->other_outputs += score->kind == CHANGE_OF_SCORE ? !same_field(a, b, "output")
                                                               : figure_of(score, a) != figure_of(score, b);
    }
    return true;
}

static void leave_out(Comparison *comparison, const Score *score) {
    const Json *row = score->rows[RUN_B];
    if (!scored_in(score, RUN_A) || !scored_in(score, RUN_B))
        comparison_leave_out(comparison, row, "no sample was scored in %s",
                             scored_in(score, RUN_A)   ? "B"
                             : scored_in(score, RUN_B) ? "A"
                                                       : "either run");
    else if (score->other_samples)
        comparison_leave_out(comparison, row, "the inputs changed: samples with the same id have other %s",
                             score->kind == CHANGE_OF_SCORE ? "answers or params" : "tokens");
    else
        comparison_leave_out(comparison, row, "no sample was scored in both runs");
}

static bool is_partial(const Score *score) {
    return row_is_partial(score->rows[RUN_A]) || row_is_partial(score->rows[RUN_B]);
}

static bool inputs_changed(const Comparison *comparison, const Score *score) {
    return score->other_samples || score->other_prompts ||
           task_inputs_differ(comparison, json_string(json_get(score->rows[RUN_B], "task")));
}

static void add_result(Comparison *comparison, const Score *score) {
    Change change = score->kind == CHANGE_OF_SCORE
                        ? change_of_score(&score->scores_a, &score->scores, &score->clusters.totals)
                        : change_of_rate(score->kind, &score->rate_a, &score->rate_differences);
    Json *row = comparison_add(comparison, "results", score->rows[RUN_B], change);
    json_set(row, "n", json_new_int(score->pairs));
    json_set(row, "unpaired_a", json_new_int(scored_in(score, RUN_A) - score->pairs));
    json_set(row, "unpaired_b", json_new_int(scored_in(score, RUN_B) - score->pairs));
    json_set(row, "partial", json_new_bool(is_partial(score)));
    json_set(row, "inputs_changed", json_new_bool(inputs_changed(comparison, score)));
    json_set(row, "other_samples", json_new_int(score->other_samples));
    json_set(row, "other_prompts", json_new_int(score->other_prompts));
    json_set(row, "other_outputs", json_new_int(score->other_outputs));
    json_set(row, "flips", score->kind == CHANGE_OF_SCORE ? json_ref(score->flips) : NULL);
    if (json_length(json_get(comparison->report, "differences")))
        return;
    if (inputs_changed(comparison, score))
        comparison_note(comparison,
                        "The samples of %s differ though no recorded setting does: its data has changed.",
                        json_string(json_get(score->rows[RUN_B], "task")));
    else if (score->other_outputs)
        comparison_note(comparison, "Outputs differ though nothing that the runs recorded does.");
}

// A small loss on every task can be plain in the whole though it is in no part.
static void add_pooled(Comparison *comparison, const GPtrArray *group) {
    Score all = *(const Score *)group->pdata[0];
    bool partial = is_partial(&all);
    for (unsigned i = 1; i < group->len; i++) {
        const Score *score = group->pdata[i];
        rate_merge(&all.clusters.totals, &score->clusters.totals);
        tally_merge(&all.scores_a, &score->scores_a);
        tally_merge(&all.scores.differences, &score->scores.differences);
        all.scores.highest_score = fmax(all.scores.highest_score, score->scores.highest_score);
        partial |= is_partial(score);
    }
    Json *row = comparison_add(comparison, "pooled", all.rows[RUN_B],
                               change_of_score(&all.scores_a, &all.scores, &all.clusters.totals));
    json_set(row, "task", json_new_string("all tasks"));
    json_set(row, "metric", json_new_string("first metrics"));
    json_set(row, "n", json_new_int(all.scores_a.count));
    json_set(row, "partial", json_new_bool(partial));
}

static void add_results(const Scores *scores) {
    g_autoptr(GHashTable) across_tasks = new_groups();
    g_autoptr(GPtrArray) pooled = g_ptr_array_new();
    for (unsigned i = 0; i < scores->scores->len; i++) {
        Score *score = scores->scores->pdata[i];
        if (!score->pairs) {
            leave_out(scores->comparison, score);
            continue;
        }
        add_result(scores->comparison, score);
        if (score->kind != CHANGE_OF_SCORE || !score->first_metric)
            continue;
        char *key = comparison_key(scores->comparison, score->rows[RUN_B], ACROSS_TASKS);
        GPtrArray *group = add_to_group(across_tasks, key, score);
        if (group->len == 2)
            g_ptr_array_add(pooled, group);
    }
    for (unsigned i = 0; i < pooled->len; i++)
        add_pooled(scores->comparison, pooled->pdata[i]);
}

bool compare_scores(Comparison *comparison, GError **error) {
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(free_score);
    g_autoptr(GHashTable) by_series = new_groups();
    Scores scores = {comparison, list, by_series};
    g_autoptr(Json) matches = comparison_match(comparison, comparison_rows(comparison, RUN_A),
                                               comparison_rows(comparison, RUN_B), is_primary, ROW);
    for (JsonMember match = json_first(matches); match.key; match = json_next(match))
        if (comparison_check_match(comparison, match.value))
            add_score(&scores, match.value);
    if (list->len && !pair_samples(comparison, add_pair, &scores, error))
        return false;
    add_results(&scores);
    return true;
}
