// The user's own filler.
#include "jobs/data/location.h"
#include "jobs/tasks/filler.h"
#include "jobs/text/newlines.h"
#include "jobs/text/span.h"

#define BETWEEN_FILES "\n\n"
#define MEMBER_MARK "#member="

// Up to about `bytes` of the file, so that the work does not grow with a file that is far longer than needed.
static bool append_file(GString *text, const char *location, size_t bytes, GError **error) {
    g_autoptr(GString) file = location_read_text(location, error);
    if (!file)
        return false;
    unify_newlines(file);
    TextSpan content =
        span_trim_end(span_trim_start(span_of_buffer(file), is_unicode_space), is_unicode_space);
    size_t end = 0;
    while (end < content.length && text->len + end < bytes)
        end += span_char_length(content, end);
    span_append(text, span_cut(content, 0, end));
    if (end && text->len < bytes)
        g_string_append(text, BETWEEN_FILES);
    return true;
}

static bool append_files(GString *text, const char *location, size_t bytes, GError **error) {
    g_auto(GStrv) members = location_members(location, error);
    if (!members)
        return false;
    if (!*members || strstr(location, MEMBER_MARK))
        return append_file(text, location, bytes, error);
    for (char **member = members; *member && text->len < bytes; member++) {
        g_autofree char *file = g_strconcat(location, MEMBER_MARK, *member, NULL);
        if (!append_file(text, file, bytes, error))
            return false;
    }
    return true;
}

static GString *write_files(const Filler *filler, size_t bytes, GError **error) {
    g_autoptr(GString) once = g_string_new(NULL);
    if (!append_files(once, filler->source, bytes, error))
        return NULL;
    if (!once->len) {
        bad_input(error, "%s has no text to use as filler", (const char *)filler->source);
        return NULL;
    }
    GString *text = g_string_new(NULL);
    while (text->len < bytes)
        span_append(text, span_of_buffer(once));
    return text;
}

Filler filler_from(const char *location) {
    return (Filler){write_files, filler_sentence_start, 0, location};
}
