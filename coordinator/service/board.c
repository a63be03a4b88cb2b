#include "coordinator/service/board.h"

#include "coordinator/display/columns.h"
#include "coordinator/display/terminal.h"
#include "coordinator/store/files.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define BOARD_FILE "status.json"

// Room for an NFS client's cache of attributes, and for clocks that differ.
enum { STALE_SECONDS = 90, ENDED_JOBS_SHOWN = 20 };

Json *board_line(const Entry *entry, const char *state, uint64_t results, uint64_t total, const char *note) {
    Json *line = json_new_object();
    json_set(line, "name", json_new_string(entry->name));
    json_set(line, "ticket", json_new_int(entry->ticket));
    json_set(line, "submitted", json_new_int(entry->submitted));
    json_set(line, "state", json_new_string(state));
    json_set(line, "results", total ? json_new_int((int64_t)results) : NULL);
    json_set(line, "total", total ? json_new_int((int64_t)total) : NULL);
    json_set(line, "note", json_new_valid_string(note));
    return line;
}

// Not synced: it is rewritten too often, and worth nothing after a crash.
bool board_write(const char *folder, Json *groups, Json *jobs, GError **error) {
    g_autoptr(Json) board = json_new_object();
    json_set(board, "host", json_new_string(g_get_host_name()));
    json_set(board, "pid", json_new_int(getpid()));
    json_set(board, "written", json_new_int(g_get_real_time() / G_USEC_PER_SEC));
    json_set(board, "groups", groups);
    json_set(board, "jobs", jobs);
    g_autofree char *text = json_format(board);
    g_autofree char *path = g_build_filename(folder, BOARD_FILE, NULL);
    g_autofree char *draft = g_build_filename(folder, "." BOARD_FILE, NULL);
    return g_file_set_contents_full(draft, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error) &&
           (rename(draft, path) == 0 || cannot_write(path, error));
}

void board_remove(const char *folder) {
    g_autofree char *path = g_build_filename(folder, BOARD_FILE, NULL);
    unlink(path);
}

static bool is_current(const Json *file) {
    pid_t writer = (pid_t)json_int(json_get(file, "pid"), 0);
    if (writer <= 0 ||
        (json_string_is(json_get(file, "host"), g_get_host_name()) && kill(writer, 0) != 0 && errno == ESRCH))
        return false;
    return g_get_real_time() / G_USEC_PER_SEC - json_int(json_get(file, "written"), 0) < STALE_SECONDS;
}

static Json *load_if_current(const char *folder) {
    g_autofree char *path = g_build_filename(folder, BOARD_FILE, NULL);
    g_autoptr(Json) file = json_load(path, NULL);
    return is_current(file) ? g_steal_pointer(&file) : NULL;
}

bool board_is_kept(const char *folder) {
    g_autoptr(Json) file = load_if_current(folder);
    return file != NULL;
}

// For a job that is open. `file` is NULL when no coordinator is running.
static Json *line_in(const Json *file, const Entry *entry) {
    const Json *jobs = json_get(file, "jobs");
    for (size_t i = 0; i < json_length(jobs); i++)
        if (json_int(json_get(json_at(jobs, i), "ticket"), 0) == entry->ticket)
            return json_ref(json_at(jobs, i));
    return board_line(entry, "queued", 0, 0, file ? NULL : "no coordinator is running");
}

Json *board_read_line(const char *folder, const Entry *entry) {
    if (!queue_holds(folder, entry))
        return NULL;
    g_autoptr(Json) file = load_if_current(folder);
    return line_in(file, entry);
}

// The queue is read first, so a job that ends meanwhile is not missed.
Json *board_read(const char *folder) {
    g_autoptr(GPtrArray) entries = queue_list(folder);
    g_autoptr(Json) ended = queue_outcomes(folder);
    g_autoptr(Json) file = load_if_current(folder);
    Json *board = json_new_object();
    json_set(board, "running", json_new_bool(file != NULL));
    json_set_from(board, file, "host");
    json_set(board, "groups", file ? json_ref(json_get(file, "groups")) : json_new_array());
    Json *jobs = json_set(board, "jobs", json_new_array());
    for (size_t i = 0; i < json_length(ended); i++) {
        bool again = false;
        for (unsigned e = 0; !again && e < entries->len; e++)
            again =
                json_string_is(json_get(json_at(ended, i), "name"), ((const Entry *)entries->pdata[e])->name);
        if (!again)
            json_append(jobs, json_ref(json_at(ended, i)));
    }
    for (unsigned i = 0; i < entries->len; i++)
        json_append(jobs, line_in(file, entries->pdata[i]));
    return board;
}

static void append_groups(GString *text, const Json *groups) {
    g_autoptr(Columns) table =
        columns_new((const char *[]){"hosts", "device", "job", "ranks", "group", NULL}, 3);
    for (size_t i = 0; i < json_length(groups); i++) {
        const Json *group = json_at(groups, i);
        columns_add(table, "%s", json_text_in(group, "hosts", "-"));
        columns_add(table, "%s", json_text_in(group, "device", "-"));
        columns_add(table, "%s", json_text_in(group, "job", "-"));
        columns_add(table, "%d", (int)json_int(json_get(group, "ranks"), 0));
        columns_add(table, "%d", (int)json_int(json_get(group, "group"), 0));
    }
    g_string_append_c(text, '\n');
    columns_append_to(table, text);
}

static void append_jobs(GString *text, const Json *jobs) {
    size_t first = 0;
    while (json_has(json_at(jobs, first + ENDED_JOBS_SHOWN), "ended"))
        first++;
    g_autoptr(Columns) table = columns_new((const char *[]){"job", "state", "results", NULL}, 2);
    g_autoptr(GString) notes = g_string_new(NULL);
    for (size_t i = first; i < json_length(jobs); i++) {
        const Json *job = json_at(jobs, i);
        columns_add(table, "%s", json_text_in(job, "name", "-"));
        columns_add(table, "%s", json_text_in(job, "state", "-"));
        if (json_get(job, "total"))
            columns_add(table, "%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT,
                        json_int(json_get(job, "results"), 0), json_int(json_get(job, "total"), 0));
        else
            columns_add(table, "-");
        if (json_get(job, "note")) {
            g_auto(GStrv) lines = g_strsplit(json_text_in(job, "note", "-"), "\n", -1);
            for (char **line = lines; *line; line++)
                append_line(notes, "%s%s%s", line == lines ? json_text_in(job, "name", "-") : "",
                            line == lines ? ": " : "", *line);
        }
    }
    g_string_append_c(text, '\n');
    columns_append_to(table, text);
    if (first)
        append_line(text, "  --json also lists %zu job%s that ended earlier", first, plural((int64_t)first));
    if (notes->len)
        g_string_append_printf(text, "\n%s", notes->str);
}

char *board_format(const Json *board, const char *folder) {
    GString *text = g_string_new(NULL);
    const Json *groups = json_get(board, "groups"), *jobs = json_get(board, "jobs");
    size_t count = json_length(groups);
    if (json_flag(json_get(board, "running"), false))
        append_line(text, "%s: the coordinator is running on %s, with %zu group%s", folder,
                    json_text_in(board, "host", "-"), count, plural((int64_t)count));
    else
        append_line(text, "%s: no coordinator is running", folder);
    if (count)
        append_groups(text, groups);
    if (json_length(jobs))
        append_jobs(text, jobs);
    else
        append_line(text, "No jobs");
    return g_string_free(text, false);
}
