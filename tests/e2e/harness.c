#include "tests/e2e/harness.h"

#include "kernels/dtype.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define HANG_SECONDS "300"
enum { TIMED_OUT = 124 }; // timeout(1)'s exit status

static char *working_folder(void) {
    g_autofree char *models = scratch_path("models");
    if (!g_file_test(models, G_FILE_TEST_EXISTS))
        assert_int_equal(symlink(TESTS_DIR "/fixtures/models", models), 0);
    return scratch_path(".");
}

static char **command_line(const char *prefix, const char *path, const char *arguments) {
    g_autofree char *program = g_shell_quote(path ? path : LONGHAUL_PROGRAM);
    g_autofree char *line = g_strjoin(" ", prefix, program, arguments, NULL);
    char **words = NULL;
    assert_true(g_shell_parse_argv(line, NULL, &words, NULL));
    return words;
}

// The self-test is seeded, so it could only repeat itself for the same program, processor and environment.
static char *quoted_folder_of_passes(Launch launch) {
    g_autofree char *inherited = g_strjoinv("\n", environ);
    const char *const settings[] = {inherited, launch.environment, launch.cpu, launch.emulated,
                                    launch.program};
    g_autoptr(GString) key = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        g_string_append_printf(key, "%s\n", settings[i] ? settings[i] : "");
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, key->str, -1);
    g_autofree char *name = g_strconcat("passes-", digest, NULL), *folder = scratch_path(name);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    return g_shell_quote(folder);
}

static char *launcher(Launch launch) {
    GString *text = g_string_new("timeout --kill-after=10 " HANG_SECONDS);
    g_autofree char *passes = quoted_folder_of_passes(launch);
    g_string_append_printf(text, " env LONGHAUL_TEST_PASSES=%s", passes);
    if (launch.environment)
        g_string_append_printf(text, " env %s", launch.environment);
    if (launch.cpu)
        g_string_append_printf(text, " env LONGHAUL_CPU=%s", launch.cpu);
    // Open MPI's session folder is shared by default, and concurrent tests race to make and remove it.
    if (launch.ranks) {
        g_autofree char *folder = scratch_path(launch.trace ? launch.trace : "");
        g_autofree char *quoted = g_shell_quote(folder);
        g_string_append_printf(text, " env TMPDIR=%s mpirun --allow-run-as-root --oversubscribe -np %d",
                               quoted, launch.ranks);
    }
    if (launch.trace)
        g_string_append_printf(
            text, " sh -c 'echo $$ >$0/${OMPI_COMM_WORLD_RANK:-0}.pid; exec \"$@\" >>$0/log 2>&1' %s",
            launch.trace);
    if (launch.input)
        g_string_append_printf(text, " sh -c 'exec \"$@\" <%s' sh", launch.input);
    if (launch.emulated)
        g_string_append_printf(text, " qemu-x86_64 -cpu %s", launch.emulated);
    return g_string_free(text, FALSE);
}

Outcome *longhaul(Launch launch, const char *arguments, ...) {
    va_list values;
    va_start(values, arguments);
    g_autofree char *text = g_strdup_vprintf(arguments, values);
    va_end(values);
    g_autofree char *folder = working_folder();
    g_autofree char *prefix = launcher(launch);
    g_auto(GStrv) words = command_line(prefix, launch.program, text);
    g_autoptr(GError) error = NULL;
    Outcome *outcome = g_new0(Outcome, 1);
    int status = 0;
    g_spawn_sync(folder, words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &outcome->out, &outcome->err, &status,
                 &error);
    assert_no_error(error);
    outcome->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (outcome->status == TIMED_OUT)
        fail_msg("hung: %s longhaul %s\n%s", prefix, text, outcome->err);
    return outcome;
}

void outcome_free(Outcome *outcome) {
    g_free(outcome->out);
    g_free(outcome->err);
    g_free(outcome);
}

void assert_status(const Outcome *outcome, int status) {
    if (outcome->status == status)
        return;
    g_printerr("%s%s", outcome->out, outcome->err); // cmocka would cut a long message
    fail_msg("exit status %d, expected %d", outcome->status, status);
}

static GPid start(const char *prefix, const char *program, const char *arguments) {
    g_autofree char *folder = working_folder();
    g_auto(GStrv) words = command_line(prefix, program, arguments);
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                        G_SPAWN_STDERR_TO_DEV_NULL;
    GPid pid = 0;
    assert_true(g_spawn_async(folder, words, NULL, flags, NULL, NULL, &pid, NULL));
    return pid;
}

GPid longhaul_start(const char *arguments) {
    return start("", NULL, arguments);
}

GPid longhaul_launch(Launch launch, const char *arguments) {
    g_autofree char *prefix = launcher(launch);
    return start(prefix, launch.program, arguments);
}

Json *run_job(Launch launch, const char *arguments, ...) {
    static int runs;
    va_list values;
    va_start(values, arguments);
    g_autofree char *text = g_strdup_vprintf(arguments, values);
    va_end(values);
    g_autoptr(Outcome) outcome = longhaul(launch, "run %s --out run-%d", text, ++runs);
    assert_status(outcome, 0);
    g_autofree char *samples = g_strdup_printf("run-%d/samples.jsonl", runs);
    return read_lines(samples);
}

void write_file(const char *name, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    g_free(scratch_file(name, text));
}

Json *read_lines(const char *name) {
    g_autofree char *path = scratch_path(name);
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    g_file_get_contents(path, &text, NULL, &error);
    assert_no_error(error);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    Json *rows = json_new_array();
    for (size_t i = 0; lines[i] && *lines[i]; i++) {
        json_append(rows, json_parse(lines[i], strlen(lines[i]), name, i + 1, &error));
        assert_no_error(error);
    }
    return rows;
}

void copy_model_file(const char *model, const char *name, const char *folder, size_t most) {
    g_autofree char *source = g_build_filename(TESTS_DIR "/fixtures/models", model, name, NULL);
    g_autofree char *relative = g_build_filename(folder, name, NULL);
    g_autofree char *target = scratch_file(relative, "");
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(source, &bytes, &size, NULL));
    assert_true(g_file_set_contents(target, bytes, MIN(size, most), NULL));
}

void copy_scaled_model(const char *model, const char *folder, const char *tensor, float factor) {
    const char *const files[] = {"config.json", "tokenizer.json", "tokenizer_config.json",
                                 "model.safetensors"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        copy_model_file(model, files[i], folder, SIZE_MAX);
    g_autofree char *name = g_build_filename(folder, "model.safetensors", NULL);
    g_autofree char *path = scratch_path(name), *file = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &file, &size, NULL));
    uint64_t header_bytes = *(const uint64_t *)file;
    g_autoptr(Json) header = json_parse(file + sizeof header_bytes, header_bytes, path, 1, NULL);
    const Json *offsets = json_get(json_get(header, tensor), "data_offsets");
    assert_non_null(offsets);
    uint16_t *weights = (uint16_t *)(file + sizeof header_bytes + header_bytes);
    for (int64_t i = json_int(json_at(offsets, 0), 0) / 2; i < json_int(json_at(offsets, 1), 0) / 2; i++)
        weights[i] = to_bf16(from_bf16(weights[i]) * factor);
    assert_true(g_file_set_contents(path, file, (gssize)size, NULL));
}

int from_environment(const char *name, int fallback) {
    const char *text = g_getenv(name);
    guint64 value = fallback;
    assert_true(!text || g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT / 2, &value, NULL));
    return (int)value;
}

const char *const *host_instruction_sets(void) {
#ifdef __x86_64__
    static const char *const newest_first[] = {"avx512", "avx2", "avx", "sse2", NULL};
    if (__builtin_cpu_supports("avx512bw"))
        return newest_first;
    if (__builtin_cpu_supports("avx2"))
        return newest_first + 1;
    return newest_first + (__builtin_cpu_supports("avx") ? 2 : 3);
#else
    static const char *const neon[] = {"neon", NULL};
    return neon;
#endif
}
