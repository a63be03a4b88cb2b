#include "common/installation.h"

#include <stdlib.h>

char *installation_find(const char *in_prefix, const char *in_build, GError **error) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    if (!program)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(program), *prefix = g_path_get_dirname(folder);
    g_autofree char *built = g_build_filename(folder, in_build, NULL);
    g_autofree char *installed = g_build_filename(prefix, in_prefix, NULL);
    char *path = realpath(built, NULL);
    if (!path && !(path = realpath(installed, NULL)))
        bad_input(error, "there is no %s or %s", installed, built);
    return path;
}
