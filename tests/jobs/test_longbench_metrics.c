#include "jobs/data/row.h"
#include "jobs/data/rows.h"
#include "jobs/metrics/answer.h"
#include "jobs/metrics/longbench_file.h"
#include "jobs/metrics/rouge.h"
#include "jobs/metrics/similarity.h"
#include "jobs/metrics/words.h"
#include "tests/jobs/scoring_support.h"

static const char *reference_path = TESTS_DIR "/jobs/longbench_scores.jsonl";

static const LongbenchSubset *subset_named(const char *name) {
    for (int i = 0; name && i < LONGBENCH_SUBSETS; i++)
        if (strcmp(longbench_subsets[i].name, name) == 0)
            return &longbench_subsets[i];
    return NULL;
}

// `check` tells whether the row was of its kind.
static size_t check_references(bool (*check)(const Json *row)) {
    GError *error = NULL;
    g_autoptr(Rows) rows = rows_open(reference_path, NULL, &error);
    assert_no_error(error);
    RowPlace place;
    size_t count = 0;
    for (Json *row = NULL; rows_next(rows, &row, &place, &error) && row; json_unref(row))
        count += check(row);
    assert_no_error(error);
    return count;
}

static bool check_score(const Json *row, bool chinese) {
    const LongbenchSubset *subset = subset_named(json_string(json_get(row, "subset")));
    if (!subset || subset->chinese != chinese)
        return false;
    g_autoptr(LongbenchScorer) scorer = longbench_scorer_new(subset, NULL);
    g_auto(GStrv) answers = row_answers(row, "answers", NULL);
    const Json *classes = json_get(row, "all_classes");
    assert_true(longbench_check(scorer, answers, classes, NULL));
    double score = longbench_fraction(scorer, span_of_json(json_get(row, "pred")), answers, classes);
    if (score != json_number(json_get(row, "score"), -1))
        fail_msg("%.17g for %s", score, json_format(row));
    return true;
}

static bool check_english_score(const Json *row) {
    return check_score(row, false);
}

static bool check_chinese_score(const Json *row) {
    return check_score(row, true);
}

static bool check_normal_form(const Json *row) {
    if (!json_has(row, "normal"))
        return false;
    g_autoptr(GString) normal = answer_normalize_span(span_of_json(json_get(row, "text")));
    if (!span_equal(span_of_buffer(normal), span_of_json(json_get(row, "normal"))))
        fail_msg("%s for %s", normal->str, json_format(row));
    return true;
}

static void english_scores_equal_the_python_packages(void **state) {
    (void)state;
    check_references(check_normal_form);
    assert_true(check_references(check_english_score) >= 150);
}

static void chinese_scores_equal_the_python_packages(void **state) {
    (void)state;
    jieba_or_skip();
    assert_true(check_references(check_chinese_score) >= 90);
}

static bool check_words(const Json *row) {
    const Json *wanted = json_get(row, "words");
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_length(wanted); i++)
        span_append(text, span_of_json(json_at(wanted, i)));
    g_autoptr(GArray) words = words_new();
    jieba_cut(jieba_shared(NULL), span_of_buffer(text), words);
    for (size_t i = 0; i < words->len; i++)
        if (!span_equal(g_array_index(words, TextSpan, i), span_of_json(json_at(wanted, i))))
            fail_msg("word %zu is %s for %s", i, span_quote(g_array_index(words, TextSpan, i)),
                     json_format(row));
    assert_int_equal(words->len, json_length(wanted));
    return wanted != NULL;
}

static void words_equal_jiebas(void **state) {
    (void)state;
    jieba_or_skip();
    assert_true(check_references(check_words) >= 60);
}

static bool check_means(const Json *row) {
    const char *tenths = json_string(json_get(row, "tenths"));
    if (!tenths)
        return false;
    g_autoptr(GString) rows = g_string_new(NULL);
    for (const char *digit = tenths; *digit; digit++)
        g_string_append_printf(rows, "{\"pred\": \"%.20s\", \"answers\": [\"7\"], \"length\": 0}\n",
                               &"7 7 7 7 7 7 7 7 7 7 1 1 1 1 1 1 1 1 1 1 "[20 - 2 * (*digit - '0')]);
    g_autofree char *path = scratch_file("passage_count.jsonl", rows->str);
    g_autoptr(Json) mean = longbench_score_file(subset_named("passage_count"), path, false, NULL);
    g_autoptr(Json) buckets = longbench_score_file(subset_named("passage_count"), path, true, NULL);
    assert_true(json_number(mean, -1) == json_number(json_get(row, "mean"), -2));
    assert_true(json_number(json_get(buckets, "0-4k"), -1) ==
                json_number(json_get(json_get(row, "by_length"), "0-4k"), -2));
    return true;
}

static void means_round_as_python_and_numpy_do(void **state) {
    (void)state;
    assert_true(check_references(check_means) >= 60);
}

static GString *repeated(const char *text, int times) {
    GString *whole = g_string_new(NULL);
    while (times--)
        g_string_append(whole, text);
    return whole;
}

// Each of these would take minutes or gigabytes with a table of every pair.
static void long_repetitive_outputs_are_scored(void **state) {
    (void)state;
    g_autoptr(GString) words = repeated("tide lamp ", 100000), answer = repeated("lamp tide ", 200);
    assert_float_equal(rouge_l(span_of_buffer(words), span_of_buffer(answer), ROUGE_MAX_STEPS), 1, 1e-6);
    assert_true(rouge_l(span_of_buffer(words), span_of("ferry lamp"), ROUGE_MAX_STEPS) == 0);
    g_autoptr(GString) line = repeated("ab", 9900), code = repeated("a", 199);
    assert_int_equal(similarity_percent(span_of_buffer(line), span_of_buffer(code)), 2);
    assert_int_equal(similarity_percent(span_of_buffer(words), span_of("tide")), 0);
}

static void a_long_run_of_han_characters_is_cut(void **state) {
    (void)state;
    const Jieba *jieba = jieba_or_skip();
    g_autoptr(GString) text = repeated("灯塔", 100000);
    g_autoptr(GArray) words = words_new();
    jieba_cut(jieba, span_of_buffer(text), words);
    assert_int_equal(words->len, 100000);
}

// An argument names a larger file from tests/peers/check_scorers.py.
int main(int argc, char **argv) {
    reference_path = argc > 1 ? argv[1] : reference_path;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(english_scores_equal_the_python_packages),
        cmocka_unit_test(chinese_scores_equal_the_python_packages),
        cmocka_unit_test(words_equal_jiebas),
        cmocka_unit_test(means_round_as_python_and_numpy_do),
        cmocka_unit_test(long_repetitive_outputs_are_scored),
        cmocka_unit_test(a_long_run_of_han_characters_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
