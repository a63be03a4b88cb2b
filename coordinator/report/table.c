#include "coordinator/report/table.h"

#include "common/byte_size.h"
#include "coordinator/display/terminal.h"
#include "coordinator/report/measure.h"
#include "coordinator/report/result_row.h"

#include <inttypes.h>

enum { EXAMPLE_BYTES = 200 };
static const double NEAR_ZERO = 5;

static double number_of(const Json *fields, const char *name) {
    return json_number(json_get(fields, name), 0);
}

static void add_difference(Columns *table, const Json *row, bool percent) {
    const Json *difference = json_get(row, "vs_full");
    bool tested = difference && number_of(row, "untouched") < number_of(difference, "n");
    if (tested)
        columns_add(table, percent ? "%+.1f %-9s" : "%+.4g %-9s", number_of(difference, "delta"),
                    json_text_in(difference, "verdict", NULL));
    else
        columns_add(table, "%s", difference ? "untouched" : "");
    if (!tested || !json_string_is(json_get(difference, "verdict"), "no change"))
        columns_add(table, "%s", "");
    else if (json_get(difference, "detectable"))
        columns_add(table, percent ? "%.1f" : "%.3g", number_of(difference, "detectable"));
    else
        columns_add(table, "none");
}

static void add_row(Columns *table, const Json *row, bool percent) {
    enum { CELLS_OF_NUMBERS = 9 };
    columns_add(table, "%s", json_text_in(row, "policy", NULL));
    columns_add(table, "%s", json_text_in(row, "protocol", NULL));
    if (!json_get(row, "value")) {
        for (int i = 0; i < CELLS_OF_NUMBERS; i++)
            columns_add(table, i ? "-" : number_of(row, "n") > 0 ? "too large" : "*-");
        return;
    }
    const Json *interval = json_get(row, "ci95");
    g_autofree char *bytes = format_bytes(number_of(row, "kv_bytes"));
    columns_add(table, percent ? "%s%.1f" : "%s%.6g", row_is_partial(row) ? "*" : "",
                number_of(row, "value"));
    columns_add(table,
                !interval ? "-"
                : percent ? "%.1f-%.1f"
                          : "%.4g-%.4g",
                row_interval(row).low, row_interval(row).high);
    columns_add(table, "%.0f", number_of(row, "n"));
    add_difference(table, row, percent);
    columns_add(table, "%.0f%%", 100 * number_of(row, "kept"));
    columns_add(table, "%s", bytes);
    columns_add(table, "%.0f%%", 100 * number_of(row, "empty_share"));
    columns_add(table, "%.0f%%", 100 * number_of(row, "capped_share"));
}

static void append_facts(GString *facts, const Json *object) {
    for (JsonMember fact = json_first(object); fact.key; fact = json_next(fact)) {
        g_autofree char *value = json_spell(fact.value);
        g_string_append_printf(facts, "%s%s %s", facts->len ? ", " : " (", fact.key, value);
    }
}

static char *title_of(const Json *row) {
    g_autoptr(GString) facts = g_string_new(NULL);
    append_facts(facts, json_get(row, "params"));
    append_facts(facts, json_get(row, "settings"));
    if (json_get(row, "limit"))
        g_string_append_printf(facts, "%slimit %.0f", facts->len ? ", " : " (", number_of(row, "limit"));
    return g_strdup_printf("%s on %s%s%s: %s", json_text_in(row, "model", NULL),
                           json_text_in(row, "task", NULL), facts->str, facts->len ? ")" : "",
                           json_text_in(row, "metric", NULL));
}

static void append_title(Sheet sheet, const Json *row) {
    g_autofree char *title = title_of(row);
    sheet_title(sheet, "%s", title);
}

static void append_metric(Sheet sheet, const Json *rows, size_t first, size_t count, bool percent) {
    static const char *const headings[] = {"policy",     "protocol", "score", "95% CI", "n",      "vs full",
                                           "detectable", "kept",     "cache", "empty",  "capped", NULL};
    append_title(sheet, json_at(rows, first));
    g_autoptr(Columns) table = columns_new(headings, 2);
    for (size_t i = 0; i < count; i++)
        add_row(table, json_at(rows, first + i), percent);
    sheet_table(sheet, table);
}

static void append_policy_notes(Sheet sheet, const Json *row) {
    const char *policy = json_text_in(row, "policy", NULL);
    int64_t clamped = json_int(json_get(row, "clamped"), 0),
            fell_back = json_int(json_get(row, "fell_back"), 0);
    if (row_is_partial(row))
        sheet_line(sheet, "  * %s is partial: %.0f scored, %.0f failed, %.0f not run", policy,
                   number_of(row, "n"), number_of(row, "failed"), number_of(row, "missing"));
    if (clamped)
        sheet_line(sheet, "  %s kept more than asked of %" PRId64 " short sample%s (clamped)", policy,
                   clamped, plural(clamped));
    if (number_of(row, "untouched") > 0)
        sheet_line(sheet,
                   "  %s did not affect %.0f of %.0f samples, to the bit, so those say nothing of its loss",
                   policy, number_of(row, "untouched"), number_of(row, "n"));
    if (fell_back)
        sheet_line(sheet, "  %s fell back to another rule on %" PRId64 " sample%s", policy, fell_back,
                   plural(fell_back));
}

static char *excerpt(const Json *value) {
    const char *text = json_string(value);
    return terminal_excerpt(text ? text : "", text ? json_length(value) : 0, EXAMPLE_BYTES);
}

static void append_example(Sheet sheet, const Json *row, const Json *example) {
    const Json *sample = json_get(example, "sample");
    g_autofree char *id = json_format(json_get(sample, "id"));
    g_autofree char *output = excerpt(json_get(json_get(example, "result"), "output"));
    g_autofree char *answer = excerpt(json_at(json_get(sample, "answers"), 0));
    sheet_line(sheet, "  %s scores near zero on %s. Sample %s:", json_text_in(row, "policy", NULL),
               json_text_in(row, "metric", NULL), id);
    sheet_line(sheet, "    output: \"%s\"", output);
    sheet_line(sheet, "    answer: \"%s\"", answer);
}

void table_append_section(Sheet sheet, const Json *heading, const Json *rows, const Json *example) {
    size_t policy_count = json_length(json_get(heading, "policies"));
    size_t baseline = json_int(json_get(heading, "baseline"), 0);
    double best = 0; // a strict metric may well be near zero when another shows that the model is right
    size_t metric_count = json_length(json_get(heading, "metrics"));
    for (size_t block = 0; block * policy_count < json_length(rows); block++) {
        bool percent = heading_metric(heading, block % metric_count).form == METRIC_PERCENT;
        append_metric(sheet, rows, block * policy_count, policy_count, percent);
        // What was retrieved says nothing of the model.
        if (block < metric_count && !g_str_has_prefix(heading_metric(heading, block).name, "retrieval_"))
            best = MAX(best, percent ? number_of(json_at(rows, block * policy_count + baseline), "value")
                                     : NEAR_ZERO);
    }
    int64_t truncated = 0;
    for (size_t i = 0; i < policy_count; i++) {
        append_policy_notes(sheet, json_at(rows, i));
        truncated = MAX(truncated, json_int(json_get(json_at(rows, i), "truncated"), 0));
    }
    if (truncated)
        sheet_line(sheet, "  %" PRId64 " prompt%s truncated", truncated, plural(truncated));
    int64_t contexts = json_int(json_get(json_at(rows, baseline), "contexts"), 0);
    if (contexts)
        sheet_line(sheet, "  the samples share %" PRId64 " context%s, %s", contexts, plural(contexts),
                   contexts > 1 ? "which the intervals and verdicts allow for"
                                : "so the intervals speak of that one alone");
    if (example && best < NEAR_ZERO)
        append_example(sheet, json_at(rows, baseline), example);
}

static void append_effective_length(Sheet sheet, const Json *row) {
    double length = number_of(row, "value");
    g_autofree char *found =
        length > 0 ? g_strdup_printf("%.0f tokens%s", length,
                                     length < number_of(row, "longest_tested") ? "" : " or more")
                   : g_strdup("below every length tested");
    sheet_line(sheet, "  %s, %s: %s%s", json_text_in(row, "policy", NULL),
               json_text_in(row, "protocol", NULL), found, row_is_partial(row) ? " (partial)" : "");
}

void table_append_averages(Sheet sheet, const Json *rows) {
    for (size_t first = 0, end = 0; first < json_length(rows); first = end) {
        g_autofree char *title = title_of(json_at(rows, first));
        for (end = first + 1; end < json_length(rows); end++) {
            g_autofree char *next = title_of(json_at(rows, end));
            if (!g_str_equal(title, next))
                break;
        }
        if (json_string_is(json_get(json_at(rows, first), "metric"), "average")) {
            append_metric(sheet, rows, first, end - first, true);
            continue;
        }
        append_title(sheet, json_at(rows, first));
        for (size_t i = first; i < end; i++)
            append_effective_length(sheet, json_at(rows, i));
    }
}
