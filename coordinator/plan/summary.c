#include "coordinator/plan/summary.h"

#include "common/byte_size.h"
#include "coordinator/display/columns.h"
#include "coordinator/display/terminal.h"
#include "coordinator/plan/fit.h"
#include "coordinator/plan/schedule.h"
#include "coordinator/plan/timings_summary.h"
#include "coordinator/plan/windows.h"
#include "jobs/text/model_text.h"

#include <inttypes.h>

enum { PROMPT_EXCERPT_BYTES = 1000 };

// Returns the most tokens that one of its sequences can reach.
static int add_section(Columns *table, const Section *section) {
    uint64_t total = 0, truncated = 0;
    int shortest = INT_MAX, longest = 0, following = 0, most = 0;
    for (size_t i = 0; i < section->prompt_count; i++) {
        const Prompt *prompt = &section->prompts[i];
        total += prompt->token_count;
        truncated += prompt->truncated;
        shortest = MIN(shortest, prompt->token_count);
        longest = MAX(longest, prompt->token_count);
        following = MAX(following, prompt->following);
        most = MAX(most, prompt->token_count + prompt->following);
    }
    columns_add(table, "%s", section->task->label);
    columns_add(table, "%s", protocol_name(section->protocol));
    columns_add(table, "%zu", section->prompt_count);
    columns_add(table, "%d", section->task->policy_count);
    columns_add(table, "%" PRIu64, total);
    columns_add(table, "%d", shortest);
    columns_add(table, "%d", longest);
    columns_add(table, "%" PRIu64, truncated);
    columns_add(table, "%d%s", following, task_scores_tokens(section->task) ? " scored" : "");
    return most;
}

static void describe_memory(GString *text, MemoryNeed need, uint64_t cache_bytes, int tp, int tokens) {
    g_autofree char *total = format_bytes((double)(need.weights + cache_bytes + need.scratch));
    g_autofree char *weights = format_bytes((double)need.weights);
    g_autofree char *cache = format_bytes((double)cache_bytes);
    g_autofree char *scratch = format_bytes((double)need.scratch);
    g_autofree char *flag = cache_memory_flag(cache_bytes);
    append_line(text, "  Memory per rank at tp %d: %s (weights %s, cache for %d tokens %s, scratch %s)", tp,
                total, weights, tokens, cache, scratch);
    append_line(text,
                "  The cache is what the engine sets aside for the largest sample with these policies: %s",
                flag);
}

static void describe_positions(GString *text, const ModelConfig *config, int most_tokens) {
    const RopeConfig *rope = &config->ropes[0];
    int window = 0;
    for (int layer = 0; layer < config->layers; layer++)
        window = MAX(window, config->layer[layer].window);
    if (rope->type != ROPE_DEFAULT)
        append_line(text, "  RoPE scaling: %s, by a factor of %g", rope_type_name(rope->type), rope->factor);
    if (window && window < MAX(config->max_positions, most_tokens))
        append_line(text, "  %d of the layers hold a sliding window of %d tokens", sliding_layers(config),
                    window);
}

static void describe_gpu(GString *text, const DeviceFacts *device, uint64_t need, bool hopper) {
    g_autofree char *needed = format_bytes((double)need), *size = format_bytes((double)device->gpu_bytes);
    if (device->gpu_bytes)
        append_line(text, "  GPU memory per rank, with these policies and headroom: %s of %s", needed, size);
    else
        append_line(text,
                    "  GPU memory per rank, with these policies and headroom: %s; --gpu-memory checks it",
                    needed);
    if (device->assumed)
        append_line(text, "  Planned for a GPU on another host, taken to be %s%s",
                    hopper ? "Hopper" : "Ampere or later",
                    device->module ? "" : "; estimated without the CUDA module, which cannot be loaded here");
}

static void describe_model(GString *text, const Plan *plan, const PlannedModel *model,
                           const WorkerFacts *facts) {
    static const char *const headings[] = {"task",     "protocol", "samples",   "policies",   "prompt tokens",
                                           "shortest", "longest",  "truncated", "new tokens", NULL};
    const ModelSetup *setup = &model->setup;
    append_line(text, "%s", model->label);
    append_line(text, "  %d layers, %d KV heads, a window of %d tokens; %s, %s, %s attention; weights %s",
                model->config.layers, model->config.kv_heads, model->config.max_positions, setup->device,
                setup->dtype, setup->attention,
                setup->random_weights                 ? "random"
                : planned_model_needs_download(model) ? "not downloaded yet"
                                                      : "checked");
    g_autoptr(Columns) table = columns_new(headings, 2);
    int most_tokens = 0;
    for (unsigned i = 0; i < plan->sections->len; i++) {
        const Section *section = plan->sections->pdata[i];
        int tokens = section->model == model ? add_section(table, section) : 0;
        most_tokens = MAX(most_tokens, tokens);
    }
    bool has_samples = most_tokens > 0;
    for (unsigned i = 0; i < plan->timings->series->len; i++) {
        const Series *series = &g_array_index(plan->timings->series, Series, i);
        GenerationPoint point = round_measurement(&(Round){.series = series}).generation;
        most_tokens = MAX(most_tokens, series->model == model ? point.prompt_tokens + point.new_tokens : 0);
    }
    int tp = plan->job->tp;
    uint64_t cache_bytes = plan_cache_need(plan, model, facts);
    if (model->config.quant.bits)
        append_line(text, "  Quantised weights: %s", quant_config_name(&model->config.quant).text);
    describe_positions(text, &model->config, most_tokens);
    describe_memory(text, facts->memory_need(setup, &model->config, tp, most_tokens), cache_bytes, tp,
                    most_tokens);
    if (model->device.choice != ON_CPU)
        describe_gpu(text, &model->device, facts->gpu_need(setup, &model->config, tp, cache_bytes),
                     plan_uses_hopper(plan));
    g_string_append_c(text, '\n');
    if (!has_samples)
        return;
    columns_append_to(table, text);
    g_string_append_c(text, '\n');
}

static void schedule_section(Schedule *schedule, const Section *section) {
    g_autofree int *policies = g_new(int, section->task->policy_count);
    for (int i = 0; i < section->task->policy_count; i++)
        policies[i] = i;
    for (size_t i = 0; i < section->prompt_count; i++)
        schedule_add(schedule, &section->prompts[i], policies, section->task->policy_count);
}

static void describe_work(GString *text, const Plan *plan) {
    g_autoptr(Schedule) schedule = schedule_new();
    for (unsigned i = 0; i < plan->sections->len; i++)
        schedule_section(schedule, plan->sections->pdata[i]);
    schedule_pack(schedule, 1);
    append_line(text,
                "%" PRIu64 " result%s from %" PRIu64 " prompt tokens; shared prefixes save about %" PRIu64
                " of them (%.0f%%)",
                schedule->results, plural((int64_t)schedule->results), schedule->prompt_tokens,
                schedule->shared_tokens,
                100.0 * (double)schedule->shared_tokens / (double)schedule->prompt_tokens);
}

static bool describe_first_prompt(GString *text, const Section *section, GError **error) {
    g_auto(Sample) sample = {0};
    if (!prompt_load(&section->prompts[0], &sample, error))
        return false;
    g_autoptr(GString) prompt =
        model_text_decode(section->model->text, sample.tokens, sample.token_count, true);
    g_autofree char *excerpt = terminal_excerpt(prompt->str, prompt->len, PROMPT_EXCERPT_BYTES);
    g_autofree char *answers = g_strjoinv(" | ", sample.answers);
    g_string_append_c(text, '\n');
    append_line(text,
                "First prompt (task %s, sample %s, %d tokens, compressed after %d):", section->task->label,
                sample.id, sample.token_count, sample.compress_at);
    append_line(text, "  %s", excerpt);
    if (sample.continuations.count) {
        g_autoptr(GString) scored = model_text_decode(section->model->text, sample.continuations.tokens,
                                                      sample.continuations.ends[0], true);
        g_autofree char *start = terminal_excerpt(scored->str, scored->len, PROMPT_EXCERPT_BYTES);
        append_line(text, "Scored after it (1 of %d):", sample.continuations.count);
        append_line(text, "  %s", start);
    }
    if (*sample.answers)
        append_line(text, "Answers: %s", answers);
    return true;
}

char *plan_summary(const Plan *plan, const WorkerFacts *facts, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    append_line(text, "Job %s", plan->job->name);
    g_string_append_c(text, '\n');
    for (unsigned i = 0; i < plan->models->len; i++)
        describe_model(text, plan, plan->models->pdata[i], facts);
    timings_describe(text, plan->timings, plan->job);
    if (!plan->sections->len)
        return g_strdup(text->str);
    describe_work(text, plan);
    return describe_first_prompt(text, plan->sections->pdata[0], error) ? g_strdup(text->str) : NULL;
}
