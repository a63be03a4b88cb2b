// Every instruction set that this processor has, against the reference.
#include "kernels/conformance/rig.h"
#include "tests/support/support.h"

#include <math.h>

enum { ROUNDS = 60 };

extern const Backend cpu_backend_sixteen_lanes;

static void assert_conforms(const Backend *backend) {
    Finding finding;
    if (!conformance_check_all(backend, (DeviceOptions){0}, ROUNDS, &finding))
        fail_msg("%s: %s", backend->name, finding.text);
}

static void each_instruction_set_conforms(void **state) {
    (void)state;
    CpuVariant variants[MAX_CPU_VARIANTS];
    for (int i = 0, count = cpu_variants(variants); i < count; i++) {
        if (variants[i].supported)
            assert_conforms(variants[i].backend);
        else
            print_message("skipped: this processor cannot run %s\n", variants[i].backend->name);
    }
}

static void sixteen_lanes_conform_on_any_processor(void **state) {
    (void)state;
    assert_conforms(&cpu_backend_sixteen_lanes);
}

// The checks above have prompts too short for the widest tiles, which totals rule out.
static void wide_tiles_change_no_bits(void **state) {
    (void)state;
    enum { LENGTH = 1200, SIZE = 16 };
    CpuVariant variants[MAX_CPU_VARIANTS];
    int count = cpu_variants(variants);
    while (!variants[count - 1].supported)
        count--;
    const Backend *ops = variants[count - 1].backend;
    Device *device = ops->open(ops, (DeviceOptions){.threads = 1});
    for (int seed = 0; seed < 12; seed++) {
        Rig rig = rig_open(device, ops, seed, false);
        Heads heads = {1, 1 + seed % 3, SIZE, .type = rig_type(&rig)};
        CacheRig filled = rig_filled_cache(&rig, heads, LENGTH, LENGTH);
        int first = rig_draw(&rig, 0, 100);
        Span span = {filled.cache,
                     first,
                     LENGTH - first,
                     first,
                     .unread = rig_draw(&rig, 0, 50),
                     .min_distance = seed % 4 == 1 ? rig_draw(&rig, 1, 300) : 0,
                     .window = seed % 4 == 2 ? rig_draw(&rig, 1, 300) : NO_WINDOW};
        size_t bytes = sizeof(float) * LENGTH * rig_query_width(&heads);
        float *wide = rig_output(&rig, bytes), *narrow = rig_output(&rig, bytes);
        ops->attention(device, wide, NULL, filled.queries, &heads, &span, 1);
        span.cache.totals = rig_zeros(&rig, 1, LENGTH);
        ops->attention(device, narrow, NULL, filled.queries, &heads, &span, 1);
        assert_true(isfinite(wide[bytes / sizeof(float) - 1]));
        assert_memory_equal(wide, narrow, bytes);
        assert_true(rig_guards_intact(&rig));
        rig_close(&rig);
    }
    ops->close(device);
}

static void every_float16_is_widened_exactly(void **state) {
    (void)state;
    enum { HALVES = 1 << 16 };
    g_autofree uint16_t *halves = g_new(uint16_t, HALVES);
    g_autofree float *out = g_new(float, HALVES);
    for (int half = 0; half < HALVES; half++)
        halves[half] = half;
    CpuVariant variants[MAX_CPU_VARIANTS];
    for (int i = 0, count = cpu_variants(variants); i < count && variants[i].supported; i++) {
        const Backend *ops = variants[i].backend;
        Device *device = ops->open(ops, (DeviceOptions){.threads = 1});
        Matrix column = {.type = DTYPE_F16, .outputs = HALVES, .inputs = 1};
        column.data = ops->alloc(device, ops->matrix_bytes(&column));
        ops->matrix_load(device, &column, 0, HALVES, halves, DTYPE_F16);
        ops->linear(device, out, (float[]){1}, (Batch){.rows = 1}, &column);
        for (int half = 0; half < HALVES; half++)
            assert_true(isnan(from_f16(half)) ? isnan(out[half]) : out[half] == from_f16(half));
        ops->free(device, column.data);
        ops->close(device);
    }
}

static void overrun(Device *device, float *out, const void *in, Batch batch, const Matrix *matrix) {
    reference_backend()->linear(device, out, in, batch, matrix);
    out[(size_t)batch.rows * matrix->outputs] = 0;
}

static void spoil(Device *device, float *out, const void *in, Batch batch, const Matrix *matrix) {
    reference_backend()->linear(device, out, in, batch, matrix);
    out[0] = NAN;
}

static void depend_on_batch(Device *device, float *out, const void *in, Batch batch, const Matrix *matrix) {
    reference_backend()->linear(device, out, in, batch, matrix);
    out[0] = batch.rows == 1 ? nextafterf(out[0], INFINITY) : out[0];
}

static void faulty_kernels_are_caught(void **state) {
    (void)state;
    const struct {
        void (*linear)(Device *, float *, const void *, Batch, const Matrix *);
        const char *finding;
    } faults[] = {{overrun, "overwritten"}, {spoil, "in the reference"}, {depend_on_batch, "not cut"}};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        Backend faulty = *reference_backend();
        faulty.linear = faults[i].linear;
        Finding finding;
        assert_false(conformance_check(&faulty, (DeviceOptions){0}, 0, ROUNDS, &finding));
        assert_contains(finding.text, faults[i].finding);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_set_conforms),
        cmocka_unit_test(sixteen_lanes_conform_on_any_processor),
        cmocka_unit_test(wide_tiles_change_no_bits),
        cmocka_unit_test(every_float16_is_widened_exactly),
        cmocka_unit_test(faulty_kernels_are_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
