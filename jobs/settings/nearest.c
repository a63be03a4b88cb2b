#include "jobs/settings/nearest.h"

#include "jobs/settings/document.h"

#include <string.h>

enum { COMPARED = 40 };

// Edits between the first COMPARED bytes, ignoring case. Swapping two neighbours is one edit.
static int edit_distance(const char *a, const char *b) {
    int rows = (int)strnlen(a, COMPARED), columns = (int)strnlen(b, COMPARED);
    int edits[COMPARED + 1][COMPARED + 1] = {0};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            int best = edits[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
            best = MIN(best, MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[rows][columns];
}

// Relative to the longer name, so that short names are not near to everything.
static double remoteness(const char *name, const char *known) {
    size_t longer = MAX(strnlen(name, COMPARED), strlen(known));
    return edit_distance(name, known) / (double)longer;
}

// A slip of the fingers, the known name with more after it, or a short form such as fp16.
static bool is_close(const char *name, const char *known) {
    int length = (int)strnlen(name, COMPARED), left_out = (int)strlen(known) - length;
    bool shortened = *name == *known && left_out > 0 && edit_distance(name, known) - left_out <= length / 4;
    return remoteness(name, known) <= 0.4 || g_str_has_prefix(name, known) || shortened;
}

static char *hint(const char *name, const char *const *known) {
    if (g_str_equal(name, "compression_ratio") && g_strv_contains(known, "keep"))
        return g_strdup("use 'keep': kvpress's compression_ratio is 1 - keep");
    if (g_ascii_strcasecmp(name, "gpu") == 0 && g_strv_contains(known, "cuda")) // one letter from "cpu"
        return g_strdup("did you mean 'cuda'?");
    const char *nearest = known[0];
    for (const char *const *other = known + 1; *other; other++)
        if (remoteness(name, *other) < remoteness(name, nearest))
            nearest = *other;
    return g_strdup_printf(is_close(name, nearest) ? "did you mean '%s'?" : "the nearest is '%s'", nearest);
}

char *unknown_name(const char *what, const char *name, const char *const *known) {
    g_autofree char *shown = printable(name), *advice = hint(name, known);
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    return g_strdup_printf("unknown %s '%s'; %s (known: %s)", what, shown, advice, all);
}
