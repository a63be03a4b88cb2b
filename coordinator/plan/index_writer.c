#include "coordinator/plan/index_writer.h"

#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/timestamp.h"
#include "jobs/text/model_text.h"

#include <inttypes.h>
#include <string.h>

static Json *count_or_null(int count) {
    return count ? json_new_int(count) : NULL;
}

static int tighter(int limit, int other) {
    return limit && (!other || limit < other) ? limit : other;
}

static int tightest_limit(const Job *job) {
    int limit = 0;
    for (int i = 0; i < job->task_count; i++)
        limit = tighter(limit, job->tasks[i].limit);
    for (unsigned i = 0; i < job->benchmarks->len; i++)
        limit = tighter(limit, g_array_index(job->benchmarks, Benchmark, i).limit);
    return limit;
}

static Json *list_unsupported(const Job *job) {
    Json *all = json_new_array();
    for (unsigned i = 0; i < job->benchmarks->len; i++) {
        const Json *own = g_array_index(job->benchmarks, Benchmark, i).unsupported;
        for (size_t s = 0; s < json_length(own); s++)
            json_append(all, json_ref(json_at(own, s)));
    }
    return all;
}

// By what it makes of a message, so that a date that it writes counts, and its own layout does not.
static Json *describe_template(const ModelText *text) {
    g_autoptr(GString) rendered =
        model_text_render_turns(text, &(ChatSettings){0}, span_of(""), span_of("message"), NULL);
    Digest digest = {0};
    if (rendered)
        digest_bytes(&digest, rendered->str, rendered->len);
    return rendered ? json_new_string(digest_format(digest).text) : NULL;
}

static Json *describe_environment(const Plan *plan, int ranks, Digest build) {
    const ModelSetup *setup =
        plan->models->len ? &((const PlannedModel *)plan->models->pdata[0])->setup : &plan->timings->setup;
    Json *environment = json_new_object();
    json_set(environment, "version", json_new_string(LONGHAUL_VERSION));
    json_set(environment, "build", json_new_string(digest_format(build).text));
    json_set(environment, "ranks", json_new_int(ranks));
    json_set(environment, "tp", json_new_int(plan->job->tp));
    json_set(environment, "device", json_new_string(setup->device));
    json_set(environment, "dtype", json_new_string(setup->dtype));
    json_set(environment, "attention", json_new_string(setup->attention));
    json_set(environment, "limit", count_or_null(tightest_limit(plan->job)));
    Json *models = json_set(environment, "models", json_new_array());
    for (unsigned i = 0; i < plan->models->len; i++) {
        const PlannedModel *model = plan->models->pdata[i];
        Json *fields = json_append(models, json_new_object());
        json_set(fields, "model", json_new_string(model->label));
        json_set(fields, "commit", json_new_string(hub_model_commit(model->files)));
        json_set(fields, "files", json_new_string(digest_format(model->contents).text));
        json_set(fields, "chat_template", describe_template(model->text));
        json_set(fields, "dtype", json_new_string(model->setup.dtype));
        json_set(fields, "attention", json_new_string(model->setup.attention));
        json_set(fields, "random_weights", json_new_bool(model->setup.random_weights));
        const QuantConfig *quant = &model->config.quant;
        json_set(fields, "quantisation", quant->bits ? json_new_string(quant_config_name(quant).text) : NULL);
        const char *overrides = model->setup.overrides;
        json_set(fields, "config",
                 overrides ? json_parse(overrides, strlen(overrides), "config", 1, NULL) : NULL);
    }
    return environment;
}

// A service is not told the command that submitted a job. The run folder's job.json repeats it.
static void describe_command(Json *header, const Cli *cli) {
    if (cli->workers.build)
        return;
    g_autofree char *command = cli_spell(cli), *directory = g_get_current_dir();
    json_set(header, "command", json_new_string(command));
    json_set(header, "directory", json_new_valid_string(directory));
}

static Json *make_header(const Plan *plan, const Cli *cli, int ranks, Digest build) {
    g_autofree char *started = format_time(g_get_real_time() / G_USEC_PER_SEC);
    Json *header = json_new_object();
    json_set(header, "name", json_new_string(plan->job->name));
    json_set(header, "started", json_new_string(started));
    describe_command(header, cli);
    Json *tags = json_set(header, "tags", json_new_object());
    for (char **tag = cli->tags; tag && *tag; tag++) {
        g_auto(GStrv) pair = g_strsplit(*tag, "=", 2);
        json_set(tags, pair[0], json_new_string(pair[1]));
    }
    json_set(header, "environment", describe_environment(plan, ranks, build));
    json_set(header, "sections", json_new_int(plan->sections->len));
    json_set(header, "series", json_new_int(plan->timings->series->len));
    json_set(header, "unsupported", list_unsupported(plan->job));
    return header;
}

static Json *make_heading(const Section *section) {
    const Task *task = section->task;
    Json *heading = json_new_object();
    json_set(heading, "model", json_new_string(section->model->label));
    json_set(heading, "task", json_new_string(task->label));
    json_set(heading, "protocol", json_new_string(protocol_name(section->protocol)));
    json_set(heading, "limit", count_or_null(task->limit));
    Json *policies = json_set(heading, "policies", json_new_array());
    json_set(heading, "baseline", NULL);
    for (int i = 0; i < task->policy_count; i++) {
        json_append(policies, json_new_string(task->policies[i].label));
        if (policy_is_baseline(&task->policies[i]) && !json_get(heading, "baseline"))
            json_set(heading, "baseline", json_new_int(i));
    }
    Json *metrics = json_set(heading, "metrics", json_new_array());
    for (int i = 0; i < task->metric_count; i++)
        json_append(metrics, json_new_string(task->metrics[i]));
    Json *forms = json_set(heading, "forms", json_new_array());
    for (int i = 0; i < task->metric_count; i++)
        json_append(forms, json_new_string(metric_form_names[task->forms[i]]));
    json_set(heading, "samples", json_new_int((int64_t)section->prompt_count));
    sample_set_describe(section->samples, heading);
    return heading;
}

// For each sample, 0 if no other has its context, and otherwise the position from 1 of the first that does.
static unsigned *find_clusters(const Section *section) {
    unsigned *clusters = g_new0(unsigned, section->prompt_count);
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < section->prompt_count; i++) {
        Prompt *prompt = &section->prompts[i];
        const Prompt *first = g_hash_table_lookup(firsts, &prompt->context);
        if (first)
            clusters[i] = clusters[first - section->prompts] = first - section->prompts + 1;
        else if (prompt->context)
            g_hash_table_insert(firsts, &prompt->context, prompt);
    }
    return clusters;
}

static void append_facts(GString *line, const Prompt *prompt, unsigned cluster) {
    char hash[HEX_DIGITS];
    format_hex(prompt->hash, hash);
    g_string_append(line, "\"facts\":{\"prompt_hash\":\"");
    g_string_append_c(g_string_append_len(line, hash, HEX_DIGITS), '"');
    if (cluster)
        g_string_append_printf(line, ",\"cluster\":%u", cluster);
    if (prompt->source_length)
        g_string_append_printf(line, ",\"source_length\":%" PRId64, prompt->source_length);
    g_string_append_c(line, '}');
}

static void write_section(AtomicFile *file, const Section *section) {
    g_autoptr(Json) heading = make_heading(section);
    atomic_file_add_line(file, heading);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree unsigned *clusters = find_clusters(section);
    for (size_t i = 0; i < section->prompt_count; i++) {
        const Prompt *prompt = &section->prompts[i];
        g_string_assign(line, "{\"grading\":\"");
        g_string_append(line, digest_format(prompt->grading).text);
        for (int policy = 0; policy < section->task->policy_count; policy++) {
            g_string_append(line, policy ? "\",\"" : "\",\"outputs\":[\"");
            g_string_append(line, digest_format(prompt_key(prompt, policy).output).text);
        }
        append_facts(g_string_append(line, "\"],"), prompt, clusters[i]);
        g_string_append(line, "}\n");
        atomic_file_add(file, line->str, line->len);
    }
}

static void write_series(AtomicFile *file, const Timings *timings, unsigned index) {
    const Series *series = &g_array_index(timings->series, Series, index);
    g_autoptr(Json) line = json_new_object();
    json_set(line, "series", series_describe(series));
    Json *outputs = json_set(line, "outputs", json_new_array());
    for (int round = 0; round < series->point->rounds; round++)
        json_append(outputs,
                    json_new_string(digest_format(timings_round(timings, index, round).key.output).text));
    atomic_file_add_line(file, line);
}

bool index_write(const char *folder, const Plan *plan, const Cli *cli, int ranks, Digest build,
                 GError **error) {
    g_autoptr(AtomicFile) file = atomic_file_open(folder, INDEX_FILE, error);
    if (!file)
        return false;
    g_autoptr(Json) header = make_header(plan, cli, ranks, build);
    atomic_file_add_line(file, header);
    for (unsigned i = 0; i < plan->sections->len; i++)
        write_section(file, plan->sections->pdata[i]);
    for (unsigned i = 0; i < plan->timings->series->len; i++)
        write_series(file, plan->timings, i);
    return atomic_file_commit(file, error) && save_json(folder, JOB_FILE, plan->job->resolved, error);
}
