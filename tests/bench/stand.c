#include "tests/bench/stand.h"

#include "worker/device.h"
#include "worker/parallel/devices.h"

#include <math.h>

Stand *stand_new(Group *group, const char *module) {
    Stand *stand = g_new0(Stand, 1);
    stand->seat = (Seat){.on_gpu = module, .ordinal = group_rank(group), .memory = UINT64_C(4) << 30};
    stand->backend = module ? *load_module(module)->backend : *cpu_backend(NULL);
    if (module)
        assert_true(load_module(module)->describe(stand->seat.ordinal, &stand->seat.gpu));
    stand->bench = (Bench){group, &stand->seat, &stand->backend, 2, .limits = {INT_MAX, 1 << 30}};
    stand->bench.backward = module ? load_module(module)->backward : backward_beside(&stand->backend);
    return stand;
}

void stand_free(Stand *stand) {
    model_free(stand->bench.model);
    if (stand->device)
        stand->backend.close(stand->device);
    group_free(stand->bench.group);
    g_free(stand);
}

void stand_load_model(Stand *stand) {
    g_autoptr(GError) error = NULL;
    ModelConfig config;
    ModelSetup *setup = &stand->setup;
    *setup = (ModelSetup){TESTS_DIR "/fixtures/models/llama-gqa", .dtype = "float16", .attention = "flash"};
    assert_true(model_config_load(&config, setup->folder, NULL, &error));
    DeviceOptions options = {1, stand->seat.ordinal, setup_operand_type(setup, &stand->backend)};
    stand->device = stand->backend.open(&stand->backend, options);
    assert_true(device_join(stand->bench.group, stand->device, &error));
    stand->bench.model = model_load(setup, &config, stand->device, DTYPE_F16, stand->bench.group, &error);
    assert_no_error(error);
}

Json *measured(const Stand *stand, Measurement measurement) {
    g_autoptr(GError) error = NULL;
    Json *out = bench_measure(&stand->bench, &measurement, &error);
    assert_no_error(error);
    return out;
}

void assert_refused(const Stand *stand, Measurement measurement, const char *cause) {
    GError *error = NULL;
    assert_null(bench_measure(&stand->bench, &measurement, &error));
    assert_error_contains(&error, cause);
}

double number_at(const Json *object, const char *key) {
    return json_number(json_get(object, key), NAN);
}

double item_at(const Json *object, const char *key, size_t index) {
    return json_number(json_at(json_get(object, key), index), NAN);
}

void assert_positive_series(const Json *object, const char *key, size_t length) {
    assert_int_equal(json_kind(json_get(object, key)), JSON_ARRAY);
    assert_int_equal(json_length(json_get(object, key)), length);
    for (size_t i = 0; i < length; i++)
        assert_true(item_at(object, key, i) > 0);
}
