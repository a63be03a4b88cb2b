#include "coordinator/report/report.h"

#include "coordinator/display/terminal.h"
#include "coordinator/report/aggregate.h"
#include "coordinator/report/averages.h"
#include "coordinator/report/batch.h"
#include "coordinator/report/csv.h"
#include "coordinator/report/page.h"
#include "coordinator/report/table.h"
#include "coordinator/report/timing_rows.h"
#include "coordinator/report/timing_table.h"
#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/index.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    IndexReader *index;
    Journal *journal;
    AtomicFile *samples;
    Averages *averages;
    ReportPage *page;
    Verdicts *verdicts;
    Json *sections; // each one's heading, rows and example, to be shown once all verdicts are in
    Json *rows;
    Json *timings;         // see timing_summarise
    Json *hardware;        // see timing_note_hardware
    Json *devices, *hosts; // objects, as sets in order of appearance
    GHashTable *noted;     // the spellings of both that have been seen
    int64_t threads;
    int64_t total, failed, missing;
    char *first_failure;
    GString *table, *scratch;
    bool markdown; // of the table, which then has only the scores
} Report;

static void report_clear(Report *report) {
    g_clear_pointer(&report->index, index_close);
    g_clear_pointer(&report->journal, journal_free);
    g_clear_pointer(&report->samples, atomic_file_free);
    averages_free(report->averages);
    report_page_free(report->page);
    g_array_unref(report->verdicts);
    json_unref(report->sections);
    json_unref(report->rows);
    json_unref(report->timings);
    json_unref(report->hardware);
    json_unref(report->devices);
    json_unref(report->hosts);
    g_free(report->first_failure);
    g_hash_table_unref(report->noted);
    g_string_free(report->table, true);
    g_string_free(report->scratch, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

static char *opening_of(const Json *heading, size_t policy) {
    g_autoptr(Json) labels = json_new_object();
    json_set_from(labels, heading, "model");
    json_set_from(labels, heading, "task");
    json_set(labels, "policy", json_ref(json_at(json_get(heading, "policies"), policy)));
    json_set_from(labels, heading, "protocol");
    char *text = json_format(labels);
    text[strlen(text) - 1] = ',';
    return text;
}

static GString *append_slice(GString *text, JsonSlice slice) {
    return g_string_append_len(text, slice.text, (gssize)slice.length);
}

static void append_members(GString *line, JsonSlice object) {
    if (slice_inside(object).length)
        g_string_append_c(append_slice(line, slice_inside(object)), ',');
}

// Leaves out the record's "work", so that the line is the same wherever it was computed.
static void write_line(Report *report, const char *opening, const RecordView *record) {
    GString *line = g_string_assign(report->scratch, opening);
    append_members(line, record->sample);
    append_members(line, record->facts);
    append_members(line, record->result);
    g_string_append(line, "\"scores\":");
    g_string_append(append_slice(line, record->scores), record->scores.length ? "}\n" : "null}\n");
    atomic_file_add(report->samples, line->str, line->len);
}

static void note_work(Report *report, const RecordView *record) {
    int64_t threads = slice_int(record->threads, 0) / MAX(1, slice_int(record->ranks, 1));
    report->threads = MAX(report->threads, threads);
    GString *both =
        append_slice(append_slice(g_string_truncate(report->scratch, 0), record->device), record->hosts);
    if (g_hash_table_contains(report->noted, both->str))
        return;
    g_hash_table_add(report->noted, g_strdup(both->str));
    g_autoptr(Json) device = slice_parse(record->device);
    g_autoptr(Json) hosts = slice_parse(record->hosts);
    if (json_string(device))
        json_set(report->devices, json_string(device), NULL);
    g_auto(GStrv) names = g_strsplit(json_string(hosts) ? json_string(hosts) : "", ",", -1);
    for (char **name = names; *name; name++)
        json_set(report->hosts, *name, NULL);
}

static char *describe_failure(const Json *heading, size_t policy, const RecordView *record) {
    g_autoptr(Json) cause = slice_parse(record->error);
    g_autofree char *id = g_strndup(record->id.length ? record->id.text : "", record->id.length);
    return g_strdup_printf("task %s, sample %s, policy %s: %s", json_string(json_get(heading, "task")), id,
                           json_string(json_at(json_get(heading, "policies"), policy)),
                           json_string(cause) ? json_string(cause) : "");
}

typedef struct {
    Report *report;
    const Json *heading;
    GPtrArray *openings; // how each policy's lines of samples.jsonl start
    Aggregate *aggregate;
    const RecordBatch *batch;
} Intake;

static void add_record(const Intake *intake, size_t policy, const RecordView *record) {
    Report *report = intake->report;
    write_line(report, intake->openings->pdata[policy], record);
    note_work(report, record);
    if (!slice_is_null(record->error) && report->failed++ == 0)
        report->first_failure = describe_failure(intake->heading, policy, record);
}

static void *add_batch(void *data) {
    const Intake *intake = data;
    const RecordBatch *batch = intake->batch;
    for (size_t first = 0; first < batch->records->len; first += batch->policy_count) {
        const RecordView *records = &g_array_index(batch->records, RecordView, first);
        for (size_t policy = 0; policy < batch->policy_count; policy++) {
            if (records[policy].whole.length)
                add_record(intake, policy, &records[policy]);
            else
                intake->report->missing++;
        }
        aggregate_add(intake->aggregate, records);
        report_page_add_sample(intake->report->page, records);
    }
    intake->report->total += batch->records->len;
    return NULL;
}

// Reads each batch while another thread takes in the one before.
static bool add_samples(Report *report, const Json *heading, Aggregate *aggregate, GError **error) {
    size_t policy_count = json_length(json_get(heading, "policies"));
    g_autoptr(GPtrArray) openings = g_ptr_array_new_with_free_func(g_free);
    for (size_t policy = 0; policy < policy_count; policy++)
        g_ptr_array_add(openings, opening_of(heading, policy));
    g_autoptr(RecordBatch) even = batch_new(policy_count);
    g_autoptr(RecordBatch) odd = batch_new(policy_count);
    Intake intake = {report, heading, openings, aggregate, NULL};
    GThread *thread = NULL;
    bool sound = true;
    for (int64_t left = json_int(json_get(heading, "samples"), 0); sound && left > 0;) {
        RecordBatch *batch = intake.batch == even ? odd : even;
        sound = batch_read(batch, report->index, report->journal, &left, error);
        g_clear_pointer(&thread, g_thread_join);
        intake.batch = batch;
        thread = sound ? g_thread_new("report", add_batch, &intake) : NULL;
    }
    g_clear_pointer(&thread, g_thread_join);
    return sound;
}

static void add_rows(Report *report, const Json *rows) {
    for (size_t i = 0; i < json_length(rows); i++)
        json_append(report->rows, json_ref(json_at(rows, i)));
}

static bool add_section(Report *report, GError **error) {
    g_autoptr(Json) heading = index_read_heading(report->index, error);
    if (!heading)
        return false;
    g_autoptr(Aggregate) aggregate = aggregate_new(heading);
    report_page_begin_section(report->page, heading);
    if (!add_samples(report, heading, aggregate, error))
        return false;
    report_page_end_section(report->page);
    g_autoptr(Json) rows = aggregate_rows(aggregate, report->verdicts);
    add_rows(report, rows);
    averages_add(report->averages, heading, rows);
    Json *section = json_append(report->sections, json_new_array());
    json_append(section, json_ref(heading));
    json_append(section, json_ref(rows));
    json_append(section, json_ref(aggregate_example(aggregate)));
    return true;
}

static void judge_sections(Report *report) {
    g_autoptr(Json) averages = averages_rows(report->averages, report->verdicts);
    add_rows(report, averages);
    verdicts_judge(report->verdicts);
    Sheet sheet = {report->table, report->markdown};
    for (size_t i = 0; i < json_length(report->sections); i++) {
        const Json *section = json_at(report->sections, i);
        table_append_section(sheet, json_at(section, 0), json_at(section, 1), json_at(section, 2));
    }
    table_append_averages(sheet, averages);
}

// Appends the round's record, or null where the journal has none.
static bool add_round(Report *report, const Json *series, RecordKey key, Json *records, GError **error) {
    const JournalEntry *entry = journal_find(report->journal, key);
    int number = (int)json_length(records);
    const Json *record = json_append(records, entry ? journal_read(report->journal, entry, error) : NULL);
    report->total++;
    report->missing += !entry;
    if (!record)
        return !entry;
    g_autoptr(Json) line = timing_sample_line(series, number, record);
    atomic_file_add_line(report->samples, line);
    timing_note_hardware(report->hardware, record);
    g_autofree char *text = json_format(record);
    RecordView view = record_view((JsonSlice){text, strlen(text)});
    note_work(report, &view);
    report_page_add_round(report->page, &view);
    const char *failure = json_string(json_get(line, "error"));
    if (failure && report->failed++ == 0)
        report->first_failure =
            g_strdup_printf("task %s: %s", json_string(json_get(series, "task")), failure);
    return true;
}

static bool add_series(Report *report, GError **error) {
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(RecordKey));
    g_autoptr(Json) series = index_read_series(report->index, keys, error), records = json_new_array();
    if (!series)
        return false;
    for (unsigned i = 0; i < keys->len; i++)
        if (!add_round(report, series, g_array_index(keys, RecordKey, i), records, error))
            return false;
    timing_summarise(report->timings, series, records);
    report_page_add_series(report->page, series, records);
    return true;
}

static bool add_timings(Report *report, GError **error) {
    for (int64_t left = json_int(json_get(index_header(report->index), "series"), 0); left > 0; left--)
        if (!add_series(report, error))
            return false;
    timing_mark_slow_workers(report->timings);
    for (size_t i = 0; i < json_length(report->timings); i++)
        for (JsonMember row = json_first(json_at(report->timings, i)); row.key; row = json_next(row))
            json_append(report->rows, json_ref(row.value));
    return true;
}

static Json *describe_results(const Report *report) {
    const Json *header = index_header(report->index);
    Json *results = json_new_object();
    json_set(results, "format", json_new_int(RUN_FORMAT));
    json_set_from(results, header, "name");
    json_set(results, "complete", json_new_bool(!report->failed && !report->missing));
    json_set_from(results, header, "started");
    json_set_from(results, header, "tags");
    Json *environment = json_set(results, "environment", json_new_object());
    json_set_all(environment, json_get(header, "environment"));
    json_set(environment, "devices", json_new_keys(report->devices));
    json_set(environment, "hosts", json_new_keys(report->hosts));
    json_set(environment, "threads", report->threads ? json_new_int(report->threads) : NULL);
    Json *hardware =
        json_length(report->timings) ? json_set(environment, "hardware", json_new_array()) : NULL;
    for (JsonMember member = json_first(report->hardware); member.key; member = json_next(member))
        json_append(hardware, json_ref(member.value));
    if (json_length(json_get(header, "unsupported")))
        json_set_from(results, header, "unsupported");
    json_set(results, "results", json_ref(report->rows));
    return results;
}

static bool write_files(Report *report, const char *folder, GError **error) {
    if (!(report->index = index_open(folder, error)) || !(report->journal = journal_open(folder, error)) ||
        !(report->samples = atomic_file_open(folder, SAMPLES_FILE, error)))
        return false;
    for (int64_t left = json_int(json_get(index_header(report->index), "sections"), 0); left > 0; left--)
        if (!add_section(report, error))
            return false;
    judge_sections(report);
    if (!add_timings(report, error))
        return false;
    g_autoptr(Json) results = describe_results(report);
    if (!report->markdown) {
        timing_table_append(report->table, report->timings, json_get(results, "environment"));
        unsupported_append(report->table, json_get(results, "unsupported"));
    }
    g_autofree char *csv = csv_of_rows(report->rows);
    return atomic_file_commit(report->samples, error) && save_text(folder, CSV_FILE, csv, error) &&
           report_page_save(report->page, folder, index_header(report->index), results, error) &&
           save_json(folder, RESULTS_FILE, results, error);
}

static bool check_complete(const Report *report, GError **error) {
    if (!report->failed && !report->missing)
        return true;
    g_autofree char *damage = report->missing ? journal_damage(report->journal) : NULL;
    if (damage)
        terminal_message("warning: %s", damage);
    return run_failure(
        error,
        "the run is incomplete: of %" PRId64 " result%s, %" PRId64 " failed and %" PRId64
        " did not run. Running the job again computes %s%s%s",
        report->total, plural(report->total), report->failed, report->missing,
        json_length(report->timings) ? "those, and repeats the timings unless they were interrupted"
                                     : "only those",
        report->failed ? ". The first failure:\n  " : "", report->failed ? report->first_failure : "");
}

bool report_write_sheet(const char *folder, Sheet table, GString *remarks, GError **error) {
    g_auto(Report) report = {.averages = averages_new(),
                             .page = report_page_new(),
                             .verdicts = verdicts_new(),
                             .sections = json_new_array(),
                             .rows = json_new_array(),
                             .timings = json_new_array(),
                             .hardware = json_new_object(),
                             .devices = json_new_object(),
                             .hosts = json_new_object(),
                             .noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             .table = g_string_new(NULL),
                             .scratch = g_string_new(NULL),
                             .markdown = table.markdown};
    if (!folder_check(folder, error) || !write_files(&report, folder, error))
        return false;
    if (report.missing < report.total)
        g_string_append(table.text, report.table->str);
    if (json_length(report.devices) > 1)
        append_line(remarks,
                    "warning: these results come from %zu kinds of device, whose last bits may differ",
                    json_length(report.devices));
    append_line(remarks, "Results are in %s; open report.html there", folder);
    return check_complete(&report, error);
}

bool report_write(const char *folder, GString *table, GString *remarks, GError **error) {
    return report_write_sheet(folder, (Sheet){table, false}, remarks, error);
}

bool report_run(const char *folder, GError **error) {
    g_autoptr(GString) table = g_string_new(NULL), remarks = g_string_new(NULL);
    g_autoptr(GError) shortfall = NULL;
    bool complete = report_write(folder, table, remarks, &shortfall);
    if (!print_output(table->str, error))
        return false;
    if (remarks->len)
        terminal_message("%s", g_strchomp(remarks->str));
    if (!complete)
        g_propagate_error(error, g_steal_pointer(&shortfall));
    return complete;
}
