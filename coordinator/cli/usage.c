#include "coordinator/cli/usage.h"

#include "coordinator/display/terminal.h"
#include "jobs/tasks/bench/benchmark.h"
#include "jobs/tasks/catalog.h"

#include <stddef.h>
#include <string.h>

const CommandUsage COMMAND_USAGE[] = {
    {"run", COMMAND_RUN, "[JOB]", "Run or resume a job, alone or under mpirun or srun",
     "longhaul run --model HuggingFaceTB/SmolLM2-135M-Instruct --task needle --policy full --policy "
     "h2o:keep=0.25"},
    {"plan", COMMAND_PLAN, "[JOB]", "Check a job and show its size, loading no weights",
     "longhaul plan job.yaml --tp 2"},
    {"fetch", COMMAND_FETCH, "[JOB]", "Download what a job needs, for nodes without a network",
     "longhaul fetch job.yaml"},
    {"serve", COMMAND_SERVE, "DIR", "Be the coordinator of a service, whose queue and runs are in DIR",
     "longhaul serve /shared/longhaul"},
    {"work", COMMAND_WORK, "DIR", "Join a service as a group of workers, alone or under mpirun or srun",
     "mpirun -np 4 longhaul work /shared/longhaul"},
    {"submit", COMMAND_SUBMIT, "DIR [JOB]", "Check a job and add it to a service's queue",
     "longhaul submit /shared/longhaul job.yaml --wait"},
    {"status", COMMAND_STATUS, "DIR", "Show a service's groups and jobs", "longhaul status /shared/longhaul"},
    {"cancel", COMMAND_CANCEL, "DIR NAME", "Take a job off a service's queue, keeping its finished results",
     "longhaul cancel /shared/longhaul study"},
    {"report", COMMAND_REPORT, "RUN", "Rebuild the reports of a run folder, finished or not",
     "longhaul report runs/study"},
    {"compare", COMMAND_COMPARE, "RUN_A RUN_B", "Say whether run B is better or worse than run A",
     "longhaul compare runs/h100 runs/h200"},
    {"dashboard", COMMAND_DASHBOARD, "RUNS_DIR", "Make a site of trends over many runs, and check the newest",
     "longhaul dashboard nights --out site --check"},
    {"score", COMMAND_SCORE, "longbench DIR", "Score a folder of LongBench's prediction files",
     "longhaul score longbench pred/llama2-7b-chat-4k"},
    {"tokenize", COMMAND_TOKENIZE, NULL, "Turn standard input into a JSON array of token ids",
     "printf 'Hello' | longhaul tokenize --model HuggingFaceTB/SmolLM2-135M-Instruct"},
    {"doctor", COMMAND_DOCTOR, NULL, "Show the hardware and the chosen kernels, and test them",
     "longhaul doctor"},
    {"examples", COMMAND_EXAMPLES, "[NAME]", "List the example jobs, or print the path of one",
     "longhaul run \"$(longhaul examples smoke)\""},
    {"help", COMMAND_HELP, "[COMMAND]", "Show a command's flags", "longhaul help run"},
    {0},
};

enum {
    RUN_COMMANDS = 1 << COMMAND_RUN | 1 << COMMAND_PLAN | 1 << COMMAND_FETCH,
    JOB_COMMANDS = RUN_COMMANDS | 1 << COMMAND_SUBMIT,
    WORKER_COMMANDS = RUN_COMMANDS | 1 << COMMAND_WORK,
    MODEL_COMMANDS = JOB_COMMANDS | 1 << COMMAND_TOKENIZE,
    HARDWARE_COMMANDS = WORKER_COMMANDS | 1 << COMMAND_DOCTOR,
};

const FlagUsage FLAG_USAGE[] = {
    {"--model", offsetof(Cli, models), FLAG_LIST, MODEL_COMMANDS, "MODEL",
     "A folder, or a hub id[@revision]"},
    {"--task", offsetof(Cli, tasks), FLAG_LIST, JOB_COMMANDS, "KIND[:KEY=VALUE,...]",
     "A task; repeat it for several"},
    {"--policy", offsetof(Cli, policies), FLAG_LIST, JOB_COMMANDS, "NAME[:KEY=VALUE,...]",
     "A KV-cache policy; repeat it for several (default: full)"},
    {"--protocol", offsetof(Cli, protocols), FLAG_LIST, JOB_COMMANDS, "PROTOCOL",
     "with_question (default) or before_question; repeat it for both"},
    {"--pipeline-config", offsetof(Cli, pipeline_config), FLAG_TEXT, JOB_COMMANDS, "FILE",
     "longctx_bench's model and method, in place of a job file"},
    {"--eval-config", offsetof(Cli, eval_config), FLAG_TEXT, JOB_COMMANDS, "FILE",
     "longctx_bench's task, to go with it"},
    {"--data", offsetof(Cli, data), FLAG_TEXT, JOB_COMMANDS, "DIR",
     "Each task's data: a folder, a file or an address"},
    {"--max-prompt-tokens", offsetof(Cli, max_prompt_tokens), FLAG_COUNT, JOB_COMMANDS, "N",
     "Truncate longer prompts (LongBench's default follows the model's window)"},
    {"--system", offsetof(Cli, system), FLAG_TEXT, MODEL_COMMANDS, "TEXT",
     "A system prompt for the chat template"},
    {"--template-argument", offsetof(Cli, template_arguments), FLAG_LIST, MODEL_COMMANDS, "KEY=VALUE",
     "Such as enable_thinking=true; repeat it for several"},
    {"--name", offsetof(Cli, name), FLAG_TEXT, JOB_COMMANDS, "NAME", "The job's name"},
    {"--out", offsetof(Cli, out), FLAG_TEXT, RUN_COMMANDS | 1 << COMMAND_DASHBOARD, "DIR",
     "The run folder (default: runs/NAME); for dashboard, the site's"},
    {"--limit", offsetof(Cli, limit), FLAG_COUNT, JOB_COMMANDS, "N",
     "Take the first N samples of each task or grid cell"},
    {"--seed", offsetof(Cli, seed), FLAG_TEXT, JOB_COMMANDS, "N", "The job's seed (default: 0)"},
    {"--fresh", offsetof(Cli, fresh), FLAG_SWITCH, JOB_COMMANDS, "",
     "Move earlier results aside and compute everything again"},
    {"--tag", offsetof(Cli, tags), FLAG_LIST, JOB_COMMANDS, "KEY=VALUE",
     "Record a commit or the like; repeat it for several"},
    {"--tp", offsetof(Cli, tp), FLAG_COUNT, JOB_COMMANDS | WORKER_COMMANDS, "N",
     "Ranks that share one model (default: 1; for work, all)"},
    {"--threads", offsetof(Cli, threads), FLAG_COUNT, HARDWARE_COMMANDS, "N",
     "Threads a rank (default: its share of the cores)"},
    {"--batch", offsetof(Cli, batch), FLAG_COUNT, WORKER_COMMANDS, "N",
     "The most sequences decoded together"},
    {"--cache-memory", offsetof(Cli, cache_bytes), FLAG_SIZE, WORKER_COMMANDS, "SIZE",
     "A rank's limit for KV caches, such as 512M or 8G"},
    {"--gpu-memory", offsetof(Cli, gpu_bytes), FLAG_SIZE, 1 << COMMAND_PLAN, "SIZE",
     "Plan for GPUs of this size on another host, such as 16G"},
    {"--save-prompts", offsetof(Cli, save_prompts), FLAG_TEXT, 1 << COMMAND_PLAN, "FILE",
     "Write every prompt's token ids as JSON Lines"},
    {"--device", offsetof(Cli, device), FLAG_TEXT, HARDWARE_COMMANDS | JOB_COMMANDS, "DEVICE",
     "auto (default), cpu or cuda"},
    {"--dtype", offsetof(Cli, dtype), FLAG_TEXT, JOB_COMMANDS, "TYPE",
     "Of the KV cache and a GPU's weights: auto (default), float32, float16 or bfloat16"},
    {"--attention", offsetof(Cli, attention), FLAG_TEXT, JOB_COMMANDS, "KIND",
     "auto (default), flash, eager or hopper"},
    {"--interface", offsetof(Cli, interface), FLAG_TEXT, RUN_COMMANDS | 1 << COMMAND_SERVE, "NAME",
     "The one network interface, or address, that the coordinator listens on"},
    {"--port", offsetof(Cli, port), FLAG_COUNT, RUN_COMMANDS | 1 << COMMAND_SERVE, "N",
     "The coordinator's TCP port (default: a free one)"},
    {"--lease", offsetof(Cli, lease), FLAG_COUNT, 1 << COMMAND_SERVE, "SECONDS",
     "How long a group may be silent before it loses its work (default: 30)"},
    {"--patience", offsetof(Cli, patience), FLAG_COUNT, 1 << COMMAND_WORK, "SECONDS",
     "How long to wait for a coordinator (default: 600)"},
    {"--idle", offsetof(Cli, idle), FLAG_COUNT, 1 << COMMAND_WORK, "SECONDS",
     "Leave once there has been no job to serve for so long (default: stay)"},
    {"--wait", offsetof(Cli, wait), FLAG_SWITCH, 1 << COMMAND_SUBMIT, "",
     "Wait for the job, print its table and exit with its status"},
    {"--json", offsetof(Cli, json), FLAG_SWITCH,
     1 << COMMAND_DASHBOARD | 1 << COMMAND_STATUS | 1 << COMMAND_COMPARE, "", "Print JSON"},
    {"--format", offsetof(Cli, format), FLAG_TEXT, 1 << COMMAND_REPORT, "FORMAT",
     "Export as markdown, csv, lm-eval, longbench, github-benchmark, prometheus or junit"},
    {"--out", offsetof(Cli, out), FLAG_TEXT, 1 << COMMAND_REPORT, "DIR",
     "For a format of several files (default: RUN/exports/FORMAT)"},
    {"--format", offsetof(Cli, format), FLAG_TEXT, 1 << COMMAND_COMPARE, "FORMAT",
     "text (default), json, or markdown for a pull request"},
    {"--threshold", offsetof(Cli, threshold), FLAG_TEXT, 1 << COMMAND_COMPARE, "PERCENT",
     "The smallest change that counts, as a share of A's figure (default: 1)"},
    {"--run-noise", offsetof(Cli, run_noise), FLAG_TEXT, 1 << COMMAND_COMPARE, "PERCENT",
     "How far like runs' times differ, as a standard deviation (default: 5 on a CPU, 0.5 on a GPU)"},
    {"--check", offsetof(Cli, check), FLAG_SWITCH, 1 << COMMAND_DASHBOARD, "",
     "Exit with 3 on a regression, and with 1 if the newest run is incomplete, stale or lacks a series"},
    {"--max-age", offsetof(Cli, max_age), FLAG_TEXT, 1 << COMMAND_DASHBOARD, "TIME",
     "When a job's newest run is stale, such as 36h, 1w or never (default: 2d)"},
    {"--accept", offsetof(Cli, accept), FLAG_LIST, 1 << COMMAND_DASHBOARD, "ID",
     "Stop failing on this finding; repeat it for several"},
    {"--reason", offsetof(Cli, reason), FLAG_TEXT, 1 << COMMAND_DASHBOARD, "TEXT",
     "Why it is accepted, for the record"},
    {"--chat", offsetof(Cli, chat), FLAG_SWITCH, 1 << COMMAND_TOKENIZE, "",
     "Make the text one user turn, ready to generate"},
    {"--e", offsetof(Cli, longbench_e), FLAG_SWITCH, 1 << COMMAND_SCORE, "",
     "LongBench-E: a score for each range of lengths"},
    {0},
};

const CommandUsage *usage_of_command(const char *name) {
    for (const CommandUsage *usage = COMMAND_USAGE; usage->name; usage++)
        if (g_strcmp0(usage->name, name) == 0)
            return usage;
    return NULL;
}

const FlagUsage *usage_of_flag(Command command, const char *name) {
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++)
        if (strcmp(flag->name, name) == 0 && command_takes(command, flag))
            return flag;
    return NULL;
}

bool command_takes(Command command, const FlagUsage *flag) {
    return flag->commands >> command & 1;
}

static void describe_program(GString *help) {
    g_string_append(help, "longhaul " PROGRAM_SUMMARY ".\n\n"
                          "Usage: longhaul COMMAND [FLAGS]\n\nCommands:\n");
    for (const CommandUsage *usage = COMMAND_USAGE; usage->name; usage++)
        append_line(help, "  %-9s %-14s %s", usage->name, usage->operand ? usage->operand : "",
                    usage->summary);
    g_string_append_printf(help,
                           "\nExample:\n  %s\n\n`longhaul COMMAND --help` lists a command's flags, and "
                           "`longhaul --version` prints the version.\n"
                           "Exit status: " STATUS_SUMMARY "\n",
                           COMMAND_USAGE[0].example);
}

static void describe_command(GString *help, const CommandUsage *usage, const PolicyInfo *const *policies) {
    g_string_append_printf(help, "%s.\n\nUsage: longhaul %s%s%s [FLAGS]\n\nFlags:\n", usage->summary,
                           usage->name, usage->operand ? " " : "", usage->operand ? usage->operand : "");
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++)
        if (command_takes(usage->command, flag))
            append_line(help, "  %s %-*s %s", flag->name, 30 - (int)strlen(flag->name), flag->value,
                        flag->summary);
    append_line(help, "  %-31s %s", "--help", "Show this help");
    if (JOB_COMMANDS >> usage->command & 1) {
        g_string_append(help, "\n" JOB_SUMMARY "\n\nKinds of task:\n ");
        for (const TaskKind *const *kind = task_kinds; *kind; kind++)
            g_string_append_printf(help, " %s", (*kind)->name);
        g_autofree char *timed = g_strjoinv(" ", (char **)benchmark_kinds);
        g_string_append_printf(help, "\n  and, for timing: %s\n\nPolicies:\n", timed);
        for (; *policies; policies++)
            append_line(help, "  %-19s %s", (*policies)->name, (*policies)->summary);
    }
    g_string_append_printf(help, "\nExample:\n  %s\n", usage->example);
}

char *usage_help(const CommandUsage *command, const PolicyInfo *const *policies) {
    GString *help = g_string_new(NULL);
    if (command)
        describe_command(help, command, policies);
    else
        describe_program(help);
    return g_string_free(help, false);
}
