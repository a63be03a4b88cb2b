#include "jobs/text/model_text.h"

#include "jobs/text/chat_template.h"
#include "jobs/text/tokenizer/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { MAX_TEXT_BYTES = 256 << 20 };

#define SYSTEM_PROBE "longhaul-system"

struct ModelText {
    Tokenizer *tokenizer;
    ChatTemplate *chat;
    ChatSettings settings;
    int32_t bos_id, eos_id;
    uint32_t *token_offsets;
    GString *token_bytes;
    Digest files;
};

// An empty mapping when there is no such file. A link to nothing, as a damaged hub cache has, is an error.
static Json *load_optional(const char *folder, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
        return json_new_object();
    g_autoptr(Json) file = json_load(path, error);
    if (file && json_kind(file) != JSON_OBJECT) {
        bad_input(error, "%s: expected a mapping, not %s", path, json_kind_name(file));
        return NULL;
    }
    return g_steal_pointer(&file);
}

// As in transformers, special_tokens_map.json counts only beside a config that lists no added tokens.
static Json *load_config(const char *folder, GError **error) {
    g_autoptr(Json) config = load_optional(folder, "tokenizer_config.json", error);
    if (!config || json_has(config, "added_tokens_decoder"))
        return g_steal_pointer(&config);
    g_autoptr(Json) map = load_optional(folder, "special_tokens_map.json", error);
    json_set_all(config, map);
    return map ? g_steal_pointer(&config) : NULL;
}

static int compare_ids(const void *a, const void *b) {
    long long first = strtoll(((const JsonMember *)a)->key, NULL, 10);
    long long second = strtoll(((const JsonMember *)b)->key, NULL, 10);
    return (first > second) - (first < second);
}

static bool add_listed_tokens(Tokenizer *tokenizer, const Json *by_id, GError **error) {
    g_autoptr(GArray) tokens = g_array_new(FALSE, FALSE, sizeof(JsonMember));
    for (JsonMember token = json_first(by_id); token.key; token = json_next(token))
        g_array_append_val(tokens, token);
    g_array_sort(tokens, compare_ids);
    for (size_t i = 0; i < tokens->len; i++)
        if (!tokenizer_add_token(tokenizer, g_array_index(tokens, JsonMember, i).value, false, error))
            return false;
    return true;
}

// Maps names such as "bos_token" to their text, the standard names first and in transformers' order.
static Json *named_tokens(const Json *config) {
    static const char *const standard[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                           "pad_token", "cls_token", "mask_token"};
    Json *tokens = json_new_object();
    for (size_t i = 0; i < G_N_ELEMENTS(standard); i++) {
        TextSpan text = tokenizer_token_content(json_get(config, standard[i]));
        if (text.length)
            json_set(tokens, standard[i], json_new_string(text.data));
    }
    for (JsonMember member = json_first(config); member.key; member = json_next(member))
        if (g_str_has_suffix(member.key, "_token") && json_string(member.value))
            json_set(tokens, member.key, json_ref(member.value));
    const Json *extra = json_get(config, "extra_special_tokens");
    for (JsonMember member = json_first(extra); member.key; member = json_next(member))
        if (json_string(member.value))
            json_set(tokens, member.key, json_ref(member.value));
    return tokens;
}

// Tokens that only the config names are added to tokenizer.json's, as transformers adds them.
static bool add_config_tokens(Tokenizer *tokenizer, const Json *config, const Json *named, GError **error) {
    const Json *extra = json_get(config, "extra_special_tokens");
    if (!json_length(extra))
        extra = json_get(config, "additional_special_tokens");
    bool added = add_listed_tokens(tokenizer, json_get(config, "added_tokens_decoder"), error);
    for (JsonMember token = json_first(named); added && token.key; token = json_next(token))
        added = tokenizer_add_token(
            tokenizer, json_has(extra, token.key) ? token.value : json_get(config, token.key), true, error);
    for (size_t i = 0; added && json_at(extra, i); i++)
        added = tokenizer_add_token(tokenizer, json_at(extra, i), true, error);
    return added;
}

static void tabulate_token_bytes(ModelText *text) {
    int count = tokenizer_id_limit(text->tokenizer);
    text->token_offsets = g_new0(uint32_t, count + 1);
    for (int32_t id = 0; id < count; id++) {
        tokenizer_append_bytes(text->tokenizer, id, text->token_bytes);
        text->token_offsets[id + 1] = text->token_bytes->len;
    }
}

static bool read_folder(ModelText *text, const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "tokenizer.json", NULL);
    text->tokenizer = tokenizer_load(path, &text->files, error);
    g_autoptr(Json) config = text->tokenizer ? load_config(folder, error) : NULL;
    if (!config)
        return false;
    g_autoptr(Json) named = named_tokens(config);
    if (!add_config_tokens(text->tokenizer, config, named, error)) {
        g_prefix_error(error, "%s: tokenizer_config.json or special_tokens_map.json: ", folder);
        return false;
    }
    text->bos_id = tokenizer_id(text->tokenizer, span_of_json(json_get(named, "bos_token")));
    text->eos_id = tokenizer_id(text->tokenizer, span_of_json(json_get(named, "eos_token")));
    text->chat = chat_template_load(folder, config, named);
    TextSpan template = chat_template_source(text->chat);
    digest_json(&text->files, config);
    digest_bytes(&text->files, template.data, template.length);
    tabulate_token_bytes(text);
    return true;
}

ModelText *model_text_load(const char *folder, GError **error) {
    ModelText *text = g_new0(ModelText, 1);
    text->token_bytes = g_string_new(NULL);
    if (!read_folder(text, folder, error))
        g_clear_pointer(&text, model_text_free);
    return text;
}

void model_text_free(ModelText *text) {
    if (!text)
        return;
    tokenizer_free(text->tokenizer);
    chat_template_free(text->chat);
    chat_settings_clear(&text->settings);
    g_free(text->token_offsets);
    g_string_free(text->token_bytes, TRUE);
    g_free(text);
}

Digest model_text_digest(const ModelText *text) {
    char pcre2_version[64] = "";
    pcre2_config(PCRE2_CONFIG_VERSION, pcre2_version);
    Digest digest = text->files;
    digest_text(&digest, pcre2_version);
    digest_text(&digest, utf8proc_version());
    digest_integer(&digest, glib_minor_version);
    return digest;
}

// An empty input may come as a null pointer.
static bool check_input(const char *data, size_t length, TextSpan *input, GError **error) {
    *input = length ? (TextSpan){data, length} : span_of("");
    if (length > MAX_TEXT_BYTES)
        return bad_input(error, "one text may take at most %d MiB", MAX_TEXT_BYTES >> 20);
    size_t valid = span_valid_length(*input);
    return valid == length || bad_input(error, "the text is not UTF-8 at byte %zu", valid + 1);
}

GArray *model_text_encode(const ModelText *text, const char *input, size_t length, bool add_special,
                          GError **error) {
    TextSpan checked;
    if (!check_input(input, length, &checked, error))
        return NULL;
    return tokenizer_encode(text->tokenizer, checked, add_special, error);
}

bool model_text_has_chat(const ModelText *text) {
    return chat_template_exists(text->chat);
}

void model_text_set_chat(ModelText *text, const ChatSettings *settings) {
    chat_settings_clear(&text->settings);
    text->settings = (ChatSettings){g_strdup(settings->system), g_strdup(settings->arguments)};
}

const ChatSettings *model_text_chat(const ModelText *text) {
    return &text->settings;
}

Json *model_text_used_arguments(const ModelText *text, const ChatSettings *settings) {
    g_autoptr(Json) all = chat_settings_arguments(settings);
    Json *used = json_new_object();
    for (JsonMember argument = json_first(all); argument.key; argument = json_next(argument))
        if (chat_template_mentions(text->chat, argument.key))
            json_set(used, argument.key, json_ref(argument.value));
    return used;
}

void model_text_warn_of_unused(const ModelText *text, const ChatSettings *settings, const char *owner) {
    g_autoptr(Json) all = chat_settings_arguments(settings),
                    defaults = chat_settings_arguments(&(ChatSettings){0});
    for (JsonMember argument = json_first(all); argument.key; argument = json_next(argument))
        if (!chat_template_mentions(text->chat, argument.key) &&
            (!json_has(defaults, argument.key) || json_flag(argument.value, true)))
            fprintf(stderr, "%s: no chat template reads the argument '%s', so it has no effect\n", owner,
                    argument.key);
}

bool model_text_check_system(const ModelText *text, const ChatSettings *settings, const char *advice,
                             GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) with =
        model_text_render_turns(text, settings, span_of(SYSTEM_PROBE), span_of("?"), &cause);
    if (with && span_find(span_of_buffer(with), 0, span_of(SYSTEM_PROBE)) < with->len)
        return true;
    g_autoptr(GString) without = model_text_render_turns(text, settings, span_of(""), span_of("?"), error);
    return without && bad_input(error, "the model takes no system prompt (%s); %s",
                                cause ? cause->message : "the chat template leaves it out", advice);
}

GString *model_text_render_turns(const ModelText *text, const ChatSettings *settings, TextSpan system,
                                 TextSpan message, GError **error) {
    if (!check_input(system.data, system.length, &system, error) ||
        !check_input(message.data, message.length, &message, error))
        return NULL;
    return chat_template_render(text->chat, settings, system, message, error);
}

GString *model_text_render_chat(const ModelText *text, const char *message, size_t length, GError **error) {
    const char *system = text->settings.system;
    return model_text_render_turns(text, &text->settings, span_of(system ? system : ""),
                                   (TextSpan){message, length}, error);
}

GArray *model_text_encode_chat(const ModelText *text, const char *message, size_t length, GError **error) {
    g_autoptr(GString) prompt = model_text_render_chat(text, message, length, error);
    return prompt ? model_text_encode(text, prompt->str, prompt->len, false, error) : NULL;
}

GString *model_text_decode(const ModelText *text, const int32_t *ids, size_t count, bool keep_special) {
    return tokenizer_decode(text->tokenizer, ids, count, keep_special);
}

int32_t model_text_bos_id(const ModelText *text) {
    return text->bos_id;
}

int32_t model_text_eos_id(const ModelText *text) {
    return text->eos_id;
}

int32_t model_text_turn_end_id(const ModelText *text) {
    return model_text_has_chat(text) ? tokenizer_id(text->tokenizer, span_of("<end_of_turn>")) : NO_TOKEN;
}

TokenBytes model_text_token_bytes(const ModelText *text) {
    return (TokenBytes){tokenizer_id_limit(text->tokenizer), text->token_offsets, text->token_bytes->str};
}
