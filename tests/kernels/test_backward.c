// The gradients of attention, on every instruction set that this processor has and on the emulated GPUs.
#include "kernels/conformance/rig.h"
#include "tests/cuda/emulated.h"
#include "tests/kernels/gradients.h"

#include <math.h>

extern const Backend cpu_backend_sixteen_lanes;
extern const Backward cpu_backward_sixteen_lanes;

static CpuVariant fastest_variant(void) {
    CpuVariant variants[MAX_CPU_VARIANTS];
    int count = cpu_variants(variants);
    while (!variants[count - 1].supported)
        count--;
    return variants[count - 1];
}

static void assert_matches(const GradientCase *given, const Backend *backend, const Backward *backward,
                           Dtype type) {
    Finding finding;
    if (gradient_case_suits(given, backend) && !gradient_case_check(given, backend, backward, type, &finding))
        fail_msg("%s", finding.text);
}

static void gradients_match_autograd(void **state) {
    (void)state;
    CpuVariant variants[MAX_CPU_VARIANTS + 1] = {
        {&cpu_backend_sixteen_lanes, true, &cpu_backward_sixteen_lanes}};
    int count = 1 + cpu_variants(variants + 1), index = 0;
    const CudaModule *turing = load_module(TURING_MODULE), *ampere = load_module(AMPERE_MODULE);
    for (GradientCase *given; (given = gradient_case_new(index)); index++) {
        // The types differ only in how keys and values are read, so they take turns.
        for (int i = 0; i < count; i++)
            if (variants[i].supported)
                assert_matches(given, variants[i].backend, variants[i].backward, (index + i) % 3);
        assert_matches(given, turing->backend, turing->backward, DTYPE_F16);
        assert_matches(given, ampere->backend, ampere->backward, DTYPE_F16);
        assert_matches(given, ampere->backend, ampere->backward, DTYPE_BF16);
        free(given);
    }
    assert_true(index > 10);
}

// One thread takes the widest panels, and many threads the narrowest.
static void threads_change_no_bits(void **state) {
    (void)state;
    enum { BATCH = 2, LENGTH = 1100, KV_HEADS = 2, SIZE = 4, COUNT = BATCH * LENGTH * KV_HEADS * SIZE };
    static const int threads[] = {1, 3, 16}, windows[] = {NO_WINDOW, NO_WINDOW, 300};
    CpuVariant variant = fastest_variant();
    for (size_t mask = 0; mask < G_N_ELEMENTS(windows); mask++) {
        BackwardShape shape = {
            {KV_HEADS, 1, SIZE, .type = DTYPE_F32}, BATCH, LENGTH, mask > 0, windows[mask]};
        g_autofree float *first = NULL;
        for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
            Device *device = variant.backend->open(variant.backend, (DeviceOptions){.threads = threads[i]});
            Rig rig = rig_open(device, variant.backend, mask, false);
            const float *inputs = rig_input(&rig, (size_t)6 * COUNT, 1);
            float *found = rig_output(&rig, sizeof(float[3][COUNT]));
            const float(*in)[COUNT] = (const void *)inputs;
            float(*out)[COUNT] = (void *)found;
            variant.backward->run(device,
                                  &(BackwardCall){shape,
                                                  in[0],
                                                  {in[1], in[2]},
                                                  in[3],
                                                  in[4],
                                                  in[5],
                                                  out[0],
                                                  {out[1], out[2]},
                                                  rig_output(&rig, variant.backward->scratch_bytes(&shape))});
            assert_true(isfinite(found[0] + found[3 * COUNT - 1]) && rig_guards_intact(&rig));
            first = first ? first : g_memdup2(found, sizeof(float[3][COUNT]));
            assert_memory_equal(found, first, sizeof(float[3][COUNT]));
            rig_close(&rig);
            variant.backend->close(device);
        }
    }
}

static void run_with_a_wider_window(Device *device, const BackwardCall *call) {
    BackwardCall flawed = *call;
    flawed.shape.window += call->shape.window != NO_WINDOW;
    fastest_variant().backward->run(device, &flawed);
}

static void a_flawed_kernel_is_caught(void **state) {
    (void)state;
    CpuVariant variant = fastest_variant();
    Finding finding;
    assert_false(gradients_check_all(variant.backend,
                                     &(Backward){variant.backward->scratch_bytes, run_with_a_wider_window},
                                     DTYPE_F32, &finding));
    assert_contains(finding.text, "of token 70 ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_autograd),
        cmocka_unit_test(threads_change_no_bits),
        cmocka_unit_test(a_flawed_kernel_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
