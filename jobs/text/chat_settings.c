#include "jobs/text/chat_settings.h"

#include <string.h>

static void add_arguments(Json *arguments, const char *text) {
    g_autoptr(Json) given = text ? json_parse(text, strlen(text), "template_arguments", 1, NULL) : NULL;
    json_set_all(arguments, given);
}

Json *chat_settings_arguments(const ChatSettings *settings) {
    Json *arguments = json_new_object();
    // Otherwise a short answer's tokens would all be spent on reasoning.
    json_set(arguments, "enable_thinking", json_new_bool(false));
    add_arguments(arguments, settings->arguments);
    return arguments;
}

ChatSettings chat_settings_merge(const ChatSettings *general, const ChatSettings *specific) {
    g_autoptr(Json) arguments = json_new_object();
    add_arguments(arguments, general->arguments);
    add_arguments(arguments, specific->arguments);
    return (ChatSettings){g_strdup(specific->system ? specific->system : general->system),
                          json_length(arguments) ? json_format(arguments) : NULL};
}

void chat_settings_clear(ChatSettings *settings) {
    g_free(settings->system);
    g_free(settings->arguments);
}
