// LongBench's prediction files, in the folders that its eval.py reads.
#include "coordinator/display/terminal.h"
#include "coordinator/export/sample_files.h"
#include "coordinator/report/result_row.h"

#include <string.h>

static Json *prediction_of(const SampleFile *file, const Json *sample, int64_t position) {
    (void)position;
    Json *line = json_new_object();
    json_set(line, "pred", json_ref(json_get(sample, "output")));
    json_set_from(line, sample, "answers");
    json_set(line, "all_classes", json_ref(json_get(json_get(file->row, "longbench"), "all_classes")));
    json_set(line, "length", json_new_int(json_int(json_get(sample, "source_length"), 0)));
    json_set(line, "_id", json_ref(json_get(sample, "id")));
    if (row_is_partial(file->row))
        json_set(line, "partial", json_new_bool(true));
    return line;
}

// A job may run a subset twice, under two labels.
static char *folder_of(const Json *row, OutFolder *out) {
    const char *task = field_text(row, "task"), *subset = strrchr(task, ':');
    g_autofree char *family = g_strndup(task, subset ? (size_t)(subset - task) : strlen(task));
    g_autofree char *variant = row_variant(row);
    g_autofree char *label = g_strjoin("\n", variant, g_str_equal(family, "longbench") ? NULL : family, NULL);
    bool by_length = json_flag(json_get(json_get(row, "longbench"), "e"), false);
    return g_build_filename(by_length ? "pred_e" : "pred", out_folder_name(out, label), NULL);
}

// eval.py cannot show that a score is partial, so a file beside the predictions does.
static void note_partial(Json *notes, const char *folder, const char *subset, const Json *row) {
    g_autofree char *name = g_build_filename(folder, "PARTIAL.txt", NULL), *extent = row_extent(row);
    g_autoptr(GString) text = g_string_new(field_text(notes, name));
    append_line(text, "%s is %s", subset, extent);
    json_set(notes, name, json_new_string(text->str));
}

bool export_longbench(const Exported *run, OutFolder *out, GError **error) {
    g_autoptr(GArray) files = sample_files_new();
    g_autoptr(Json) notes = json_new_object();
    for (size_t i = 0; i < json_length(run->rows); i++) {
        const Json *row = json_at(run->rows, i);
        if (!row_covers_task(row) || !json_get(row, "longbench"))
            continue;
        g_autofree char *folder = folder_of(row, out);
        const char *subset = out_folder_name(out, field_text(json_get(row, "longbench"), "subset"));
        g_array_append_vals(files, &(SampleFile){row, g_strdup_printf("%s/%s.jsonl", folder, subset), NULL},
                            1);
        if (row_is_partial(row))
            note_partial(notes, folder, subset, row);
    }
    if (!files->len)
        return bad_input(error,
                         "%s records no task of the kind longbench, so it has no predictions to export",
                         run->folder);
    for (JsonMember note = json_first(notes); note.key; note = json_next(note))
        if (!out_folder_save(out, note.key, json_string(note.value), error))
            return false;
    return sample_files_write(files, prediction_of, run, out, error);
}
