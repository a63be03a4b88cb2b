#include "coordinator/export/out_folder.h"

#include "coordinator/display/terminal.h"

#include <string.h>
#include <unistd.h>

#define LIST_PREFIX ".longhaul-export-"

enum { MAX_LABEL_BYTES = 120 };

struct OutFolder {
    char *path, *list_name;
    FILE *list;
    GHashTable *names; // by label
    GHashTable *taken; // the same names with their case folded, as some file systems compare them
};

OutFolder *out_folder_new(const char *path, const char *format) {
    OutFolder out = {.path = g_strdup(path),
                     .list_name = g_strconcat(LIST_PREFIX, format, NULL),
                     .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&out, sizeof out);
}

void out_folder_free(OutFolder *out) {
    g_clear_pointer(&out->list, fclose);
    g_hash_table_unref(out->names);
    g_hash_table_unref(out->taken);
    g_free(out->path);
    g_free(out->list_name);
    g_free(out);
}

// As in lm-eval's names, two underscores stand for a run of characters that a path or a shell would act on. A
// long label keeps its end, where the policy is.
static GString *plain_name(const char *label) {
    GString *name = g_string_new(NULL);
    const char *start = strlen(label) > MAX_LABEL_BYTES
                            ? g_utf8_find_next_char(label + strlen(label) - MAX_LABEL_BYTES, NULL)
                            : label;
    for (const char *at = start; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_isalnum(character) ||
            (name->len && strchr("._=+,-", *at) && !g_str_has_prefix(at, "..")))
            g_string_append_unichar(name, character);
        else if (!g_str_has_suffix(name->str, "__"))
            g_string_append(name, "__");
    }
    return name;
}

const char *out_folder_name(OutFolder *out, const char *label) {
    if (g_hash_table_contains(out->names, label))
        return g_hash_table_lookup(out->names, label);
    GString *name = plain_name(label);
    size_t length = name->len;
    for (int copy = 2; !g_hash_table_add(out->taken, g_utf8_casefold(name->str, -1)); copy++)
        g_string_append_printf(g_string_truncate(name, length), "-%d", copy);
    char *text = g_string_free(name, false);
    g_hash_table_insert(out->names, g_strdup(label), text);
    return text;
}

// A file left from a task or a policy that has since gone would pass for one of this run's.
static void remove_listed(const OutFolder *out, const char *list) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents(list, &text, NULL, NULL))
        return;
    g_auto(GStrv) names = g_strsplit(text, "\n", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(out->path, *name, NULL), *parent = g_path_get_dirname(path);
        if (**name && !strstr(*name, "../") && unlink(path) == 0 && strchr(*name, '/'))
            rmdir(parent);
    }
}

static bool start_list(OutFolder *out, GError **error) {
    g_autofree char *list = g_build_filename(out->path, out->list_name, NULL);
    remove_listed(out, list);
    if (g_mkdir_with_parents(out->path, 0777) != 0)
        return cannot_write(out->path, error);
    unlink(list);
    return (out->list = fopen(list, "wxe")) || cannot_write(list, error);
}

static bool claim(OutFolder *out, const char *name, const char *path, const char *parent, GError **error) {
    if (!out->list && !start_list(out, error))
        return false;
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return bad_input(error, "%s exists and no export wrote it; move it, or give another --out", path);
    return (fprintf(out->list, "%s\n", name) > 0 && fflush(out->list) == 0 &&
            g_mkdir_with_parents(parent, 0777) == 0) ||
           cannot_write(path, error);
}

AtomicFile *out_folder_open(OutFolder *out, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(out->path, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path), *base = g_path_get_basename(path);
    return claim(out, name, path, parent, error) ? atomic_file_open(parent, base, error) : NULL;
}

bool out_folder_save(OutFolder *out, const char *name, const char *text, GError **error) {
    g_autoptr(AtomicFile) file = out_folder_open(out, name, error);
    if (file)
        atomic_file_add(file, text, strlen(text));
    return file && atomic_file_commit(file, error);
}

bool out_folder_save_json(OutFolder *out, const char *name, const Json *value, GError **error) {
    g_autofree char *json = json_format_pretty(value), *text = g_strconcat(json, "\n", NULL);
    return out_folder_save(out, name, text, error);
}

bool out_folder_finish(OutFolder *out, GError **error) {
    terminal_message(out->list ? "The export is in %s" : "Nothing has a score, so %s has no export",
                     out->path);
    return out->list || start_list(out, error);
}
