#include "coordinator/store/files.h"

#include "common/partial.h"
#include "coordinator/store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool cannot_write(const char *path, GError **error) {
    int cause = errno;
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
        run_failure(error, "cannot write %s: %s. Make room, then run the same command to resume", path,
                    g_strerror(cause));
        error_mark_no_room(error ? *error : NULL);
        return false;
    }
    if (cause == EIO || cause == ESTALE)
        return run_failure(error, "cannot write %s: %s", path, g_strerror(cause));
    return bad_input(error, "cannot write %s: %s", path, g_strerror(cause));
}

char *numbered_path(const char *folder, unsigned number, const char *suffix) {
    return g_strdup_printf("%s/%08u%s", folder, MIN(number, MAX_FILE_NUMBER), suffix);
}

static int compare_numbers(const void *a, const void *b) {
    unsigned first = *(const unsigned *)a, second = *(const unsigned *)b;
    return (first > second) - (first < second);
}

GArray *list_numbered(const char *folder, const char *suffix, GError **error) {
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(unsigned));
    if (!g_file_test(folder, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&numbers);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (!listing)
        return NULL;
    for (const char *name; (name = g_dir_read_name(listing));) {
        size_t digits = strspn(name, "0123456789");
        if (digits == 8 && strcmp(name + digits, suffix) == 0) {
            unsigned number = strtoul(name, NULL, 10);
            g_array_append_val(numbers, number);
        }
    }
    g_array_sort(numbers, compare_numbers);
    return g_steal_pointer(&numbers);
}

unsigned last_number(const GArray *numbers) {
    return numbers->len ? g_array_index(numbers, unsigned, numbers->len - 1) : 0;
}

void sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

enum { BLOCK_BYTES = 1 << 20 };

struct AtomicFile {
    char *folder;
    Partial partial;
    int failure; // the errno of the first write that failed
    GString *unwritten;
};

AtomicFile *atomic_file_open(const char *folder, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(AtomicFile) file = g_new(AtomicFile, 1);
    *file = (AtomicFile){.folder = g_strdup(folder), .unwritten = g_string_new(NULL)};
    return partial_open(&file->partial, path) || cannot_write(path, error) ? g_steal_pointer(&file) : NULL;
}

static void write_block(AtomicFile *file) {
    if (!file->failure &&
        !write_all(fileno(file->partial.stream), file->unwritten->str, file->unwritten->len))
        file->failure = errno;
    g_string_truncate(file->unwritten, 0);
}

void atomic_file_add(AtomicFile *file, const char *text, size_t length) {
    if (g_string_append_len(file->unwritten, text, (gssize)length)->len < BLOCK_BYTES)
        return;
    write_block(file);
    // The disk may as well start now, so that the commit has little to wait for.
    sync_file_range(fileno(file->partial.stream), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void atomic_file_add_line(AtomicFile *file, const Json *value) {
    g_autofree char *line = json_format(value);
    atomic_file_add(file, line, strlen(line));
    atomic_file_add(file, "\n", 1);
}

bool atomic_file_commit(AtomicFile *file, GError **error) {
    write_block(file);
    errno = file->failure;
    if (file->failure || !partial_sync(&file->partial))
        return cannot_write(file->partial.path, error);
    if (!lock_verify(file->folder, error))
        return false;
    if (!partial_commit(&file->partial))
        return cannot_write(file->partial.path, error);
    sync_folder(file->folder);
    return true;
}

void atomic_file_free(AtomicFile *file) {
    partial_clear(&file->partial);
    g_string_free(file->unwritten, true);
    g_free(file->folder);
    g_free(file);
}

bool save_text(const char *folder, const char *name, const char *text, GError **error) {
    g_autoptr(AtomicFile) file = atomic_file_open(folder, name, error);
    if (!file)
        return false;
    atomic_file_add(file, text, strlen(text));
    return atomic_file_commit(file, error);
}

bool save_json(const char *folder, const char *name, const Json *value, GError **error) {
    g_autofree char *formatted = json_format_pretty(value);
    g_autofree char *text = g_strconcat(formatted, "\n", NULL);
    return save_text(folder, name, text, error);
}
