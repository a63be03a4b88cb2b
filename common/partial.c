#include "common/partial.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#define RANDOM_PART "XXXXXX"

static char *temporary_prefix(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return g_strdup_printf(".%s.part-", name);
}

bool partial_open(Partial *file, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *prefix = temporary_prefix(path);
    *file = (Partial){NULL, g_strdup(path), g_strconcat(folder, "/", prefix, RANDOM_PART, NULL)};
    int descriptor = g_mkstemp_full(file->temporary, O_RDWR | O_CLOEXEC, 0666);
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
    return file->stream != NULL;
}

bool partial_sync(Partial *file) {
    return fflush(file->stream) == 0 && !ferror(file->stream) && fdatasync(fileno(file->stream)) == 0;
}

bool partial_commit(Partial *file) {
    if (rename(file->temporary, file->path) != 0)
        return false;
    g_clear_pointer(&file->temporary, g_free);
    return true;
}

void partial_clear(Partial *file) {
    if (file->stream && file->temporary)
        unlink(file->temporary);
    g_clear_pointer(&file->stream, fclose);
    g_free(file->temporary);
    g_free(file->path);
}

void partial_sweep(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *prefix = temporary_prefix(path);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *found; listing && (found = g_dir_read_name(listing));) {
        g_autofree char *leftover = g_build_filename(folder, found, NULL);
        if (g_str_has_prefix(found, prefix) && strlen(found) == strlen(prefix) + strlen(RANDOM_PART))
            unlink(leftover);
    }
}
