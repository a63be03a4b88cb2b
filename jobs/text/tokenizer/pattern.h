// What Split and Replace look for: a literal string, or a regular expression in Oniguruma's syntax.
#pragma once

#include "jobs/text/span.h"

typedef struct TextPattern TextPattern;

TextPattern *text_pattern_literal(TextSpan text); // not empty
TextPattern *text_pattern_regex(TextSpan source, GError **error);
TextPattern *text_pattern_read(const Json *component, GError **error); // from its "pattern"
void text_pattern_free(TextPattern *pattern);

// No match has fewer bytes.
size_t text_pattern_shortest(const TextPattern *pattern);

// One thread's working memory for searches. After a search fails, it holds the error and finds nothing more.
typedef struct {
    void *match_data;
    GError *error;
} PatternSearch;

void pattern_search_clear(PatternSearch *search);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PatternSearch, pattern_search_clear)

typedef struct {
    size_t start, end;
} PatternMatch;

// The first match at or after `start` in valid UTF-8. Matches are never empty: when there is none, both ends
// are text.length. A literal needs no `search`.
PatternMatch text_pattern_find(const TextPattern *pattern, PatternSearch *search, TextSpan text,
                               size_t start);

// Appends `text` with every match replaced.
void text_pattern_replace(const TextPattern *pattern, PatternSearch *search, TextSpan text,
                          TextSpan replacement, GString *output);
