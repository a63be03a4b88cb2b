// The input is tokenizer.json. Its member "config" is tokenizer_config.json, and "text" is encoded.
#include "jobs/text/model_text.h"
#include "tests/fuzz/target.h"

static void encode_and_decode(const ModelText *text, TextSpan input) {
    GError *error = NULL;
    g_autoptr(GArray) ids = model_text_encode(text, input.data, input.length, true, &error);
    if (!fuzz_outcome(ids != NULL, &error))
        return;
    for (guint i = 0; i < ids->len; i++)
        g_assert_true(g_array_index(ids, int32_t, i) >= 0);
    g_autoptr(GString) decoded = model_text_decode(text, (const int32_t *)ids->data, ids->len, true);
    g_assert_true(span_valid_length(span_of_buffer(decoded)) == decoded->len);
}

void fuzz_one(TextSpan input) {
    g_autoptr(Json) root = fuzz_json(input);
    fuzz_write("tokenizer.json", input);
    fuzz_write_json("tokenizer_config.json", json_get(root, "config"));
    GError *error = NULL;
    g_autoptr(ModelText) text = model_text_load(fuzz_folder(), &error);
    if (!fuzz_outcome(text != NULL, &error))
        return;
    encode_and_decode(text, span_of("<s> ab  abab\n12 e\u0301 \u6E21 </s>a"));
    encode_and_decode(text, span_of_json(json_get(root, "text")));
    g_autoptr(GArray) chat = model_text_encode_chat(text, "ab", 2, &error);
    fuzz_outcome(chat != NULL, &error);
}
