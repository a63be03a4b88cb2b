// The input is model.safetensors.index.json, as both the coordinator and a worker read it.
#include "common/hub/hub.h"
#include "tests/fuzz/target.h"
#include "worker/model/safetensors.h"

#define HEADER(name) span_of("{\"" name "\": {\"dtype\": \"F32\", \"shape\": [1], \"data_offsets\": [0, 4]}}")

void fuzz_one(TextSpan input) {
    fuzz_write("config.json", span_of("{}"));
    fuzz_write_tensors("a", HEADER("x"), 4);
    fuzz_write_tensors("b", HEADER("y"), 4);
    fuzz_write_tensors("../c", HEADER("outside"), 4);
    fuzz_write("model.safetensors.index.json", input);
    GError *error = NULL;
    g_autoptr(HubModel) model = hub_model_open(fuzz_folder(), true, NULL);
    if (fuzz_outcome(hub_model_fetch_weights(model, &error), &error))
        g_assert_true(hub_model_has_weights(model));
    Safetensors *files = safetensors_open(fuzz_folder(), &error);
    if (fuzz_outcome(files != NULL, &error))
        g_assert_true(!safetensors_find(files, "outside"));
    safetensors_free(files);
}
