#include "jobs/text/chat_template.h"

#include "common/files.h"
#include "jobs/text/jinja/jinja.h"

struct ChatTemplate {
    bool exists;
    JinjaTemplate *template;
    GError *problem; // why there is no `template`
    Json *special_tokens;
};

static JinjaTemplate *parse_file(const char *path, GError **error) {
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, error))
        return NULL;
    return jinja_parse(span_from((TextSpan){text, length}, bom_length(text, length)), path, error);
}

// The entry is one template, or named ones in a list or a mapping.
static JinjaTemplate *parse_entry(const Json *entry, const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "tokenizer_config.json", NULL);
    g_autofree char *name = g_strconcat(path, ": chat_template", NULL);
    const Json *source = json_string(entry) ? entry : json_get(entry, "default");
    for (size_t i = 0; json_at(entry, i); i++)
        if (json_string_is(json_get(json_at(entry, i), "name"), "default"))
            source = json_get(json_at(entry, i), "template");
    if (json_string(source))
        return jinja_parse(span_of_json(source), name, error);
    bad_input(error, "%s must be a string, or a list with a template named \"default\"", name);
    return NULL;
}

ChatTemplate *chat_template_load(const char *folder, const Json *config, Json *special_tokens) {
    ChatTemplate *chat = g_new0(ChatTemplate, 1);
    chat->special_tokens = json_ref(special_tokens);
    g_autofree char *path = g_build_filename(folder, "chat_template.jinja", NULL);
    bool has_file = g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK);
    const Json *entry = json_get(config, "chat_template");
    chat->exists = has_file || entry;
    if (has_file)
        chat->template = parse_file(path, &chat->problem);
    else if (entry)
        chat->template = parse_entry(entry, folder, &chat->problem);
    else
        bad_input(&chat->problem,
                  "%s: the model has no chat template, in chat_template.jinja or in tokenizer_config.json",
                  folder);
    return chat;
}

void chat_template_free(ChatTemplate *chat) {
    if (!chat)
        return;
    jinja_free(chat->template);
    g_clear_error(&chat->problem);
    json_unref(chat->special_tokens);
    g_free(chat);
}

bool chat_template_exists(const ChatTemplate *chat) {
    return chat->exists;
}

TextSpan chat_template_source(const ChatTemplate *chat) {
    return chat->template ? jinja_source(chat->template) : span_of("");
}

bool chat_template_mentions(const ChatTemplate *chat, const char *variable) {
    return chat->template && jinja_mentions(chat->template, variable);
}

static void add_turn(Json *messages, const char *role, TextSpan content) {
    Json *turn = json_append(messages, json_new_object());
    json_set(turn, "role", json_new_string(role));
    json_set(turn, "content", json_new_string_len(content.data, content.length));
}

GString *chat_template_render(const ChatTemplate *chat, const ChatSettings *settings, TextSpan system,
                              TextSpan message, GError **error) {
    if (!chat->template) {
        g_propagate_error(error, g_error_copy(chat->problem));
        return NULL;
    }
    g_autoptr(Json) variables = json_new_object();
    Json *messages = json_set(variables, "messages", json_new_array());
    if (system.length)
        add_turn(messages, "system", system);
    add_turn(messages, "user", message);
    json_set(variables, "add_generation_prompt", json_new_bool(true));
    json_set(variables, "tools", NULL);
    json_set(variables, "documents", NULL);
    // Copies, because threads cannot share the library's reference counts.
    for (JsonMember token = json_first(chat->special_tokens); token.key; token = json_next(token))
        json_set(variables, token.key, json_new_string(json_string(token.value)));
    g_autoptr(Json) arguments = chat_settings_arguments(settings);
    json_set_all(variables, arguments);
    return jinja_render(chat->template, variables, error);
}
