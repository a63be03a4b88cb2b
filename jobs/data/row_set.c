#include "jobs/data/row_set.h"

#include "jobs/settings/document.h"

#include <string.h>
#include <xxhash.h>

struct RowSet {
    Rows *rows;
    GArray *places; // of RowPlace
};

// `ids` maps the hash of an id to its row's number from 1. Among a million ids, the odds that two hashes
// meet are 3 in 100 million.
static bool add_id(const RowSet *set, GHashTable *ids, const char *id, GError **error) {
    gpointer hash = GSIZE_TO_POINTER(XXH3_64bits(id, strlen(id)));
    guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(ids, hash));
    if (!earlier)
        return g_hash_table_insert(ids, hash, GUINT_TO_POINTER(set->places->len + 1));
    g_autofree char *shown = printable(id);
    if (rows_are_array(set->rows))
        return bad_input(error, "duplicate id '%s', first used in row %u", shown, earlier);
    return bad_input(error, "duplicate id '%s', first used on line %zu", shown,
                     g_array_index(set->places, RowPlace, earlier - 1).line);
}

static bool blame(const RowSet *set, RowPlace place, GError **error) {
    // An array is often all on one line.
    if (rows_are_array(set->rows))
        g_prefix_error(error, "row %u: ", set->places->len + 1);
    g_prefix_error(error, "%s:%zu: ", rows_name(set->rows), place.line);
    return false;
}

static bool index_rows(RowSet *set, guint limit, RowCheck check, const void *context, GError **error) {
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    while (set->places->len < limit) {
        RowPlace place;
        g_autoptr(Json) row = NULL;
        g_autofree char *id = NULL;
        if (!rows_next(set->rows, &row, &place, error))
            return false;
        if (!row)
            break;
        if ((check && !check(context, row, set->places->len, &id, error)) ||
            (id && !add_id(set, ids, id, error)))
            return blame(set, place, error);
        g_array_append_val(set->places, place);
    }
    return set->places->len > 0 || bad_input(error, "%s has no rows", rows_name(set->rows));
}

RowSet *row_set_open(const char *location, const char *member, int limit, RowCheck check, const void *context,
                     GError **error) {
    g_autoptr(RowSet) set = g_new(RowSet, 1);
    *set = (RowSet){rows_open(location, member, error), g_array_new(FALSE, FALSE, sizeof(RowPlace))};
    return set->rows && index_rows(set, limit ? limit : G_MAXINT, check, context, error)
               ? g_steal_pointer(&set)
               : NULL;
}

void row_set_free(RowSet *set) {
    if (!set)
        return;
    rows_close(set->rows);
    g_array_unref(set->places);
    g_free(set);
}

size_t row_set_count(const RowSet *set) {
    return set->places->len;
}

void row_set_digest(const RowSet *set, Digest *digest) {
    digest_bytes(digest, set->places->data, set->places->len * sizeof(RowPlace));
}

Json *row_set_read(const RowSet *set, size_t index, GError **error) {
    return rows_read(set->rows, g_array_index(set->places, RowPlace, index), error);
}
