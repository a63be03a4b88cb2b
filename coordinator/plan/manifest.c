#include "coordinator/plan/manifest.h"

#include "coordinator/display/terminal.h"
#include "coordinator/store/record.h"

#include <xxhash.h>

static const gint64 FIRST_MESSAGE_AFTER = 3 * G_TIME_SPAN_SECOND, MESSAGE_PAUSE = 20 * G_TIME_SPAN_SECOND;

static Digest input_digest(const Sample *sample) {
    const Generation *generation = &sample->generation;
    const Continuations *continuations = &sample->continuations;
    Digest digest = {0};
    digest_bytes(&digest, sample->tokens, sample->token_count * sizeof *sample->tokens);
    digest_integer(&digest, sample->compress_at);
    digest_integer(&digest, sample->seed);
    digest_integer(&digest, generation->max_new_tokens);
    digest_integer(&digest, generation->ignore_eos);
    digest_texts(&digest, generation->stop);
    digest_real(&digest, generation->temperature);
    digest_real(&digest, generation->top_p);
    digest_integer(&digest, generation->top_k);
    digest_integer(&digest, generation->has_stop_token ? generation->stop_token : -1);
    digest_bytes(&digest, continuations->ends, continuations->count * sizeof *continuations->ends);
    digest_bytes(&digest, continuations->tokens,
                 continuations_length(continuations) * sizeof *continuations->tokens);
    digest_integer(&digest, continuations->divergence);
    return digest;
}

RecordKey prompt_key(const Prompt *prompt, int policy) {
    const PolicySetting *setting = &prompt->section->task->policies[policy].setting;
    Digest output = prompt->section->model_key;
    digest_bytes(&output, &prompt->input, sizeof prompt->input);
    digest_text(&output, setting->name);
    digest_real(&output, setting->keep);
    digest_integer(&output, setting->budget);
    digest_bytes(&output, setting->values, sizeof setting->values);
    return (RecordKey){output, prompt->grading};
}

static bool check_vocabulary(const Section *section, const Sample *sample, const int32_t *tokens, int count,
                             GError **error) {
    int size = section->model->config.vocab_size;
    for (int i = 0; i < count; i++)
        if (tokens[i] >= size)
            return bad_input(error,
                             "task %s, sample %s: the tokenizer gives id %d, but the vocabulary of %s has "
                             "only %d tokens",
                             section->task->label, sample->id, tokens[i], section->model->label, size);
    return true;
}

static bool survey_prompt(Section *section, size_t index, GError **error) {
    g_auto(Sample) sample = {0};
    if (!sample_set_build(section->samples, index, section->protocol, &sample, error) ||
        !check_vocabulary(section, &sample, sample.tokens, sample.token_count, error) ||
        !check_vocabulary(section, &sample, sample.continuations.tokens,
                          continuations_length(&sample.continuations), error))
        return false;
    section->prompts[index] =
        (Prompt){.section = section,
                 .token_count = sample.token_count,
                 .compress_at = sample.compress_at,
                 .following = tokens_after_prompt(&sample.generation, &sample.continuations),
                 .scored_tokens = continuations_length(&sample.continuations),
                 .truncated = sample.truncated,
                 .has_question = sample.compress_at < sample.token_count,
                 .divergence = sample.continuations.divergence,
                 .input = input_digest(&sample),
                 .grading = record_grading_key(section->task, &sample),
                 .hash = XXH3_64bits(sample.tokens, sample.token_count * sizeof *sample.tokens),
                 .context = sample.context,
                 .source_length = sample.source_length,
                 .prefixes = prefixes_of(sample.tokens, sample.token_count)};
    return true;
}

typedef struct {
    Section *section;
    GMutex lock;
    size_t next, end; // a failure pulls the end in to its own sample
    GError *failure;
    gint64 next_message;
} Survey;

static bool take_sample(Survey *survey, size_t *index) {
    g_mutex_lock(&survey->lock);
    *index = survey->next++;
    bool wanted = *index < survey->end;
    gint64 now = g_get_monotonic_time();
    if (wanted && now >= survey->next_message) {
        terminal_message("Planning %s: %zu of %zu prompts", survey->section->task->label, *index,
                         survey->section->prompt_count);
        survey->next_message = now + MESSAGE_PAUSE;
    }
    g_mutex_unlock(&survey->lock);
    return wanted;
}

static void *survey_samples(void *shared) {
    Survey *survey = shared;
    for (size_t index; take_sample(survey, &index);) {
        g_autoptr(GError) error = NULL;
        if (survey_prompt(survey->section, index, &error))
            continue;
        g_mutex_lock(&survey->lock);
        if (index < survey->end) {
            survey->end = index;
            g_clear_error(&survey->failure);
            survey->failure = g_steal_pointer(&error);
        }
        g_mutex_unlock(&survey->lock);
    }
    return NULL;
}

bool section_survey(Section *section, int threads, GError **error) {
    section->prompt_count = sample_set_count(section->samples);
    section->prompts = g_new0(Prompt, section->prompt_count);
    Survey survey = {.section = section,
                     .end = section->prompt_count,
                     .next_message = g_get_monotonic_time() + FIRST_MESSAGE_AFTER};
    g_mutex_init(&survey.lock);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (size_t i = 1; i < MIN((size_t)threads, section->prompt_count); i++)
        g_ptr_array_add(others, g_thread_new("planner", survey_samples, &survey));
    survey_samples(&survey);
    for (unsigned i = 0; i < others->len; i++)
        g_thread_join(others->pdata[i]);
    g_mutex_clear(&survey.lock);
    if (!survey.failure)
        return true;
    g_propagate_error(error, survey.failure);
    return false;
}

void section_clear(Section *section) {
    for (size_t i = 0; i < section->prompt_count; i++)
        g_free(section->prompts[i].prefixes.hashes);
    g_clear_pointer(&section->prompts, g_free);
    section->prompt_count = 0;
}

bool prompt_load(const Prompt *prompt, Sample *sample, GError **error) {
    const Section *section = prompt->section;
    if (!sample_set_build(section->samples, prompt - section->prompts, section->protocol, sample, error))
        return false;
    if (digest_compare(input_digest(sample), prompt->input) == 0 &&
        digest_compare(record_grading_key(section->task, sample), prompt->grading) == 0)
        return true;
    return run_failure(error, "the data of task %s changed during the run, at sample %s: run the job again",
                       section->task->label, sample->id);
}
