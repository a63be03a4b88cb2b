#include "coordinator/cli/cli_job.h"

Job *job_from_cli(const Cli *cli, const WorkerFacts *facts, GError **error) {
    g_autofree char *protocols = cli->protocols ? g_strjoinv(",", cli->protocols) : NULL;
    JobFlags flags = {.models = cli->models,
                      .tasks = cli->tasks,
                      .policies = cli->policies,
                      .name = cli->name,
                      .device = cli->device,
                      .dtype = cli->dtype,
                      .attention = cli->attention,
                      .protocol = protocols,
                      .seed = cli->seed,
                      .tp = cli->tp,
                      .limit = cli->limit,
                      .data = cli->data,
                      .system = cli->system,
                      .template_arguments = cli->template_arguments,
                      .pipeline_config = cli->pipeline_config,
                      .eval_config = cli->eval_config,
                      .max_prompt_tokens = cli->max_prompt_tokens};
    return job_load(cli->operand, &flags, facts->policies, error);
}
