#include "coordinator/plan/plan.h"

#include "coordinator/cli/cli_job.h"
#include "coordinator/display/terminal.h"
#include "coordinator/plan/manifest_cache.h"

#include <string.h>

enum { MAX_PLANNING_THREADS = 32 };

// How many of a prompt's following tokens come before the policy can have any effect.
static int tokens_out_of_reach(const PolicyInfo *policy, const Prompt *prompt) {
    if (policy->decode_only)
        return prompt->scored_tokens ? INT_MAX : 2;
    return policy->own_prefill || prompt->has_question ? 0 : 1;
}

static const char *why_no_effect(const PolicyInfo *policy, const Task *task) {
    bool scores = task_scores_tokens(task);
    if (policy->decode_only)
        return scores ? "it acts only on generated tokens, and this task generates none. Use h2o, with "
                        "protocol before_question"
                      : "it acts only from the third new token on. Use a max_new_tokens above 2, or h2o with "
                        "protocol before_question";
    return scores ? "under with_question it compresses the cache only after each one-token answer is scored. "
                    "Use protocol before_question"
                  : "under with_question it compresses the cache only after the one new token is chosen. Use "
                    "protocol before_question, or a max_new_tokens above 1";
}

static bool check_policies_matter(const Section *section, GError **error) {
    const Task *task = section->task;
    for (const TaskPolicy *policy = task->policies; policy < task->policies + task->policy_count; policy++) {
        bool matters = policy_is_baseline(policy);
        for (size_t i = 0; !matters && i < section->prompt_count; i++)
            matters = section->prompts[i].following > tokens_out_of_reach(policy->info, &section->prompts[i]);
        if (!matters)
            return bad_input(error, "task %s: %s cannot affect the output: %s", task->label, policy->label,
                             why_no_effect(policy->info, task));
    }
    return true;
}

// The suggestion keeps the ranks that were started where it can, and otherwise the tp that was asked for.
static bool check_tp(const Plan *plan, const Cli *cli, int ranks, GError **error) {
    const PlannedModel *narrowest = NULL;
    for (unsigned i = 0; i < plan->models->len; i++) {
        const PlannedModel *model = plan->models->pdata[i];
        narrowest = !narrowest || model->config.kv_heads < narrowest->config.kv_heads ? model : narrowest;
    }
    int asked = plan->job->tp, heads = narrowest ? narrowest->config.kv_heads : asked, tp = MIN(asked, heads);
    if (asked <= heads)
        return cli_check_tp_divides(cli, asked, ranks, error);
    while (ranks > tp && ranks % tp != 0)
        tp--;
    g_autofree char *command = cli_with_tp(cli, tp, ranks);
    return bad_input(error, "tp is %d, but %s has only %d KV head%s to share out. This works:\n  %s", asked,
                     narrowest->label, heads, plural(heads), command);
}

static bool fill_section(Section *section, const Job *job, const Cli *cli, GError **error) {
    g_auto(ManifestCache) cache = manifest_cache_find(section, job->name);
    if (!cli->fresh && manifest_cache_load(&cache, section))
        return true;
    int threads = MIN(cli->threads ? cli->threads : (int)g_get_num_processors(), MAX_PLANNING_THREADS);
    if (!section_survey(section, threads, error))
        return false;
    manifest_cache_save(&cache, section);
    return true;
}

static bool add_sections(Plan *plan, const PlannedModel *model, const Task *task, const Cli *cli,
                         GError **error) {
    SampleSet *samples = sample_set_open(task, model->text, model->config.max_positions, error);
    if (!samples)
        return false;
    g_ptr_array_add(plan->sample_sets, samples);
    for (int i = 0; i < task->protocol_count; i++) {
        Section *section = g_new(Section, 1);
        *section =
            (Section){.model = model, .task = task, .protocol = task->protocols[i], .samples = samples};
        g_ptr_array_add(plan->sections, section);
        if (!fill_section(section, plan->job, cli, error) || !check_policies_matter(section, error))
            return false;
    }
    return true;
}

static bool survey(Plan *plan, const Cli *cli, GError **error) {
    for (unsigned m = 0; m < plan->models->len; m++) {
        const PlannedModel *model = plan->models->pdata[m];
        for (int t = 0; t < plan->job->task_count; t++) {
            if (add_sections(plan, model, &plan->job->tasks[t], cli, error))
                continue;
            if (plan->models->len > 1)
                g_prefix_error(error, "model %s: ", model->label);
            return false;
        }
    }
    return true;
}

static void free_section(void *section) {
    section_clear(section);
    g_free(section);
}

Plan *plan_make(const Cli *cli, const WorkerFacts *facts, int ranks, GError **error) {
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    plan->sample_sets = g_ptr_array_new_with_free_func((GDestroyNotify)sample_set_free);
    plan->sections = g_ptr_array_new_with_free_func(free_section);
    plan->job = job_from_cli(cli, facts, error);
    if (!plan->job)
        return NULL;
    Destination destination = {cli->command == COMMAND_PLAN, cli->gpu_bytes, cli->workers.capability,
                               cli->workers.build ? cli->workers.forced_cpu : g_getenv("LONGHAUL_CPU"),
                               .rehearsal = cli->command == COMMAND_SUBMIT};
    plan->models = planned_models_open(plan->job, destination, facts, error);
    if (!plan->models || !check_tp(plan, cli, ranks, error))
        return NULL;
    plan->timings = timings_plan(plan->job, plan->models, cli, facts, destination, ranks, error);
    return plan->timings && survey(plan, cli, error) ? g_steal_pointer(&plan) : NULL;
}

void plan_free(Plan *plan) {
    g_clear_pointer(&plan->timings, timings_free);
    g_ptr_array_unref(plan->sections);
    g_ptr_array_unref(plan->sample_sets);
    g_clear_pointer(&plan->models, g_ptr_array_unref);
    g_clear_pointer(&plan->job, job_free);
    g_free(plan);
}

const DeviceFacts *plan_device(const Plan *plan) {
    return plan->models->len ? &((const PlannedModel *)plan->models->pdata[0])->device
                             : &plan->timings->device;
}

bool plan_uses_bfloat16(const Plan *plan) {
    for (unsigned i = 0; i < plan->models->len; i++)
        if (strcmp(((const PlannedModel *)plan->models->pdata[i])->setup.dtype, "bfloat16") == 0)
            return true;
    return strcmp(plan->job->dtype, "bfloat16") == 0 || timings_use(plan->timings, PARAM_DTYPE, "bfloat16");
}

bool plan_uses_hopper(const Plan *plan) {
    return strcmp(plan->job->attention, "hopper") == 0 ||
           timings_use(plan->timings, PARAM_ATTENTION, "hopper") ||
           timings_use(plan->timings, PARAM_IMPLEMENTATION, "hopper");
}

bool plan_check_stored_weights(const Plan *plan, const WorkerFacts *facts, GError **error) {
    for (unsigned i = 0; i < plan->models->len; i++) {
        PlannedModel *model = plan->models->pdata[i];
        if (!planned_model_needs_download(model) && !planned_model_fetch(model, facts, error))
            return false;
    }
    return true;
}

bool plan_bind_weights(Plan *plan, const WorkerFacts *facts, Digest build, GError **error) {
    for (unsigned m = 0; m < plan->models->len; m++) {
        PlannedModel *model = plan->models->pdata[m];
        Digest key = build;
        if (!planned_model_fetch(model, facts, error) || !planned_model_identify(model, error))
            return false;
        digest_text(&key, model->setup.identity);
        for (unsigned s = 0; s < plan->sections->len; s++) {
            Section *section = plan->sections->pdata[s];
            if (section->model == model)
                section->model_key = key;
        }
    }
    return timings_bind(plan->timings, plan->models, build, error);
}
