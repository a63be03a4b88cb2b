#include "coordinator/store/record.h"

#include "coordinator/display/terminal.h"
#include "jobs/text/model_text.h"

#include <math.h>
#include <string.h>

enum { LAST_STAND_IN = 0x1B };

// A copy, because threads may not share a tree's reference count.
static Json *copy_params(const Sample *sample) {
    if (!sample->params)
        return json_new_object();
    g_autofree char *params = json_format(sample->params);
    return json_parse(params, strlen(params), "params", 1, NULL);
}

// record_grading_key must cover every field.
static Json *describe_sample(const Sample *sample) {
    Json *fields = json_new_object();
    json_set(fields, "id",
             sample->numeric_id ? json_new_int(g_ascii_strtoll(sample->id, NULL, 10))
                                : json_new_string(sample->id));
    json_set(fields, "params", copy_params(sample));
    json_set(fields, "prompt_tokens", json_new_int(sample->token_count));
    json_set(fields, "truncated", json_new_bool(sample->truncated));
    Json *answers = json_set(fields, "answers", json_new_array());
    for (char **answer = sample->answers; *answer; answer++)
        json_append(answers, json_new_string(*answer));
    return fields;
}

Digest record_grading_key(const Task *task, const Sample *sample) {
    Digest key = {0};
    digest_text(&key, sample->id);
    digest_integer(&key, sample->numeric_id);
    digest_json(&key, sample->params);
    digest_integer(&key, sample->token_count);
    digest_integer(&key, sample->truncated);
    digest_texts(&key, sample->answers);
    digest_json(&key, sample->grading);
    digest_bytes(&key, sample->weights, sizeof sample->weights);
    digest_text(&key, task_kind_name(task));
    for (int i = 0; i < task->metric_count; i++)
        digest_text(&key, task->metrics[i]);
    return key;
}

// A stop string that cannot be found began with the leading space that some decoders strip.
static size_t length_before_stop(const GString *output, char *const *stops) {
    const char *first = NULL;
    for (; stops && *stops; stops++) {
        const char *found = memmem(output->str, output->len, *stops, strlen(*stops));
        if (found && (!first || found < first))
            first = found;
    }
    return first ? (size_t)(first - output->str) : 0;
}

static Json *output_text(const Result *result, const Generation *generation, const ModelText *text) {
    int count = result->token_count - (result->stop == STOP_EOS && result->token_count > 0);
    g_autoptr(GString) output = model_text_decode(text, result->tokens, count, false);
    size_t length = result->stop == STOP_STRING ? length_before_stop(output, generation->stop) : output->len;
    return json_new_string_len(output->str, length);
}

static Json *valid_string(const char *text) {
    return json_new_valid_string(text ? text : "");
}

// Returns the continuation with the highest log-probability.
static int describe_continuations(Json *list, const Result *result, const Continuations *continuations) {
    int best = 0;
    for (int i = 0; i < continuations->count; i++) {
        int start = continuation_start(continuations, i), count = continuations->ends[i] - start;
        double sum = 0;
        for (int token = start; token < start + count; token++)
            sum += result->logprobs[token];
        Json *fields = json_append(list, json_new_object());
        json_set(fields, "tokens", json_new_int(count));
        json_set(fields, "logprob", json_new_double(sum));
        json_set(fields, "greedy",
                 json_new_bool(!memcmp(result->tokens + start, continuations->tokens + start,
                                       count * sizeof *result->tokens)));
        best = sum > json_number(json_get(json_at(list, best), "logprob"), 0) ? i : best;
    }
    return best;
}

static void describe_scored(Json *fields, const Result *result, const Continuations *continuations,
                            const ModelText *text) {
    int best =
        describe_continuations(json_set(fields, "continuations", json_new_array()), result, continuations);
    int start = continuation_start(continuations, best),
        count = continuations->count > 1 ? continuations->ends[best] - start : 0;
    g_autoptr(GString) output = model_text_decode(text, continuations->tokens + start, count, false);
    json_set(fields, "output", json_new_string_len(output->str, output->len));
    if (continuations->divergence)
        json_set(fields, "divergence", json_new_double(result->divergence));
}

static Json *describe_output(const Result *result, const Sample *sample, const ModelText *text) {
    static const char *const stops[] = {
        [STOP_EOS] = "eos",       [STOP_STRING] = "string", [STOP_TOKEN] = "token",
        [STOP_LENGTH] = "length", [STOP_SCORED] = "scored", [STOP_ERROR] = "error"};
    const Continuations *continuations = &sample->continuations;
    bool scored = continuations->count && result->token_count == continuations_length(continuations);
    Json *fields = json_new_object();
    if (scored)
        describe_scored(fields, result, continuations, text);
    else
        json_set(fields, "output", output_text(result, &sample->generation, text));
    Json *ids = json_set(fields, "output_ids", json_new_array());
    Json *logprobs = json_set(fields, "output_logprobs", json_new_array());
    for (int i = 0; i < result->token_count; i++) {
        json_append(ids, json_new_int(scored ? continuations->tokens[i] : result->tokens[i]));
        json_append(logprobs, json_new_float(result->logprobs[i]));
    }
    json_set(fields, "stop", json_new_string(stops[result->stop]));
    json_set(fields, "kv_bytes", json_new_int((int64_t)result->kv_bytes));
    json_set(fields, "kv_bytes_prefill", json_new_int((int64_t)result->kv_bytes_prefill));
    json_set(fields, "kept", json_new_double(result->kept));
    json_set(fields, "clamped", json_new_bool(result->clamped));
    json_set(fields, "fell_back", json_new_bool(result->fell_back));
    json_set(fields, "error", result->stop == STOP_ERROR ? valid_string(result->error) : NULL);
    return fields;
}

static Json *describe_group(const GroupInfo *group) {
    Json *work = json_new_object();
    json_set(work, "device", valid_string(group->device));
    json_set(work, "hosts", valid_string(group->hosts));
    json_set(work, "ranks", json_new_int(group->ranks));
    json_set(work, "threads", json_new_int(group->threads));
    return work;
}

Json *record_of_timing(const Result *result, const GroupInfo *group) {
    const char *text = result->stop == STOP_ERROR ? NULL : result->measured;
    Json *record = json_new_object(), *measured = text ? json_parse(text, strlen(text), "", 1, NULL) : NULL;
    json_set(json_set(record, "result", json_new_object()), "error",
             measured ? NULL : valid_string(result->error ? result->error : "the worker sent no timings"));
    json_set(record, "measured", measured);
    // To a timing, the same processor with more threads is another device.
    int threads = group->threads / MAX(1, group->ranks);
    g_autofree char *device =
        group->cards ? g_strdup(group->device)
                     : g_strdup_printf("%s, %d thread%s", group->device, threads, plural(threads));
    json_set(record, "device", valid_string(device));
    json_set(record, "work", describe_group(group));
    return record;
}

Json *record_new(const Result *result, const Sample *sample, const ModelText *text, const GroupInfo *group) {
    Json *record = json_new_object();
    json_set(record, "result", describe_output(result, sample, text));
    Json *work = json_set(record, "work", describe_group(group));
    json_set(work, "shared_prefill_s", json_new_float((float)result->prefill_seconds));
    json_set(work, "policy_work_s", json_new_float((float)result->own_seconds));
    return record;
}

int64_t wall_clock_ms(void) {
    return g_get_real_time() / G_TIME_SPAN_MILLISECOND;
}

void record_stamp(Json *record, Stint stint) {
    Json *work = json_get(record, "work");
    int64_t now = wall_clock_ms();
    json_set(work, "group", json_new_int(stint.group));
    json_set(work, "sent_ms", json_new_int(stint.sent_ms ? MIN(stint.sent_ms, now) : now));
    json_set(work, "finished_ms", json_new_int(now));
}

static bool any_holds(char *const *texts, char character) {
    for (; *texts; texts++)
        if (strchr(*texts, character))
            return true;
    return false;
}

// Scorers take C strings. To Python's, a NUL is a control character like any other that is not white space,
// so one that neither the output nor an answer holds can stand in for it.
static char *scorable_text(const Json *output, char *const *answers) {
    size_t length = json_length(output);
    char *text = g_memdup2(json_string(output), length + 1), stand_in = 1;
    while (stand_in < LAST_STAND_IN &&
           (is_python_space(stand_in) || memchr(text, stand_in, length) || any_holds(answers, stand_in)))
        stand_in++;
    for (char *nul = text; (nul += strlen(nul)) < text + length;)
        *nul = stand_in;
    return text;
}

static void score_result(const Json *result, const SampleSet *set, const Sample *sample, double *scores) {
    int count = sample->continuations.count;
    g_autofree double *logprobs = g_new(double, count);
    g_autofree bool *greedy = g_new(bool, count);
    for (int i = 0; i < count; i++) {
        const Json *continuation = json_at(json_get(result, "continuations"), i);
        logprobs[i] = json_number(json_get(continuation, "logprob"), NAN);
        greedy[i] = json_flag(json_get(continuation, "greedy"), false);
    }
    g_autofree char *text = scorable_text(json_get(result, "output"), sample->answers);
    Output output = {text, logprobs, greedy, json_number(json_get(result, "divergence"), NAN)};
    sample_set_score(set, sample, &output, scores);
}

static void set_terms(Json *record, const char *metric, double total, double weight) {
    Json *all = json_get(record, "terms");
    Json *terms =
        json_set(all ? all : json_set(record, "terms", json_new_object()), metric, json_new_array());
    json_append(terms, json_new_double(total));
    json_append(terms, json_new_double(weight));
}

void record_grade(Json *record, const Task *task, const SampleSet *set, const Sample *sample) {
    json_set(record, "sample", describe_sample(sample));
    Json *named = json_set(record, "scores", json_new_object());
    const Json *result = json_get(record, "result");
    if (json_get(result, "error") || !json_string(json_get(result, "output")))
        return;
    double scores[TASK_MAX_METRICS];
    score_result(result, set, sample, scores);
    for (int i = 0; i < task->metric_count; i++) {
        bool percent = task->forms[i] == METRIC_PERCENT;
        json_set(named, task->metrics[i],
                 json_new_double(percent ? scores[i]
                                         : metric_value(task->forms[i], scores[i] / sample->weights[i])));
        if (!percent)
            set_terms(record, task->metrics[i], scores[i], sample->weights[i]);
    }
}
