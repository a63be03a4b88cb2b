// github-action-benchmark's custom JSON, in which a whole file has one direction.
#include "coordinator/export/formats.h"
#include "coordinator/report/result_row.h"

#include <math.h>

static Json *describe(const Json *row) {
    g_autofree char *task = row_task(row), *point = row_point(row), *extent = row_extent(row);
    g_autofree char *name = g_strdup_printf("%s: %s (%s)", task, field_text(row, "metric"), point);
    const Json *interval = json_get(row, "ci95");
    g_autofree char *range = g_strdup_printf("%.6g to %.6g", row_interval(row).low, row_interval(row).high);
    Json *entry = json_new_object();
    json_set(entry, "name", json_new_string(name));
    json_set(entry, "unit", json_ref(json_get(row, "metric")));
    json_set_from(entry, row, "value");
    if (interval)
        json_set(entry, "range", json_new_string(range));
    json_set(entry, "extra", json_new_string(extent));
    return entry;
}

// The action refuses an empty list.
static bool save_direction(const Json *rows, bool lower, const char *name, OutFolder *out, GError **error) {
    g_autoptr(Json) entries = json_new_array();
    for (size_t i = 0; i < json_length(rows); i++)
        if (json_get(json_at(rows, i), "value") && row_prefers_lower(json_at(rows, i)) == lower)
            json_append(entries, describe(json_at(rows, i)));
    return !json_length(entries) || out_folder_save_json(out, name, entries, error);
}

bool export_github_benchmark(const Exported *run, OutFolder *out, GError **error) {
    return save_direction(run->rows, false, "customBiggerIsBetter.json", out, error) &&
           save_direction(run->rows, true, "customSmallerIsBetter.json", out, error);
}
