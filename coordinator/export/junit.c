// JUnit's XML: a suite for each task, and a case for each row.
#include "coordinator/display/terminal.h"
#include "coordinator/export/formats.h"
#include "coordinator/report/result_row.h"

#include <string.h>

typedef struct {
    int tests, failures, errors, skipped;
} Counts;

// XML has no way to write most control characters, nor the last two of the basic plane.
static char *xml_text(const char *text) {
    g_autofree char *shown = terminal_escape(text, strlen(text));
    g_autoptr(GString) allowed = g_string_new(shown);
    g_string_replace(allowed, "\xEF\xBF\xBE", "\\ufffe", 0);
    g_string_replace(allowed, "\xEF\xBF\xBF", "\\uffff", 0);
    return g_markup_escape_text(allowed->str, -1);
}

static void append_around(GString *xml, const char *before, const char *text, const char *after) {
    g_autofree char *escaped = xml_text(text);
    g_string_append_printf(xml, "%s%s%s", before, escaped, after);
}

static void open_group(GString *xml, const char *opening, const char *name, Counts counts) {
    append_around(xml, opening, name, "\"");
    g_string_append_printf(xml, " tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\">\n", counts.tests,
                           counts.failures, counts.errors, counts.skipped);
}

static void open_case(GString *xml, const char *suite, const char *name) {
    append_around(xml, "    <testcase classname=\"", suite, "\"");
    append_around(xml, " name=\"", name, "\">\n");
}

static char *describe(const Json *row) {
    const Json *difference = json_get(row, "vs_full");
    g_autofree char *extent = row_extent(row);
    GString *text = g_string_new(NULL);
    g_string_printf(text, json_get(row, "value") ? "%.6g" : "no value", json_number_in(row, "value"));
    g_string_append_printf(text, " (%s)", extent);
    if (difference)
        g_string_append_printf(text, "; %+.4g against full: %s", json_number_in(difference, "delta"),
                               field_text(difference, "verdict"));
    if (json_flag(json_get(row, "slow"), false))
        g_string_append(text, "; slower than the other workers");
    if (json_get(row, "error"))
        g_string_append_printf(text, "; %s", field_text(row, "error"));
    return g_string_free(text, false);
}

static void append_case(GString *xml, const char *suite, const Json *row, Counts *counts) {
    g_autofree char *point = row_point(row), *text = describe(row);
    g_autofree char *name = g_strdup_printf("%s (%s)", field_text(row, "metric"), point);
    open_case(xml, suite, name);
    counts->tests++;
    if (row_is_partial(row)) {
        counts->errors++;
        append_around(xml, "      <error type=\"partial\" message=\"", text, "\"/>\n");
    } else if (json_string_is(json_get(json_get(row, "vs_full"), "verdict"), "worse") ||
               json_flag(json_get(row, "slow"), false)) {
        counts->failures++;
        append_around(xml, "      <failure type=\"worse\" message=\"", text, "\"/>\n");
    }
    append_around(xml, "      <system-out>", text, "</system-out>\n    </testcase>\n");
}

static void append_suite(GString *xml, const char *name, const GString *cases, Counts counts, Counts *all) {
    open_group(xml, "  <testsuite name=\"", name, counts);
    g_string_append_printf(xml, "%s  </testsuite>\n", cases->str);
    *all = (Counts){all->tests + counts.tests, all->failures + counts.failures, all->errors + counts.errors,
                    all->skipped + counts.skipped};
}

static void append_tasks(GString *xml, const Json *rows, Counts *all) {
    for (size_t next = 0; next < json_length(rows);) {
        const Json *first = json_at(rows, next);
        g_autofree char *name = row_task(first);
        g_autoptr(GString) cases = g_string_new(NULL);
        Counts counts = {0};
        while (next < json_length(rows) && rows_share_task(first, json_at(rows, next)))
            append_case(cases, name, json_at(rows, next++), &counts);
        append_suite(xml, name, cases, counts, all);
    }
}

static void append_unsupported(GString *xml, const Json *scenarios, Counts *all) {
    int count = (int)json_length(scenarios);
    g_autoptr(GString) cases = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        const Json *scenario = json_at(scenarios, i);
        open_case(cases, field_text(scenario, "task"), field_text(scenario, "name"));
        append_around(cases, "      <skipped message=\"", field_text(scenario, "reason"),
                      "\"/>\n    </testcase>\n");
    }
    if (count)
        append_suite(xml, "unsupported", cases, (Counts){.tests = count, .skipped = count}, all);
}

char *export_junit(const Exported *run) {
    g_autoptr(GString) suites = g_string_new(NULL);
    Counts all = {0};
    append_tasks(suites, run->rows, &all);
    append_unsupported(suites, json_get(run->results, "unsupported"), &all);
    GString *xml = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    open_group(xml, "<testsuites name=\"", field_text(run->results, "name"), all);
    g_string_append_printf(xml, "%s</testsuites>\n", suites->str);
    return g_string_free(xml, false);
}
