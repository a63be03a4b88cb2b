// How well the model predicts a text, by lm-eval's method or exllama's.
#include "jobs/data/location.h"
#include "jobs/tasks/kind.h"
#include "jobs/tasks/perplexity/windows.h"

#include <math.h>

enum { MAX_WINDOW = 1 << 24, EXLLAMA_WINDOW = 2048, EXLLAMA_CHUNKS = 100, EXLLAMA_MIN_LENGTH = 50 };
enum { PER_TOKEN, PER_WORD, PER_BYTE, BITS_PER_BYTE, DIVERGENCE };

static const char *const methods[] = {"rolling", "exllama", NULL};

typedef struct {
    const Task *task;
    Cutting cutting; // with the window filled in
    Windows *windows;
} Source;

static void read_exllama(Cutting *cutting, Fields *fields) {
    cutting->chunks = (int)fields_int(fields, "chunks", EXLLAMA_CHUNKS, 1, G_MAXINT);
    cutting->truncate = (int)fields_int(fields, "chunk_truncate", cutting->window, 2, MAX_WINDOW);
    cutting->overlap = (int)fields_int(fields, "overlap", 0, 0, MAX_WINDOW);
    cutting->min_length = (int)fields_int(fields, "min_length", EXLLAMA_MIN_LENGTH, 0, G_MAXINT);
}

static void add_metric(Task *task, const char *name, MetricForm form) {
    task->forms[task->metric_count] = form;
    task->metrics[task->metric_count++] = name;
}

static void perplexity_read(Task *task, Fields *fields) {
    Cutting *cutting = task->options = g_new0(Cutting, 1);
    cutting->data = fields_location(fields, "data", false);
    cutting->field = fields_text(fields, "field", "text");
    cutting->method = fields_choice(fields, "method", METHOD_ROLLING, methods);
    cutting->window = (int)fields_int(fields, "window",
                                      cutting->method == METHOD_EXLLAMA ? EXLLAMA_WINDOW : 0, 2, MAX_WINDOW);
    cutting->context = (int)fields_int(fields, "context", 0, 1, MAX_WINDOW);
    cutting->limit = task->limit;
    if (cutting->method == METHOD_EXLLAMA)
        read_exllama(cutting, fields);
    for (int i = 0; i < task->policy_count; i++)
        if (!cutting->context && !policy_is_baseline(&task->policies[i]))
            fields_fail(fields, fields->place,
                        "%s has no context to compress, so it cannot affect this perplexity. Give the task "
                        "'context: N', which compresses the first N tokens of a window and scores the rest, "
                        "as before_question does; or 'policies: [full]'",
                        task->policies[i].label);
    add_metric(task, "perplexity", METRIC_EXPONENTIAL);
    add_metric(task, "word_perplexity", METRIC_EXPONENTIAL);
    add_metric(task, "byte_perplexity", METRIC_EXPONENTIAL);
    add_metric(task, "bits_per_byte", METRIC_RATE);
    if (cutting->context)
        add_metric(task, "kl_divergence", METRIC_RATE);
    task->chat = CHAT_NEVER;
}

static void perplexity_free_options(void *data) {
    Cutting *cutting = data;
    g_free(cutting->data);
    g_free(cutting->field);
    g_free(cutting);
}

static bool check_sizes(const Task *task, const Cutting *cutting, int model_window, GError **error) {
    if (task->chat != CHAT_NEVER)
        return bad_input(error, "perplexity scores plain text, so 'chat' must be false");
    if (cutting->window > model_window)
        return bad_input(error, "'window' is %d, more than the model's window of %d", cutting->window,
                         model_window);
    if (cutting->context >= cutting->window - (cutting->method == METHOD_EXLLAMA))
        return bad_input(error, "a 'context' of %d leaves too little to score in a window of %d",
                         cutting->context, cutting->window);
    return true;
}

static void *perplexity_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    g_autofree Source *source = g_new(Source, 1);
    *source = (Source){task, .cutting = *(const Cutting *)task->options};
    if (!source->cutting.window)
        source->cutting.window = prompter_window(prompter);
    if (!check_sizes(task, &source->cutting, prompter_window(prompter), error) ||
        !(source->windows = windows_cut(&source->cutting, prompter_text(prompter), error)))
        return NULL;
    *count = windows_count(source->windows);
    return g_steal_pointer(&source);
}

static void perplexity_close(void *source) {
    windows_free(((Source *)source)->windows);
    g_free(source);
}

static void set_weights(const Window *window, Sample *sample) {
    sample->weights[PER_TOKEN] = sample->weights[DIVERGENCE] = window->scored;
    sample->weights[PER_WORD] = window->words;
    sample->weights[PER_BYTE] = sample->weights[BITS_PER_BYTE] = window->bytes;
}

static bool perplexity_build(const void *data, size_t index, Protocol protocol, Sample *sample,
                             GError **error) {
    (void)protocol; // both compress at `context`
    const Source *source = data;
    const Window *window = windows_at(source->windows, index);
    int context = source->cutting.context;
    sample_name(sample, source->task, g_strdup_printf("%zu-%zu", window->document, window->number));
    sample->answers = g_new0(char *, 1);
    sample->token_count = window->prompt;
    sample->compress_at = context ? context : window->prompt;
    sample->continuations =
        (Continuations){1, g_memdup2(&window->scored, sizeof(int)), .divergence = context > 0};
    if (!(sample->tokens = windows_tokens(source->windows, window->first, window->prompt, error)) ||
        !(sample->continuations.tokens =
              windows_tokens(source->windows, window->first + window->prompt, window->scored, error)))
        return false;
    set_weights(window, sample);
    return true;
}

static void perplexity_score(const void *source, const Sample *sample, const Output *output, double *scores) {
    (void)source, (void)sample;
    scores[PER_TOKEN] = scores[PER_WORD] = scores[PER_BYTE] = -output->logprobs[0];
    scores[BITS_PER_BYTE] = -output->logprobs[0] / M_LN2;
    scores[DIVERGENCE] = output->divergence;
}

static void perplexity_describe(const void *data, Json *heading) {
    const Source *source = data;
    double scored = 0;
    for (size_t i = 0; i < windows_count(source->windows); i++)
        scored += windows_at(source->windows, i)->scored;
    heading_show(heading, "method", json_new_string(methods[source->cutting.method]));
    heading_show(heading, "window", json_new_int(source->cutting.window));
    if (source->cutting.context)
        heading_show(heading, "context", json_new_int(source->cutting.context));
    heading_show(heading, "mean_scored_tokens",
                 json_new_double(round(10 * scored / (double)windows_count(source->windows)) / 10));
    if (windows_too_short(source->windows))
        heading_show(heading, "windows_too_short", json_new_int((int64_t)windows_too_short(source->windows)));
    heading_loss_by_position(heading);
}

const TaskKind perplexity_kind = {.name = "perplexity",
                                  .text_keys = {"field"},
                                  .scores_tokens = true,
                                  .read = perplexity_read,
                                  .free_options = perplexity_free_options,
                                  .open = perplexity_open,
                                  .close = perplexity_close,
                                  .build = perplexity_build,
                                  .score = perplexity_score,
                                  .describe = perplexity_describe};
