// LongBench's 21 subsets and LongBench-E, by the procedure of its authors.
#include "jobs/data/row.h"
#include "jobs/data/row_set.h"
#include "jobs/tasks/longbench/files.h"
#include "jobs/tasks/longbench/middle.h"
#include "jobs/tasks/longbench/publisher.h"
#include "jobs/tasks/template.h"
#include "jobs/text/model_text.h"

#include <string.h>

enum { LARGEST_OFFICIAL_WINDOW = 32768 };

static const int official_limits[] = {3500, 7500, 15500, 31500};

typedef struct {
    Subset subset;
    char *data, *prompts, *prompt; // the last two may be NULL
    bool truncates;
} Options;

typedef struct {
    const Task *task;
    const Options *options;
    MiddleRule rule;
    Template *prompt;
    LongbenchScorer *scorer;
    RowSet *rows;
    int32_t newline; // the token that ends a dialogue's summary, or -1 for other subsets
} Source;

// The scheduler needs the limit before any task is opened, so a folder's is read along with the job.
static int read_output_limit(const Options *options, Fields *fields) {
    if (!options->prompts || fields->problem)
        return subset_output_limit(&options->subset);
    g_autoptr(GError) error = NULL;
    int limit = subset_load_output_limit(&options->subset, options->prompts, &error);
    if (error)
        fields_fail(fields, fields_place(fields, "prompts"), "%s", error->message);
    return limit;
}

static void longbench_read(Task *task, Fields *fields) {
    static const char *const ways[] = {"middle", "never", NULL};
    Options *options = task->options = g_new0(Options, 1);
    options->subset = subset_read(task, fields);
    options->data = publisher_read_data(fields, LONGBENCH_DATA);
    options->prompts = fields_item(fields, "prompts").value ? fields_path(fields, "prompts")
                                                            : fields_text(fields, "prompts", NULL);
    options->prompt = fields_text(fields, "prompt", NULL);
    if (options->prompt && options->prompts)
        fields_fail(fields, fields_place(fields, "prompt"), "give 'prompt' or 'prompts', not both");
    options->truncates = fields_choice(fields, "truncate", 0, ways) == 0;
    task->metrics[task->metric_count++] = longbench_metric_name(options->subset.facts->metric);
    task->chat = options->subset.facts->raw ? CHAT_NEVER : CHAT_AUTO;
    task->generation.max_new_tokens = read_output_limit(options, fields);
}

static void longbench_free_options(void *data) {
    Options *options = data;
    g_free(options->data);
    g_free(options->prompts);
    g_free(options->prompt);
    g_free(options);
}

static int official_limit(int window) {
    int limit = official_limits[0];
    for (size_t i = 1; i < G_N_ELEMENTS(official_limits) && official_limits[i] < window; i++)
        limit = official_limits[i];
    return limit;
}

static bool load_prompt(Source *source, GError **error) {
    const Options *options = source->options;
    g_autofree char *text = options->prompt ? g_strdup(options->prompt)
                                            : subset_load_prompt(&options->subset, options->prompts, error);
    if (!text)
        return false;
    source->prompt = template_parse(text, error);
    if (source->prompt &&
        (template_has_slot(source->prompt, "context") || bad_input(error, "there is no {context}")))
        return true;
    g_prefix_error(error, "in its prompt, ");
    return false;
}

static bool find_newline(Source *source, GError **error) {
    if (strcmp(source->options->subset.facts->name, "samsum") != 0)
        return true;
    g_autoptr(GArray) ids = model_text_encode(prompter_text(source->rule.prompter), "\n", 1, false, error);
    if (!ids || (!ids->len && !bad_input(error, "the tokenizer has no token for a newline")))
        return false;
    source->newline = g_array_index(ids, int32_t, ids->len - 1);
    return true;
}

static bool read_bucket(const Json *row, Sample *sample, GError **error) {
    const Json *length = json_get(row, "length");
    if (json_kind(length) != JSON_INT)
        return bad_input(error, "LongBench-E needs a whole number in the field 'length'");
    sample->params = json_new_object();
    json_set(sample->params, "length", json_new_string(longbench_e_bucket(json_int(length, 0))));
    return true;
}

// Everything about a sample but its tokens.
static bool read_row(const Source *source, const Json *row, size_t index, Sample *sample, GString *message,
                     size_t *context_end, GError **error) {
    if (!sample_name_by_row(sample, source->task, row, json_get(row, "_id") ? "_id" : NULL, index, error))
        return false;
    sample_note_context(sample, row);
    sample->source_length = json_int(json_get(row, "length"), 0);
    sample->grading = json_ref(json_get(row, "all_classes"));
    if (!template_fill(source->prompt, row, message, "context", context_end, error))
        return false;
    sample->answers = row_answers(row, "answers", error);
    return sample->answers && longbench_check(source->scorer, sample->answers, sample->grading, error) &&
           (!source->options->subset.e || read_bucket(row, sample, error));
}

static bool check_subset(const Subset *subset, const Json *row, GError **error) {
    const char *named = json_string(json_get(row, "dataset"));
    for (int i = 0; named && i < LONGBENCH_SUBSETS; i++)
        if (&longbench_subsets[i] != subset->facts && g_str_has_prefix(named, longbench_subsets[i].name))
            return bad_input(error, "the field 'dataset' says that this row is from %s, not %s",
                             longbench_subsets[i].name, subset->facts->name);
    return true;
}

static bool check_row(const void *source, const Json *row, size_t index, char **id, GError **error) {
    g_auto(Sample) sample = {0};
    g_autoptr(GString) message = g_string_new(NULL);
    size_t context_end = 0;
    if (!check_subset(&((const Source *)source)->options->subset, row, error) ||
        !read_row(source, row, index, &sample, message, &context_end, error))
        return false;
    *id = g_steal_pointer(&sample.id);
    return true;
}

static bool open_rows(Source *source, GError **error) {
    const Options *options = source->options;
    g_autofree char *member = NULL;
    if (!publisher_fetch_data(options->data, LONGBENCH_DATA, error) ||
        !subset_find_rows(&options->subset, options->data, source->task->part_count == 1, &member, error))
        return false;
    source->scorer = longbench_scorer_new(options->subset.facts, error);
    if (source->scorer)
        source->rows = row_set_open(options->data, member, source->task->limit, check_row, source, error);
    return source->rows != NULL;
}

static void longbench_close(void *data) {
    Source *source = data;
    g_clear_pointer(&source->rows, row_set_free);
    g_clear_pointer(&source->scorer, longbench_scorer_free);
    g_clear_pointer(&source->prompt, template_free);
    g_free(source);
}

static void *longbench_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    int window = prompter_window(prompter);
    int preset = window > LARGEST_OFFICIAL_WINDOW ? window : official_limit(window);
    Source *source = g_new(Source, 1);
    *source = (Source){task, task->options, middle_rule(task, prompter, preset, false), .newline = -1};
    if (!load_prompt(source, error) || !find_newline(source, error) || !open_rows(source, error)) {
        longbench_close(source);
        return NULL;
    }
    *count = row_set_count(source->rows);
    return source;
}

static bool encode_whole(const Source *source, const PromptText *prompt, Protocol protocol, Sample *sample,
                         GError **error) {
    const Task *task = source->task;
    if (!prompter_encode(source->rule.prompter, prompt, protocol, sample, error))
        return false;
    int most = prompter_room(source->rule.prompter);
    most = task->max_prompt_tokens ? MIN(most, task->max_prompt_tokens) : most;
    return sample->token_count <= most ||
           bad_input(error,
                     "the prompt has %d tokens, more than the %d that it can run with, and the job asks for "
                     "no truncation; --max-prompt-tokens cuts the middle out of long prompts%s",
                     sample->token_count, most,
                     task->beyond_window || task->max_prompt_tokens
                         ? ""
                         : ", and 'beyond_window: true' runs them whole");
}

static bool longbench_build(const void *data, size_t index, Protocol protocol, Sample *sample,
                            GError **error) {
    const Source *source = data;
    g_autoptr(Json) row = row_set_read(source->rows, index, error);
    g_autoptr(GString) message = g_string_new(NULL);
    PromptText prompt = {message, 0, ""};
    if (!row || !read_row(source, row, index, sample, message, &prompt.context_end, error))
        return false;
    sample->generation.has_stop_token = source->newline >= 0;
    sample->generation.stop_token = MAX(source->newline, 0);
    return source->options->truncates ? middle_encode(&source->rule, &prompt, protocol, sample, error)
                                      : encode_whole(source, &prompt, protocol, sample, error);
}

static void score_sample(const void *data, const Sample *sample, const Output *output, double *scores) {
    const Source *source = data;
    scores[0] = longbench_score(source->scorer, output->text, sample->answers, sample->grading);
}

// From the official procedure.
static void show_departures(const Source *source, Json *heading) {
    const Subset *subset = &source->options->subset;
    const Generation *generation = &source->task->generation;
    if (generation->max_new_tokens != subset_output_limit(subset))
        heading_show(heading, "max_new_tokens", json_new_int(generation->max_new_tokens));
    if (generation->temperature > 0)
        heading_show(heading, "temperature", json_new_double(generation->temperature));
    if (generation->ignore_eos)
        heading_show(heading, "ignore_eos", json_new_bool(true));
    if (subset->facts->raw ? prompter_uses_chat(source->rule.prompter) : source->task->chat == CHAT_NEVER)
        heading_show(heading, "chat", json_new_bool(subset->facts->raw));
    if (source->options->prompt)
        heading_show(heading, "prompt", json_new_string("given"));
}

// What prediction files need. LongBench scores every row by the last row's classes.
static void describe_subset(const Source *source, Json *heading) {
    g_autoptr(Json) last = row_set_read(source->rows, row_set_count(source->rows) - 1, NULL);
    Json *fields = json_set(heading, "longbench", json_new_object());
    json_set(fields, "subset", json_new_string(source->options->subset.facts->name));
    json_set(fields, "e", json_new_bool(source->options->subset.e));
    json_set_from(fields, last, "all_classes");
}

static void longbench_describe(const void *data, Json *heading) {
    const Source *source = data;
    if (source->options->truncates)
        middle_describe(&source->rule, official_limit(prompter_window(source->rule.prompter)), heading);
    else
        heading_show(heading, "truncate", json_new_string("never"));
    show_departures(source, heading);
    describe_subset(source, heading);
    if (source->options->subset.e)
        heading_split_by(heading, "length");
    subset_join_averages(&source->options->subset, source->task->family, heading);
}

static void longbench_digest(const void *data, Digest *digest) {
    const Source *source = data;
    row_set_digest(source->rows, digest);
    template_digest(source->prompt, digest);
}

const TaskKind longbench_kind = {.name = "longbench",
                                 .has_subsets = true,
                                 .text_keys = {"prompts"},
                                 .truncates_itself = true,
                                 .read = longbench_read,
                                 .free_options = longbench_free_options,
                                 .open = longbench_open,
                                 .close = longbench_close,
                                 .build = longbench_build,
                                 .digest = longbench_digest,
                                 .score = score_sample,
                                 .describe = longbench_describe};
