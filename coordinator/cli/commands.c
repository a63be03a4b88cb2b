#include "coordinator/cli/cli_job.h"
#include "coordinator/cli/completion.h"
#include "coordinator/cli/examples.h"
#include "coordinator/cli/man_page.h"
#include "coordinator/cli/tokenize.h"
#include "coordinator/cli/usage.h"
#include "coordinator/compare/compare.h"
#include "coordinator/dashboard/dashboard.h"
#include "coordinator/display/terminal.h"
#include "coordinator/export/export.h"
#include "coordinator/plan/fit.h"
#include "coordinator/plan/prompts.h"
#include "coordinator/plan/summary.h"
#include "coordinator/report/report.h"
#include "coordinator/service/client.h"
#include "coordinator/service/service.h"
#include "jobs/metrics/longbench.h"

static bool show_plan(const Cli *cli, const WorkerFacts *facts, GError **error) {
    g_autoptr(Plan) plan = plan_make(cli, facts, 0, error);
    if (!plan || !plan_check_stored_weights(plan, facts, error))
        return false;
    if (cli->save_prompts && !plan_save_prompts(plan, cli->save_prompts, error))
        return false;
    g_autofree char *summary = plan_summary(plan, facts, error);
    return summary && print_output(summary, error) && plan_check_card(plan, cli, facts, error);
}

// Opening a task's samples downloads what they are made from.
static bool fetch_data(const Job *job, const PlannedModel *model, GError **error) {
    for (int i = 0; i < job->task_count; i++) {
        g_autoptr(SampleSet) samples =
            sample_set_open(&job->tasks[i], model->text, model->config.max_positions, error);
        if (!samples)
            return false;
    }
    return true;
}

static bool fetch(const Cli *cli, const WorkerFacts *facts, GError **error) {
    Cli on_cpu = *cli; // the node that fetches need not have the job's device
    on_cpu.device = "cpu";
    g_autoptr(Job) job = job_from_cli(&on_cpu, facts, error);
    if (!job)
        return false;
    g_autoptr(GPtrArray) models = planned_models_open(job, (Destination){.rehearsal = true}, facts, error);
    if (!models || (models->len && !fetch_data(job, models->pdata[0], error)))
        return false;
    g_autoptr(GString) places = g_string_new(NULL);
    for (unsigned i = 0; i < models->len; i++) {
        PlannedModel *model = models->pdata[i];
        if (!planned_model_fetch(model, facts, error))
            return false;
        append_line(places, "%s is in %s", model->label, model->setup.folder);
    }
    return print_output(places->str, error);
}

static bool score(const Cli *cli, GError **error) {
    g_autoptr(Json) scores = longbench_score_folder(cli->operand, cli->longbench_e, error);
    if (!scores)
        return false;
    g_autofree char *text = json_format_pretty(scores);
    return print_output(text, error) && print_output("\n", error);
}

static bool help(const Cli *cli, const WorkerFacts *facts, GError **error) {
    g_autofree char *text = usage_help(usage_of_command(cli->operand), facts->policies);
    return print_output(text, error);
}

bool cli_execute(const Cli *cli, const WorkerFacts *facts, GError **error) {
    switch (cli->command) {
    case COMMAND_PLAN:
        return show_plan(cli, facts, error);
    case COMMAND_FETCH:
        return fetch(cli, facts, error);
    case COMMAND_SERVE:
        return service_run(cli, facts, error);
    case COMMAND_SUBMIT:
        return client_submit(cli, facts, error);
    case COMMAND_STATUS:
        return client_status(cli, error);
    case COMMAND_CANCEL:
        return client_cancel(cli, error);
    case COMMAND_TOKENIZE:
        return tokenize(cli, error);
    case COMMAND_REPORT:
        return cli->format ? export_run(cli->operand, cli->format, cli->out, error)
                           : report_run(cli->operand, error);
    case COMMAND_COMPARE:
        return compare_runs(cli->subject, cli->operand,
                            (CompareOptions){cli->threshold, cli->run_noise, cli->json, cli->format}, error);
    case COMMAND_DASHBOARD:
        return dashboard_run(cli, error);
    case COMMAND_SCORE:
        return score(cli, error);
    case COMMAND_EXAMPLES:
        return examples_show(cli->operand, error);
    case COMMAND_MAN:
        return man_page_print(facts->policies, error);
    case COMMAND_COMPLETE:
        return completion_print(cli->arguments + 1, facts->policies, error);
    case COMMAND_VERSION:
        return print_output("longhaul " LONGHAUL_VERSION "\n", error);
    default:
        return help(cli, facts, error);
    }
}
