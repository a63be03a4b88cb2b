#include "coordinator/display/terminal.h"

#include "common/escape.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static char *escape(const char *text, size_t length, bool backslashes_too) {
    GString *shown = g_string_sized_new(length);
    for (const char *at = text, *end = text + length; at < end;) {
        if (backslashes_too && *at == '\\')
            g_string_append_c(shown, '\\');
        at = escape_character(shown, at, end);
    }
    return g_string_free(shown, false);
}

char *terminal_escape(const char *text, size_t length) {
    return escape(text, length, false);
}

char *terminal_excerpt(const char *text, size_t length, size_t most) {
    if (length <= most)
        return escape(text, length, true);
    size_t head = most / 2, tail = length - most / 2;
    while (head > 0 && (text[head] & 0xC0) == 0x80)
        head--;
    while (tail < length && (text[tail] & 0xC0) == 0x80)
        tail++;
    g_autofree char *start = escape(text, head, true);
    g_autofree char *end = escape(text + tail, length - tail, true);
    return g_strdup_printf("%s [...] %s", start, end);
}

int display_width(const char *text) {
    int width = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        width += g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

void append_line(GString *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = terminal_escape(line, strlen(line));
    g_string_append_printf(text, "%s\n", shown);
}

void terminal_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    g_autoptr(GString) shown = g_string_new(NULL);
    for (char **line = lines; *line; line++)
        append_line(shown, "%s", *line);
    fputs(shown->str, stderr);
}

bool print_output(const char *text, GError **error) {
    return (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
           run_failure(error, "cannot write to standard output: %s", g_strerror(errno));
}

const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}
