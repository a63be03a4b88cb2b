#include "coordinator/dashboard/accepted.h"

#include "coordinator/dashboard/past_run.h"
#include "coordinator/display/terminal.h"
#include "coordinator/store/files.h"
#include "coordinator/store/timestamp.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool is_sound(const Json *line) {
    int64_t started = 0;
    return json_text_in(line, "id", NULL) && json_text_in(line, "reason", NULL) &&
           (!json_string_is(json_get(line, "kind"), "regressed") ||
            (json_text_in(line, "series_id", NULL) && json_text_in(line, "newest_run", NULL) &&
             parse_time(json_text_in(line, "newest_started", NULL), &started)));
}

Json *accepted_read(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, ACCEPTED_FILE, NULL), *text = NULL;
    g_autoptr(Json) accepted = json_new_array();
    size_t length = 0, number = 1;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&accepted);
    if (!g_file_get_contents(path, &text, &length, error))
        return NULL;
    for (size_t at = bom_length(text, length); at < length; number++) {
        const char *start = text + at, *end = memchr(start, '\n', length - at);
        size_t size = end ? (size_t)(end - start) : length - at;
        at += size + 1;
        if (strspn(start, " \t\r") >= size)
            continue;
        const Json *line = json_append(accepted, json_parse(start, size, path, number, error));
        if (line && !is_sound(line))
            bad_input(error, "%s:%zu: this is not a line that --accept wrote; mend it or remove it", path,
                      number);
        if (!is_sound(line))
            return NULL;
    }
    return g_steal_pointer(&accepted);
}

const Json *accepted_find(const Json *accepted, const char *id) {
    for (size_t i = 0; i < json_length(accepted); i++)
        if (json_string_is(json_get(json_at(accepted, i), "id"), id))
            return json_at(accepted, i);
    return NULL;
}

GArray *accepted_runs(const Json *accepted, const char *series_id) {
    GArray *runs = g_array_new(false, false, sizeof(AcceptedRun));
    for (size_t i = 0; i < json_length(accepted); i++) {
        const Json *line = json_at(accepted, i);
        if (!json_string_is(json_get(line, "series_id"), series_id) ||
            !json_string_is(json_get(line, "kind"), "regressed"))
            continue;
        AcceptedRun run = {.name = json_text_in(line, "newest_run", NULL)};
        parse_time(json_text_in(line, "newest_started", NULL), &run.started);
        g_array_append_val(runs, run);
    }
    return runs;
}

static bool is_named(const Json *finding, const char *id) {
    return json_string_is(json_get(finding, "id"), id) || json_string_is(json_get(finding, "group"), id);
}

static bool check_id(const Json *findings, const char *id, GError **error) {
    for (size_t i = 0; i < json_length(findings); i++)
        if (is_named(json_at(findings, i), id))
            return true;
    return bad_input(
        error,
        "nothing that fails has the id '%s': it was accepted already, or later runs have changed it. "
        "Run the command without --accept to see the current ids",
        id);
}

static Json *line_for(const Json *finding, const char *reason) {
    static const char *const copied[] = {"id",         "kind",           "job", "hardware", "subject",
                                         "text",       "from",           "to",  "run",      "series_id",
                                         "newest_run", "newest_started", NULL};
    g_autofree char *now = format_time(g_get_real_time() / G_USEC_PER_SEC);
    g_autofree char *user = g_utf8_make_valid(g_get_user_name(), -1);
    Json *line = json_new_object();
    json_set(line, "time", json_new_string(now));
    json_set(line, "user", json_new_string(user));
    json_set(line, "reason", json_new_string(reason));
    for (const char *const *key = copied; *key; key++)
        if (json_get(finding, *key))
            json_set_from(line, finding, *key);
    return line;
}

// An editor may have left the last line without its end.
static bool append_lines(const char *folder, const GString *lines, GError **error) {
    g_autofree char *path = g_build_filename(folder, ACCEPTED_FILE, NULL);
    int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return cannot_write(path, error);
    char last = '\n';
    bool unended = pread(file, &last, 1, lseek(file, 0, SEEK_END) - 1) == 1 && last != '\n';
    bool written =
        (write_all(file, "\n", unended) && write_all(file, lines->str, lines->len) && fsync(file) == 0) ||
        cannot_write(path, error);
    close(file);
    return written;
}

bool accepted_add(const char *folder, Json *accepted, const Json *summary, char *const *ids,
                  const char *reason, GError **error) {
    const Json *findings = json_get(summary, "findings");
    for (char *const *id = ids; *id; id++)
        if (!check_id(findings, *id, error))
            return false;
    g_autoptr(GString) lines = g_string_new(NULL);
    int count = 0;
    for (size_t i = 0; i < json_length(findings); i++) {
        char *const *id = ids;
        while (*id && !is_named(json_at(findings, i), *id))
            id++;
        if (!*id)
            continue;
        g_autofree char *line = json_format(json_append(accepted, line_for(json_at(findings, i), reason)));
        g_string_append_printf(lines, "%s\n", line);
        count++;
    }
    if (!append_lines(folder, lines, error))
        return false;
    terminal_message("Accepted %d finding%s in %s/" ACCEPTED_FILE, count, plural(count), folder);
    return true;
}
