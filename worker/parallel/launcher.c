#include "worker/parallel/launcher.h"

#include "kernels/peer_timeout.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool launcher_present(void) {
    return g_getenv("PMIX_RANK") || g_getenv("OMPI_COMM_WORLD_SIZE");
}

static int number_in(const char *variable) {
    const char *text = g_getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

bool launcher_check(int *task, GError **error) {
    *task = number_in("PMIX_RANK");
    if (launcher_present() && !peer_timeout())
        return bad_input(error, PEER_TIMEOUT_PROBLEM, g_getenv(PEER_TIMEOUT_VARIABLE));
    // `srun --pty` sets the same variables, but runs a shell on one task only.
    int slurm_tasks = g_getenv("SLURM_PTY_PORT") ? 0 : number_in("SLURM_STEP_NUM_TASKS");
    int tasks = MAX(slurm_tasks, number_in("PMI_SIZE"));
    if (tasks <= 1 || launcher_present())
        return true;
    *task = number_in(slurm_tasks > 1 ? "SLURM_PROCID" : "PMI_RANK");
    return bad_input(error,
                     "%d tasks were started without PMIx, so they cannot reach each other. Start them with "
                     "`srun --mpi=pmix`, or with Open MPI's `mpirun -np %d`",
                     tasks, tasks);
}

static char *process_file(pid_t process, const char *name, size_t *size) {
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", process, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

static bool is_launcher(pid_t process) {
    static const char *const names[] = {"mpirun", "mpiexec", "orterun", "orted", "prte"};
    g_autofree char *name = process_file(process, "comm", NULL);
    for (size_t i = 0; name && i < G_N_ELEMENTS(names); i++)
        if (g_str_has_prefix(name, names[i]))
            return true;
    return false;
}

static pid_t parent_of(pid_t process) {
    g_autofree char *status = process_file(process, "status", NULL);
    g_auto(GStrv) around = g_strsplit(status ? status : "", "\nPPid:", 2);
    return g_strv_length(around) == 2 ? (pid_t)strtol(around[1], NULL, 10) : 0;
}

pid_t launcher_process(void) {
    pid_t process = launcher_present() ? getppid() : 0;
    while (process && !is_launcher(process))
        process = parent_of(process);
    return process;
}

static bool any_matches(char **texts, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    for (char **text = texts; *text; text++)
        if (g_regex_match(regex, *text, 0, NULL))
            return true;
    return false;
}

bool binding_is_in(char **environment, char **mpirun_arguments) {
    return any_matches(environment,
                       "^(OMPI|PRTE)_MCA_\\w*(binding_policy=|_bind_to_|_cpu_(set|list)=|_slot_list=|"
                       "_cpus_per_(rank|proc)=|rankfile|mapping_policy=.*(\\bpe(-list)?=|rankfile))") ||
           any_matches(mpirun_arguments,
                       "^--?(bind-to|cpu-set|cpu-list|rankfile)\\b|(^|:)pe-list=|:pe=\\d|^rankfile:");
}

bool launcher_was_given_binding(pid_t launcher) {
    size_t size = 0;
    g_autofree char *words = process_file(launcher, "cmdline", &size);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    for (size_t at = 0; words && at < size; at += strlen(words + at) + 1)
        g_ptr_array_add(arguments, words + at);
    g_ptr_array_add(arguments, NULL);
    return binding_is_in(environ, (char **)arguments->pdata);
}
