#include "jobs/text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// PCRE2's own \s also takes U+180E, which Unicode no longer counts as a space.
#define WHITE_SPACE "\\t-\\r\\x{85}\\p{Z}"

struct TextPattern {
    GString *literal;
    pcre2_code *regex;
};

TextPattern *text_pattern_literal(TextSpan text) {
    TextPattern *pattern = g_new0(TextPattern, 1);
    pattern->literal = g_string_new_len(text.data, (gssize)text.length);
    return pattern;
}

// Whether the next two characters mean one thing to Oniguruma and another to PCRE2.
static bool dialects_differ(const char *next, bool in_class) {
    if (next[0] == '\\')
        return next[1] && strchr(in_class ? "wWhHvS" : "wWhHvbB", next[1]);
    return in_class ? next[0] == '[' || g_str_has_prefix(next, "&&") : g_str_has_prefix(next, "{,");
}

static bool translate(TextSpan source, GString *output, GError **error) {
    bool in_class = false, in_count = false;
    for (size_t i = 0; i < source.length; i++) {
        const char *next = source.data + i;
        if (dialects_differ(next, in_class) || (in_count && g_str_has_prefix(next, "}+")))
            return bad_input(error, "\"%.*s\" at offset %zu of the regular expression is not implemented",
                             next[0] == '[' ? 1 : 2, next, i);
        if (next[0] != '\\') {
            in_class = in_class ? next[0] != ']' : next[0] == '[';
            in_count = !in_class && (g_ascii_isdigit(next[0]) || next[0] == ',');
            g_string_append_c(output, next[0]);
            continue;
        }
        if (next[1] == 's')
            g_string_append(output, in_class ? WHITE_SPACE : "[" WHITE_SPACE "]");
        else if (next[1] == 'S')
            g_string_append(output, "[^" WHITE_SPACE "]");
        else
            span_append(output, span_cut(source, i, MIN(i + 2, source.length)));
        i++;
    }
    return true;
}

static const char *describe(int code, char *buffer, size_t size) {
    pcre2_get_error_message(code, (PCRE2_UCHAR *)buffer, size);
    return buffer;
}

TextPattern *text_pattern_regex(TextSpan source, GError **error) {
    g_autoptr(GString) translated = g_string_new(NULL);
    if (!translate(source, translated, error))
        return NULL;
    int code = 0;
    size_t offset = 0;
    pcre2_code *regex = pcre2_compile((PCRE2_SPTR)translated->str, translated->len,
                                      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C,
                                      &code, &offset, NULL);
    if (!regex) {
        char cause[256];
        bad_input(error, "the regular expression is not valid: %s", describe(code, cause, sizeof cause));
        return NULL;
    }
    uint32_t matches_empty = 0;
    pcre2_pattern_info(regex, PCRE2_INFO_MATCHEMPTY, &matches_empty);
    if (matches_empty) {
        pcre2_code_free(regex);
        bad_input(error, "a regular expression that can match empty text is not implemented");
        return NULL;
    }
    // Where there is no JIT, PCRE2 finds the same matches by interpreting.
    pcre2_jit_compile(regex, PCRE2_JIT_COMPLETE);
    TextPattern *pattern = g_new0(TextPattern, 1);
    pattern->regex = regex;
    return pattern;
}

TextPattern *text_pattern_read(const Json *component, GError **error) {
    TextSpan literal = span_of_json(json_get(json_get(component, "pattern"), "String"));
    TextSpan regex = span_of_json(json_get(json_get(component, "pattern"), "Regex"));
    if (literal.length)
        return text_pattern_literal(literal);
    if (regex.length)
        return text_pattern_regex(regex, error);
    bad_input(error, "\"pattern\" must hold a \"String\" or a \"Regex\" that is not empty");
    return NULL;
}

void text_pattern_free(TextPattern *pattern) {
    if (!pattern)
        return;
    if (pattern->literal)
        g_string_free(pattern->literal, TRUE);
    pcre2_code_free(pattern->regex);
    g_free(pattern);
}

size_t text_pattern_shortest(const TextPattern *pattern) {
    return pattern->literal ? pattern->literal->len : 1;
}

void pattern_search_clear(PatternSearch *search) {
    pcre2_match_data_free(search->match_data);
    g_clear_error(&search->error);
}

PatternMatch text_pattern_find(const TextPattern *pattern, PatternSearch *search, TextSpan text,
                               size_t start) {
    PatternMatch none = {text.length, text.length};
    if (pattern->literal) {
        size_t found = span_find(text, start, span_of_buffer(pattern->literal));
        return found < text.length ? (PatternMatch){found, found + pattern->literal->len} : none;
    }
    if (search->error)
        return none;
    if (!search->match_data)
        search->match_data = pcre2_match_data_create(1, NULL);
    // Checking the UTF-8 at each match would take quadratic time.
    int code = pcre2_match(pattern->regex, (PCRE2_SPTR)text.data, text.length, start,
                           PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, search->match_data, NULL);
    if (code >= 0) {
        const size_t *ends = pcre2_get_ovector_pointer(search->match_data);
        return (PatternMatch){ends[0], ends[1]};
    }
    char cause[256];
    if (code != PCRE2_ERROR_NOMATCH)
        bad_input(&search->error, "the tokenizer's regular expression failed on this text: %s",
                  describe(code, cause, sizeof cause));
    return none;
}

void text_pattern_replace(const TextPattern *pattern, PatternSearch *search, TextSpan text,
                          TextSpan replacement, GString *output) {
    for (size_t done = 0; done < text.length;) {
        PatternMatch match = text_pattern_find(pattern, search, text, done);
        span_append(output, span_cut(text, done, match.start));
        if (match.end > match.start)
            span_append(output, replacement);
        done = match.end;
    }
}
