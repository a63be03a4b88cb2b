#include "coordinator/plan/windows.h"

#include "coordinator/display/terminal.h"

int sliding_layers(const ModelConfig *config) {
    int count = 0;
    for (int layer = 0; layer < config->layers; layer++)
        count += config->layer[layer].window > 0;
    return count;
}

void warn_of_covered_windows(const Section *section, const WorkerFacts *facts) {
    const ModelConfig *config = &section->model->config;
    const Task *task = section->task;
    if (sliding_layers(config) < config->layers)
        return;
    for (const TaskPolicy *policy = task->policies; policy < task->policies + task->policy_count; policy++) {
        size_t covered = 0;
        for (size_t i = 0; policy->info->budgeted && i < section->prompt_count; i++) {
            const Prompt *prompt = &section->prompts[i];
            UnitSample sample = {.token_count = prompt->token_count, .compress_at = prompt->compress_at};
            covered += !facts->governs_a_layer(config, &sample, &policy->setting);
        }
        if (covered)
            terminal_message(
                "task %s, %s: %s cannot affect the output of %zu of %zu sample%s: its budget covers "
                "the sliding window of %d tokens that every layer of %s has",
                task->label, protocol_name(section->protocol), policy->label, covered, section->prompt_count,
                plural((int64_t)section->prompt_count), config->layer[0].window, section->model->label);
    }
}
