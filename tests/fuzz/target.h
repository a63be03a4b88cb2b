// A fuzz target, and what the targets share. Each is linked with libFuzzer, or else with replay.c.
#pragma once

#include "jobs/text/span.h"

// Aborts when the code under test breaks a promise.
void fuzz_one(TextSpan input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The folder that fuzz_write writes to.
const char *fuzz_folder(void);
void fuzz_write(const char *name, TextSpan content);
void fuzz_write_json(const char *name, const Json *value);

// A safetensors file with this header, and then so many zeros.
void fuzz_write_tensors(const char *name, TextSpan header, size_t data_bytes);

// NULL unless the input is JSON.
Json *fuzz_json(TextSpan input);

// Checks that exactly the failures set an error, and that it says something. Clears it and returns
// `succeeded`.
static inline bool fuzz_outcome(bool succeeded, GError **error) {
    g_assert_true(succeeded ? !*error : *error && *(*error)->message);
    g_clear_error(error);
    return succeeded;
}
