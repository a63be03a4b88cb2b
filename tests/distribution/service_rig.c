#include "tests/distribution/service_rig.h"

#include "coordinator/cli/cli.h"
#include "coordinator/service/access.h"
#include "worker/worker.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int execute(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Cli) cli = cli_parse(argc, argv, &error);
    if (cli && cli_execute(cli, worker_facts(), &error))
        return STATUS_DONE;
    g_printerr("%s\n", error->message);
    return error_status(error);
}

void service_rig_main(int argc, char **argv) {
    if (argc > 1 && g_ascii_isalpha(*argv[1]))
        exit(execute(argc, argv));
}

static void end_with_parent(void *unused) {
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

GPid rig_start(const char *arguments, ...) {
    va_list values;
    va_start(values, arguments);
    g_autofree char *text = g_strdup_vprintf(arguments, values);
    va_end(values);
    g_autofree char *line = g_strconcat("/proc/self/exe ", text, NULL);
    g_auto(GStrv) words = NULL;
    GSpawnFlags quiet =
        g_getenv("LONGHAUL_TEST_VERBOSE") ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    GPid process = 0;
    if (!g_shell_parse_argv(line, NULL, &words, NULL) ||
        !g_spawn_async(NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD | quiet, end_with_parent, NULL, &process,
                       NULL))
        g_error("cannot start %s", line);
    return process;
}

int rig_wait(GPid process) {
    int status = 0;
    waitpid(process, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int rig_stop(GPid process, int signal) {
    kill(process, signal);
    return rig_wait(process);
}

GroupInfo rig_group(const char *host) {
    GroupInfo info = {.hosts = (char *)host, .device = "abacus", .ranks = 1, .threads = 1};
    g_strlcpy(info.program, program_digest(NULL), sizeof info.program);
    g_strlcpy(info.build, program_digest(NULL), sizeof info.build);
    return info;
}
