// lm-eval's results and samples. Each policy counts as a model of its own, and percentages become fractions.
#include "coordinator/export/sample_files.h"
#include "coordinator/report/result_row.h"
#include "coordinator/report/statistics.h"

#include <math.h>
#include <string.h>

// One policy's rows of a task, by metric, and each one's samples so far.
typedef struct {
    Json *rows;
    GHashTable *scores; // a RateTally by row
} Task;

static double in_its_units(const Json *row, double value) {
    return row_prefers_lower(row) ? value : value / 100;
}

static Json *hash_of(const char *text, size_t length) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)length);
    return json_new_string(hash);
}

static void set_document(Json *line, const Json *sample) {
    static const char *const keys[] = {"id", "params", "answers", "prompt_tokens", "truncated", NULL};
    Json *document = json_child(line, "doc", json_new_object);
    for (const char *const *key = keys; *key; key++)
        json_set_from(document, sample, *key);
    const Json *answers = json_get(sample, "answers");
    g_autofree char *target = json_spell(json_length(answers) == 1 ? json_at(answers, 0) : answers);
    g_autofree char *text = json_format(document);
    json_set(line, "target", json_new_string(target));
    json_set(line, "doc_hash", hash_of(text, strlen(text)));
    json_set(line, "prompt_hash", json_new_string(field_text(sample, "prompt_hash")));
    json_set(line, "target_hash", hash_of(target, strlen(target)));
}

static Json *likelihood_of(const Json *continuation) {
    g_autofree char *logprob = json_format(json_get(continuation, "logprob"));
    Json *pair = json_new_array();
    json_append(pair, json_new_string(logprob));
    json_append(pair, json_new_string(json_flag(json_get(continuation, "greedy"), false) ? "True" : "False"));
    return pair;
}

static void set_responses(Json *line, const Json *sample) {
    const Json *continuations = json_get(sample, "continuations");
    Json *raw = json_set(line, "resps", json_new_array());
    Json *filtered = json_set(line, "filtered_resps", json_new_array());
    for (size_t i = 0; i < MAX(1, json_length(continuations)); i++) {
        Json *response =
            continuations ? likelihood_of(json_at(continuations, i)) : json_ref(json_get(sample, "output"));
        json_append(json_append(raw, json_new_array()), json_ref(json_append(filtered, response)));
    }
}

static Json *line_of(const SampleFile *file, const Json *sample, int64_t position) {
    const Task *task = file->data;
    Json *line = json_new_object();
    json_set(line, "doc_id", json_new_int(position));
    set_document(line, sample);
    json_child(line, "arguments", json_new_object);
    set_responses(line, sample);
    json_set(line, "filter", json_new_string("none"));
    Json *metrics = json_set(line, "metrics", json_new_array());
    for (JsonMember row = json_first(task->rows); row.key; row = json_next(row)) {
        double score = in_its_units(row.value, json_number_in(json_get(sample, "scores"), row.key));
        json_append(metrics, json_new_string(row.key));
        json_set(line, row.key, json_new_double(score));
        rate_add(g_hash_table_lookup(task->scores, row.value), score, 1);
    }
    return line;
}

static Json *new_results(const Exported *run, const Json *row, const char *folder) {
    const Json *environment = json_get(run->results, "environment");
    g_autofree char *arguments =
        g_strdup_printf("pretrained=%s,policy=%s,protocol=%s", field_text(row, "model"),
                        field_text(row, "policy"), field_text(row, "protocol"));
    Json *results = json_new_object();
    json_child(results, "results", json_new_object);
    json_child(results, "group_subtasks", json_new_object);
    Json *config = json_child(results, "config", json_new_object);
    json_set(config, "model", json_new_string("longhaul"));
    json_set(config, "model_args", json_new_string(arguments));
    json_set_from(config, environment, "device");
    json_set_from(config, environment, "limit");
    json_set(results, "date", json_new_double((double)started_seconds(run->results)));
    json_set(results, "model_source", json_new_string("longhaul"));
    json_set(results, "model_name", json_ref(json_get(row, "model")));
    json_set(results, "model_name_sanitized", json_new_string(folder));
    return results;
}

static void add_group(Json *results, const Json *row, const char *name, OutFolder *out) {
    Json *members = json_set(json_child(results, "group_subtasks", json_new_object), name, json_new_array());
    for (size_t i = 0; i < json_length(json_get(row, "of")); i++)
        json_append(members,
                    json_new_string(out_folder_name(out, json_string(json_at(json_get(row, "of"), i)))));
    json_set_from(json_child(results, "groups", json_new_object), json_get(results, "results"), name);
}

// `scores` is NULL for an average.
static void add_row(Json *results, const Json *row, const char *name, const RateTally *scores) {
    const char *metric = field_text(row, "metric");
    g_autofree char *alias =
        g_strconcat(field_text(row, "task"), row_is_partial(row) ? " (partial)" : "", NULL);
    g_autofree char *key = g_strconcat(metric, ",none", NULL),
                    *error_key = g_strconcat(metric, "_stderr,none", NULL);
    Json *task = json_child(json_child(results, "results", json_new_object), name, json_new_object),
         *counts = json_child(json_child(results, "n-samples", json_new_object), name, json_new_object);
    json_set(task, "name", json_new_string(name));
    json_set(task, "alias", json_new_string(alias));
    json_set(task, "sample_len", json_ref(json_get(row, "n")));
    if (json_get(row, "value"))
        json_set(task, key, json_new_double(in_its_units(row, json_number_in(row, "value"))));
    if (scores && scores->totals.count > 1 && !row_prefers_lower(row))
        json_set(task, error_key, json_new_double(rate_estimate(scores).error));
    json_set(counts, "original",
             json_new_int((int64_t)(json_number_in(row, "n") + json_number_in(row, "failed") +
                                    json_number_in(row, "missing"))));
    json_set(counts, "effective", json_ref(json_get(row, "n")));
    json_set(json_child(json_child(results, "higher_is_better", json_new_object), name, json_new_object),
             metric, json_new_bool(!row_prefers_lower(row)));
    json_set(json_child(json_child(results, "configs", json_new_object), name, json_new_object), "task",
             json_new_string(name));
    json_set(json_child(results, "versions", json_new_object), name, NULL);
    json_child(results, "n-shot", json_new_object);
}

static const char *folder_of(const Json *row, OutFolder *out) {
    g_autofree char *variant = row_variant(row);
    return out_folder_name(out, variant);
}

static bool write_results(const Exported *run, GHashTable *scores, const char *time, OutFolder *out,
                          GError **error) {
    g_autoptr(Json) files = json_new_object();
    for (size_t i = 0; i < json_length(run->rows); i++) {
        const Json *row = json_at(run->rows, i);
        bool average =
            json_string_is(json_get(row, "metric"), "average") && !json_length(json_get(row, "params"));
        if (!average && !row_covers_task(row))
            continue;
        const char *folder = folder_of(row, out), *name = out_folder_name(out, field_text(row, "task"));
        g_autofree char *path = g_strdup_printf("%s/results_%s.json", folder, time);
        Json *results = json_get(files, path) ? json_get(files, path)
                                              : json_set(files, path, new_results(run, row, folder));
        add_row(results, row, name, g_hash_table_lookup(scores, row));
        if (average)
            add_group(results, row, name, out);
    }
    for (JsonMember file = json_first(files); file.key; file = json_next(file))
        if (!out_folder_save_json(out, file.key, file.value, error))
            return false;
    return true;
}

bool export_lm_eval(const Exported *run, OutFolder *out, GError **error) {
    g_autoptr(GDateTime) started = g_date_time_new_from_unix_utc(started_seconds(run->results));
    g_autofree char *time = g_date_time_format(started, "%Y-%m-%dT%H-%M-%S.%f");
    g_autoptr(GHashTable) scores = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(Json) by_file = json_new_object(); // {name: {metric: row}}
    for (size_t i = 0; i < json_length(run->rows); i++) {
        Json *row = json_at(run->rows, i);
        if (!row_covers_task(row))
            continue;
        const char *folder = folder_of(row, out);
        g_autofree char *name = g_strdup_printf("%s/samples_%s_%s.jsonl", folder,
                                                out_folder_name(out, field_text(row, "task")), time);
        json_set(json_child(by_file, name, json_new_object), field_text(row, "metric"), json_ref(row));
        g_hash_table_insert(scores, row, g_new0(RateTally, 1));
    }
    if (!json_length(by_file))
        return bad_input(error, "%s has only timings, which lm-eval's format cannot hold", run->folder);
    g_autoptr(GArray) files = sample_files_new();
    g_autofree Task *tasks = g_new(Task, json_length(by_file));
    for (JsonMember file = json_first(by_file); file.key; file = json_next(file)) {
        tasks[files->len] = (Task){file.value, scores};
        g_array_append_vals(
            files, &(SampleFile){json_first(file.value).value, g_strdup(file.key), &tasks[files->len]}, 1);
    }
    return sample_files_write(files, line_of, run, out, error) &&
           write_results(run, scores, time, out, error);
}
