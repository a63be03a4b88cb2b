// The user's own rows, prompt and metrics.
#include "jobs/data/location.h"
#include "jobs/data/row.h"
#include "jobs/data/row_set.h"
#include "jobs/metrics/answer.h"
#include "jobs/tasks/kind.h"
#include "jobs/tasks/template.h"

enum { DEFAULT_NEW_TOKENS = 64 };

#define CONTEXT_FIELD "context"

typedef struct {
    char *data, *answers_field, *id_field;
    Template *prompt;
    int metrics[ANSWER_METRIC_COUNT];
} Options;

typedef struct {
    const Task *task;
    const Prompter *prompter;
    RowSet *rows;
} Source;

static void read_prompt(const Task *task, Options *options, Fields *fields) {
    g_autofree char *text = fields_text(fields, "prompt", "{context}\n\n{question}");
    Place place = fields_place(fields, "prompt");
    options->prompt = template_of_key(fields, "prompt", text);
    if (!options->prompt)
        return;
    if (task_cuts_before_question(task) && (!template_has_slot(options->prompt, CONTEXT_FIELD) ||
                                            template_ends_with_slot(options->prompt, CONTEXT_FIELD)))
        fields_fail(fields, place,
                    "before_question compresses the prompt where {context} ends, so 'prompt' needs "
                    "{context} and a question after it");
}

static void custom_read(Task *task, Fields *fields) {
    Options *options = task->options = g_new0(Options, 1);
    options->data = fields_location(fields, "data", false);
    read_prompt(task, options, fields);
    options->answers_field = fields_text(fields, "answers", "answers");
    options->id_field = fields_text(fields, "id", NULL);
    task_read_metrics(task, fields, answer_metric_names, ANSWER_METRIC_COUNT, options->metrics);
    task->generation.max_new_tokens = DEFAULT_NEW_TOKENS;
}

static void custom_free_options(void *data) {
    Options *options = data;
    g_clear_pointer(&options->prompt, template_free);
    g_free(options->data);
    g_free(options->answers_field);
    g_free(options->id_field);
    g_free(options);
}

// Everything about a sample but its tokens.
static bool read_row(const Task *task, const Json *row, size_t index, Sample *sample, GString *message,
                     size_t *context_end, GError **error) {
    const Options *options = task->options;
    if (!sample_name_by_row(sample, task, row, options->id_field, index, error) ||
        !template_fill(options->prompt, row, message, CONTEXT_FIELD, context_end, error))
        return false;
    if (template_has_slot(options->prompt, CONTEXT_FIELD))
        sample_note_context(sample, row);
    sample->answers = row_answers(row, options->answers_field, error);
    return sample->answers != NULL;
}

static bool check_row(const void *task, const Json *row, size_t index, char **id, GError **error) {
    g_auto(Sample) sample = {0};
    g_autoptr(GString) message = g_string_new(NULL);
    size_t context_end = 0;
    if (!read_row(task, row, index, &sample, message, &context_end, error))
        return false;
    const Options *options = ((const Task *)task)->options;
    if (options->id_field)
        *id = g_steal_pointer(&sample.id);
    for (char **answer = sample.answers; *answer; answer++)
        if (*g_strstrip(*answer))
            return true;
    return bad_input(error, "the field '%s' holds only empty text, so the row has no right answer",
                     options->answers_field);
}

static void custom_close(void *data) {
    Source *source = data;
    row_set_free(source->rows);
    g_free(source);
}

static void *custom_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    const Options *options = task->options;
    Source source = {task, prompter, row_set_open(options->data, NULL, task->limit, check_row, task, error)};
    if (!source.rows)
        return NULL;
    *count = row_set_count(source.rows);
    return g_memdup2(&source, sizeof source);
}

static bool custom_build(const void *data, size_t index, Protocol protocol, Sample *sample, GError **error) {
    const Source *source = data;
    g_autoptr(Json) row = row_set_read(source->rows, index, error);
    g_autoptr(GString) message = g_string_new(NULL);
    PromptText prompt = {message, 0, ""};
    return row && read_row(source->task, row, index, sample, message, &prompt.context_end, error) &&
           prompter_encode(source->prompter, &prompt, protocol, sample, error);
}

static void custom_score(const void *source, const Sample *sample, const Output *output, double *scores) {
    const Task *task = ((const Source *)source)->task;
    const Options *options = task->options;
    double all[ANSWER_METRIC_COUNT];
    answer_scores(output->text, sample->answers, all);
    for (int i = 0; i < task->metric_count; i++)
        scores[i] = all[options->metrics[i]];
}

static void custom_digest(const void *data, Digest *digest) {
    const Source *source = data;
    row_set_digest(source->rows, digest);
}

const TaskKind custom_kind = {.name = "custom",
                              .text_keys = {"answers"},
                              .read = custom_read,
                              .free_options = custom_free_options,
                              .open = custom_open,
                              .close = custom_close,
                              .build = custom_build,
                              .digest = custom_digest,
                              .score = custom_score};
