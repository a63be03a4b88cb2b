#include "jobs/data/rows.h"

#include "common/files.h"
#include "jobs/data/content.h"
#include "jobs/data/formats.h"

#include <string.h>
#include <xxhash.h>

enum { READ_BYTES = 1 << 16, MAX_ROW_BYTES = 256 << 20 };

typedef enum { IN_LINES, IN_ARRAY, AFTER_ARRAY } Layout;

struct Rows {
    Content *content;
    GString *buffer;
    size_t used;     // of the buffer
    uint64_t offset; // of the first unused byte
    size_t line, count;
    bool drained;
    Layout layout;
    RowParser parse;
};

// The bytes that are read and not yet used. A NUL follows them.
static const char *rest(const Rows *rows) {
    return rows->buffer->str + rows->used;
}

static size_t rest_length(const Rows *rows) {
    return rows->buffer->len - rows->used;
}

static void advance(Rows *rows, size_t count) {
    rows->used += count;
    rows->offset += count;
}

static bool refuse(const Rows *rows, const char *cause, GError **error) {
    return bad_input(error, "%s:%zu: %s", rows_name(rows), rows->line, cause);
}

static bool read_more(Rows *rows, GError **error) {
    if (rest_length(rows) > MAX_ROW_BYTES)
        return refuse(rows, "a row may take at most 256 MiB", error);
    size_t kept = g_string_erase(rows->buffer, 0, (gssize)rows->used)->len;
    rows->used = 0;
    g_string_set_size(rows->buffer, kept + READ_BYTES);
    ssize_t count = content_next(rows->content, rows->buffer->str + kept, READ_BYTES, error);
    g_string_truncate(rows->buffer, kept + MAX(count, 0));
    rows->drained = count == 0;
    return count >= 0;
}

// Leaves no rest only at the end of the file. Files that were joined have a BOM at each joint.
static bool skip_space(Rows *rows, GError **error) {
    for (;;) {
        const char *at = rest(rows);
        for (; g_ascii_isspace(*at); at++)
            rows->line += *at == '\n';
        advance(rows, at - rest(rows));
        if (bom_length(rest(rows), rest_length(rows)))
            advance(rows, 3);
        else if (rest_length(rows) >= 3 || rows->drained)
            return true;
        else if (!read_more(rows, error))
            return false;
    }
}

static bool take_mark(Rows *rows, GError **error) {
    advance(rows, 1);
    return skip_space(rows, error);
}

static bool start(Rows *rows, GError **error) {
    if (!read_more(rows, error) || !check_is_text(rows->content, rest(rows), rest_length(rows), error) ||
        !skip_space(rows, error) || !check_is_json(rows->content, rest(rows), rest_length(rows), error))
        return false;
    rows->layout = *rest(rows) == '[' ? IN_ARRAY : IN_LINES;
    return rows->layout == IN_LINES || take_mark(rows, error);
}

Rows *rows_open(const char *location, const char *member, GError **error) {
    Content *content = content_open(location, member, error);
    if (!content)
        return NULL;
    g_autoptr(Rows) rows = g_new(Rows, 1);
    *rows = (Rows){.content = content, .buffer = g_string_new(NULL), .line = 1, .parse = json_parse};
    return start(rows, error) ? g_steal_pointer(&rows) : NULL;
}

void rows_close(Rows *rows) {
    if (!rows)
        return;
    content_close(rows->content);
    g_string_free(rows->buffer, TRUE);
    g_free(rows);
}

void rows_parse_with(Rows *rows, RowParser parse) {
    rows->parse = parse;
}

const char *rows_name(const Rows *rows) {
    return content_name(rows->content);
}

bool rows_are_array(const Rows *rows) {
    return rows->layout != IN_LINES;
}

static bool measure_line(Rows *rows, size_t *length, GError **error) {
    const char *newline;
    for (size_t seen = 0;
         !(newline = memchr(rest(rows) + seen, '\n', rest_length(rows) - seen)) && !rows->drained;) {
        seen = rest_length(rows);
        if (!read_more(rows, error))
            return false;
    }
    *length = newline ? (size_t)(newline - rest(rows)) : rest_length(rows);
    while (g_ascii_isspace(rest(rows)[*length - 1]))
        --*length;
    return true;
}

// Only matches braces. Whatever else is wrong, the parser finds and names.
static bool measure_object(Rows *rows, size_t *length, GError **error) {
    size_t at = 0, depth = 0;
    for (bool quoted = false; at == 0 || depth > 0;) {
        if (at >= rest_length(rows) && rows->drained)
            break;
        if (at >= rest_length(rows)) {
            if (!read_more(rows, error))
                return false;
            continue;
        }
        at += strcspn(rest(rows) + at, quoted ? "\"\\" : "\"{}");
        if (at == rest_length(rows))
            continue;
        char mark = rest(rows)[at];
        at += mark == '\\' ? 2 : 1;
        quoted ^= mark == '"';
        depth += (mark == '{') - (mark == '}');
    }
    *length = MIN(at, rest_length(rows));
    return true;
}

static bool is_comment(const Rows *rows) {
    return *rest(rows) == '#' || *rest(rows) == '/';
}

static bool refuse_mark(const Rows *rows, const char *cause, GError **error) {
    return refuse(rows,
                  is_comment(rows)    ? "JSON has no comments; remove this one"
                  : rest_length(rows) ? cause
                                      : "the file ends before its array does; it may be cut short",
                  error);
}

// Moves to the array's next row, or past its end.
static bool step_in_array(Rows *rows, GError **error) {
    if (*rest(rows) == ']') {
        rows->layout = AFTER_ARRAY;
        return take_mark(rows, error) &&
               (!rest_length(rows) ||
                refuse_mark(rows, "more text follows the array; give one array, or one object a line",
                            error));
    }
    if (rows->count && *rest(rows) != ',')
        return refuse_mark(rows, "not valid JSON: a comma or ']' must follow a row", error);
    if (rows->count && !take_mark(rows, error))
        return false;
    if (*rest(rows) == ']')
        return refuse(rows, "not valid JSON: a comma comes before the closing bracket", error);
    return rest_length(rows) || refuse_mark(rows, "", error);
}

// Says more than the parser can about a row that it refused.
static void explain(const Rows *rows, size_t length, GError **error) {
    const char *cause = NULL;
    if (rows_are_array(rows))
        g_prefix_error(error, "row %zu of ", rows->count);
    else if (memchr(rest(rows), '\r', length))
        cause = "not valid JSON: lines must end in LF or CRLF, not in CR alone";
    else if (length == 1)
        cause = "a row must be on one line, unless the whole file is one array of rows";
    if (cause) {
        g_clear_error(error);
        refuse(rows, cause, error);
    }
}

bool rows_next(Rows *rows, Json **row, RowPlace *place, GError **error) {
    *row = NULL;
    *place = (RowPlace){0};
    if (!skip_space(rows, error) || (rows->layout == IN_ARRAY && !step_in_array(rows, error)))
        return false;
    if (!rest_length(rows))
        return true;
    if (*rest(rows) != '{')
        return refuse_mark(rows, "a row must be a JSON object, which starts with '{'", error);
    size_t length = 0;
    if (!(rows_are_array(rows) ? measure_object : measure_line)(rows, &length, error))
        return false;
    rows->count++;
    *place = (RowPlace){rows->offset, XXH3_64bits(rest(rows), length), length, rows->line};
    *row = rows->parse(rest(rows), length, rows_name(rows), rows->line, error);
    if (!*row)
        explain(rows, length, error);
    if (rows_are_array(rows))
        rows->line += count_newlines(rest(rows), length);
    advance(rows, length);
    return *row != NULL;
}

Json *rows_read(const Rows *rows, RowPlace place, GError **error) {
    g_autofree char *text = g_malloc(place.length);
    ssize_t count = content_at(rows->content, place.offset, text, place.length, error);
    if (count < 0)
        return NULL;
    if (XXH3_64bits(text, count) == place.hash)
        return rows->parse(text, count, rows_name(rows), place.line, error);
    bad_input(error, "%s:%zu: the file changed while the job was using it", rows_name(rows), place.line);
    return NULL;
}
