// Questions answered from retrieved passages, as in FlashRAG.
#include "jobs/tasks/rag/rag.h"

#include "jobs/data/row.h"
#include "jobs/metrics/flashrag.h"

#include <stdio.h>

#define CHOICES_FIELD "choices"

typedef struct {
    const Task *task;
    const Prompter *prompter;
    Retriever *retriever;
    RowSet *rows;
} Source;

// FlashRAG's name, or else NQ-open's or DPR's.
static const char *answers_field(const Json *row) {
    static const char *const names[] = {"golden_answers", "answer", "answers"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (json_has(row, names[i]))
            return names[i];
    return names[0];
}

// In a row with choices, the answers are their numbers. The row's list becomes text, for a prompt's slot.
static bool resolve_choices(Json *row, char **answers, GError **error) {
    g_auto(GStrv) choices = row_answers(row, CHOICES_FIELD, error);
    if (!choices)
        return false;
    guint last = g_strv_length(choices) - 1;
    for (guint64 number = 0; *answers; answers++) {
        if (!g_ascii_string_to_unsigned(*answers, 10, 0, last, &number, NULL)) {
            g_autofree char *shown = printable(*answers);
            return bad_input(error,
                             "the row has 'choices', so its answers must be numbers from 0 to %u, not '%s'",
                             last, shown);
        }
        g_free(*answers);
        *answers = g_strdup(choices[number]);
    }
    g_autofree char *lines = g_strjoinv("\n", choices);
    json_set(row, CHOICES_FIELD, json_new_string(lines));
    return true;
}

// A row on its way to being a sample.
typedef struct {
    Json *row; // a shallow copy, to which slots are added
    GPtrArray *passages;
    GString *text[TURN_COUNT];
    Turns turns;
} Draft;

static void draft_clear(Draft *draft) {
    json_unref(draft->row);
    g_clear_pointer(&draft->passages, g_ptr_array_unref);
    for (int i = 0; i < TURN_COUNT; i++)
        if (draft->text[i])
            g_string_free(draft->text[i], TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

// Everything about a sample but its tokens and its grading.
static bool read_row(const Source *source, const Json *row, size_t index, Sample *sample, Draft *draft,
                     GError **error) {
    *draft = (Draft){.row = json_new_object(), .text = {g_string_new(NULL), g_string_new(NULL)}};
    json_set_all(draft->row, row);
    if (!sample_name_by_row(sample, source->task, row, json_get(row, "id") ? "id" : NULL, index, error))
        return false;
    sample->answers = row_answers(row, answers_field(row), error);
    if (!sample->answers ||
        (json_length(json_get(row, CHOICES_FIELD)) && !resolve_choices(draft->row, sample->answers, error)))
        return false;
    draft->passages = retriever_contents(source->retriever, row, index, error);
    return draft->passages &&
           rag_fill(source->task->options, draft->row, draft->passages, draft->text, &draft->turns, error);
}

typedef struct {
    const Source *source;
    size_t *short_rows; // with fewer passages than top_k
} Checking;

static bool check_row(const void *context, const Json *row, size_t index, char **id, GError **error) {
    const Checking *checking = context;
    const RagOptions *options = checking->source->task->options;
    g_auto(Sample) sample = {0};
    g_auto(Draft) draft = {0};
    if (!read_row(checking->source, row, index, &sample, &draft, error))
        return false;
    *checking->short_rows += !options->corpus && draft.passages->len < (guint)options->top_k;
    *id = g_steal_pointer(&sample.id);
    return true;
}

static bool check_system(const RagOptions *options, const Prompter *prompter, GError **error) {
    const char *advice = "give 'system: \"\"' and put the instruction and {reference} in 'prompt'; or give "
                         "'chat: false', which is what FlashRAG falls back to";
    return !options->turns[TURN_SYSTEM] || prompter_check_system(prompter, advice, error);
}

// The rows are checked before the index is built, since that can take minutes.
static bool prepare(Source *source, GError **error) {
    const Task *task = source->task;
    const RagOptions *options = task->options;
    size_t short_rows = 0;
    if (check_system(options, source->prompter, error))
        source->retriever = retriever_new(options, error);
    if (source->retriever)
        source->rows = row_set_open(options->data, NULL, task->limit, check_row,
                                    &(Checking){source, &short_rows}, error);
    if (!source->rows)
        return false;
    if (short_rows)
        fprintf(stderr,
                "Task %s: %zu of %zu questions have fewer than %d passages, and get those that they have\n",
                task->label, short_rows, row_set_count(source->rows), options->top_k);
    return retriever_prepare(source->retriever, row_set_count(source->rows), error) &&
           (!options->save || retriever_save(source->retriever, source->rows, error));
}

static void rag_close(void *data) {
    Source *source = data;
    g_clear_pointer(&source->retriever, retriever_free);
    row_set_free(source->rows);
    g_free(source);
}

static void *rag_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    Source *source = g_new(Source, 1);
    *source = (Source){.task = task, .prompter = prompter};
    if (!prepare(source, error)) {
        rag_close(source);
        return NULL;
    }
    *count = row_set_count(source->rows);
    return source;
}

static bool rag_build(const void *data, size_t index, Protocol protocol, Sample *sample, GError **error) {
    const Source *source = data;
    g_autoptr(Json) row = row_set_read(source->rows, index, error);
    g_auto(Draft) draft = {0};
    if (!row || !read_row(source, row, index, sample, &draft, error))
        return false;
    bool recalled = false;
    for (guint i = 0; !recalled && i < draft.passages->len; i++)
        recalled = flashrag_holds_answer(span_of_buffer(draft.passages->pdata[i]), sample->answers);
    sample->grading = json_new_bool(recalled);
    return rag_encode(source->task, source->prompter, &draft.turns, protocol, sample, error);
}

static void rag_score(const void *data, const Sample *sample, const Output *output, double *scores) {
    const Source *source = data;
    flashrag_scores(output->text, sample->answers, scores);
    if (source->task->metric_count > FLASHRAG_RETRIEVAL_RECALL)
        scores[FLASHRAG_RETRIEVAL_RECALL] = 100 * json_flag(sample->grading, false);
}

static void rag_describe(const void *data, Json *heading) {
    const Task *task = ((const Source *)data)->task;
    const RagOptions *options = task->options;
    if (options->retriever)
        heading_show(heading, "retriever", json_new_string(options->retriever));
    heading_show(heading, "top_k", json_new_int(options->top_k));
    if (options->top_k && options->corpus && !options->stem_questions)
        heading_show(heading, options->stem ? "stem_questions" : "stem", json_new_bool(false));
    heading_show(heading, "max_prompt_tokens", json_new_int(rag_prompt_limit(task)));
}

static void rag_digest(const void *data, Digest *digest) {
    const Source *source = data;
    row_set_digest(source->rows, digest);
    retriever_digest(source->retriever, digest);
}

const TaskKind rag_kind = {.name = "rag",
                           .system_needs = "{reference} where the passages go",
                           .top_k_key = "sampling_top_k",
                           .text_keys = {"corpus", "retrieved"},
                           .truncates_itself = true,
                           .read = rag_read,
                           .free_options = rag_free_options,
                           .open = rag_open,
                           .close = rag_close,
                           .build = rag_build,
                           .digest = rag_digest,
                           .score = rag_score,
                           .describe = rag_describe};
