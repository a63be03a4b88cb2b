#include "coordinator/plan/fit.h"

#include "common/byte_size.h"
#include "coordinator/display/terminal.h"
#include "coordinator/plan/windows.h"

#include <inttypes.h>

// A model's tasks as they are, or with something changed.
typedef struct {
    const Plan *plan;
    const PlannedModel *model;
    const WorkerFacts *facts;
    int tp;
    int prompt_limit;           // 0 for none
    bool longest_only;          // of each task's prompts, which keeps a search quick
    bool policies_apart;        // each in a job of its own
    PolicySetting other_policy; // if it has a name, it replaces the tasks' own
} Trial;

static const Prompt *longest_prompt(const Section *section) {
    const Prompt *longest = section->prompts;
    for (const Prompt *prompt = longest; prompt < section->prompts + section->prompt_count; prompt++)
        if (prompt->token_count + prompt->following > longest->token_count + longest->following)
            longest = prompt;
    return longest;
}

static uint64_t prompt_need(const Trial *trial, const Prompt *prompt, Request *requests, int count) {
    int tokens = MIN(prompt->token_count, trial->prompt_limit ? trial->prompt_limit : INT_MAX);
    // Of several continuations, only the longest and the fact that another follows take memory.
    int ends[] = {prompt->following, prompt->following + 1};
    int continuations = (prompt->scored_tokens > 0) + (prompt->scored_tokens > prompt->following);
    UnitSample sample = {.token_count = tokens,
                         .compress_at = MIN(prompt->compress_at, tokens),
                         .generation.max_new_tokens = prompt->following,
                         .continuations = {continuations, ends, .divergence = prompt->divergence},
                         .request_count = trial->policies_apart ? 1 : count};
    uint64_t most = 0;
    for (sample.requests = requests; sample.requests < requests + count;
         sample.requests += sample.request_count) {
        uint64_t need =
            trial->facts->cache_need(&trial->model->setup, &trial->model->config, trial->tp, &sample);
        most = MAX(most, need);
    }
    return most;
}

static guint hash_lengths(const void *prompt) {
    return (guint)((const Prompt *)prompt)->token_count * 31U + (guint)((const Prompt *)prompt)->compress_at;
}

// In all that prompt_need reads.
static gboolean are_alike(const void *first, const void *second) {
    const Prompt *a = first, *b = second;
    return a->token_count == b->token_count && a->compress_at == b->compress_at &&
           a->following == b->following && a->divergence == b->divergence &&
           (a->scored_tokens > 0) == (b->scored_tokens > 0) &&
           (a->scored_tokens > a->following) == (b->scored_tokens > b->following);
}

static uint64_t section_need(const Trial *trial, const Section *section) {
    const Task *task = section->task;
    int count = *trial->other_policy.name ? 1 : task->policy_count;
    g_autofree Request *requests = g_new0(Request, count);
    for (int i = 0; i < count; i++)
        requests[i].policy = *trial->other_policy.name ? trial->other_policy : task->policies[i].setting;
    if (trial->longest_only)
        return prompt_need(trial, longest_prompt(section), requests, count);
    uint64_t most = 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_lengths, are_alike);
    for (size_t i = 0; i < section->prompt_count; i++) {
        if (!g_hash_table_add(seen, &section->prompts[i]))
            continue;
        uint64_t need = prompt_need(trial, &section->prompts[i], requests, count);
        most = MAX(most, need);
    }
    return most;
}

// A timed batch must be held all at once.
static uint64_t series_need(const Trial *trial, const Series *series) {
    GenerationPoint point = round_measurement(&(Round){.series = series}).generation;
    Prompt prompt = {.token_count = point.prompt_tokens,
                     .compress_at = point.prompt_tokens,
                     .following = point.new_tokens};
    Request request = {.policy = *trial->other_policy.name ? trial->other_policy : point.policy};
    Trial with_its_attention = *trial;
    with_its_attention.model = series->setup;
    return point.batch * prompt_need(&with_its_attention, &prompt, &request, 1);
}

static uint64_t cache_need(const Trial *trial) {
    uint64_t most = 0;
    for (unsigned i = 0; i < trial->plan->sections->len; i++) {
        const Section *section = trial->plan->sections->pdata[i];
        uint64_t need = section->model == trial->model ? section_need(trial, section) : 0;
        most = MAX(most, need);
    }
    for (unsigned i = 0; i < trial->plan->timings->series->len; i++) {
        const Series *series = &g_array_index(trial->plan->timings->series, Series, i);
        uint64_t need = series->model == trial->model ? series_need(trial, series) : 0;
        most = MAX(most, need);
    }
    return most;
}

static uint64_t trial_need(const Trial *trial) {
    return trial->facts->gpu_need(&trial->model->setup, &trial->model->config, trial->tp, cache_need(trial));
}

// The largest value of one of the trial's settings that fits, from `least` up; 0 if none does.
static int largest_that_fits(Trial *trial, int *setting, int least, uint64_t room) {
    int best = 0;
    trial->longest_only = true;
    for (int low = least, high = trial->model->config.max_positions; low <= high;) {
        *setting = low + (high - low) / 2;
        if (trial_need(trial) <= room)
            best = *setting, low = *setting + 1;
        else
            high = *setting - 1;
    }
    return best;
}

static void suggest_tp(GString *advice, Trial trial, uint64_t room) {
    while (++trial.tp <= trial.model->config.kv_heads) {
        if (trial_need(&trial) > room)
            continue;
        g_string_append_printf(advice, "\n  --tp %d, with a GPU for each rank", trial.tp);
        return;
    }
}

static void suggest_shorter_prompts(GString *advice, Trial trial, uint64_t room) {
    int tokens = largest_that_fits(&trial, &trial.prompt_limit, 1, room);
    if (tokens)
        g_string_append_printf(advice, "\n  prompts of up to %d tokens", tokens);
}

static void suggest_policies_apart(GString *advice, Trial trial, uint64_t room) {
    trial.policies_apart = true;
    if (trial_need(&trial) <= room)
        g_string_append(advice, "\n  each policy in a job of its own");
}

// Only a policy with its own prefill never holds the whole prompt's cache.
static void suggest_budget(GString *advice, Trial trial, const PolicyInfo *policy, uint64_t room) {
    if (!policy->budgeted || !policy->own_prefill)
        return;
    PolicySetting *setting = &trial.other_policy;
    g_strlcpy(setting->name, policy->name, sizeof setting->name);
    for (int i = 0; i < POLICY_MAX_PARAMETERS; i++)
        setting->values[i] = policy->parameters[i].preset;
    int budget = largest_that_fits(&trial, &setting->budget, policy_min_budget(policy, setting), room);
    if (budget)
        g_string_append_printf(advice, "\n  --policy %s:budget=%d alone", policy->name, budget);
}

static bool check_model(Trial trial, uint64_t room, GError **error) {
    uint64_t need = trial_need(&trial);
    if (need <= room)
        return true;
    g_autoptr(GString) advice = g_string_new(NULL);
    suggest_tp(advice, trial, room);
    suggest_shorter_prompts(advice, trial, room);
    suggest_policies_apart(advice, trial, room);
    for (const PolicyInfo *const *policy = trial.facts->policies; *policy; policy++)
        suggest_budget(advice, trial, *policy, room);
    g_autofree char *needed = format_bytes((double)need), *had = format_bytes((double)room),
                    *lacking = format_bytes((double)(need - room));
    return bad_input(
        error, "%s needs %s of GPU memory for each rank at tp %d, and a rank has %s: %s too little. %s%s",
        trial.model->label, needed, trial.tp, had, lacking,
        advice->len ? "Any one of these would fit:"
                    : "No tp or budget alone would make it fit: use larger GPUs, or --device cpu",
        advice->str);
}

uint64_t plan_cache_need(const Plan *plan, const PlannedModel *model, const WorkerFacts *facts) {
    return cache_need(&(Trial){plan, model, facts, .tp = plan->job->tp});
}

char *cache_memory_flag(uint64_t bytes) {
    bool large = bytes >= 100 << 20;
    return g_strdup_printf("--cache-memory %" PRIu64 "%c", ((bytes - 1) >> (large ? 20 : 10)) + 1,
                           large ? 'M' : 'K');
}

static bool check_cache_memory(const Plan *plan, const PlannedModel *model, const WorkerFacts *facts,
                               uint64_t room, GError **error) {
    uint64_t need = plan_cache_need(plan, model, facts);
    if (need <= room)
        return true;
    g_autofree char *needed = format_bytes((double)need), *had = format_bytes((double)room),
                    *flag = cache_memory_flag(need);
    return bad_input(
        error,
        "a sample of %s needs %s of cache on each rank at tp %d, and would fail with the %s given. "
        "This fits:\n  %s",
        model->label, needed, plan->job->tp, had, flag);
}

bool plan_check_fit(const Plan *plan, const Cli *cli, const WorkerFacts *facts, uint64_t free_bytes,
                    GError **error) {
    for (unsigned i = 0; !cli->cache_bytes && i < plan->models->len; i++)
        if (!check_model((Trial){plan, plan->models->pdata[i], facts, .tp = plan->job->tp}, free_bytes,
                         error))
            return false;
    return true;
}

// The driver's own share grows with the card: about 0.1 GB of a T4, and 0.6 GB of an H100.
bool plan_check_card(const Plan *plan, const Cli *cli, const WorkerFacts *facts, GError **error) {
    for (unsigned i = 0; i < plan->sections->len; i++)
        warn_of_covered_windows(plan->sections->pdata[i], facts);
    // A run goes ahead with the samples that do fit.
    for (unsigned i = 0; cli->command == COMMAND_PLAN && cli->cache_bytes && i < plan->models->len; i++)
        if (!check_cache_memory(plan, plan->models->pdata[i], facts, cli->cache_bytes, error))
            return false;
    uint64_t bytes = plan_device(plan)->gpu_bytes;
    return !bytes || plan_check_fit(plan, cli, facts, bytes - bytes / 128, error);
}
