// The input is a header if it starts with a brace, and otherwise a whole file.
#include "tests/fuzz/target.h"
#include "worker/model/safetensors.h"

enum { DATA_BYTES = 256 };

void fuzz_one(TextSpan input) {
    if (span_starts_with(input, span_of("{")))
        fuzz_write_tensors("model.safetensors", input, DATA_BYTES);
    else
        fuzz_write("model.safetensors", input);
    GError *error = NULL;
    Safetensors *files = safetensors_open(fuzz_folder(), &error);
    if (!fuzz_outcome(files != NULL, &error))
        return;
    g_autoptr(GList) names = safetensors_names(files);
    for (const GList *name = names; name; name = name->next) {
        const StoredTensor *tensor = safetensors_find(files, name->data);
        g_autofree char *bytes = g_malloc(tensor->bytes);
        g_assert_true(safetensors_read(tensor, 0, tensor->bytes, bytes, NULL));
    }
    safetensors_free(files);
}
