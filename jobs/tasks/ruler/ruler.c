// The files that RULER's generator writes, scored as RULER scores them.
#include "jobs/data/row.h"
#include "jobs/data/row_set.h"
#include "jobs/metrics/string_match.h"
#include "jobs/tasks/ruler/input.h"
#include "jobs/tasks/ruler/parts.h"
#include "jobs/text/model_text.h"

#include <string.h>

// RULER's bar for an effective length: what Llama-2-7B scores at 4K.
#define THRESHOLD 85.6

typedef struct {
    const Task *task;
    const Prompter *prompter; // the task's, or `raw`
    RowSet *rows;
    HeldTemplate held;
    // For rows that bring their own template.
    Task raw_task;
    Prompter *raw;
    int32_t bos; // that the tokenizer adds, or -1
} Source;

static bool check_row(const void *context, const Json *row, size_t index, char **id, GError **error) {
    (void)index, (void)id;
    g_auto(RulerInput) input = {0};
    if (!ruler_input_read(row, &input, error))
        return false;
    if (!input.question_start && task_cuts_before_question(context))
        return bad_input(error,
                         "before_question needs to know where the question starts, but 'input' has none "
                         "of RULER's questions and no 'Question:' after a context");
    g_auto(GStrv) answers = row_answers(row, "outputs", error);
    return answers != NULL;
}

static bool use_raw_prompts(Source *source, GError **error) {
    if (source->task->chat == CHAT_ALWAYS)
        return bad_input(error,
                         "'chat' is true, but the rows already hold a chat template; leave 'chat' out");
    const ModelText *text = prompter_text(source->prompter);
    g_autoptr(GArray) added = model_text_encode(text, "", 0, true, error);
    if (!added)
        return false;
    source->bos = added->len ? g_array_index(added, int32_t, 0) : -1;
    source->raw_task = *source->task;
    source->raw_task.chat = CHAT_NEVER;
    source->raw = prompter_new(&source->raw_task, text, prompter_window(source->prompter), error);
    source->prompter = source->raw;
    return source->raw != NULL;
}

// The generator gives every row of a file the same template, so the first row speaks for all.
static bool find_template(Source *source, GError **error) {
    g_autoptr(Json) row = row_set_read(source->rows, 0, error);
    if (!row)
        return false;
    g_auto(RulerInput) input = {0};
    if (!ruler_input_read(row, &input, error))
        return false;
    source->held = ruler_input_template(&input, prompter_text(source->prompter));
    return source->held == HELD_NONE || use_raw_prompts(source, error);
}

static void ruler_close(void *data) {
    Source *source = data;
    row_set_free(source->rows);
    g_clear_pointer(&source->raw, prompter_free);
    g_free(source);
}

static void *ruler_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    const RulerPart *part = task->options;
    Source *source = g_new(Source, 1);
    *source = (Source){.task = task, .prompter = prompter, .bos = -1};
    source->rows = row_set_open(part->data, part->member, task->limit, check_row, task, error);
    if (!source->rows || !find_template(source, error)) {
        ruler_close(source);
        return NULL;
    }
    *count = row_set_count(source->rows);
    return source;
}

// Some templates spell out the BOS that the tokenizer adds as well.
static void drop_second_bos(Sample *sample, int32_t bos) {
    if (sample->compress_at < 2 || sample->tokens[0] != bos || sample->tokens[1] != bos)
        return;
    sample->compress_at--;
    memmove(sample->tokens, sample->tokens + 1, --sample->token_count * sizeof *sample->tokens);
}

static bool ruler_build(const void *data, size_t index, Protocol protocol, Sample *sample, GError **error) {
    const Source *source = data;
    const RulerPart *part = source->task->options;
    // Not the row's `index`, which in needle files is the answer's offset and repeats.
    sample_name(sample, source->task, g_strdup_printf("%zu", index));
    sample->numeric_id = true;
    sample->grading = json_new_bool(part->any_match);
    g_autoptr(Json) row = row_set_read(source->rows, index, error);
    if (!row || !(sample->answers = row_answers(row, "outputs", error)))
        return false;
    g_auto(RulerInput) input = {0};
    if (!ruler_input_read(row, &input, error))
        return false;
    PromptText prompt = {input.message, input.question_start, input.answer_prefix->str};
    if (!prompter_encode(source->prompter, &prompt, protocol, sample, error))
        return false;
    drop_second_bos(sample, source->bos);
    return true;
}

static void ruler_score(const void *data, const Sample *sample, const Output *output, double *scores) {
    const RulerPart *part = ((const Source *)data)->task->options;
    double share = string_match_share(output->text, sample->answers);
    scores[0] = 100 * (part->any_match ? share > 0 : share);
}

static const char *template_used(const Source *source) {
    if (source->held != HELD_NONE)
        return source->held == HELD_MODELS ? "in the data" : "in the data, not the model's";
    return prompter_uses_chat(source->prompter) ? "the model's" : "none";
}

static void ruler_describe(const void *data, Json *heading) {
    const Source *source = data;
    const Task *task = source->task;
    const RulerPart *part = task->options;
    heading_show(heading, "template", json_new_string(template_used(source)));
    json_set(heading, "chat", prompter_describe_chat(source->prompter));
    if (task->generation.max_new_tokens != part->new_tokens)
        heading_show(heading, "max_new_tokens", json_new_int(task->generation.max_new_tokens));
    if (!part->official)
        return;
    g_autofree char *average = part->length ? g_strdup_printf("%s:%d:average", task->family, part->length)
                                            : g_strconcat(task->family, ":average", NULL);
    heading_join_average(heading, average, RULER_TASK_COUNT);
    if (part->length)
        heading_join_series(heading, task->family, part->length, THRESHOLD);
}

static void ruler_digest(const void *data, Digest *digest) {
    const Source *source = data;
    row_set_digest(source->rows, digest);
}

const TaskKind ruler_kind = {.name = "ruler",
                             .has_subsets = true,
                             .text_keys = {"task"},
                             .read = ruler_part_read,
                             .free_options = ruler_part_free,
                             .open = ruler_open,
                             .close = ruler_close,
                             .build = ruler_build,
                             .digest = ruler_digest,
                             .score = ruler_score,
                             .describe = ruler_describe};
