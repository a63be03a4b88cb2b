// The attention task's Hopper points, from the job to the report, on the emulator.
#include "tests/cuda/emulated.h"
#include "tests/e2e/harness.h"

#include <math.h>

#define TASK                                                                                                 \
    "--task "                                                                                                \
    "attention:heads=2,kv_heads=1,sequence_length=150,causal=true,measurement_iterations=1,"

static void assert_refused(const char *keys, const char *cause) {
    g_autoptr(Outcome) outcome = longhaul(ALONE, "plan --device cuda " TASK "%s", keys);
    assert_status(outcome, 2);
    assert_contains(outcome->err, cause);
}

static void tiles_and_fp8_are_timed_beside_flash(void **state) {
    (void)state;
    static const char *const kernels[] = {"cuda flash prefill", "cuda hopper 192x128",
                                          "cuda hopper e4m3 192x128", "cuda hopper 128x128"};
    const char *grid = TASK "implementation=flash,hopper,dtype=bfloat16,float8_e4m3,tile=192x128 " TASK
                            "label=other,implementation=hopper,tile=128x128";
    g_setenv("LONGHAUL_CUDA_MODULE", HOPPER_MODULE, true);
    g_autoptr(Outcome) plan = longhaul(ALONE, "plan --device cuda %s", grid),
                       run = longhaul(ALONE, "run --device cuda %s --out out", grid);
    assert_status(run, 0);
    assert_true(
        g_regex_match_simple("pass +tile +rounds.*\\n.* flash +forward +- +1 +1\\n", plan->out, 0, 0));
    assert_true(g_regex_match_simple("dtype +implementation +tile +kernel", run->out, 0, 0));
    assert_contains(run->out, "error include rounding its inputs from bfloat16");

    g_autofree char *path = scratch_path("out/results.json");
    g_autoptr(Json) results = json_load(path, NULL);
    const Json *rows = json_get(results, "results");
    size_t point = 0;
    for (size_t i = 0; i < json_length(rows); i++) {
        const Json *row = json_at(rows, i);
        if (!json_string_is(json_get(row, "metric"), "max_error"))
            continue;
        assert_in_range(point, 0, G_N_ELEMENTS(kernels) - 1);
        bool fp8 = strstr(kernels[point], "e4m3");
        double error = json_number(json_get(row, "value"), NAN);
        assert_string_equal(json_string(json_get(row, "kernel")), kernels[point]);
        assert_true(fp8 ? error > 0.02 && error < 0.2 : error > 0 && error < 0.02);
        assert_int_equal(json_has(row, "ceilings"), !fp8);
        assert_int_equal(json_has(json_get(row, "params"), "tile"), point++ > 0);
    }
    assert_int_equal(point, G_N_ELEMENTS(kernels));
}

static void only_what_is_asked_for_and_can_run_is_planned(void **state) {
    (void)state;
    g_setenv("LONGHAUL_CUDA_MODULE", HOPPER_MODULE, true);
    g_autoptr(Outcome) plain = longhaul(ALONE, "plan --device cuda " TASK "head_dim=64");
    assert_true(g_regex_match_simple("bfloat16 +flash +forward", plain->out, 0, 0));
    assert_refused("implementation=hopper,tile=64x64",
                   "no tile 64x64 at head size 64 in bfloat16: it has 192x128, 128x128");
    assert_refused("implementation=hopper,pass=backward", "has no hopper kernel");
    assert_refused("dtype=float8_e4m3", "needs 'implementation: hopper'");
    g_setenv("LONGHAUL_CUDA_MODULE", AMPERE_MODULE, true);
    assert_refused("implementation=hopper,dtype=float8_e4m3", "hopper attention needs a");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tiles_and_fp8_are_timed_beside_flash),
                                       cmocka_unit_test(only_what_is_asked_for_and_can_run_is_planned)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
