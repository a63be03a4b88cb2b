#include "jobs/data/members.h"

#include "common/files.h"
#include "jobs/settings/document.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LISTED = 40, MAX_DEPTH = 16 };

int open_regular_file(const char *path, Packing *packing, GError **error) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    char head[4];
    if (file < 0 || fstat(file, &status) != 0) {
        bad_input(error, "cannot read the data file: %s", g_strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        bad_input(error, "the data must be a regular file, since it is read more than once");
    } else {
        ssize_t count = pread(file, head, sizeof head, 0);
        *packing = packing_of(head, MAX(count, 0));
        return file;
    }
    if (file >= 0)
        close(file);
    return -1;
}

// What archivers, file managers and git leave beside the files.
static bool is_clutter(const char *name) {
    return g_regex_match_simple("(^|/)(\\.[^./][^/]*|__MACOSX|Thumbs\\.db|desktop\\.ini)(/|$)", name,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool folder_list(const char *root, const char *below, int depth, GPtrArray *names, GError **error) {
    if (depth > MAX_DEPTH)
        return bad_input(error, "folders nest more than %d deep at %s; a link may point back", MAX_DEPTH,
                         below);
    g_autofree char *folder = g_build_filename(root, below, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *name = g_build_filename(below, entry, NULL);
        g_autofree char *path = g_build_filename(root, name, NULL);
        if (!g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(names, g_steal_pointer(&name));
        else if (!is_clutter(entry) && !folder_list(root, name, depth + 1, names, error))
            return false;
    }
    return entries != NULL;
}

static bool list_all(const char *path, GPtrArray *names, GError **error) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return folder_list(path, "", 0, names, error);
    Packing packing = PACKING_NONE;
    int file = open_regular_file(path, &packing, error);
    if (file < 0)
        return false;
    close(file);
    return packing != PACKING_ZIP || zip_list(path, names, error);
}

char **members_list(const char *path, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (!list_all(path, names, error))
        return NULL;
    g_ptr_array_sort(names, ascending_texts);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (guint i = 0; i < names->len; i++)
        if (!is_clutter(names->pdata[i]))
            g_strv_builder_add(kept, names->pdata[i]);
    return g_strv_builder_end(kept);
}

static char *listing(char *const *names) {
    GString *text = g_string_new(*names ? NULL : "no files");
    guint count = g_strv_length((char **)names);
    for (guint i = 0; i < MIN(count, MAX_LISTED); i++) {
        g_autofree char *shown = printable(names[i]);
        g_string_append_printf(text, "%s%s", i ? ", " : "", shown);
    }
    if (count > MAX_LISTED)
        g_string_append_printf(text, " and %u more", count - MAX_LISTED);
    return g_string_free(text, FALSE);
}

// A README or a licence beside the data does not count.
static const char *only_data_file(char *const *names) {
    if (names[0] && !names[1])
        return names[0];
    const char *found = NULL;
    for (; *names; names++) {
        if (!g_regex_match_simple("\\.(jsonl?|ndjson|[ct]sv|parquet)(\\.gz|\\.zstd?)?$", *names,
                                  G_REGEX_CASELESS | G_REGEX_RAW, 0))
            continue;
        if (found)
            return NULL;
        found = *names;
    }
    return found;
}

char *members_choose(const char *path, const char *wanted, GError **error) {
    g_auto(GStrv) names = members_list(path, error);
    if (!names)
        return NULL;
    if (wanted ? g_strv_contains((const char *const *)names, wanted) : only_data_file(names) != NULL)
        return g_strdup(wanted ? wanted : only_data_file(names));
    g_autofree char *shown = listing(names);
    if (wanted)
        bad_input(error, "there is no file '%s' in it; it holds %s", wanted, shown);
    else
        bad_input(error, "it holds %s%s", shown, *names ? "; choose one by adding #member=NAME" : "");
    return NULL;
}
