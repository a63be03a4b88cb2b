#include "coordinator/report/timing_table.h"

#include "common/byte_size.h"
#include "coordinator/display/columns.h"
#include "coordinator/display/terminal.h"
#include "coordinator/report/gpu_readings.h"
#include "coordinator/report/result_row.h"
#include "coordinator/report/timing_rows.h"

#include <math.h>
#include <string.h>

enum { BUILD_DIGITS = 12 };

// The summaries of one task and model.
typedef struct {
    const Json *summaries;
    size_t first, end;
} Block;

static const Json *first_row(Block block, size_t index) {
    return json_first(json_at(block.summaries, index)).value;
}

// Lists are joined by commas.
static char *spell(const Json *value) {
    if (json_kind(value) != JSON_ARRAY)
        return value ? json_spell(value) : g_strdup("-");
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_length(value); i++) {
        g_autofree char *item = spell(json_at(value, i));
        g_string_append_printf(text, "%s%s", i ? ", " : "", item);
    }
    return g_string_free(text, false);
}

// All that tells one line of a table from another.
static Json *labels_of(const Json *row) {
    Json *labels = json_new_object();
    json_set_all(labels, json_get(row, "params"));
    json_set_from(labels, row, "policy");
    json_set_from(labels, row, "worker");
    json_set(labels, "hosts", json_get(row, "worker") ? json_ref(json_get(row, "hosts")) : NULL);
    json_set_from(labels, row, "device");
    json_set_from(labels, row, "limit");
    return labels;
}

// Labels that vary become columns, and are returned as a set. The rest go in the title.
static Json *append_title(GString *text, Block block) {
    const Json *row = first_row(block, block.first);
    g_autoptr(Json) shared = labels_of(row);
    for (size_t i = block.first + 1; i < block.end; i++) // some points have params that others lack
        for (JsonMember param = json_first(json_get(first_row(block, i), "params")); param.key;
             param = json_next(param))
            if (!json_has(shared, param.key))
                json_set(shared, param.key, NULL);
    Json *varying = json_new_object();
    g_autoptr(GString) facts = g_string_new(NULL);
    for (JsonMember label = json_first(shared); label.key; label = json_next(label)) {
        for (size_t i = block.first + 1; i < block.end && !json_has(varying, label.key); i++) {
            g_autoptr(Json) labels = labels_of(first_row(block, i));
            if (!same_field(shared, labels, label.key))
                json_set(varying, label.key, NULL);
        }
        g_autofree char *value = spell(label.value);
        if (label.value && !json_has(varying, label.key) && strcmp(label.key, "device") != 0)
            g_string_append_printf(facts, "%s%s %s", facts->len ? ", " : " (", label.key, value);
    }
    bool has_model = json_get(row, "model") != NULL;
    g_string_append(text, text->len ? "\n" : "");
    append_line(text, "%s%s%s%s%s", has_model ? json_text_in(row, "model", "-") : "", has_model ? " on " : "",
                json_text_in(row, "task", "-"), facts->str, facts->len ? ")" : "");
    return varying;
}

// Three digits or more, and never an exponent for the sizes that timings have.
static char *figure(double value) {
    if (!isfinite(value))
        return g_strdup("-");
    int decimals = value > 0 ? 2 - (int)floor(log10(value)) : 0;
    return g_strdup_printf("%.*f", CLAMP(decimals, 0, 9), value);
}

static void add_figure(Columns *table, const char *mark, double value) {
    g_autofree char *text = figure(value);
    columns_add(table, "%s%s", mark, text);
}

static void add_value(Columns *table, const Json *summary, const char *metric) {
    add_figure(table, "", json_number_in(json_get(summary, metric), "value"));
}

static void add_time(Columns *table, const Json *row) {
    const Json *interval = json_get(row, "ci95");
    g_autofree char *low = figure(row_interval(row).low);
    g_autofree char *high = figure(row_interval(row).high);
    add_figure(table, row_is_partial(row) ? "*" : "", json_number_in(row, "value"));
    columns_add(table, "%s%s%s", low, interval ? "-" : "", interval ? high : "");
    add_figure(table, "", json_number_in(row, "median"));
    add_figure(table, "", json_number_in(row, "p95"));
    columns_add(table, "%.0f", json_number_in(row, "n"));
}

static void add_attention(Columns *table, const Json *summary, const Json *row) {
    add_value(table, summary, "tflops");
    add_value(table, summary, "gb_per_s");
    columns_add(table, json_get(row, "bound") ? "%.0f%% %s" : "-", 100 * json_number_in(row, "ceiling_share"),
                json_text_in(row, "bound", "-"));
    columns_add(table, json_get(row, "value") ? "%.1e" : "-",
                json_number_in(json_get(summary, "max_error"), "value"));
}

static void add_generation(Columns *table, const Json *summary, const Json *row) {
    bool first = json_string_is(json_get(row, "metric"), "ttft_s");
    bool whole = json_string_is(json_get(row, "metric"), "e2e_s");
    add_value(table, summary,
              whole   ? "tokens_per_s"
              : first ? "prefill_tokens_per_s"
                      : "decode_tokens_per_s");
    g_autofree char *peak =
        format_bytes(json_number(json_get(json_get(summary, "peak_memory_bytes"), "value"), 0));
    columns_add(table, "%s", whole && json_get(row, "value") ? peak : "");
}

static void add_collective(Columns *table, const Json *summary, const Json *row) {
    (void)row;
    add_value(table, summary, "gb_per_s");
}

// The columns that follow a time's own.
typedef struct {
    const char *benchmark, *headings[5];
    void (*add)(Columns *table, const Json *summary, const Json *row);
} Layout;

static const Layout *layout_of(const Json *row) {
    static const Layout layouts[] = {
        {"attention", {"TFLOP/s", "GB/s", "of ceiling", "max error"}, add_attention},
        {"generation", {"tokens/s", "peak memory"}, add_generation},
        {"collective", {"bus GB/s"}, add_collective}};
    const Layout *layout = layouts;
    while (layout + 1 < layouts + G_N_ELEMENTS(layouts) &&
           !json_string_is(json_get(row, "benchmark"), layout->benchmark))
        layout++;
    return layout;
}

static Columns *new_table(const Json *varying, const Layout *layout) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (JsonMember label = json_first(varying); label.key; label = json_next(label))
        g_strv_builder_add(builder, label.key);
    g_strv_builder_add_many(builder, "kernel", "time", "mean", "95% CI", "median", "p95", "rounds", NULL);
    g_strv_builder_addv(builder, (const char **)layout->headings);
    g_auto(GStrv) headings = g_strv_builder_end(builder);
    return columns_new((const char *const *)headings, (int)json_length(varying) + 2);
}

// A line for each of its times. Only the first has the labels.
static void add_summary(Columns *table, const Json *summary, const Json *varying) {
    const Json *leading = json_first(summary).value;
    g_autoptr(Json) labels = labels_of(leading);
    for (JsonMember member = json_first(summary); member.key; member = json_next(member)) {
        const Json *row = member.value;
        if (!json_flag(json_get(row, "primary"), false))
            continue;
        for (JsonMember label = json_first(varying); label.key; label = json_next(label)) {
            g_autofree char *value = spell(json_get(labels, label.key));
            columns_add(table, "%s", row == leading ? value : "");
        }
        columns_add(table, "%s", row == leading ? json_text_in(row, "kernel", "-") : "");
        columns_add(table, "%s%s", member.key, json_flag(json_get(row, "slow"), false) ? " (slow)" : "");
        add_time(table, row);
        layout_of(row)->add(table, summary, row);
    }
}

// `said` is the set of the notes so far.
G_GNUC_PRINTF(3, 4) static void note_once(GString *text, Json *said, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!json_has(said, note))
        append_line(text, "  %s", note);
    json_set(said, note, NULL);
}

static char *name_point(const Json *labels, const Json *varying) {
    GString *name = g_string_new(NULL);
    for (JsonMember label = json_first(varying); label.key; label = json_next(label)) {
        g_autofree char *value = spell(json_get(labels, label.key));
        if (json_get(labels, label.key))
            g_string_append_printf(name, "%s%s %s", name->len ? ", " : "", label.key, value);
    }
    return g_string_free(name->len ? name : g_string_append(name, "this point"), false);
}

static void append_notes(GString *text, Block block, const Json *varying) {
    g_autoptr(Json) said = json_new_object(), readings = json_new_array();
    for (size_t i = block.first; i < block.end; i++) {
        const Json *row = first_row(block, i), *before = i > block.first ? first_row(block, i - 1) : NULL;
        g_autoptr(Json) labels = labels_of(row);
        g_autofree char *line = name_point(labels, varying),
                        *point = name_point(json_get(row, "params"), varying),
                        *aliases = spell(json_get(row, "aliases"));
        if (row_is_partial(row))
            note_once(text, said, "* partial: rounds failed or did not run");
        if (json_get(row, "error"))
            note_once(text, said, "failed at %s: %s", line, json_text_in(row, "error", "-"));
        if (json_get(row, "note"))
            note_once(text, said, "%s", json_text_in(row, "note", "-"));
        if (json_get(row, "aliases"))
            note_once(text, said, "%s stands for: %s", point, aliases);
        if (same_point(row, before) && same_field(row, before, "worker"))
            note_once(text, said, "rounds that ran on different devices are shown apart");
        json_append(readings, json_ref(json_get(row, "gpu")));
    }
    g_autoptr(Json) merged = gpu_readings_merge(readings);
    g_autofree char *gpu = merged ? gpu_readings_describe(merged) : NULL;
    if (gpu)
        append_line(text, "  GPU: %s", gpu);
}

static void append_slow_workers(GString *text, Block block) {
    g_autoptr(Json) worst = json_new_object(); // each slow worker's slowest row
    bool compared = false;
    for (size_t i = block.first; i < block.end; i++) {
        for (JsonMember row = json_first(json_at(block.summaries, i)); row.key; row = json_next(row)) {
            compared = compared || (json_has(row.value, "slow") && json_get(row.value, "ci95"));
            if (!json_flag(json_get(row.value, "slow"), false))
                continue;
            g_autofree char *worker = spell(json_get(row.value, "worker"));
            if (!(json_number_in(json_get(worst, worker), "vs_median_worker") >
                  json_number_in(row.value, "vs_median_worker")))
                json_set(worst, worker, json_ref(row.value));
        }
    }
    for (JsonMember worker = json_first(worst); worker.key; worker = json_next(worker)) {
        g_autofree char *hosts = spell(json_get(worker.value, "hosts"));
        append_line(text, "  worker %s on %s is slow: it takes up to %.2f times as long as the median worker",
                    worker.key, hosts, json_number_in(worker.value, "vs_median_worker"));
    }
    if (compared && !json_length(worst))
        append_line(text, "  no worker is clearly behind the others");
}

static void append_block(GString *text, Block block) {
    g_autoptr(Json) varying = append_title(text, block);
    g_autoptr(Columns) table = new_table(varying, layout_of(first_row(block, block.first)));
    for (size_t i = block.first; i < block.end; i++)
        add_summary(table, json_at(block.summaries, i), varying);
    columns_append_to(table, text);
    append_notes(text, block, varying);
    append_slow_workers(text, block);
}

static void append_hardware(GString *text, const Json *environment) {
    const Json *list = json_get(environment, "hardware");
    g_autoptr(Json) said = json_new_object();
    g_string_append_c(text, '\n');
    append_line(text, "Timed with longhaul %s, build %.*s, at tp %.0f, on",
                json_text_in(environment, "version", "-"), BUILD_DIGITS,
                json_text_in(environment, "build", "-"), json_number_in(environment, "tp"));
    for (size_t i = 0; i < json_length(list); i++) {
        const Json *hardware = json_at(list, i);
        const char *host = json_text_in(hardware, "host", "-"), *name = json_text_in(hardware, "name", "-");
        int64_t threads = json_int(json_get(hardware, "threads"), 0);
        if (threads)
            note_once(text, said, "%s: %s, %s, %d thread%s a rank", host, name,
                      json_text_in(hardware, "kernels", "-"), (int)threads, plural(threads));
        else
            note_once(text, said, "%s: %s at %s, driver %s", host, name, json_text_in(hardware, "card", "-"),
                      json_get(hardware, "driver") ? json_text_in(hardware, "driver", "-") : "unknown");
    }
}

void timing_table_append(GString *text, const Json *summaries, const Json *environment) {
    for (Block block = {.summaries = summaries}; block.first < json_length(summaries);
         block.first = block.end) {
        const Json *row = first_row(block, block.first);
        while (block.end < json_length(summaries) && same_field(row, first_row(block, block.end), "task") &&
               same_field(row, first_row(block, block.end), "model"))
            block.end++;
        append_block(text, block);
    }
    if (json_length(json_get(environment, "hardware")))
        append_hardware(text, environment);
}

void unsupported_append(GString *text, const Json *unsupported) {
    for (size_t i = 0; i < json_length(unsupported); i++) {
        const Json *entry = json_at(unsupported, i);
        append_line(text, "%s: the scenario '%s' is unsupported, since %s", json_text_in(entry, "task", "-"),
                    json_text_in(entry, "name", "-"), json_text_in(entry, "reason", "-"));
    }
}
