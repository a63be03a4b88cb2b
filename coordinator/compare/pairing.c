#include "coordinator/compare/pairing.h"

#include "common/digest.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/samples.h"

#include <stdlib.h>

typedef struct {
    Digest key;
    RowPlace place;
} Line;

static Digest key_of(const Comparison *comparison, const Json *line) {
    static const char *const labels[] = {"model", "task", "protocol", "policy", "id", NULL};
    g_autofree char *text = comparison_key(comparison, line, labels);
    Digest key = {0};
    digest_text(&key, text);
    return key;
}

static int by_key(const void *a, const void *b) {
    return digest_compare(((const Line *)a)->key, ((const Line *)b)->key);
}

static Rows *open_samples(const ComparedRun *run, GError **error) {
    g_autofree char *path = g_build_filename(run->folder, SAMPLES_FILE, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return samples_open(run->folder, error);
    bad_input(error, "%s is missing, and scores are compared sample by sample. `longhaul report` rebuilds it",
              path);
    return NULL;
}

static bool index_lines(const Comparison *comparison, Rows *rows, GArray *lines, GError **error) {
    for (;;) {
        g_autoptr(Json) row = NULL;
        Line line;
        if (!rows_next(rows, &row, &line.place, error))
            return false;
        if (!row)
            break;
        line.key = key_of(comparison, row);
        g_array_append_val(lines, line);
    }
    g_array_sort(lines, by_key);
    return true;
}

bool pair_samples(const Comparison *comparison, PairHandler handle, void *context, GError **error) {
    g_autoptr(Rows) rows_a = open_samples(&comparison->runs[RUN_A], error);
    g_autoptr(Rows) rows_b = rows_a ? open_samples(&comparison->runs[RUN_B], error) : NULL;
    g_autoptr(GArray) lines_a = g_array_new(false, false, sizeof(Line));
    if (!rows_b || !index_lines(comparison, rows_a, lines_a, error))
        return false;
    for (;;) {
        g_autoptr(Json) b = NULL;
        RowPlace place;
        if (!rows_next(rows_b, &b, &place, error))
            return false;
        if (!b)
            return true;
        unsigned found;
        if (!g_array_binary_search(lines_a, &(Line){.key = key_of(comparison, b)}, by_key, &found))
            continue;
        g_autoptr(Json) a = rows_read(rows_a, g_array_index(lines_a, Line, found).place, error);
        if (!a)
            return false;
        if (!handle(context, a, b, error)) {
            g_prefix_error(error, "%s:%zu: ", rows_name(rows_b), place.line);
            return false;
        }
    }
}
