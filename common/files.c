#include "common/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool write_all(int descriptor, const char *bytes, size_t length) {
    for (size_t written = 0; written < length;) {
        ssize_t count = write(descriptor, bytes + written, length - written);
        if (count < 0 && errno != EINTR)
            return false;
        written += MAX(count, 0);
    }
    return true;
}

bool cannot_read(const char *path, GError **error) {
    return bad_input(error, "cannot read %s: %s", path, g_strerror(errno));
}

bool same_file(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool lock_or_wait(int descriptor, const char *doing) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return false;
    fprintf(stderr, "Waiting for another process that is %s\n", doing);
    return flock(descriptor, LOCK_EX) == 0;
}

char *expand_path(const char *path, const char *folder) {
    return g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 2, NULL)
                                        : g_canonicalize_filename(path, folder);
}

size_t bom_length(const char *head, size_t length) {
    return length >= 3 && memcmp(head, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

int ascending_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool is_safe_relative_path(const char *path) {
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part; part++)
        if (!**part || strcmp(*part, ".") == 0 || strcmp(*part, "..") == 0)
            return false;
    for (const char *c = path; *c; c++)
        if (g_ascii_iscntrl(*c))
            return false;
    return *path != '\0';
}
