#include "coordinator/store/samples.h"

#include "common/json_slice.h"
#include "coordinator/store/folder.h"

// Copies the line from `*done` to the end of the list, and moves `*done` there.
static void quote_list(GString *copy, const char **done, JsonSlice list, bool with_numbers) {
    if (!list.length || *list.text != '[' || list.text < *done)
        return;
    g_string_append_c(g_string_append_len(copy, *done, list.text - *done), '"');
    JsonSlice numbers = slice_inside(list);
    for (size_t i = 0; with_numbers && i < numbers.length; i++)
        if (!g_ascii_isspace(numbers.text[i]))
            g_string_append_c(copy, numbers.text[i]);
    g_string_append_c(copy, '"');
    *done = list.text + list.length;
}

static Json *parse_sample(const char *text, size_t length, const char *name, size_t line, GError **error) {
    JsonSlice ids = {0}, logprobs = {0};
    slice_pick((JsonSlice){text, length},
               (SliceField[]){{"output_ids", &ids}, {"output_logprobs", &logprobs}}, 2);
    g_autoptr(GString) copy = g_string_sized_new(length);
    const char *done = text;
    quote_list(copy, &done, ids, true);
    quote_list(copy, &done, logprobs, false);
    g_string_append_len(copy, done, text + length - done);
    Json *sample = json_parse(copy->str, copy->len, name, line, NULL);
    return sample ? sample : json_parse(text, length, name, line, error); // for the place of the error
}

Rows *samples_open(const char *run_folder, GError **error) {
    g_autofree char *path = g_build_filename(run_folder, SAMPLES_FILE, NULL);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    Rows *rows = rows_open(absolute, NULL, error);
    if (rows)
        rows_parse_with(rows, parse_sample);
    return rows;
}
