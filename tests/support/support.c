#include "tests/support/support.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *scratch_folder;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch_folder(void) {
    nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_free(scratch_folder);
}

char *scratch_path(const char *name) {
    if (!scratch_folder) {
        scratch_folder = g_dir_make_tmp("longhaul-test-XXXXXX", NULL);
        assert_non_null(scratch_folder);
        atexit(remove_scratch_folder);
    }
    return g_build_filename(scratch_folder, name, NULL);
}

char *scratch_file(const char *name, const char *text) {
    char *path = scratch_path(name);
    g_autofree char *parent = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(parent, 0700), 0);
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
    return path;
}

char *test_data_path(const char *name) {
    const char *folder = g_getenv("LONGHAUL_TEST_DATA");
    if (!folder || !*folder) {
        print_message("skipped: LONGHAUL_TEST_DATA is not set\n");
        skip();
    }
    return g_build_filename(folder, name, NULL);
}

void assert_no_error(const GError *error) {
    if (error)
        fail_msg("unexpected error: %s", error->message);
}

void assert_contains(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("expected \"%s\" in: %s", part, text ? text : "(nothing)");
}

void assert_error_contains(GError **error, const char *part) {
    assert_contains(*error ? (*error)->message : NULL, part);
    g_clear_error(error);
}

void assert_json(const Json *value, const char *expected) {
    g_autofree char *text = json_format(value);
    assert_string_equal(text, expected);
}

double random_normal(GRand *random) {
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * M_PI * g_rand_double(random));
}
