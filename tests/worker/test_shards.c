#include "tests/support/support.h"
#include "worker/model/safetensors.h"

#define FIXTURE TESTS_DIR "/fixtures/models/llama-gqa"

// The fixture's weights as the one shard of a model, under this name.
static Safetensors *open_with_shard(const char *name, GError **error) {
    g_autofree char *index = g_strdup_printf("{\"weight_map\": {\"x\": \"%s\", \"y\": \"%s\"}}", name, name);
    g_free(scratch_file("model/model.safetensors.index.json", index));
    g_autofree char *relative = g_build_filename("model", name, NULL), *path = scratch_file(relative, "");
    g_autoptr(GMappedFile) weights = g_mapped_file_new(FIXTURE "/model.safetensors", FALSE, NULL);
    assert_true(g_file_set_contents(path, g_mapped_file_get_contents(weights),
                                    (gssize)g_mapped_file_get_length(weights), NULL));
    g_autofree char *folder = scratch_path("model");
    return safetensors_open(folder, error);
}

static void a_shard_may_lie_in_a_subfolder(void **state) {
    (void)state;
    g_autoptr(GError) error = NULL;
    Safetensors *files = open_with_shard("parts/a.safetensors", &error);
    assert_no_error(error);
    assert_contains(safetensors_find(files, "model.norm.weight")->path, "model/parts/a.safetensors");
    safetensors_free(files);
}

static void a_shard_may_not_lie_outside(void **state) {
    (void)state;
    GError *error = NULL;
    assert_null(open_with_shard("../a.safetensors", &error));
    assert_error_contains(&error, "inside the model's folder");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shard_may_lie_in_a_subfolder),
        cmocka_unit_test(a_shard_may_not_lie_outside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
