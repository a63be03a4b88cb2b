#include "jobs/text/span.h"

enum { MAX_QUOTED_BYTES = 200 };

TextSpan span_of_json(const Json *value) {
    return json_string(value) ? (TextSpan){json_string(value), json_length(value)} : span_of("");
}

size_t span_find(TextSpan span, size_t start, TextSpan part) {
    const char *found = memmem(span.data + start, span.length - start, part.data, part.length);
    return found ? (size_t)(found - span.data) : span.length;
}

size_t span_valid_length(TextSpan span) {
    size_t offset = 0;
    // GLib stops at a NUL, which is as valid as any other character.
    for (const char *end = NULL; offset < span.length; offset++) {
        g_utf8_validate_len(span.data + offset, span.length - offset, &end);
        offset = end - span.data;
        if (offset == span.length || *end)
            break;
    }
    return offset;
}

// A broken sequence runs for as long as it could still have become a character.
static size_t broken_length(TextSpan bytes) {
    for (size_t length = MIN(bytes.length, 3); length > 1; length--) {
        char completed[] = {'\x80', '\x80', '\x80', '\x80'};
        memcpy(completed, bytes.data, length);
        if (span_valid_length((TextSpan){completed, sizeof completed}) > 0)
            return length;
    }
    return 1;
}

void span_append_repaired(GString *buffer, TextSpan bytes) {
    for (;;) {
        size_t valid = span_valid_length(bytes);
        span_append(buffer, span_cut(bytes, 0, valid));
        if (valid == bytes.length)
            return;
        g_string_append_unichar(buffer, 0xFFFD);
        bytes = span_from(bytes, valid + broken_length(span_from(bytes, valid)));
    }
}

bool is_unicode_space(gunichar c) {
    if (c < 0x80)
        return c == ' ' || (c >= '\t' && c <= '\r');
    return g_unichar_isspace(c) || c == 0x85;
}

bool is_python_space(gunichar c) {
    return is_unicode_space(c) || (c >= 0x1C && c <= 0x1F);
}

TextSpan span_trim_start(TextSpan span, CharTest test) {
    while (span.length && test(g_utf8_get_char(span.data)))
        span = span_from(span, span_char_length(span, 0));
    return span;
}

TextSpan span_trim_end(TextSpan span, CharTest test) {
    while (span.length) {
        const char *last = g_utf8_prev_char(span.data + span.length);
        if (!test(g_utf8_get_char(last)))
            break;
        span.length = last - span.data;
    }
    return span;
}

char *span_quote(TextSpan span) {
    size_t shown = span_valid_length(span_cut(span, 0, MIN(span.length, MAX_QUOTED_BYTES)));
    g_autoptr(Json) string = json_new_string_len(span.data, shown);
    g_autofree char *quoted = json_format(string);
    return g_strconcat(quoted, shown < span.length ? "..." : "", NULL);
}
