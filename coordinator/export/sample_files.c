#include "coordinator/export/sample_files.h"

#include "coordinator/report/result_row.h"
#include "coordinator/store/samples.h"

typedef struct {
    SampleLine line;
    OutFolder *out;
    GHashTable *by_labels; // to a SampleFile
    GHashTable *open;      // an AtomicFile by SampleFile, for the section at hand
    char *section, *id;    // of the last sample
    int64_t position;
} Dealer;

static void dealer_clear(Dealer *dealer) {
    g_hash_table_unref(dealer->by_labels);
    g_hash_table_unref(dealer->open);
    g_free(dealer->section);
    g_free(dealer->id);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dealer, dealer_clear)

static void clear_file(void *file) {
    g_free(((SampleFile *)file)->name);
}

GArray *sample_files_new(void) {
    GArray *files = g_array_new(false, false, sizeof(SampleFile));
    g_array_set_clear_func(files, clear_file);
    return files;
}

static char *labels_of(const Json *row, bool with_policy) {
    return g_strjoin("\n", field_text(row, "model"), field_text(row, "task"), field_text(row, "protocol"),
                     with_policy ? field_text(row, "policy") : NULL, NULL);
}

static bool commit_files(Dealer *dealer, GError **error) {
    g_autoptr(GList) files = g_hash_table_get_values(dealer->open);
    for (GList *file = files; file; file = file->next)
        if (!atomic_file_commit(file->data, error))
            return false;
    g_hash_table_remove_all(dealer->open);
    return true;
}

// Takes `now`.
static bool changed(char **last, char *now) {
    bool differs = g_strcmp0(*last, now) != 0;
    g_free(*last);
    *last = now;
    return differs;
}

static bool deal(Dealer *dealer, const Json *sample, GError **error) {
    dealer->position += changed(&dealer->id, json_format(json_get(sample, "id")));
    if (changed(&dealer->section, labels_of(sample, false))) {
        dealer->position = 0;
        if (!commit_files(dealer, error))
            return false;
    }
    g_autofree char *labels = labels_of(sample, true);
    SampleFile *wanted = g_hash_table_lookup(dealer->by_labels, labels);
    if (!wanted || json_get(sample, "error"))
        return true;
    AtomicFile *file = g_hash_table_lookup(dealer->open, wanted);
    if (!file) {
        if (!(file = out_folder_open(dealer->out, wanted->name, error)))
            return false;
        g_hash_table_insert(dealer->open, wanted, file);
    }
    g_autoptr(Json) line = dealer->line(wanted, sample, dealer->position);
    atomic_file_add_line(file, line);
    return true;
}

bool sample_files_write(const GArray *files, SampleLine line, const Exported *run, OutFolder *out,
                        GError **error) {
    g_auto(Dealer)
        dealer = {.line = line,
                  .out = out,
                  .by_labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                  .open = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)atomic_file_free)};
    for (unsigned i = 0; i < files->len; i++) {
        SampleFile *file = &g_array_index(files, SampleFile, i);
        g_hash_table_insert(dealer.by_labels, labels_of(file->row, true), file);
    }
    g_autoptr(Rows) samples = samples_open(run->folder, error);
    for (RowPlace place; samples;) {
        g_autoptr(Json) sample = NULL;
        if (!rows_next(samples, &sample, &place, error) || (sample && !deal(&dealer, sample, error)))
            return false;
        if (!sample)
            return commit_files(&dealer, error);
    }
    return false;
}
