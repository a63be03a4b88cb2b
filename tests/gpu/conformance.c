// Runs the conformance suite, or the check of gradients, on the first GPU. A check that fails does not stop
// the others.
#include "kernels/conformance/conformance.h"

#include "tests/gpu/card.h"
#include "tests/kernels/gradients.h"
#include "worker/device.h"

#include <stdio.h>

static bool run_suite(const Backend *backend, Dtype type, int rounds, const char *const *skipped,
                      GError **error) {
    int run = 0, failed = 0;
    Finding first = {""};
    for (int check = 0; conformance_name(check); check++) {
        if (g_strv_contains(skipped, conformance_name(check)))
            continue;
        Finding finding;
        bool passed = conformance_check(backend, (DeviceOptions){.operand = type}, check, rounds, &finding);
        g_printerr("%s%s\n", passed ? conformance_name(check) : finding.text, passed ? ": ok" : "");
        if (!passed && !failed++)
            first = finding;
        run++;
    }
    if (failed)
        return run_failure(error, "%d of %d checks fail; %s", failed, run, first.text);
    printf("%d checks x %d rounds\n", run, rounds);
    return true;
}

static bool check_gradients(const CudaModule *module, Dtype type, GError **error) {
    Finding finding;
    if (!gradients_check_all(module->backend, module->backward, type, &finding))
        return run_failure(error, "%s", finding.text);
    puts("the gradients match");
    return true;
}

static bool run(char **arguments, GError **error) {
    Dtype type;
    int rounds;
    if (!g_strv_contains((const char *[]){"flash", "eager", "hopper", "backward", NULL}, arguments[1]))
        return bad_input(error, "\"%s\" is not flash, eager, hopper or backward", arguments[1]);
    if (!dtype_named(arguments[0], &type, error) || !card_count(arguments[2], &rounds, error))
        return false;
    const CudaModule *module = card_module(error);
    if (!module)
        return false;
    if (g_str_equal(arguments[1], "backward"))
        return check_gradients(module, type, error);
    Backend backend = *module->backend;
    backend_choose_attention(&backend, arguments[1]);
    if (!backend.attention)
        return run_failure(error, "this build has no %s attention", arguments[1]);
    return run_suite(&backend, type, rounds, (const char *const *)arguments + 3, error);
}

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    if (argc >= 4)
        run(argv + 1, &error);
    else
        bad_input(&error,
                  "Usage: gpu_conformance DTYPE flash|eager|hopper|backward ROUNDS [SKIPPED_CHECK...]");
    return card_status(error);
}
