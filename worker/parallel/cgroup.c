#include "worker/parallel/cgroup.h"

#include <stdbool.h>
#include <string.h>

// A line reads "number:controllers:group", with no controllers in version 2.
static void add_folders(GStrvBuilder *folders, const char *root, const char *controller, const char *line) {
    g_auto(GStrv) fields = g_strsplit(line, ":", 3);
    if (g_strv_length(fields) != 3)
        return;
    g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
    bool unified = !*fields[1];
    if (!unified && !g_strv_contains((const char *const *)controllers, controller))
        return;
    char *group = fields[2];
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        g_autofree char *folder =
            g_build_filename(root, "sys/fs/cgroup", unified ? "" : controller, group, NULL);
        g_strv_builder_add(folders, folder);
    }
}

GStrv cgroup_folders(const char *root, const char *controller) {
    g_autofree char *path = g_build_filename(root, "proc/self/cgroup", NULL), *text = NULL;
    g_auto(GStrv) lines = g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    for (char **line = lines; *line; line++)
        add_folders(folders, root, controller, *line);
    return g_strv_builder_end(folders);
}
