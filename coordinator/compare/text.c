#include "coordinator/compare/text.h"

#include "coordinator/compare/comparison.h"
#include "coordinator/display/sheet.h"
#include "coordinator/display/terminal.h"
#include "coordinator/report/result_row.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FLIPS_SHOWN = 3, FLIPS_IN_MARKDOWN = 10, VALUE_BYTES = 100, OUTPUT_BYTES = 40 };

static int64_t count_at(const Json *row, const char *key) {
    return json_int(json_get(row, key), 0);
}

static char *excerpt(const Json *value, size_t most) {
    if (json_string(value))
        return terminal_excerpt(json_string(value), json_length(value), most);
    g_autofree char *text = json_format(value);
    return terminal_excerpt(text, strlen(text), most);
}

static void append_word(GString *words, const char *before, const Json *value) {
    if (!value)
        return;
    g_autofree char *text = json_spell(value);
    g_string_append_printf(words, "%s%s%s", words->len ? " " : "", before, text);
}

static void append_param(GString *words, JsonMember param) {
    g_autofree char *before = g_strconcat(param.key, "=", NULL);
    append_word(words, before, param.value);
}

static GString *title_of(const Json *row) {
    GString *title = g_string_new(NULL);
    append_word(title, "", json_get(row, "model"));
    append_word(title, title->len ? "on " : "", json_get(row, "task"));
    g_string_append_printf(title, ": %s", json_text_in(row, "metric", ""));
    return title;
}

// {title: [rows]}, in order of appearance.
static void add_to_tables(Json *tables, const Json *rows) {
    for (size_t i = 0; i < json_length(rows); i++) {
        g_autoptr(GString) title = title_of(json_at(rows, i));
        json_append(json_child(tables, title->str, json_new_array), json_ref(json_at(rows, i)));
    }
}

static void append_head(Sheet sheet, const Json *report) {
    for (Side side = RUN_A; side < SIDES; side++) {
        const Json *run = json_get(report, side == RUN_A ? "a" : "b");
        sheet_line(sheet, "%s: %s, started %s", side_name(side), json_text_in(run, "folder", ""),
                   json_text_in(run, "started", ""));
    }
    const Json *differences = json_get(report, "differences"), *notes = json_get(report, "notes");
    sheet_line(sheet, json_length(differences)
                          ? "Differences, from A to B:"
                          : "No recorded difference in hardware, build, model or settings.");
    for (size_t i = 0; i < json_length(differences); i++) {
        const Json *difference = json_at(differences, i);
        g_autofree char *a = excerpt(json_get(difference, "a"), VALUE_BYTES);
        g_autofree char *b = excerpt(json_get(difference, "b"), VALUE_BYTES);
        sheet_line(sheet, "  %-8s  %s: %s -> %s", json_text_in(difference, "kind", ""),
                   json_text_in(difference, "what", ""), a, b);
    }
    for (size_t i = 0; i < json_length(notes); i++)
        sheet_line(sheet, "%s", json_string(json_at(notes, i)));
}

static bool is_shared(const Json *table, JsonMember param) {
    for (size_t i = 0; i < json_length(table); i++) {
        const Json *row = json_at(table, i);
        if (!json_has(row, "points") &&
            !json_equal(json_get(json_get(row, "params"), param.key), param.value))
            return false;
    }
    return true;
}

// Leaves out the params in `shared`, which may be NULL.
static GString *name_of(const Json *row, const Json *shared) {
    GString *name = g_string_new(json_has(row, "points") ? "geometric mean" : NULL);
    append_word(name, "", json_get(row, "policy"));
    append_word(name, "", json_get(row, "protocol"));
    for (JsonMember param = json_first(json_get(row, "params")); param.key; param = json_next(param))
        if (!json_get(shared, param.key))
            append_param(name, param);
    append_word(name, "on ", json_get(row, "device"));
    for (size_t i = 0; i < json_length(json_get(row, "hosts")); i++)
        append_word(name, i ? "" : "at ", json_at(json_get(row, "hosts"), i));
    return name;
}

static void add_figures(Columns *columns, const Json *row) {
    const Json *interval = json_get(row, "interval");
    double low = json_number(json_at(interval, 0), NAN), high = json_number(json_at(interval, 1), NAN);
    bool timing = json_has(row, "ratio");
    columns_add(columns, "%.5g", json_number_in(row, "a"));
    columns_add(columns, "%.5g", json_number_in(row, "b"));
    columns_add(columns, timing ? "%.3f" : "%+.4g", json_number_in(row, timing ? "ratio" : "delta"));
    if (timing && high >= 1e4) // two noisy rounds can give hundreds of digits
        columns_add(columns, "%.3f to %.1e", low, high);
    else if (interval)
        columns_add(columns, timing ? "%.3f to %.3f" : "%+.4g to %+.4g", low, high);
    else
        columns_add(columns, "-");
}

static void add_row(Columns *columns, const Json *row, const Json *shared) {
    g_autoptr(GString) name = name_of(row, shared);
    const char *partial = row_is_partial(row) ? "*" : "";
    columns_add(columns, "%s", name->len ? name->str : "-");
    add_figures(columns, row);
    if (json_has(row, "rounds_a"))
        columns_add(columns, "%" PRId64 ", %" PRId64 "%s", count_at(row, "rounds_a"),
                    count_at(row, "rounds_b"), partial);
    else if (json_has(row, "n"))
        columns_add(columns, "%" PRId64 "%s", count_at(row, "n"), partial);
    else
        columns_add(columns, "-");
    columns_add(columns, "%s",
                json_get(row, "verdict") ? json_text_in(row, "verdict", "") : "too few to tell");
}

static void append_flips(Sheet sheet, const char *name, const Json *flips) {
    size_t lost = 0, shown = sheet.markdown ? FLIPS_IN_MARKDOWN : FLIPS_SHOWN;
    for (size_t i = 0; i < json_length(flips); i++)
        lost += json_number_in(json_at(flips, i), "b") < json_number_in(json_at(flips, i), "a");
    sheet_line(sheet, "  %s: %zu down and %zu up%s", name, lost, json_length(flips) - lost,
               json_length(flips) > shown ? "; --json lists them all" : "");
    for (size_t i = 0; i < MIN(json_length(flips), shown); i++) {
        const Json *flip = json_at(flips, i);
        g_autofree char *id = excerpt(json_get(flip, "id"), OUTPUT_BYTES);
        g_autofree char *a = excerpt(json_get(flip, "output_a"), OUTPUT_BYTES);
        g_autofree char *b = excerpt(json_get(flip, "output_b"), OUTPUT_BYTES);
        sheet_line(sheet, "    sample %s: %.4g -> %.4g, \"%s\" -> \"%s\"", id, json_number_in(flip, "a"),
                   json_number_in(flip, "b"), a, b);
    }
}

static void append_sample_notes(Sheet sheet, const Json *row) {
    g_autoptr(GString) name = name_of(row, NULL);
    if (count_at(row, "other_prompts") || count_at(row, "other_samples"))
        sheet_line(sheet,
                   "  %s: the inputs changed (other prompts: %" PRId64
                   "; other samples under the same id: %" PRId64 ")",
                   name->str, count_at(row, "other_prompts"), count_at(row, "other_samples"));
    else if (json_flag(json_get(row, "inputs_changed"), false))
        sheet_line(sheet, "  %s: the inputs changed (see the differences above)", name->str);
    if (count_at(row, "unpaired_a") || count_at(row, "unpaired_b"))
        sheet_line(sheet,
                   "  %s: left out for want of a pair: %" PRId64 " of A's and %" PRId64 " of B's samples",
                   name->str, count_at(row, "unpaired_a"), count_at(row, "unpaired_b"));
    const Json *interval = json_get(row, "interval");
    if (json_get(row, "flips") &&
        json_number(json_at(interval, 1), 0) - json_number(json_at(interval, 0), 0) >= 200)
        sheet_line(sheet, "  %s: too few samples for any change to show", name->str);
    if (json_length(json_get(row, "flips")))
        append_flips(sheet, name->str, json_get(row, "flips"));
}

static void append_table(Sheet sheet, const char *title, const Json *table) {
    static const char *const of_timings[] = {"point",    "A",      "B",       "B / A",
                                             "interval", "rounds", "verdict", NULL};
    static const char *const of_scores[] = {"policy", "A", "B", "B - A", "interval", "n", "verdict", NULL};
    const Json *first = json_at(table, 0);
    g_autoptr(Json) shared = json_new_object();
    g_autoptr(GString) settings = g_string_new(NULL);
    for (JsonMember param = json_first(json_get(first, "params")); param.key; param = json_next(param)) {
        if (!is_shared(table, param))
            continue;
        json_set(shared, param.key, json_ref(param.value));
        append_param(settings, param);
    }
    sheet_title(sheet, settings->len ? "%s (%s)" : "%s%s", title, settings->str);
    g_autoptr(Columns) columns = columns_new(json_has(first, "ratio") ? of_timings : of_scores, 1);
    for (size_t i = 0; i < json_length(table); i++)
        add_row(columns, json_at(table, i), shared);
    sheet_table(sheet, columns);
    for (size_t i = 0; i < json_length(table); i++)
        append_sample_notes(sheet, json_at(table, i));
}

static void append_left_out(Sheet sheet, const Json *rows) {
    if (json_length(rows))
        sheet_title(sheet, "Not compared:");
    for (size_t i = 0; i < json_length(rows); i++) {
        g_autoptr(GString) title = title_of(json_at(rows, i)), name = name_of(json_at(rows, i), NULL);
        sheet_line(sheet, "  %s (%s): %s", title->str, name->str,
                   json_text_in(json_at(rows, i), "reason", ""));
    }
}

static void append_totals(Sheet sheet, const Json *report) {
    int64_t tests = count_at(report, "tests"), better = count_at(report, "better"),
            worse = count_at(report, "worse");
    if (!tests)
        return;
    sheet_gap(sheet);
    sheet_line(sheet,
               "%" PRId64 " worse, %" PRId64 " better, %" PRId64
               " no change. The intervals hold together at %g%%; changes under %g%% do not count.",
               worse, better, tests - worse - better, 100 * (1 - FALSE_ALARMS),
               json_number_in(report, "threshold_percent"));
}

// A pull request's reader starts at the top, and a terminal's at the bottom.
static void append_answer(Sheet sheet, const Json *report, const Json *tables) {
    sheet_title(sheet, "B against A: %s",
                json_get(report, "verdict") ? json_text_in(report, "verdict", "") : "nothing can be judged");
    append_totals(sheet, report);
    for (JsonMember table = json_first(tables); table.key; table = json_next(table)) {
        for (size_t i = 0; i < json_length(table.value); i++) {
            const Json *row = json_at(table.value, i);
            g_autoptr(GString) name = name_of(row, NULL);
            if (json_string_is(json_get(row, "verdict"), "worse"))
                sheet_line(sheet, "  worse: %s (%s), from %.5g to %.5g", table.key, name->str,
                           json_number_in(row, "a"), json_number_in(row, "b"));
        }
    }
}

static char *describe(const Json *report, bool markdown) {
    Sheet sheet = {g_string_new(NULL), markdown};
    g_autoptr(Json) tables = json_new_object();
    add_to_tables(tables, json_get(report, "results"));
    add_to_tables(tables, json_get(report, "geometric_means"));
    add_to_tables(tables, json_get(report, "pooled"));
    if (markdown)
        append_answer(sheet, report, tables);
    append_head(sheet, report);
    for (JsonMember table = json_first(tables); table.key; table = json_next(table))
        append_table(sheet, table.key, table.value);
    append_left_out(sheet, json_get(report, "not_compared"));
    if (!markdown)
        append_totals(sheet, report);
    return g_string_free(sheet.text, false);
}

char *comparison_text(const Json *report) {
    return describe(report, false);
}

char *comparison_markdown(const Json *report) {
    return describe(report, true);
}
