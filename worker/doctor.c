// The worker's part of `longhaul doctor`.
#include "common/byte_size.h"
#include "kernels/conformance/conformance.h"
#include "worker/device.h"
#include "worker/free_memory.h"
#include "worker/gpu/survey.h"
#include "worker/worker.h"

#include <stdio.h>

enum { SELF_TEST_ROUNDS = 4 };

static void print_instruction_sets(const Backend *chosen) {
    CpuVariant variants[MAX_CPU_VARIANTS];
    printf("kernels      %s (", chosen->name);
    for (int i = 0, count = cpu_variants(variants); i < count; i++)
        printf("%s%s%s", i ? ", " : "built: ", variants[i].backend->name,
               variants[i].supported ? "" : " [not on this processor]");
    printf(")\n");
}

static bool examine_processor(int threads, GError **error) {
    g_autofree char *model = cpu_model(), *memory = format_bytes((double)free_memory());
    printf("processor    %s\nthreads      %d\nfree memory  %s\n", model, threads, memory);
    const Backend *backend = cpu_backend(error);
    if (!backend)
        return false;
    print_instruction_sets(backend);
    Finding finding;
    if (!conformance_check_all(backend, (DeviceOptions){0}, SELF_TEST_ROUNDS, &finding))
        return bad_input(error, "the %s kernels fail their self-test: %s", backend->name, finding.text);
    printf("self-test    the kernels match the reference\n");
    return true;
}

static bool examine_gpu(const GpuSurvey *survey, int ordinal, GError **error) {
    const GpuInfo *gpu = &survey->gpus[ordinal];
    g_autofree char *memory = format_bytes((double)gpu->memory_bytes);
    printf("GPU %-8d %s at %s, compute capability %.1f, %s\n", ordinal, gpu->name, gpu->bus_id,
           gpu->capability / 10.0, memory);
    Seat seat = {.on_gpu = true, .ordinal = ordinal, .gpu = *gpu};
    const Backend *backend = gpu_module()->backend;
    bool has_bfloat16 = gpu->capability >= BFLOAT16_CAPABILITY;
    if (!gpu_check_usable(survey, ordinal, error) || !seat_test(&seat, backend, DTYPE_F16, error) ||
        (has_bfloat16 && !seat_test(&seat, backend, DTYPE_BF16, error)))
        return false;
    printf("self-test    the kernels match the reference in float16%s\n",
           has_bfloat16 ? " and bfloat16" : "");
    return true;
}

static void print_nccl(int ordinal) {
    const Backend *backend = gpu_module()->backend;
    Device *device = backend->open(backend, (DeviceOptions){.ordinal = ordinal, .operand = DTYPE_F16});
    if (!device)
        return;
    backend->invite(device, &(Invitation){0});
    const char *failure = backend->finish(device);
    printf("NCCL         %s\n", failure ? failure : "starts");
    backend->close(device);
}

// One bad card does not keep the others from being listed.
static bool examine_gpus(bool asked, GError **error) {
    g_autofree GpuSurvey *survey = gpu_survey(asked);
    int count = survey->census.count, sound = 0, last_sound = 0;
    if (!count) {
        printf("GPU          %s\n", gpu_wanted(survey) ? "none usable" : "none visible to this process");
        return !gpu_wanted(survey) || gpu_check_usable(survey, 0, error);
    }
    printf("CUDA module  %s\ndriver       works\n", gpu_module_path());
    for (int ordinal = 0; ordinal < count; ordinal++) {
        g_autoptr(GError) fault = NULL;
        if (examine_gpu(survey, ordinal, &fault))
            sound++, last_sound = ordinal;
        else
            printf("fault        %s\n", fault->message);
    }
    if (sound)
        print_nccl(last_sound);
    return sound == count || bad_input(error, "%d of %d GPUs cannot be used", count - sound, count);
}

bool worker_doctor(int threads, const char *device, GError **error) {
    const char *wanted = device_named(device, error);
    return wanted && examine_processor(threads, error) &&
           (g_str_equal(wanted, "cpu") || examine_gpus(g_str_equal(wanted, "cuda"), error));
}
