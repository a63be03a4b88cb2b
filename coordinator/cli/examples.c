#include "coordinator/cli/examples.h"

#include "common/installation.h"
#include "coordinator/display/terminal.h"
#include "jobs/settings/nearest.h"

#include <string.h>

#define ENDING ".yaml"

static char *find_folder(GError **error) {
    char *folder = installation_find("share/longhaul/jobs/examples", "longhaul-examples", error);
    if (!folder)
        g_prefix_error(error, "the examples are not installed with this program: ");
    return folder;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char **names_in(const char *folder, GError **error) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (!listing)
        return NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *file; (file = g_dir_read_name(listing));)
        if (g_str_has_suffix(file, ENDING))
            g_ptr_array_add(names, g_strndup(file, strlen(file) - strlen(ENDING)));
    if (!names->len) {
        bad_input(error, "%s holds no examples", folder);
        return NULL;
    }
    g_ptr_array_sort(names, by_name);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_steal(names, NULL);
}

char **example_names(GError **error) {
    g_autofree char *folder = find_folder(error);
    return folder ? names_in(folder, error) : NULL;
}

// The first sentence of the comment that opens the file.
static char *purpose(const char *folder, const char *name) {
    g_autofree char *path = g_strconcat(folder, "/", name, ENDING, NULL), *text = NULL;
    g_autoptr(GRegex) sentence = g_regex_new("^# (.*?([.?](?= )|(?=\n)))", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    bool found = g_file_get_contents(path, &text, NULL, NULL) && g_regex_match(sentence, text, 0, &match);
    return found ? g_match_info_fetch(match, 1) : g_strdup("");
}

static bool print_list(const char *folder, char **names, GError **error) {
    g_autoptr(GString) list = g_string_new(NULL);
    int width = 0;
    for (char **name = names; *name; name++)
        width = MAX(width, (int)strlen(*name));
    append_line(list, "In %s:", folder);
    for (char **name = names; *name; name++) {
        g_autofree char *sentence = purpose(folder, *name);
        append_line(list, "  %-*s  %s", width, *name, sentence);
    }
    g_string_append(list, "\nTo run one:\n  longhaul run \"$(longhaul examples smoke)\"\n"
                          "To change one, copy the folder: jobs name their data by relative paths.\n");
    return print_output(list->str, error);
}

bool examples_show(const char *name, GError **error) {
    g_autofree char *folder = find_folder(error);
    g_auto(GStrv) names = folder ? names_in(folder, error) : NULL;
    if (!names)
        return false;
    if (!name)
        return print_list(folder, names, error);
    g_autofree char *stem =
        g_strndup(name, strlen(name) - (g_str_has_suffix(name, ENDING) ? strlen(ENDING) : 0));
    if (!g_strv_contains((const char *const *)names, stem)) {
        g_autofree char *message = unknown_name("example", name, (const char *const *)names);
        return bad_input(error, "%s", message);
    }
    g_autofree char *line = g_strconcat(folder, "/", stem, ENDING "\n", NULL);
    return print_output(line, error);
}
