// The command line, and the commands that need no worker.
#pragma once

#include "common/worker_facts.h"

typedef enum {
    COMMAND_RUN,    // see run.h
    COMMAND_WORK,   // main calls the worker's side
    COMMAND_DOCTOR, // for this one too
    COMMAND_PLAN,   // this one and the rest: cli_execute
    COMMAND_SERVE,
    COMMAND_SUBMIT,
    COMMAND_STATUS,
    COMMAND_CANCEL,
    COMMAND_FETCH,
    COMMAND_TOKENIZE,
    COMMAND_REPORT,
    COMMAND_COMPARE,
    COMMAND_DASHBOARD,
    COMMAND_SCORE,
    COMMAND_EXAMPLES,
    COMMAND_HELP,
    COMMAND_VERSION,
    COMMAND_MAN,
    COMMAND_COMPLETE,
} Command;

// Whatever was not given is NULL, false or 0.
typedef struct {
    Command command;
    char **arguments; // as typed, after the program's name
    char *subject;    // of a command that takes two operands, the first: a benchmark or a folder
    char *operand;    // the last: a job's file or name, a folder, or the command to give help on
    char **models, **tasks, **policies, **protocols, **tags, **template_arguments;
    char *out, *name, *device, *dtype, *attention, *seed;
    char *data, *pipeline_config, *eval_config, *save_prompts, *system, *interface;
    char *format, *threshold, *run_noise;
    char **accept, *reason, *max_age;
    bool check;
    int tp, threads, batch, limit, max_prompt_tokens, port, lease, patience, idle;
    uint64_t cache_bytes, gpu_bytes;
    bool fresh, chat, longbench_e, wait, json;
    // Set by a service, for the groups that it plans a job for.
    struct {
        int capability;         // of their GPUs
        const char *build;      // the digest of their program and kernels
        const char *forced_cpu; // their LONGHAUL_CPU
        char *const *places;    // where each of them computes
    } workers;
} Cli;

// Reads no file and prints nothing, so every rank can call it.
Cli *cli_parse(int argc, char **argv, GError **error);
void cli_free(Cli *cli);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cli, cli_free)

// Appends a space and the word, quoted if a shell would need that.
void append_shell_word(GString *line, const char *word);

// The command as a shell would take it.
char *cli_spell(const Cli *cli);

// The command as it could be typed again with this --tp, on about as many ranks. `ranks` is 0 when not known.
char *cli_with_tp(const Cli *cli, int tp, int ranks);
bool cli_check_tp_divides(const Cli *cli, int tp, int ranks, GError **error);

// Carries out any command from COMMAND_PLAN on. Its exit status is the error's, or else 0.
bool cli_execute(const Cli *cli, const WorkerFacts *facts, GError **error);
