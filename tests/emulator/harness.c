#include "tests/emulator/harness.h"

#include <sys/resource.h>

cudaStream_t stream;

void *allocate(size_t bytes) {
    void *data = NULL;
    assert_int_equal(cudaMalloc(&data, bytes), cudaSuccess);
    return data;
}

void copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    assert_int_equal(cudaMemcpyAsync(to, from, bytes, kind, stream), cudaSuccess);
    assert_int_equal(cudaStreamSynchronize(stream), cudaSuccess);
}

void assert_reported(int mistake, const char *report) {
    g_autofree char *command = g_strdup_printf("/proc/self/exe %d", mistake);
    g_autofree char *errors = NULL;
    int status = 0;
    assert_true(g_spawn_command_line_sync(command, NULL, &errors, &status, NULL));
    if (!status || !g_regex_match_simple(report, errors, G_REGEX_DOTALL, 0))
        fail_msg("mistake %d: status %d, and no \"%s\" in: %s", mistake, status, report, errors);
}

void start_harness(char **arguments, void (*make_mistake)(int mistake)) {
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (!arguments[1])
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    make_mistake((int)g_ascii_strtoll(arguments[1], NULL, 10));
    exit(0);
}
