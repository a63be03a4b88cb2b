#include "coordinator/report/page.h"

#include "coordinator/report/page_latency.h"
#include "coordinator/report/page_lengths.h"
#include "coordinator/report/page_samples.h"
#include "coordinator/report/page_timeline.h"
#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "coordinator/web/document.h"

#include <string.h>

struct ReportPage {
    Json *latencies, *sections;
    Json *section; // the last of them
    size_t policy_count;
    Excerpts *excerpts;
    Lengths *lengths; // of the section
    Timeline *timeline;
};

ReportPage *report_page_new(void) {
    ReportPage page = {.latencies = json_new_array(),
                       .sections = json_new_array(),
                       .excerpts = excerpts_new(),
                       .timeline = timeline_new()};
    return g_memdup2(&page, sizeof page);
}

void report_page_free(ReportPage *page) {
    json_unref(page->latencies);
    json_unref(page->sections);
    excerpts_free(page->excerpts);
    g_clear_pointer(&page->lengths, lengths_free);
    timeline_free(page->timeline);
    g_free(page);
}

void report_page_begin_section(ReportPage *page, Json *heading) {
    page->section = json_append(page->sections, json_new_object());
    json_set(page->section, "heading", json_ref(heading));
    page->policy_count = json_length(json_get(heading, "policies"));
    page->lengths = lengths_new(heading);
    excerpts_begin_section(page->excerpts, heading);
}

void report_page_add_sample(ReportPage *page, const RecordView *records) {
    excerpts_add(page->excerpts, records);
    lengths_add(page->lengths, records);
    for (size_t policy = 0; policy < page->policy_count; policy++)
        timeline_add(page->timeline, &records[policy]);
}

void report_page_end_section(ReportPage *page) {
    json_set(page->section, "counts", excerpts_counts(page->excerpts));
    json_set(page->section, "lengths", lengths_describe(page->lengths));
    g_clear_pointer(&page->lengths, lengths_free);
}

void report_page_add_round(ReportPage *page, const RecordView *record) {
    timeline_add(page->timeline, record);
}

void report_page_add_series(ReportPage *page, const Json *series, const Json *records) {
    latencies_add(page->latencies, series, records);
}

static char *format_data(ReportPage *page, const char *folder, const Json *header, Json *results) {
    g_autofree char *job_path = g_build_filename(folder, JOB_FILE, NULL);
    g_autoptr(Json) data = json_new_object();
    json_set(data, "run", json_ref(results));
    json_set_from(data, header, "command");
    json_set_from(data, header, "directory");
    json_set(data, "job",
             json_load(job_path, NULL)); // no score depends on it; the page says if it is missing
    json_set(data, "sections", json_ref(page->sections));
    json_set(data, "latencies", json_ref(page->latencies));
    json_set(data, "workers", timeline_workers(page->timeline));
    json_set(data, "progress", timeline_progress(page->timeline));
    g_autofree char *fields = json_format(data);
    GString *text = g_string_new_len(fields, (gssize)strlen(fields) - 1);
    excerpts_append(page->excerpts, g_string_append(text, ",\"samples\":"));
    return g_string_free(g_string_append_c(text, '}'), false);
}

bool report_page_save(ReportPage *page, const char *folder, const Json *header, Json *results,
                      GError **error) {
    const char *name = json_string(json_get(header, "name"));
    g_autofree char *data = format_data(page, folder, header, results);
    g_autofree char *document = web_document("report", name ? name : "longhaul", data);
    return save_text(folder, PAGE_FILE, document, error);
}
