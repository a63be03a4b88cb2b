// Multiple choice by log-likelihood, as in lm-eval.
#include "jobs/data/location.h"
#include "jobs/data/row.h"
#include "jobs/data/row_set.h"
#include "jobs/tasks/choice/encode.h"
#include "jobs/tasks/kind.h"

#include <string.h>

enum { MAX_SHOTS = 10000 };
enum { ACC, ACC_NORM, ACC_BYTES, EXACT_MATCH, METRIC_COUNT };

static const char *const metric_names[] = {"acc", "acc_norm", "acc_bytes", "exact_match", NULL};

typedef struct {
    char *data, *shots_data, *id_field, *description, *delimiter;
    QuestionForm form;
    int shots;
    bool truncate;
    int metrics[METRIC_COUNT];
} Options;

typedef struct {
    const Task *task;
    const Options *options;
    const Prompter *prompter;
    const char *delimiter;
    RowSet *rows;
    GPtrArray *asked, *examples; // the same questions, without and with their answers
} Source;

static void read_choices(QuestionForm *form, Fields *fields) {
    if (json_kind(fields_item(fields, "choices").value) != JSON_ARRAY) {
        form->choices_field = fields_text(fields, "choices", "choices");
        return;
    }
    g_autoptr(GArray) items = fields_items(fields, "choices");
    Json *resolved = json_set(fields->resolved, "choices", json_new_array());
    form->fixed_choices = g_new0(char *, items->len + 1);
    for (guint i = 0; i < items->len; i++) {
        form->fixed_choices[i] = g_strdup(item_text(fields, g_array_index(items, Item, i)));
        json_append(resolved, json_new_string(form->fixed_choices[i]));
    }
}

static void read_prompt(const Task *task, Options *options, Fields *fields) {
    QuestionForm *form = &options->form;
    g_autofree char *text = fields_text(fields, "prompt",
                                        form->letters ? "Question: {question}\n{choices}\nAnswer:"
                                                      : "Question: {question}\nAnswer:");
    Place place = fields_place(fields, "prompt");
    form->prompt = template_of_key(fields, "prompt", text);
    if (!form->prompt)
        return;
    if (form->letters != template_has_slot(form->prompt, "choices"))
        fields_fail(
            fields, place,
            "'letters: true' and a {choices} in 'prompt' go together: it lists the choices by letter");
    bool has_context = template_has_slot(form->prompt, "context");
    if (task_cuts_before_question(task) &&
        (has_context ? template_ends_with_slot(form->prompt, "context") : !options->shots))
        fields_fail(fields, place,
                    "before_question compresses the prompt where {context} ends, or else after the "
                    "examples, so the task needs {context} and a question after it, or 'shots'");
}

// An empty delimiter is a setting of its own.
static char *read_delimiter(Fields *fields) {
    if (!json_string_is(fields_item(fields, "delimiter").value, ""))
        return fields_text(fields, "delimiter", NULL);
    json_set(fields->resolved, "delimiter", json_new_string(""));
    return g_strdup("");
}

static void choice_read(Task *task, Fields *fields) {
    static const char *const truncations[] = {"never", "start", NULL};
    Options *options = task->options = g_new0(Options, 1);
    options->data = fields_location(fields, "data", false);
    options->id_field = fields_text(fields, "id", NULL);
    read_choices(&options->form, fields);
    options->form.answer_field = fields_text(fields, "answer", "answer");
    options->form.answer_form = fields_choice(fields, "answer_form", ANSWER_AUTO, answer_form_names);
    options->form.letters = fields_flag(fields, "letters", false);
    options->shots = (int)fields_int(fields, "shots", 0, 0, MAX_SHOTS);
    options->shots_data = fields_location(fields, "shots_data", true);
    if (options->shots_data && !options->shots)
        fields_fail(fields, fields_place(fields, "shots_data"), "'shots_data' has no effect without 'shots'");
    options->description = fields_text(fields, "description", NULL);
    options->delimiter = read_delimiter(fields);
    options->truncate = fields_choice(fields, "truncate", 0, truncations);
    read_prompt(task, options, fields);
    task_read_metrics(task, fields, metric_names, ACC_NORM + 1, options->metrics);
    task->chat = CHAT_NEVER;
}

static void choice_free_options(void *data) {
    Options *options = data;
    g_clear_pointer(&options->form.prompt, template_free);
    g_free(options->form.choices_field);
    g_strfreev(options->form.fixed_choices);
    g_free(options->form.answer_field);
    g_free(options->data);
    g_free(options->shots_data);
    g_free(options->id_field);
    g_free(options->description);
    g_free(options->delimiter);
    g_free(options);
}

static bool check_row(const void *context, const Json *row, size_t index, char **id, GError **error) {
    (void)index;
    const Options *options = ((const Source *)context)->options;
    g_auto(Question) question = {0};
    return question_read(&question, &options->form, row, error) &&
           (!options->id_field || (*id = row_id(row, options->id_field, error)));
}

static bool add_example(const void *context, const Json *row, size_t index, char **id, GError **error) {
    (void)index, (void)id;
    const Source *source = context;
    const char *delimiter = source->options->delimiter;
    g_auto(Question) question = {0};
    if (!question_read(&question, &source->options->form, row, error))
        return false;
    g_ptr_array_add(source->asked, g_strdup(question.text->str));
    g_ptr_array_add(source->examples, g_strconcat(question.text->str, delimiter ? delimiter : " ",
                                                  question.choices[question.answer], "\n\n", NULL));
    return true;
}

// One more stands in for an example that is the question being asked.
static bool read_examples(Source *source, GError **error) {
    const Options *options = source->options;
    g_autoptr(RowSet) rows = row_set_open(options->shots_data ? options->shots_data : options->data, NULL,
                                          options->shots + 1, add_example, source, error);
    return rows != NULL;
}

static void choice_close(void *data) {
    Source *source = data;
    g_clear_pointer(&source->rows, row_set_free);
    g_ptr_array_unref(source->asked);
    g_ptr_array_unref(source->examples);
    g_free(source);
}

static void *choice_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    const Options *options = task->options;
    Source *source = g_new(Source, 1);
    *source = (Source){task,
                       options,
                       prompter,
                       options->delimiter             ? options->delimiter
                       : prompter_uses_chat(prompter) ? ""
                                                      : " ",
                       .asked = g_ptr_array_new_with_free_func(g_free),
                       .examples = g_ptr_array_new_with_free_func(g_free)};
    source->rows = row_set_open(options->data, NULL, task->limit, check_row, source, error);
    if (!source->rows || (options->shots && !read_examples(source, error))) {
        choice_close(source);
        return NULL;
    }
    *count = row_set_count(source->rows);
    return source;
}

// Every row gets the same examples, so the engine computes them once.
static bool prepend_examples(const Source *source, Question *question, GError **error) {
    const Options *options = source->options;
    g_autoptr(GString) head = g_string_new(options->description);
    int taken = 0;
    for (guint i = 0; i < source->examples->len && taken < options->shots; i++) {
        if (!g_str_equal(source->asked->pdata[i], question->text->str)) {
            g_string_append(head, source->examples->pdata[i]);
            taken++;
        }
    }
    g_string_prepend_len(question->text, head->str, (gssize)head->len);
    question->context_end += head->len;
    return taken == options->shots ||
           bad_input(error, "%s starts with %d other questions, too few for %d 'shots'",
                     options->shots_data ? options->shots_data : options->data, taken, options->shots);
}

static bool choice_build(const void *data, size_t index, Protocol protocol, Sample *sample, GError **error) {
    const Source *source = data;
    const Options *options = source->options;
    g_autoptr(Json) row = row_set_read(source->rows, index, error);
    g_auto(Question) question = {0};
    if (!row || !question_read(&question, &options->form, row, error) ||
        !sample_name_by_row(sample, source->task, row, options->id_field, index, error))
        return false;
    if (template_has_slot(options->form.prompt, "context"))
        sample_note_context(sample, row);
    sample->answers = g_strdupv((char *[]){question.choices[question.answer], NULL});
    sample->grading = json_new_object();
    json_set(sample->grading, "answer", json_new_int(question.answer));
    Json *choices = json_set(sample->grading, "choices", json_new_array());
    for (int i = 0; i < question.count; i++)
        json_append(choices, json_new_string(question.choices[i]));
    return prepend_examples(source, &question, error) &&
           question_encode(&question, source->delimiter, source->prompter, protocol, sample, error) &&
           question_fit(prompter_window(source->prompter), options->truncate, sample, error);
}

// Ties go to the first.
static int64_t best_choice(const Json *choices, const double *logprobs, int metric) {
    int64_t best = 0;
    double highest = 0;
    for (size_t i = 0; i < json_length(choices); i++) {
        const char *text = json_string(json_at(choices, i));
        size_t length = metric == ACC        ? 1
                        : metric == ACC_NORM ? (size_t)g_utf8_strlen(text, -1)
                                             : strlen(text);
        if (i == 0 || logprobs[i] / (double)length > highest)
            best = (int64_t)i, highest = logprobs[i] / (double)length;
    }
    return best;
}

static void choice_score(const void *data, const Sample *sample, const Output *output, double *scores) {
    const Source *source = data;
    int64_t answer = json_int(json_get(sample->grading, "answer"), 0);
    for (int i = 0; i < source->task->metric_count; i++) {
        int metric = source->options->metrics[i];
        bool right = metric == EXACT_MATCH ? output->greedy[answer]
                                           : best_choice(json_get(sample->grading, "choices"),
                                                         output->logprobs, metric) == answer;
        scores[i] = right ? 100 : 0;
    }
}

static void choice_describe(const void *source, Json *heading) {
    heading_show(heading, "shots", json_new_int(((const Source *)source)->options->shots));
}

static void choice_digest(const void *data, Digest *digest) {
    const Source *source = data;
    row_set_digest(source->rows, digest);
    for (guint i = 0; i < source->examples->len; i++) {
        digest_text(digest, source->asked->pdata[i]);
        digest_text(digest, source->examples->pdata[i]);
    }
}

const TaskKind choice_kind = {.name = "choice",
                              .text_keys = {"shots_data", "answer", "delimiter", "description"},
                              .scores_tokens = true,
                              .read = choice_read,
                              .free_options = choice_free_options,
                              .open = choice_open,
                              .close = choice_close,
                              .build = choice_build,
                              .digest = choice_digest,
                              .score = choice_score,
                              .describe = choice_describe};
