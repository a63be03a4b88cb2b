// The terminal's tables of scores, and a table for each benchmark.
#include "coordinator/display/sheet.h"
#include "coordinator/export/formats.h"
#include "coordinator/report/result_row.h"

#include <math.h>

static void add_timing(Columns *table, const Json *row, bool opens_point) {
    g_autofree char *point = row_point(row), *extent = row_extent(row);
    const Json *interval = json_get(row, "ci95");
    columns_add(table, "%s", opens_point ? point : "");
    columns_add(table, "%s%s", field_text(row, "metric"),
                json_flag(json_get(row, "slow"), false) ? " (slow)" : "");
    columns_add(table, json_get(row, "value") ? "%.5g" : "-", json_number_in(row, "value"));
    columns_add(table, interval ? "%.5g to %.5g" : "-", row_interval(row).low, row_interval(row).high);
    columns_add(table, "%s%s%s", extent, opens_point && json_get(row, "error") ? ": " : "",
                opens_point ? field_text(row, "error") : "");
}

// Returns where the next task's rows start.
static size_t append_benchmark(Sheet sheet, const Json *rows, size_t first) {
    g_autoptr(Columns) table =
        columns_new((const char *const[]){"point", "metric", "value", "95% CI", "of", NULL}, 2);
    const Json *leading = json_at(rows, first);
    size_t end = first;
    for (; end < json_length(rows) && rows_share_task(leading, json_at(rows, end)); end++)
        add_timing(table, json_at(rows, end),
                   json_string_is(json_get(json_at(rows, end), "metric"), field_text(leading, "metric")));
    g_autofree char *title = row_task(leading);
    sheet_title(sheet, "%s", title);
    sheet_table(sheet, table);
    return end;
}

char *export_markdown(const Exported *run) {
    Sheet sheet = {g_string_new(NULL), true};
    const Json *unsupported = json_get(run->results, "unsupported");
    sheet_line(sheet, "Run %s, started %s with longhaul %s.", field_text(run->results, "name"),
               field_text(run->results, "started"),
               field_text(json_get(run->results, "environment"), "version"));
    if (!json_flag(json_get(run->results, "complete"), false))
        sheet_line(sheet, "The run is incomplete. A * marks a partial score: samples failed or did not run.");
    sheet_gap(sheet);
    g_string_append(sheet.text, run->tables);
    for (size_t i = 0; i < json_length(run->rows);)
        i = json_has(json_at(run->rows, i), "benchmark") ? append_benchmark(sheet, run->rows, i) : i + 1;
    for (size_t i = 0; i < json_length(unsupported); i++)
        sheet_line(sheet, "%s: the scenario '%s' was left out, since %s",
                   field_text(json_at(unsupported, i), "task"), field_text(json_at(unsupported, i), "name"),
                   field_text(json_at(unsupported, i), "reason"));
    return g_string_free(sheet.text, false);
}
