#include "kernels/backward.h"
#include "tests/bench/stand.h"
#include "worker/bench/ceilings.h"

static Measurement of(AttentionPoint point, const char *dtype, const char *implementation) {
    g_strlcpy(point.dtype, dtype, sizeof point.dtype);
    g_strlcpy(point.implementation, implementation, sizeof point.implementation);
    return (Measurement){.kind = MEASURE_ATTENTION, .seed = 5, .iterations = 2, .attention = point};
}

#define POINT(batch, heads, kv_heads, length, size, ...)                                                     \
    ((AttentionPoint){batch, heads, kv_heads, length, size, __VA_ARGS__})

static const AttentionPoint CAUSAL = {1, 2, 1, 150, 32, .causal = true};

static void assert_serves(const char *module, const char *dtype, const char *implementation) {
    const AttentionPoint points[] = {POINT(2, 2, 2, 70, 24, .causal = false),
                                     POINT(1, 3, 1, 133, 16, .causal = true, .window = 40),
                                     POINT(3, 4, 2, 600, 32, .pass = PASS_DECODE),
                                     POINT(2, 2, 1, 700, 16, .window = 100, .pass = PASS_DECODE)};
    g_autoptr(Stand) stand = stand_new(group_alone(), module);
    for (size_t i = 0; i < G_N_ELEMENTS(points); i++) {
        g_autoptr(Json) out = measured(stand, of(points[i], dtype, implementation));
        assert_positive_series(out, "seconds", 2);
        assert_true(json_string_is(json_get(out, "timer"), module ? "device" : "host"));
        assert_contains(json_string(json_get(out, "kernel")), implementation);
        double error = number_at(out, "max_error");
        assert_true(error > 0 && error < (module && !g_str_equal(dtype, "float32") ? 0.02 : 1e-5));
        assert_true(number_at(json_get(out, "ceilings"), "flops_per_s") > 0);
        assert_true(number_at(json_get(out, "ceilings"), "bytes_per_s") > 0);
    }
}

static void the_cpu_serves_every_kind_of_point(void **state) {
    (void)state;
    assert_serves(NULL, "float16", "flash");
    assert_serves(NULL, "float32", "flash");
    assert_serves(NULL, "bfloat16", "eager");
}

static void gpus_serve_every_kind_of_point(void **state) {
    (void)state;
    assert_serves(TURING_MODULE, "float16", "flash");
    assert_serves(AMPERE_MODULE, "bfloat16", "flash");
    assert_serves(AMPERE_MODULE, "float32", "eager");
}

static void the_backward_pass_is_timed_and_checked(void **state) {
    (void)state;
    const AttentionPoint points[] = {POINT(2, 2, 2, 70, 24, .pass = PASS_BACKWARD),
                                     POINT(1, 4, 2, 133, 16, true, .pass = PASS_BACKWARD),
                                     POINT(1, 3, 1, 133, 16, true, 40, .pass = PASS_BACKWARD)};
    const char *modules[] = {NULL, TURING_MODULE, AMPERE_MODULE},
               *dtypes[] = {"float16", "float16", "bfloat16"};
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        g_autoptr(Stand) stand = stand_new(group_alone(), modules[i]);
        for (size_t point = 0; point < G_N_ELEMENTS(points); point++) {
            g_autoptr(Json) out = measured(stand, of(points[point], dtypes[i], "flash"));
            assert_positive_series(out, "seconds", 2);
            double error = number_at(out, "max_error");
            assert_true(error > 0 && error < (modules[i] ? 0.03 : 1e-5));
        }
    }
}

static void work_is_counted_as_flash_attention_does(void **state) {
    (void)state;
    // Float32 queries and outputs, and float16 keys and values.
    const double forward_bytes = 2 * 100 * 16 * (2 * 4 * 4 + 2 * 2 * 2), query_bytes = 2 * 16 * 2 * 4 * 4;
    const struct {
        AttentionPoint point;
        double pairs, bytes; // of a query and a key, in one head
        const char *kernel;
    } cases[] = {
        {POINT(2, 4, 2, 100, 16, .causal = false), 100 * 100, forward_bytes, "flash prefill"},
        {POINT(2, 4, 2, 100, 16, .causal = true), 50 * 100, forward_bytes, "flash prefill"},
        {POINT(2, 4, 2, 100, 16, .causal = true, .window = 10), 55 + 90 * 10, forward_bytes, "flash prefill"},
        {POINT(2, 4, 2, 100, 16, .causal = true, .pass = PASS_DECODE), 100, query_bytes + 100 * 256,
         "flash decode"},
        {POINT(2, 4, 2, 100, 16, .window = 10, .pass = PASS_DECODE), 10, query_bytes + 10 * 256,
         "flash decode"},
        {POINT(2, 4, 2, 100, 16, .causal = true, .pass = PASS_BACKWARD), 2.5 * 50 * 100,
         forward_bytes + 2 * 100 * 16 * (2 * 4 * 4 + 2 * 2 * 4), "flash backward"},
    };
    g_autoptr(Stand) stand = stand_new(group_alone(), NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Json) out = measured(stand, of(cases[i].point, "float16", "flash"));
        assert_float_equal(number_at(out, "flops"), 4 * 2 * 4 * 16 * cases[i].pairs, 0.5);
        assert_float_equal(number_at(out, "bytes"), cases[i].bytes, 0.5);
        g_autofree char *kernel = g_strjoin(" ", stand->backend.name, cases[i].kernel, NULL);
        assert_string_equal(json_string(json_get(out, "kernel")), kernel);
    }
}

static Attention *sound_kernel;
static enum { SEES_THE_NEXT_TOKEN, SKIPS_THE_FIRST_PAGE, SKIPS_A_ROW, DOES_NOTHING, NO_FLAW } flaw;
static GHashTable *queries_seen;

static void flawed_kernel(Device *device, void *out, float *log_sums, const void *queries, const Heads *heads,
                          const Span *spans, int count) {
    assert_int_equal(count, 1);
    Span span = *spans;
    span.position += flaw == SEES_THE_NEXT_TOKEN;
    span.window = flaw == SKIPS_THE_FIRST_PAGE ? span.cache.length - PAGE_SLOTS : span.window;
    span.unread = flaw == SKIPS_A_ROW;
    if (flaw != DOES_NOTHING)
        sound_kernel(device, out, log_sums, queries, heads, &span, 1);
    if (queries_seen)
        g_hash_table_add(queries_seen, (void *)queries);
}

static Stand *stand_with_flawed_kernel(const char *module) {
    Stand *stand = stand_new(group_alone(), module);
    sound_kernel = stand->backend.attention;
    stand->backend.attention = flawed_kernel;
    return stand;
}

static void a_wrong_kernel_gets_no_speed_figure(void **state) {
    (void)state;
    for (int on_gpu = 0; on_gpu <= 1; on_gpu++) {
        g_autoptr(Stand) stand = stand_with_flawed_kernel(on_gpu ? AMPERE_MODULE : NULL);
        for (flaw = 0; flaw < NO_FLAW; flaw++)
            assert_refused(stand, of(CAUSAL, "bfloat16", "flash"), "flash prefill\" is wrong");
        json_unref(measured(stand, of(CAUSAL, "bfloat16", "flash")));
        // Over a long cache the outputs are small, and so is the trace of a lost page.
        flaw = SKIPS_THE_FIRST_PAGE;
        assert_refused(stand, of(POINT(1, 4, 1, 8192, 32, .pass = PASS_DECODE), "bfloat16", "flash"),
                       "flash decode\" is wrong");
    }
}

static const Backward *sound_backward;
static enum { LOSES_QUERIES, LOSES_KEYS, LOSES_VALUES, IGNORES_THE_MASK, SOUND } backward_flaw;

static void flawed_backward(Device *device, const BackwardCall *call) {
    BackwardCall flawed = *call;
    void **gradients[] = {&flawed.query_gradients, &flawed.entry_gradients[KEYS],
                          &flawed.entry_gradients[VALUES]};
    g_autofree float *elsewhere = g_new(float, (size_t)CAUSAL.length *CAUSAL.heads *CAUSAL.head_size);
    if (backward_flaw < IGNORES_THE_MASK)
        *gradients[backward_flaw] = elsewhere;
    flawed.shape.causal = backward_flaw != IGNORES_THE_MASK;
    sound_backward->run(device, &flawed);
}

static void wrong_gradients_get_no_speed_figure(void **state) {
    (void)state;
    g_autoptr(Stand) stand = stand_with_flawed_kernel(NULL);
    sound_backward = stand->bench.backward;
    Backward backward = {sound_backward->scratch_bytes, flawed_backward};
    stand->bench.backward = &backward;
    Measurement measurement = of(CAUSAL, "float32", "flash");
    measurement.attention.pass = PASS_BACKWARD;
    flaw = NO_FLAW;
    for (backward_flaw = 0; backward_flaw < SOUND; backward_flaw++)
        assert_refused(stand, measurement, "flash backward\" is wrong");
    json_unref(measured(stand, measurement));
    flaw = SEES_THE_NEXT_TOKEN; // in the forward pass that it starts from
    assert_refused(stand, measurement, "flash backward\" is wrong");
}

static void inputs_rotate_past_the_cache(void **state) {
    (void)state;
    g_autoptr(Stand) stand = stand_with_flawed_kernel(AMPERE_MODULE);
    stand->seat.gpu.cache_bytes *= 4;
    flaw = NO_FLAW;
    queries_seen = g_hash_table_new(NULL, NULL);
    Measurement measurement = of(CAUSAL, "bfloat16", "flash");
    measurement.iterations = 8;
    g_autoptr(Json) out = measured(stand, measurement);
    assert_true(g_hash_table_size(queries_seen) * number_at(out, "peak_bytes") >=
                2.0 * (double)last_cache_bytes(&stand->seat));
    g_clear_pointer(&queries_seen, g_hash_table_unref);
}

static void a_short_window_of_a_long_sequence_rotates_too(void **state) {
    (void)state;
    g_autoptr(Stand) stand = stand_with_flawed_kernel(AMPERE_MODULE);
    stand->seat.gpu.cache_bytes = 32 << 10;
    flaw = NO_FLAW;
    queries_seen = g_hash_table_new(NULL, NULL);
    Measurement measurement =
        of(POINT(1, 1, 1, 1 << 20, 32, .window = 128, .pass = PASS_DECODE), "bfloat16", "flash");
    measurement.iterations = 8;
    g_autoptr(Json) out = measured(stand, measurement);
    assert_true(g_hash_table_size(queries_seen) * number_at(out, "bytes") >=
                2.0 * (double)last_cache_bytes(&stand->seat));
    g_clear_pointer(&queries_seen, g_hash_table_unref);
}

static void *never_allocate(Device *device, size_t bytes) {
    (void)device;
    fail_msg("%zu bytes were allocated", bytes);
    return NULL;
}

static void what_cannot_be_served_is_refused_before_allocating(void **state) {
    (void)state;
    g_autoptr(Stand) cpu = stand_new(group_alone(), NULL);
    g_autoptr(Stand) gpu = stand_new(group_alone(), TURING_MODULE);
    cpu->backend.alloc = gpu->backend.alloc = never_allocate;
    const struct {
        const Stand *stand;
        AttentionPoint point;
        const char *dtype, *implementation, *cause;
    } cases[] = {
        {cpu, POINT(8, 32, 32, 1 << 20, 128, .causal = true), "float16", "flash", "does not fit in memory"},
        {gpu, POINT(1, INT_MAX, INT_MAX, 64, 256, .causal = true), "float16", "flash", "does not fit"},
        {cpu, POINT(INT_MAX, 1, 1, INT_MAX, 2, .causal = true), "float16", "flash", "does not fit"},
        {cpu, POINT(1, 3, 2, 64, 64, .causal = true), "float16", "flash", "3 heads cannot share 2"},
        {cpu, POINT(1, 1, 1, 64, 512, .causal = true), "float16", "flash", "up to 256, not 512"},
        {gpu, POINT(1, 1, 1, 64, 20, .causal = true), "float16", "flash", "multiples of 8"},
        {cpu, POINT(1, 1, 1, 64, 64, .window = 8), "float16", "flash", "needs a causal mask"},
        {gpu, CAUSAL, "float32", "flash", "does not take float32"},
        {gpu, CAUSAL, "bfloat16", "flash", "has no bfloat16"},
        {cpu, CAUSAL, "float8", "flash", "\"float8\" is not"},
        {cpu, CAUSAL, "float16", "sdpa", "\"sdpa\" is not"},
        {cpu, POINT(8, 32, 32, 1 << 20, 128, .pass = PASS_BACKWARD), "float16", "flash",
         "does not fit in memory"},
        // Its arrays would fit, but not with the kernel's scratch.
        {cpu, POINT(1, 8, 8, 1 << 17, 64, .pass = PASS_BACKWARD), "float16", "flash",
         "does not fit in memory"},
        {cpu, POINT(1, 1, 1, 64, 64, .pass = PASS_BACKWARD), "float16", "eager", "has no eager kernel"},
        {gpu, POINT(1, 1, 1, 64, 64, .pass = PASS_BACKWARD), "float16", "hopper", "has no hopper kernel"},
        {cpu, CAUSAL, "float16", "hopper", "the device is a CPU"},
        {gpu, CAUSAL, "float16", "hopper", "needs a Hopper GPU, and this one is"},
        {gpu, CAUSAL, "float8_e4m3", "flash", "float8_e4m3 needs 'implementation: hopper'"},
        {gpu, POINT(1, 1, 1, 64, 64, .tile = "128x128"), "float16", "flash", "a tile needs"},
        {gpu, POINT(1, 1, 1, 64, 64, .pass = PASS_DECODE), "float8_e4m3", "hopper",
         "only for 'pass: forward'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i].stand, of(cases[i].point, cases[i].dtype, cases[i].implementation),
                       cases[i].cause);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_serves_every_kind_of_point),
        cmocka_unit_test(gpus_serve_every_kind_of_point),
        cmocka_unit_test(the_backward_pass_is_timed_and_checked),
        cmocka_unit_test(work_is_counted_as_flash_attention_does),
        cmocka_unit_test(a_wrong_kernel_gets_no_speed_figure),
        cmocka_unit_test(wrong_gradients_get_no_speed_figure),
        cmocka_unit_test(inputs_rotate_past_the_cache),
        cmocka_unit_test(a_short_window_of_a_long_sequence_rotates_too),
        cmocka_unit_test(what_cannot_be_served_is_refused_before_allocating),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
