// A model's chat template: where its files keep it, and the variables that transformers gives it.
#pragma once

#include "jobs/text/chat_settings.h"
#include "jobs/text/span.h"

typedef struct ChatTemplate ChatTemplate;

// Takes chat_template.jinja, or else the "chat_template" of `config`. `special_tokens` maps names such as
// "bos_token" to strings. Never fails: what is wrong with a template is told when it is rendered.
ChatTemplate *chat_template_load(const char *folder, const Json *config, Json *special_tokens);
void chat_template_free(ChatTemplate *chat);

bool chat_template_exists(const ChatTemplate *chat);
TextSpan chat_template_source(const ChatTemplate *chat); // empty if there is none that parses
bool chat_template_mentions(const ChatTemplate *chat, const char *variable);

// One user turn, after a system turn unless that is empty, ready to generate. Both are valid UTF-8.
// Only the arguments of `settings` are read.
GString *chat_template_render(const ChatTemplate *chat, const ChatSettings *settings, TextSpan system,
                              TextSpan message, GError **error);
