#include "jobs/metrics/words.h"

#include <utf8proc.h>
#include <xxhash.h>

enum { DOTTED_CAPITAL_I = 0x130, CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };

GArray *words_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(TextSpan));
}

// The length of the space at `offset`, or 0. Most bytes are settled without decoding.
static size_t space_length(TextSpan text, size_t offset) {
    unsigned char byte = text.data[offset];
    if (byte == ' ')
        return 1;
    if (byte > ' ' && byte < 0xC0)
        return 0;
    return is_python_space(g_utf8_get_char(text.data + offset)) ? span_char_length(text, offset) : 0;
}

void words_split(TextSpan text, GArray *words) {
    for (size_t start = 0, end = 0, space = 0; start < text.length; start = end + space) {
        for (end = start; end < text.length && !(space = space_length(text, end));)
            end++;
        if (end > start)
            words_add(words, span_cut(text, start, end));
    }
}

uint32_t *words_number(const GArray *words, size_t *distinct) {
    const TextSpan *list = (const TextSpan *)words->data;
    size_t mask = ((size_t)2 << g_bit_storage(words->len)) - 1;
    g_autofree uint32_t *first_places = g_new0(uint32_t, mask + 1); // counted from 1
    uint32_t *numbers = g_new(uint32_t, words->len);
    *distinct = 0;
    for (size_t i = 0; i < words->len; i++) {
        size_t slot = XXH3_64bits(list[i].data, list[i].length) & mask;
        while (first_places[slot] && !span_equal(list[first_places[slot] - 1], list[i]))
            slot = (slot + 1) & mask;
        if (!first_places[slot]) {
            first_places[slot] = i + 1;
            numbers[i] = (*distinct)++;
        }
        numbers[i] = numbers[first_places[slot] - 1];
    }
    return numbers;
}

size_t words_in_common(const GArray *words, size_t boundary) {
    size_t distinct = 0, common = 0;
    g_autofree uint32_t *numbers = words_number(words, &distinct);
    g_autofree uint32_t *unpaired = g_new0(uint32_t, distinct);
    for (size_t i = 0; i < words->len; i++) {
        if (i < boundary)
            unpaired[numbers[i]]++;
        else if (unpaired[numbers[i]])
            unpaired[numbers[i]]--, common++;
    }
    return common;
}

// Beside the letters with a case: the ordinal signs, and Latin capitals in squares and black circles.
static bool is_cased(gunichar c) {
    return g_unichar_islower(c) || g_unichar_isupper(c) ||
           utf8proc_tolower((utf8proc_int32_t)c) != utf8proc_toupper((utf8proc_int32_t)c) || c == 0xAA ||
           c == 0xBA || (c >= 0x1F130 && c <= 0x1F189 && (c - 0x1F130) % 32 < 26);
}

static bool is_ignored_by_case(gunichar c) {
    static const char marks_within_words[] =
        "'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";
    GUnicodeType type = g_unichar_type(c);
    return type == G_UNICODE_NON_SPACING_MARK || type == G_UNICODE_ENCLOSING_MARK ||
           type == G_UNICODE_FORMAT || type == G_UNICODE_MODIFIER_LETTER ||
           type == G_UNICODE_MODIFIER_SYMBOL || (c && g_utf8_strchr(marks_within_words, -1, c));
}

static bool is_final_sigma(TextSpan text, size_t offset) {
    TextSpan before = span_trim_end(span_cut(text, 0, offset), is_ignored_by_case);
    TextSpan after =
        span_trim_start(span_from(text, offset + span_char_length(text, offset)), is_ignored_by_case);
    return before.length && is_cased(g_utf8_get_char(g_utf8_prev_char(before.data + before.length))) &&
           !(after.length && is_cased(g_utf8_get_char(after.data)));
}

// GLib's own lower case depends on the locale, and leaves out cased symbols such as Roman numerals.
void append_bare_lower(GString *lower, TextSpan text) {
    for (size_t at = 0; at < text.length; at += span_char_length(text, at)) {
        gunichar c = g_utf8_get_char(text.data + at);
        if (c == DOTTED_CAPITAL_I)
            g_string_append(lower, "i\u0307");
        else if (c == CAPITAL_SIGMA && is_final_sigma(text, at))
            g_string_append_unichar(lower, FINAL_SIGMA);
        else if (c >= 0x80)
            g_string_append_unichar(lower, utf8proc_tolower((utf8proc_int32_t)c));
        else if (!g_ascii_ispunct(c))
            g_string_append_c(lower, g_ascii_tolower((char)c));
    }
}
