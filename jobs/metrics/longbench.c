#include "jobs/metrics/longbench.h"

#include "jobs/metrics/answer.h"
#include "jobs/metrics/jieba/jieba.h"
#include "jobs/metrics/rouge.h"
#include "jobs/metrics/similarity.h"
#include "jobs/metrics/words.h"

struct LongbenchScorer {
    const LongbenchSubset *subset;
    const Jieba *jieba; // or NULL
};

LongbenchScorer *longbench_scorer_new(const LongbenchSubset *subset, GError **error) {
    LongbenchScorer scorer = {subset, NULL};
    if (subset->metric == LONGBENCH_F1_ZH || subset->metric == LONGBENCH_ROUGE_L_ZH) {
        scorer.jieba = jieba_shared(error);
        if (!scorer.jieba)
            return NULL;
    }
    return g_memdup2(&scorer, sizeof scorer);
}

void longbench_scorer_free(LongbenchScorer *scorer) {
    g_free(scorer);
}

static bool holds(TextSpan text, TextSpan part) {
    return !part.length || span_find(text, 0, part) < text.length;
}

// The marks that LongBench drops from Chinese words. It has the closing 》 but not the opening 《.
static bool is_dropped_mark(gunichar c) {
    static const gunichar ranges[][2] = {
        {0x2013, 0x2014}, {0x2018, 0x2019}, {0x201B, 0x201F}, {0x2026, 0x2027}, {0x3001, 0x3003},
        {0x300B, 0x3011}, {0x3014, 0x301F}, {0x3030, 0x3030}, {0x303E, 0x303F}, {0xFE4F, 0xFE4F},
        {0xFF01, 0xFF0D}, {0xFF0F, 0xFF0F}, {0xFF1A, 0xFF20}, {0xFF3B, 0xFF40}, {0xFF5B, 0xFF64}};
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        if (c >= ranges[i][0] && c <= ranges[i][1])
            return true;
    return false;
}

// The words with spaces between them, and if `normal`, in lower case and without punctuation.
static GString *segmented(const Jieba *jieba, TextSpan text, bool normal) {
    g_autoptr(GArray) words = words_new();
    jieba_cut(jieba, text, words);
    GString *spaced = g_string_sized_new(2 * text.length);
    for (size_t i = 0; i < words->len; i++) {
        TextSpan word = g_array_index(words, TextSpan, i);
        if (i)
            g_string_append_c(spaced, ' ');
        if (!normal)
            span_append(spaced, word);
        else if (!is_dropped_mark(g_utf8_get_char(word.data))) // such a mark is always a word of its own
            append_bare_lower(spaced, word);
    }
    return spaced;
}

static double word_f1(TextSpan output, TextSpan answer) {
    g_autoptr(GArray) words = words_new();
    words_split(output, words);
    size_t said = words->len;
    words_split(answer, words);
    double common = (double)words_in_common(words, said);
    if (common == 0)
        return 0;
    double precision = common / (double)said, recall = common / (double)(words->len - said);
    return 2 * precision * recall / (precision + recall);
}

static guint first_place(const GArray *names, TextSpan name) {
    guint place = 0;
    while (place < names->len && !span_equal(g_array_index(names, TextSpan, place), name))
        place++;
    return place;
}

static double class_score(TextSpan output, TextSpan answer, const Json *classes) {
    g_autoptr(GArray) named = words_new();
    for (size_t i = 0; i < json_length(classes); i++)
        if (holds(output, span_of_json(json_at(classes, i))))
            words_add(named, span_of_json(json_at(classes, i)));
    // LongBench removes from the list that it is walking, so the name after a removed one is never tested.
    for (size_t i = 0; i < named->len; i++) {
        TextSpan name = g_array_index(named, TextSpan, i);
        if (name.length < answer.length && holds(answer, name))
            g_array_remove_index(named, first_place(named, name));
    }
    return first_place(named, answer) < named->len ? 1.0 / named->len : 0;
}

static bool is_digit(gunichar c) {
    return g_unichar_isdigit(c);
}

static bool is_not_digit(gunichar c) {
    return !g_unichar_isdigit(c);
}

static TextSpan leading_digits(TextSpan text) {
    return span_cut(text, 0, text.length - span_trim_start(text, is_digit).length);
}

static double share_of_numbers(TextSpan output, TextSpan wanted) {
    double numbers = 0, right = 0;
    while ((output = span_trim_start(output, is_not_digit)).length) {
        TextSpan number = leading_digits(output);
        numbers++, right += span_equal(number, wanted);
        output = span_from(output, number.length);
    }
    return numbers > 0 ? right / numbers : 0;
}

static const char *paragraph_word(LongbenchMetric metric) {
    return metric == LONGBENCH_RETRIEVAL ? "Paragraph " : metric == LONGBENCH_RETRIEVAL_ZH ? "段落" : NULL;
}

// Empty if the answer names no paragraph.
static TextSpan paragraph_number(TextSpan answer, const char *word) {
    TextSpan number = {answer.data, 0};
    for (size_t at = 0; !number.length && (at = span_find(answer, at, span_of(word))) < answer.length;) {
        at += strlen(word);
        number = leading_digits(span_from(answer, at));
    }
    return number;
}

static bool is_newline(gunichar c) {
    return c == '\n';
}

// With `code`, the first that is neither a comment nor a fence.
static TextSpan first_line(TextSpan text, bool code) {
    text = span_trim_start(text, is_newline);
    for (size_t start = 0, end = 0; start < text.length; start = end + 1) {
        end = span_find(text, start, span_of("\n"));
        TextSpan line = span_cut(text, start, end);
        if (!code || !(holds(line, span_of("`")) || holds(line, span_of("#")) || holds(line, span_of("//"))))
            return line;
    }
    return span_of("");
}

// The form in which the metric compares both an output and an answer.
static GString *prepared(const LongbenchScorer *scorer, TextSpan text) {
    LongbenchMetric metric = scorer->subset->metric;
    return scorer->jieba            ? segmented(scorer->jieba, text, metric == LONGBENCH_F1_ZH)
           : metric == LONGBENCH_F1 ? answer_normalize_span(text)
                                    : g_string_new_len(text.data, (gssize)text.length);
}

static double compare(LongbenchMetric metric, TextSpan output, TextSpan answer, const Json *classes) {
    switch (metric) {
    case LONGBENCH_F1:
    case LONGBENCH_F1_ZH:
        return word_f1(output, answer);
    case LONGBENCH_ROUGE_L:
        return rouge_l(output, answer, ROUGE_MAX_STEPS);
    case LONGBENCH_ROUGE_L_ZH: // LongBench reaches the package through one more call
        return rouge_l(output, answer, ROUGE_MAX_STEPS - 1);
    case LONGBENCH_CLASS:
        return class_score(output, answer, classes);
    case LONGBENCH_COUNT:
        return share_of_numbers(output, answer);
    case LONGBENCH_RETRIEVAL:
    case LONGBENCH_RETRIEVAL_ZH:
        return share_of_numbers(output, paragraph_number(answer, paragraph_word(metric)));
    case LONGBENCH_CODE:
        return similarity_percent(output, answer) / 100.0;
    }
    return 0;
}

double longbench_fraction(const LongbenchScorer *scorer, TextSpan output, char *const *answers,
                          const Json *classes) {
    const LongbenchSubset *subset = scorer->subset;
    bool code = subset->metric == LONGBENCH_CODE;
    g_autoptr(GString) said =
        prepared(scorer, subset->first_line || code ? first_line(output, code) : output);
    double best = 0;
    for (; *answers; answers++) {
        g_autoptr(GString) wanted = prepared(scorer, span_of(*answers));
        double score = compare(subset->metric, span_of_buffer(said), span_of_buffer(wanted), classes);
        best = MAX(best, score);
    }
    return best;
}

double longbench_score(const LongbenchScorer *scorer, const char *output, char *const *answers,
                       const Json *classes) {
    return 100 * longbench_fraction(scorer, span_of(output), answers, classes);
}

static bool is_list_of_strings(const Json *value) {
    for (size_t i = 0; i < json_length(value); i++)
        if (!json_string(json_at(value, i)))
            return false;
    return json_kind(value) == JSON_ARRAY && json_length(value);
}

bool longbench_check(const LongbenchScorer *scorer, char *const *answers, const Json *classes,
                     GError **error) {
    const LongbenchSubset *subset = scorer->subset;
    if (subset->metric == LONGBENCH_CLASS && !is_list_of_strings(classes))
        return bad_input(error, "%s needs the field 'all_classes', a list of the class names", subset->name);
    for (const char *word = paragraph_word(subset->metric); word && *answers; answers++) {
        if (!paragraph_number(span_of(*answers), word).length) {
            g_autofree char *shown = span_quote(span_of(*answers));
            return bad_input(error, "an answer of %s must name a paragraph, as in \"%s7\", not %s",
                             subset->name, word, shown);
        }
    }
    return true;
}
