#include "jobs/metrics/answer.h"

#include "jobs/metrics/words.h"

const char *const answer_metric_names[] = {"f1", "exact_match", "contains", NULL};

static bool is_article(const char *word, size_t length) {
    return (length == 3 && memcmp(word, "the", 3) == 0) || (length <= 2 && memcmp(word, "an", length) == 0);
}

// A run of letters and digits, or else one character.
static const char *piece_end(const char *text) {
    const char *end = text;
    while (g_unichar_isalnum(g_utf8_get_char(end)))
        end = g_utf8_next_char(end);
    return end == text ? g_utf8_next_char(text) : end;
}

GString *answer_normalize_span(TextSpan text) {
    g_autoptr(GString) lower = g_string_sized_new(text.length);
    append_bare_lower(lower, text);
    GString *normal = g_string_sized_new(lower->len);
    bool gap = false;
    for (const char *piece = lower->str, *end = NULL; piece < lower->str + lower->len; piece = end) {
        end = piece_end(piece);
        if (is_python_space(g_utf8_get_char(piece)) || is_article(piece, end - piece)) {
            gap = normal->len > 0;
            continue;
        }
        g_string_append_len(g_string_append(normal, gap ? " " : ""), piece, end - piece);
        gap = false;
    }
    return normal;
}

char *answer_normalize(const char *text) {
    return g_string_free(answer_normalize_span(span_of(text)), FALSE);
}

static double word_f1(const char *output, const char *reference) {
    if (!*output || !*reference)
        return *output == *reference;
    g_autoptr(GArray) words = words_new();
    words_split(span_of(output), words);
    size_t said = words->len;
    words_split(span_of(reference), words);
    return 2.0 * words_in_common(words, said) / words->len;
}

// A reference such as "A" normalises to nothing, which every output would contain.
static bool contains(const char *output, const char *normal_output, const char *reference,
                     const char *normal_reference) {
    if (*normal_reference)
        return strstr(normal_output, normal_reference) != NULL;
    g_autofree char *bare = g_strstrip(g_strdup(reference));
    if (!*bare)
        return !*normal_output;
    for (const char *at = strstr(output, bare); at; at = strstr(at + 1, bare))
        if ((at == output || !g_ascii_isalnum(at[-1])) && !g_ascii_isalnum(at[strlen(bare)]))
            return true;
    return false;
}

void answer_scores(const char *output, char *const *references, double scores[ANSWER_METRIC_COUNT]) {
    g_autofree char *said = answer_normalize(output);
    memset(scores, 0, ANSWER_METRIC_COUNT * sizeof *scores);
    for (; *references; references++) {
        g_autofree char *wanted = answer_normalize(*references);
        double f1 = 100 * word_f1(said, wanted);
        scores[METRIC_F1] = MAX(scores[METRIC_F1], f1);
        if (strcmp(said, wanted) == 0)
            scores[METRIC_EXACT_MATCH] = 100;
        if (contains(output, said, *references, wanted))
            scores[METRIC_CONTAINS] = 100;
    }
}
