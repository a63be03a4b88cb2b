// All that a model's folder says about text: its tokenizer and its chat template. Once set up, a ModelText
// never changes, so any number of threads may use one at once.
#pragma once

#include "common/digest.h"
#include "jobs/text/chat_settings.h"
#include "jobs/text/span.h"

#include <stdint.h>

typedef struct ModelText ModelText;

// Reads tokenizer.json and, where they exist, tokenizer_config.json, special_tokens_map.json and
// chat_template.jinja. A template that cannot be parsed fails only when chat is asked for.
ModelText *model_text_load(const char *folder, GError **error);
void model_text_free(ModelText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModelText, model_text_free)

// Stands for the files as they were read, and for the libraries whose Unicode tables decide tokens too.
Digest model_text_digest(const ModelText *text);

// The int32_t ids of `length` bytes, which must be UTF-8 and may hold NULs. `add_special` adds what the
// tokenizer puts around a text, such as BOS. Special tokens spelt out in the text are found either way.
GArray *model_text_encode(const ModelText *text, const char *input, size_t length, bool add_special,
                          GError **error);

bool model_text_has_chat(const ModelText *text);

// The model entry's settings, for tasks that have none of their own. Copies them; call it before sharing.
void model_text_set_chat(ModelText *text, const ChatSettings *settings);
const ChatSettings *model_text_chat(const ModelText *text);

// The settings' arguments that the template mentions, as a new mapping.
Json *model_text_used_arguments(const ModelText *text, const ChatSettings *settings);

// Tells standard error of each argument that would have no effect. `owner` is the label of who gave them.
void model_text_warn_of_unused(const ModelText *text, const ChatSettings *settings, const char *owner);

// Fails if the template refuses a system turn or leaves it out, and then ends the message with `advice`. A
// template that is missing, or fails without a system turn too, gives its own error.
bool model_text_check_system(const ModelText *text, const ChatSettings *settings, const char *advice,
                             GError **error);

// One user turn under the model's settings, ready to generate. The template writes BOS itself where the model
// needs it, so encode the result, whole or in parts, without `add_special`.
GString *model_text_render_chat(const ModelText *text, const char *message, size_t length, GError **error);

// The same with the arguments of `settings`, after this system turn unless it is empty.
GString *model_text_render_turns(const ModelText *text, const ChatSettings *settings, TextSpan system,
                                 TextSpan message, GError **error);

// The int32_t ids of model_text_render_chat's text.
GArray *model_text_encode_chat(const ModelText *text, const char *message, size_t length, GError **error);

// Always valid UTF-8, which may hold NULs: broken sequences become U+FFFD. Unknown ids add nothing.
GString *model_text_decode(const ModelText *text, const int32_t *ids, size_t count, bool keep_special);

// The ids of the tokenizer's bos_token and eos_token, or -1 when its files name none.
int32_t model_text_bos_id(const ModelText *text);
int32_t model_text_eos_id(const ModelText *text);

// The id of Gemma's <end_of_turn>, which some of its configs omit from their end tokens, or -1.
int32_t model_text_turn_end_id(const ModelText *text);

// Token i adds bytes [offsets[i], offsets[i + 1]) to an output; special tokens add none.
typedef struct {
    int count; // the highest id, plus one
    const uint32_t *offsets;
    const char *bytes;
} TokenBytes;

// Borrowed from `text`.
TokenBytes model_text_token_bytes(const ModelText *text);
