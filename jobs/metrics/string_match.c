#include "jobs/metrics/string_match.h"

#include "jobs/metrics/words.h"

static bool is_trimmed(gunichar c) {
    return c < ' ' || is_python_space(c);
}

static char *lower_case(TextSpan text) {
    GString *lower = g_string_sized_new(text.length);
    size_t start = 0;
    for (size_t at = 0; at <= text.length; at++) {
        if (at < text.length && !g_ascii_ispunct(text.data[at]))
            continue;
        append_bare_lower(lower, span_cut(text, start, at));
        start = MIN(at + 1, text.length);
        span_append(lower, span_cut(text, at, start));
    }
    return g_string_free(lower, FALSE);
}

double string_match_share(const char *output, char *const *references) {
    g_autofree char *text =
        lower_case(span_trim_end(span_trim_start(span_of(output), is_trimmed), is_trimmed));
    for (char *c = text; *c; c++)
        *c = (unsigned char)*c < ' ' ? '\n' : *c;
    int count = 0, found = 0;
    for (; references[count]; count++) {
        g_autofree char *reference = lower_case(span_of(references[count]));
        found += strstr(text, reference) != NULL;
    }
    return (double)found / count;
}
