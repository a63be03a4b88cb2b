#include "coordinator/store/folder.h"

#include "common/partial.h"
#include "coordinator/display/terminal.h"
#include "coordinator/store/files.h"

#include <errno.h>

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// The journal moves first when a run is set aside, so that an interrupted move cannot lead to reuse.
static const char *const SOURCES[] = {JOURNAL_FOLDER, INDEX_FILE, JOB_FILE, NULL};
static const char *const REPORTS[] = {SAMPLES_FILE, RESULTS_FILE, CSV_FILE, PAGE_FILE, NULL};
static const char MARKER_TEXT[] = "{\"format\": 1}\n";

bool folder_holds(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    return lstat(path, &status) == 0;
}

static const char *first_held(const char *folder, const char *const *names) {
    while (*names && !folder_holds(folder, *names))
        names++;
    return *names;
}

static const char *first_run_file(const char *folder) {
    const char *source = first_held(folder, SOURCES);
    return source ? source : first_held(folder, REPORTS);
}

bool check_not_later(int64_t format, const char *path, GError **error) {
    return format <= RUN_FORMAT ||
           bad_input(error, "%s is in format %" G_GINT64_FORMAT ", which needs a later longhaul", path,
                     format);
}

static bool check_marker(const Json *marker, const char *folder, GError **error) {
    int64_t format = json_int(json_get(marker, "format"), 0);
    if (!check_not_later(format, folder, error))
        return false;
    return format > 0 || bad_input(error, "%s/" MARKER_FILE " names no format", folder);
}

bool folder_check(const char *folder, GError **error) {
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return bad_input(error, "%s is not a folder", folder);
    if (!folder_holds(folder, MARKER_FILE))
        return bad_input(error, "%s is not a run folder: it has no " MARKER_FILE, folder);
    g_autofree char *path = g_build_filename(folder, MARKER_FILE, NULL);
    g_autoptr(Json) marker = json_load(path, error);
    return marker && check_marker(marker, folder, error);
}

// An empty marker is what a crash left of one.
static bool has_marker(const char *folder) {
    g_autofree char *path = g_build_filename(folder, MARKER_FILE, NULL);
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

static bool make_folder(const char *folder, GError **error) {
    const char *foreign = folder_holds(folder, MARKER_FILE) ? NULL : first_run_file(folder);
    if (foreign)
        return bad_input(error,
                         "%s is not a run folder, and a run would overwrite its %s: choose another --out",
                         folder, foreign);
    return g_mkdir_with_parents(folder, 0777) == 0 || cannot_write(folder, error);
}

static void sweep(const char *folder, const char *const *names) {
    for (; *names; names++) {
        g_autofree char *path = g_build_filename(folder, *names, NULL);
        partial_sweep(path);
    }
}

Lock *folder_lock(const char *folder, GError **error) {

    if (!make_folder(folder, error) || (has_marker(folder) && !folder_check(folder, error)))
        return NULL;
    g_autoptr(Lock) lock = lock_take(folder, error);
    if (!lock || (!has_marker(folder) && !save_text(folder, MARKER_FILE, MARKER_TEXT, error)))
        return NULL;
    sweep(folder, SOURCES);
    sweep(folder, REPORTS);
    return g_steal_pointer(&lock);
}

static bool move_files(const char *const *names, const char *from, const char *to, GError **error) {
    for (; *names; names++) {
        g_autofree char *old_path = g_build_filename(from, *names, NULL);
        g_autofree char *new_path = g_build_filename(to, *names, NULL);
        if (rename(old_path, new_path) != 0 && errno != ENOENT)
            return cannot_write(new_path, error);
    }
    return true;
}

static char *unused_earlier_folder(const char *folder) {
    for (int number = 1;; number++) {
        g_autofree char *name = g_strdup_printf(EARLIER_FOLDER "/%d", number);
        if (!folder_holds(folder, name))
            return g_build_filename(folder, name, NULL);
    }
}

bool folder_set_aside(const char *folder, GError **error) {
    if (!first_run_file(folder))
        return true;
    g_autofree char *aside = unused_earlier_folder(folder);
    if (!lock_verify(folder, error) || !make_folder(aside, error) ||
        !save_text(aside, MARKER_FILE, MARKER_TEXT, error) || !move_files(SOURCES, folder, aside, error) ||
        !move_files(REPORTS, folder, aside, error))
        return false;
    sync_folder(aside);
    terminal_message("Moved the earlier results to %s", aside);
    return true;
}

void folder_remove_reports(const char *folder) {
    for (const char *const *name = REPORTS; *name && lock_verify(folder, NULL); name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        unlink(path);
    }
}
