#include "tests/docs/checks.h"

#include "coordinator/cli/cli_job.h"
#include "tests/docs/stand_ins.h"
#include "tests/e2e/harness.h"
#include "worker/worker.h"

#include <string.h>

static void replace(char **text, const char *stand_in) {
    g_free(*text);
    *text = g_strdup(stand_in);
}

static void replace_if_absent(char **path, const char *stand_in) {
    if (*path && !g_file_test(*path, G_FILE_TEST_EXISTS))
        replace(path, stand_in);
}

// These return NULL, or what went wrong.
static char *plan_command(Cli *cli) {
    g_auto(GStrv) example = find_all("^\\$\\(longhaul examples (.*)\\)$", cli->operand ? cli->operand : "");
    g_autofree char *example_path = g_strconcat("jobs/examples/", *example, ".yaml", NULL);
    replace_if_absent(&cli->operand, *example ? example_path : STAND_IN_JOB);
    replace_if_absent(&cli->pipeline_config, STAND_IN_PIPELINE);
    replace_if_absent(&cli->eval_config, STAND_IN_EVAL);
    // A job loads with a hub id that is not here, but not with such a folder.
    for (char **model = cli->models; model && *model; model++)
        if (strchr("./~", **model))
            replace(model, "M");
    // The stand-in job's own model has two KV heads.
    if (!cli->models && cli->tp > 2)
        cli->models = g_strsplit("M", " ", -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(Job) job = job_from_cli(cli, worker_facts(), &error);
    return job ? plan_on_stand_ins(job) : g_strdup(error->message);
}

// Runs the command as it is written, but for the words that stand for the user's own files.
static char *run_command(const Cli *cli, const char *subject, const char *operand) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (char **word = cli->arguments; *word; word++)
        append_shell_word(line, g_strcmp0(*word, cli->subject) == 0                  ? subject
                                : g_strcmp0(*word, cli->operand) == 0                ? operand
                                : cli->models && g_strcmp0(*word, *cli->models) == 0 ? STAND_IN_MODEL
                                : g_strcmp0(*word, cli->out) == 0                    ? cli->arguments[0]
                                                                                     : *word);
    g_autoptr(Outcome) outcome = longhaul((Launch){.input = "0shot.txt"}, "%s", line->str);
    return outcome->status == 0 ? NULL : g_strdup(g_strchomp(outcome->err));
}

static char *try_command(char **words, int count) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Cli) cli = cli_parse(count, words, &error);
    if (!cli)
        return g_strdup(error->message);
    switch (cli->command) {
    case COMMAND_RUN:
    case COMMAND_PLAN:
    case COMMAND_FETCH:
    case COMMAND_SUBMIT:
        return plan_command(cli);
    case COMMAND_REPORT:
    case COMMAND_COMPARE:
    case COMMAND_TOKENIZE:
        return run_command(cli, STAND_IN_RUN, STAND_IN_RUN);
    case COMMAND_SCORE:
        return run_command(cli, cli->subject, STAND_IN_PREDICTIONS);
    case COMMAND_DASHBOARD:
        return cli->accept ? NULL : run_command(cli, NULL, STAND_IN_RUNS);
    default:
        return NULL;
    }
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0);
}

// The program comes first, after any variables, or it follows a launcher.
static void check_simple_command(Page *page, const Passage *passage, char **words, int count) {
    int at = 0;
    while (at < count && matches("^[A-Z_]+=", words[at]))
        at++;
    bool launched = at < count && matches("^(mpirun|srun|taskset|apptainer|qemu-.*)$", words[at]);
    for (; at < count - 1; at++) {
        if (matches("(^|/)longhaul$", words[at])) {
            g_autofree char *fault = try_command(words + at, count - at);
            if (fault)
                page_fault(page, passage, "longhaul %s: %s", words[at + 1], fault);
            return;
        }
        if (!launched)
            return;
    }
}

static void check_shell_block(Page *page, const Passage *passage) {
    g_auto(GStrv) lines = find_all("^((?:.*\\\\\n)*.*longhaul(?:.*\\\\\n)*.*)", passage->text);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = NULL;
        int count = 0;
        // A block with no language may hold the program's output, and a line may be all comment.
        if (!g_shell_parse_argv(*line, &count, &words, NULL) && *passage->language && !matches("^ *#", *line))
            page_fault(page, passage, "a shell cannot read: %s", *line);
        for (int start = 0, end = 0; end <= count; end++) {
            if (end < count && !matches("^([|&;<]|[0-9]?>)", words[end]))
                continue;
            check_simple_command(page, passage, words + start, end - start);
            start = end + 1;
        }
    }
}

// A snippet may be a list of tasks alone, or lack the model or the tasks.
static void check_job_block(Page *page, const Passage *passage) {
    bool lists_tasks = g_str_has_prefix(passage->text, "- ");
    write_file("snippet.yaml", "%s%s%s%s", lists_tasks ? "tasks:\n" : "", passage->text,
               matches("^models?:", passage->text) ? "" : "model: M\n",
               lists_tasks || matches("^tasks:", passage->text) ? "" : "tasks: needle\n");
    g_autofree char *fault = try_command((char *[]){"longhaul", "plan", "snippet.yaml", NULL}, 3);
    if (fault)
        page_fault(page, passage, "%s", fault);
}

void check_commands(Page *page) {
    for (guint i = 0; i < page->passages->len; i++) {
        const Passage *passage = page->passages->pdata[i];
        if (g_strcmp0(passage->language, "yaml") == 0)
            check_job_block(page, passage);
        else if (g_strcmp0(passage->language, "sh") == 0 || g_strcmp0(passage->language, "") == 0)
            check_shell_block(page, passage);
    }
}
