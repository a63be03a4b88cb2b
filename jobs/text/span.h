// Borrowed runs of UTF-8, which may hold NULs, and the few things that tokenizers and templates do with them.
#pragma once

#include "common/json.h"

#include <string.h>

typedef struct {
    const char *data;
    size_t length;
} TextSpan;

static inline TextSpan span_of(const char *text) {
    return (TextSpan){text, strlen(text)};
}

static inline TextSpan span_of_buffer(const GString *buffer) {
    return (TextSpan){buffer->str, buffer->len};
}

static inline TextSpan span_cut(TextSpan span, size_t start, size_t end) {
    return (TextSpan){span.data + start, end - start};
}

static inline TextSpan span_from(TextSpan span, size_t start) {
    return span_cut(span, start, span.length);
}

static inline bool span_starts_with(TextSpan span, TextSpan part) {
    return span.length >= part.length && memcmp(span.data, part.data, part.length) == 0;
}

static inline bool span_ends_with(TextSpan span, TextSpan part) {
    return span.length >= part.length && span_starts_with(span_from(span, span.length - part.length), part);
}

static inline bool span_equal(TextSpan a, TextSpan b) {
    return a.length == b.length && span_starts_with(a, b);
}

// The length in bytes of the character that starts at `offset`.
static inline size_t span_char_length(TextSpan span, size_t offset) {
    return g_utf8_skip[(unsigned char)span.data[offset]];
}

static inline void span_append(GString *buffer, TextSpan span) {
    g_string_append_len(buffer, span.data, (gssize)span.length);
}

// Empty when the value is not a string.
TextSpan span_of_json(const Json *value);

// The offset of the first `part` at or after `start`, or span.length when there is none.
size_t span_find(TextSpan span, size_t start, TextSpan part);

// How many bytes at the start are valid UTF-8.
size_t span_valid_length(TextSpan span);

// Appends any bytes as valid UTF-8, with one U+FFFD for each broken sequence, as Rust and Python count them.
void span_append_repaired(GString *buffer, TextSpan bytes);

typedef bool (*CharTest)(gunichar c);
bool is_unicode_space(gunichar c); // the White_Space property
bool is_python_space(gunichar c);  // str.isspace

TextSpan span_trim_start(TextSpan span, CharTest test);
TextSpan span_trim_end(TextSpan span, CharTest test);

// The text as a JSON string, for messages. Long text is cut short.
char *span_quote(TextSpan span);
