#include "tests/fuzz/target.h"

#include "tests/support/support.h"

#include <unistd.h>

const char *fuzz_folder(void) {
    static char *folder;
    if (!folder) {
        g_free(scratch_file("input/.made", ""));
        folder = scratch_path("input");
    }
    return folder;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool ready;
    if (!ready) {
        // An input may name any address, and must not reach it.
        g_setenv("HF_HUB_OFFLINE", "1", TRUE);
        g_setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", TRUE);
        g_setenv("HF_HUB_CACHE", fuzz_folder(), TRUE);
        g_setenv("XDG_CACHE_HOME", fuzz_folder(), TRUE);
        g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
        ready = true;
    }
    fuzz_one((TextSpan){(const char *)data, size});
    return 0;
}

void fuzz_write(const char *name, TextSpan content) {
    g_autofree char *path = g_build_filename(fuzz_folder(), name, NULL);
    unlink(path);
    g_assert_true(g_file_set_contents_full(path, content.data, (gssize)content.length,
                                           G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

void fuzz_write_json(const char *name, const Json *value) {
    g_autofree char *text = value ? json_format(value) : g_strdup("{}");
    fuzz_write(name, span_of(text));
}

void fuzz_write_tensors(const char *name, TextSpan header, size_t data_bytes) {
    uint64_t length = GUINT64_TO_LE(header.length);
    g_autoptr(GString) file = g_string_new_len((const char *)&length, sizeof length);
    span_append(file, header);
    fuzz_write(name, span_of_buffer(file));
    g_autofree char *path = g_build_filename(fuzz_folder(), name, NULL);
    g_assert_true(truncate(path, (off_t)(file->len + data_bytes)) == 0);
}

Json *fuzz_json(TextSpan input) {
    return json_parse(input.data, input.length, "input", 1, NULL);
}
