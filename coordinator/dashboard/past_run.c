#include "coordinator/dashboard/past_run.h"

#include "common/files.h"
#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/index.h"
#include "coordinator/store/timestamp.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_RESULTS_BYTES = 1 << 28 };

static bool is_run_folder(const char *folder) {
    return folder_holds(folder, MARKER_FILE) || folder_holds(folder, RESULTS_FILE) ||
           folder_holds(folder, INDEX_FILE) || folder_holds(folder, JOURNAL_FOLDER);
}

// Without hidden names.
static GPtrArray *sorted_names(const char *folder, GError **error) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing) {
        cannot_read(folder, error);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (*name != '.')
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, ascending_texts);
    return names;
}

static void add_stranger(History *history, const char *name, const char *why) {
    g_autofree char *text = g_strdup_printf("%s is left out: %s", name, why);
    g_ptr_array_add(history->strangers, g_utf8_make_valid(text, -1));
}

// Such as `latest`, which would count a night twice.
static bool links_to_neighbour(const History *history, const char *path) {
    g_autofree char *parent = g_build_filename(path, "..", NULL);
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK) && same_file(parent, history->folder);
}

static void add_folder(History *history, const char *name, bool with_earlier) {
    g_autofree char *path = g_build_filename(history->folder, name, NULL);
    struct stat status;
    if (stat(path, &status) != 0 || (S_ISDIR(status.st_mode) && access(path, X_OK) != 0)) {
        add_stranger(history, name, g_strerror(errno));
    } else if (!S_ISDIR(status.st_mode)) {
        return;
    } else if (links_to_neighbour(history, path)) {
        add_stranger(history, name, "it is a link to another folder here");
    } else if (!is_run_folder(path)) {
        add_stranger(history, name, "it is not a run folder, having no " RESULTS_FILE " or " MARKER_FILE);
    } else {
        PastRun run = {
            .folder = g_strdup(path), .name = g_utf8_make_valid(name, -1), .modified = status.st_mtime};
        g_ptr_array_add(history->runs, g_memdup2(&run, sizeof run));
        g_autofree char *aside = g_build_filename(path, EARLIER_FOLDER, NULL);
        g_autoptr(GPtrArray) earlier = with_earlier ? sorted_names(aside, NULL) : NULL;
        for (unsigned i = 0; earlier && i < earlier->len; i++) {
            g_autofree char *inner = g_build_filename(name, EARLIER_FOLDER, earlier->pdata[i], NULL);
            add_folder(history, inner, false);
        }
    }
}

bool past_runs_find(History *history, const char *site, GError **error) {
    if (folder_holds(history->folder, MARKER_FILE))
        return bad_input(error, "%s is one run; give the folder that holds the runs", history->folder);
    g_autoptr(GPtrArray) names = sorted_names(history->folder, error);
    for (unsigned i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(history->folder, names->pdata[i], NULL);
        if (!same_file(path, site))
            add_folder(history, names->pdata[i], true);
    }
    return names != NULL;
}

static bool load_text(const char *path, char **text, size_t *length, GError **error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return cannot_read(path, error);
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_RESULTS_BYTES)
        return bad_input(error, "%s is not a file of at most 256 MiB", path);
    return g_file_get_contents(path, text, length, error);
}

// Building a tree of every row of a year's runs would take seconds, so only the rest gets one.
static Json *parse_header(JsonSlice whole, JsonSlice rows, const char *path, GError **error) {
    g_autoptr(GString) rest = g_string_new_len(whole.text, rows.text - whole.text);
    const char *after = rows.text + rows.length;
    g_string_append_len(g_string_append(rest, "[]"), after, whole.text + whole.length - after);
    return json_parse(rest->str, rest->len, path, 1, error);
}

static bool split_rows(JsonSlice list, GArray *rows, const char *path, GError **error) {
    JsonSlice rest = slice_inside(list);
    for (JsonSlice row; (row = slice_take(&rest)).length;) {
        JsonSlice task = {0}, metric = {0}, value = {0};
        slice_pick(row, (SliceField[]){{"task", &task}, {"metric", &metric}, {"value", &value}}, 3);
        if (*row.text != '{' || !task.length || *task.text != '"' || !metric.length || *metric.text != '"' ||
            !(slice_is_null(value) || isfinite(slice_number(value, NAN))))
            return bad_input(error,
                             "%s: row %u of 'results' needs a 'task', a 'metric' and a number as its 'value'",
                             path, rows->len + 1);
        g_array_append_val(rows, row);
    }
    return true;
}

static bool read_results(PastRun *run, char **text, GArray *rows, GError **error) {
    g_autofree char *path = g_build_filename(run->folder, RESULTS_FILE, NULL);
    size_t length = 0;
    if (!load_text(path, text, &length, error))
        return false;
    digest_bytes(&run->digest, *text, length);
    size_t bom = bom_length(*text, length);
    JsonSlice whole = {*text + bom, length - bom}, rest = whole;
    if (!slice_is_sound(whole)) {
        g_autoptr(Json) lax = json_parse(*text, length, path, 1, error); // for the place and the cause
        return lax && bad_input(error, "%s is not valid JSON", path);
    }
    JsonSlice list = slice_get(slice_take(&rest), "results");
    bool listed = list.length && *list.text == '[';
    if (listed && !(run->header = parse_header(whole, list, path, error)))
        return false;
    int64_t format = json_int(json_get(run->header, "format"), 0);
    if (!check_not_later(format, path, error))
        return false;
    if (format < 1 || !json_string(json_get(run->header, "name")) ||
        !parse_time(json_string(json_get(run->header, "started")), &run->started))
        return bad_input(
            error,
            "%s is not longhaul's: it lacks 'format', 'name', the time 'started' or the list 'results'",
            path);
    return split_rows(list, rows, path, error);
}

// The index is written when a run starts, so it tells whose a run without results is.
static void read_index(PastRun *run) {
    g_autoptr(IndexReader) index = index_open(run->folder, NULL);
    if (index) {
        json_unref(run->header);
        run->header = json_ref((Json *)index_header(index));
    }
}

GArray *past_run_read(PastRun *run, char **text) {
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(JsonSlice));
    g_autoptr(GError) error = NULL;
    if (!folder_holds(run->folder, RESULTS_FILE)) {
        run->state = RUN_UNFINISHED;
        run->problem = g_strdup("it has no " RESULTS_FILE ", so it was killed or is still going");
    } else if (!read_results(run, text, rows, &error)) {
        run->state = RUN_DAMAGED;
        run->problem = g_utf8_make_valid(error->message, -1);
    } else {
        run->state = json_flag(json_get(run->header, "complete"), false) ? RUN_COMPLETE : RUN_INCOMPLETE;
        g_autofree char *job = g_build_filename(run->folder, JOB_FILE, NULL);
        run->job = g_file_test(job, G_FILE_TEST_IS_REGULAR) ? json_load(job, NULL) : NULL;
    }
    if (run->problem)
        read_index(run);
    run->started = run->modified;
    if (parse_time(json_string(json_get(run->header, "started")), &run->started))
        run->job_name = json_string(json_get(run->header, "name"));
    return run->problem ? NULL : g_steal_pointer(&rows);
}

void past_run_free(PastRun *run) {
    g_free(run->folder);
    g_free(run->name);
    g_free(run->problem);
    json_unref(run->header);
    json_unref(run->job);
    g_free(run);
}
