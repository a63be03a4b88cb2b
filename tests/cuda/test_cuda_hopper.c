// The Hopper kernels under emulation: each compiled tile against the reference, and what they refuse.
#include "kernels/conformance/rig.h"
#include "kernels/cuda/layout.h"
#include "tests/cuda/emulated.h"

#include <math.h>

enum { ROUNDS = 12 };

static Backend hopper(const char *module, HopperOptions options) {
    Backend backend = *load_module(module)->backend;
    backend.attention = backend.hopper_attention;
    backend.hopper = options;
    return backend;
}

// The suite draws its own head sizes, so the tile is chosen call by call.
static struct {
    Backend backend;
    int tile, widths_met;
} suite;

static void attend_with_suite_tile(Device *device, void *out, float *log_sums, const void *queries,
                                   const Heads *heads, const Span *spans, int count) {
    AttentionTile tiles[MOST_ATTENTION_TILES];
    suite.backend.hopper.tile = tiles[suite.tile % suite.backend.hopper_tiles(tiles, heads->size, false)];
    suite.widths_met |= tile_width(heads->size);
    suite.backend.hopper_attention(device, out, log_sums, queries, heads, spans, count);
}

static void the_attention_checks_pass_with_each_type_and_tile(void **state) {
    (void)state;
    static const char *const checks[] = {"prefill", "ragged batch", "packed pages", NULL};
    for (int variant = 0; variant < 4; variant++) {
        suite.backend = hopper(HOPPER_MODULE, (HopperOptions){0});
        suite.backend.attention = attend_with_suite_tile;
        suite.tile = variant / 2;
        suite.widths_met = 0;
        DeviceOptions options = {.operand = variant % 2 ? DTYPE_BF16 : DTYPE_F16};
        Finding finding;
        for (int check = 0; conformance_name(check); check++)
            if (g_strv_contains(checks, conformance_name(check)) &&
                !conformance_check(&suite.backend, options, check, ROUNDS, &finding))
                fail_msg("%s, tile %d: %s", dtype_name(options.operand), suite.tile, finding.text);
        assert_int_equal(suite.widths_met, 64 | 128 | 256);
    }
}

// Long enough for every ring of buffers to come round twice. The last page is mostly NaN.
enum { LENGTH = 9 * PAGE_SLOTS + 7, ROWS = 75, KV_HEADS = 2, GROUP = 3, VECTORS = ROWS * KV_HEADS * GROUP };

typedef struct {
    int size, window;
    Dtype type;
    bool totals;
    int cropped_pages;
} Problem;

typedef struct {
    float out[VECTORS * MAX_HEAD_SIZE], log_sums[VECTORS], totals[KV_HEADS * LENGTH];
    char failure[256];
} Answer;

// Quarters from -2 to 2, which e4m3 holds exactly. Later keys are larger, so that references keep rising.
static const float *draw_projected(Rig *rig, size_t row_floats) {
    float *values = rig_host(rig, sizeof(float) * LENGTH * row_floats);
    for (size_t i = 0; i < LENGTH * row_floats; i++) {
        int most = 2 + (int)(7 * i / (LENGTH * row_floats));
        values[i] = (float)rig_draw(rig, -most, most) / 4;
    }
    return rig_upload(rig, values, sizeof(float) * LENGTH * row_floats);
}

// For heads with one rotated pair.
static const float *no_rotations(Rig *rig) {
    float *rotations = rig_zeros(rig, LENGTH, 2);
    rig->ops->fill(rig->device, (Scores){rotations, LENGTH, 1, 2}, 1);
    return rotations;
}

static Answer *solve(const Backend *backend, Problem problem) {
    Device *device = backend->open(backend, (DeviceOptions){.threads = 1, .operand = problem.type});
    Rig rig = rig_open(device, backend, 1, false);
    Heads heads = {KV_HEADS, GROUP, problem.size, problem.type, .unrotated = problem.size - 2};
    size_t values = (size_t)VECTORS * heads.size, width = rig_query_width(&heads);
    void *queries = rig_output(&rig, LENGTH * width * 2), *out = rig_output(&rig, values * 2);
    float *log_sums = rig_output(&rig, sizeof(float) * VECTORS), *totals = rig_zeros(&rig, KV_HEADS, LENGTH);
    Span span = {rig_empty_cache(&rig, &heads, LENGTH), .rows = LENGTH, .window = problem.window};
    span.cache.length = LENGTH;
    backend->rotate(device, queries, draw_projected(&rig, width / GROUP * (GROUP + 2)), no_rotations(&rig),
                    &heads, &span, 1, true);
    span.rows = ROWS;
    span.position = LENGTH - ROWS;
    span.cache.totals = problem.totals ? totals : NULL;
    span = span_without_pages(span, problem.cropped_pages);
    backend->attention(device, out, log_sums, operand_at(device, queries, (LENGTH - ROWS) * width), &heads,
                       &span, 1);

    Answer *answer = g_new0(Answer, 1);
    rig_record_operands(&rig, "out", out, values, 0, 0);
    memcpy(answer->out, rig.records->values, sizeof(float) * values);
    backend->download(device, answer->log_sums, log_sums, sizeof answer->log_sums);
    backend->download(device, answer->totals, totals, sizeof answer->totals);
    if (backend->finish(device))
        g_strlcpy(answer->failure, backend->finish(device), sizeof answer->failure);
    else
        assert_true(rig_guards_intact(&rig));
    rig_close(&rig);
    backend->close(device);
    return answer;
}

// The length of the difference over that of what is expected.
static void assert_near(const float *found, const float *expected, size_t count, double tolerance) {
    double gap = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        gap += pow(found[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    if (!(sqrt(gap) <= tolerance * sqrt(size)))
        fail_msg("the relative error is %g, and %g is allowed", sqrt(gap / size), tolerance);
}

static void assert_tiles_match_the_reference(Problem problem, bool fp8) {
    // Half a unit in the last place, of the weights and of the output.
    double rounding = fp8 ? 0x1p-5 : problem.type == DTYPE_F16 ? 0x1p-11 : 0x1p-8;
    g_autofree Answer *expected = solve(reference_backend(), problem);
    AttentionTile tiles[MOST_ATTENTION_TILES];
    int count = load_module(HOPPER_MODULE)->backend->hopper_tiles(tiles, problem.size, fp8);
    assert_true(count > 0);
    for (int i = 0; i < count; i++) {
        Backend backend = hopper(HOPPER_MODULE, (HopperOptions){tiles[i], fp8});
        g_autofree Answer *found = solve(&backend, problem);
        assert_string_equal(found->failure, "");
        assert_near(found->out, expected->out, G_N_ELEMENTS(found->out), rounding);
        assert_near(found->log_sums, expected->log_sums, VECTORS, 1e-6);
        assert_near(found->totals, expected->totals, G_N_ELEMENTS(found->totals), 1e-5);
    }
}

static void every_tile_matches_the_reference_on_a_long_prompt(void **state) {
    (void)state;
    for (int size = 64; size <= MAX_HEAD_SIZE; size *= 2)
        for (Dtype type = DTYPE_F16; type <= DTYPE_BF16; type++)
            assert_tiles_match_the_reference((Problem){size, NO_WINDOW, type, .totals = true}, false);
}

static void fp8_rounds_only_the_weights_of_exact_inputs(void **state) {
    (void)state;
    for (int size = 64; size <= MAX_HEAD_SIZE; size *= 2)
        assert_tiles_match_the_reference((Problem){size, NO_WINDOW, .type = DTYPE_BF16}, true);
    assert_tiles_match_the_reference((Problem){72, 150, DTYPE_BF16, .cropped_pages = 5}, true);
}

// Where a window crops the cache depends on where the prompt was cut, and may be in the middle of a tile.
static void cropping_the_cache_keeps_the_bits(void **state) {
    (void)state;
    Backend backend = hopper(HOPPER_MODULE, (HopperOptions){0});
    Problem problem = {64, 150, DTYPE_F16, .totals = true};
    g_autofree Answer *whole = solve(&backend, problem);
    assert_string_equal(whole->failure, "");
    for (problem.cropped_pages = 4; problem.cropped_pages <= 5; problem.cropped_pages++) {
        g_autofree Answer *cropped = solve(&backend, problem);
        assert_memory_equal(cropped, whole, sizeof *whole);
    }
}

static void assert_fails(const char *module, HopperOptions options, Problem problem, const char *message) {
    Backend backend = hopper(module, options);
    g_autofree Answer *answer = solve(&backend, problem);
    assert_contains(answer->failure, message);
}

static void what_it_cannot_serve_is_an_error(void **state) {
    (void)state;
    Problem problem = {64, NO_WINDOW, DTYPE_BF16, .totals = true};
    assert_fails(AMPERE_MODULE, (HopperOptions){0}, problem, "needs compute capability 9.0, not 8.0");
    assert_fails(HOPPER_MODULE, (HopperOptions){.tile = {64, 64}}, problem,
                 "no tile 64x64 for bfloat16 heads of size 64");
    assert_fails(HOPPER_MODULE, (HopperOptions){.fp8 = true}, problem, "adds to no totals");
    g_setenv("LONGHAUL_EMULATOR_REGISTERS", "120", true);
    assert_fails(HOPPER_MODULE, (HopperOptions){0}, problem, "has 120 registers a thread, and needs 128");
    g_unsetenv("LONGHAUL_EMULATOR_REGISTERS");
}

// The emulated card stays failed afterwards, as a real one does, so this comes last.
static void a_copy_that_never_arrives_is_an_error_and_not_a_hang(void **state) {
    (void)state;
    g_setenv("LONGHAUL_EMULATOR_STALLED_GPU", "0", true);
    assert_fails(HOPPER_MODULE, (HopperOptions){0}, (Problem){64, NO_WINDOW, .type = DTYPE_F16},
                 "GPU 0: hopper attention waited 10 s");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_matches_the_reference_on_a_long_prompt),
        cmocka_unit_test(fp8_rounds_only_the_weights_of_exact_inputs),
        cmocka_unit_test(cropping_the_cache_keeps_the_bits),
        cmocka_unit_test(the_attention_checks_pass_with_each_type_and_tile),
        cmocka_unit_test(what_it_cannot_serve_is_an_error),
        cmocka_unit_test(a_copy_that_never_arrives_is_an_error_and_not_a_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
