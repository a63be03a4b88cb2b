#include "coordinator/export/export.h"

#include "coordinator/display/terminal.h"
#include "coordinator/export/formats.h"
#include "coordinator/report/csv.h"
#include "coordinator/report/report.h"
#include "coordinator/store/folder.h"
#include "jobs/settings/nearest.h"

#include <string.h>

typedef struct {
    const char *name;
    char *(*text)(const Exported *run); // either this or the next
    bool (*files)(const Exported *run, OutFolder *out, GError **error);
} Format;

static char *export_csv(const Exported *run) {
    return csv_of_rows(run->rows);
}

static const Format FORMATS[] = {
    {"markdown", export_markdown, NULL},
    {"csv", export_csv, NULL},
    {"lm-eval", NULL, export_lm_eval},
    {"longbench", NULL, export_longbench},
    {"github-benchmark", NULL, export_github_benchmark},
    {"prometheus", export_prometheus, NULL},
    {"junit", export_junit, NULL},
};

const char **export_formats(void) {
    const char **names = g_new0(const char *, G_N_ELEMENTS(FORMATS) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        names[i] = FORMATS[i].name;
    return names;
}

static const Format *find_format(const char *name, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        if (strcmp(FORMATS[i].name, name) == 0)
            return &FORMATS[i];
    g_autofree const char **known = export_formats();
    g_autofree char *message = unknown_name("format", name, known);
    bad_input(error, "%s", message);
    return NULL;
}

static bool write_format(const Format *format, const Exported *run, const char *out, GError **error) {
    if (format->text) {
        g_autofree char *text = format->text(run);
        return print_output(text, error);
    }
    g_autofree char *path =
        out ? g_strdup(out) : g_build_filename(run->folder, "exports", format->name, NULL);
    g_autoptr(OutFolder) files = out_folder_new(path, format->name);
    return format->files(run, files, error) && out_folder_finish(files, error);
}

bool export_run(const char *folder, const char *name, const char *out, GError **error) {
    const Format *format = find_format(name, error);
    if (!format)
        return false;
    if (out && format->text)
        return bad_input(error, "--format %s goes to standard output; in place of --out, use > FILE", name);
    g_autoptr(GString) tables = g_string_new(NULL), remarks = g_string_new(NULL);
    g_autoptr(GError) shortfall = NULL;
    bool complete = report_write_sheet(folder, (Sheet){tables, true}, remarks, &shortfall);
    if (remarks->len) {
        terminal_message("%s", g_strchomp(remarks->str));
        g_autofree char *path = g_build_filename(folder, RESULTS_FILE, NULL);
        g_autoptr(Json) results = json_load(path, error);
        Exported run = {folder, results, json_get(results, "results"), tables->str};
        if (!results || !write_format(format, &run, out, error))
            return false;
    }
    if (!complete)
        g_propagate_error(error, g_steal_pointer(&shortfall));
    return complete;
}
