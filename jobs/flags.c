#include "jobs/flags.h"

#include "jobs/settings/chat.h"
#include "jobs/settings/syntax.h"
#include "jobs/tasks/catalog.h"

static Place flag_place(Document *document, const char *flag, const char *value) {
    g_autofree char *shown = printable(value);
    g_autofree char *source = g_strdup_printf("--%s %s", flag, shown);
    g_autofree char *folder = g_get_current_dir();
    return document_place(document, source, 0, folder);
}

static void set_list(Document *document, Json *settings, const char *key, const char *flag, char **values) {
    if (!values || !*values)
        return;
    Json *list = json_new_array();
    for (char **value = values; *value; value++)
        document_append(document, list, json_new_string(*value), flag_place(document, flag, *value));
    document_set(document, settings, key, list, flag_place(document, flag, *values));
}

static void set_text(Document *document, Json *settings, const char *key, const char *value) {
    if (value)
        document_set(document, settings, key, json_new_string(value), flag_place(document, key, value));
}

static void set_number(Document *document, Json *settings, const char *key, const char *value) {
    Json *number = value ? syntax_scalar(value) : NULL;
    if (number)
        document_set(document, settings, key, number, flag_place(document, key, value));
    else
        set_text(document, settings, key, value);
}

static void set_count(Document *document, Json *settings, const char *key, int value) {
    g_autofree char *text = value ? g_strdup_printf("%d", value) : NULL;
    set_number(document, settings, key, text);
}

Json *flags_as_settings(Document *document, const JobFlags *flags) {
    Json *settings = json_new_object();
    g_auto(GStrv) protocols =
        flags->protocol ? g_strsplit(*flags->protocol ? flags->protocol : ",", ",", -1) : NULL;
    set_list(document, settings, "models", "model", flags->models);
    set_list(document, settings, "tasks", "task", flags->tasks);
    set_list(document, settings, "policies", "policy", flags->policies);
    set_list(document, settings, "protocol", "protocol", protocols);
    set_text(document, settings, "name", flags->name);
    set_text(document, settings, "device", flags->device);
    set_text(document, settings, "dtype", flags->dtype);
    set_text(document, settings, "attention", flags->attention);
    set_number(document, settings, "seed", flags->seed);
    set_count(document, settings, "tp", flags->tp);
    set_count(document, settings, "limit", flags->limit);
    return settings;
}

// Makes a new mapping, since the task may share its own through an alias.
static void add_template_argument(Fields *job, const char *text, Json *task) {
    const char *key = "template_arguments";
    Place place = flag_place(job->document, "template-argument", text);
    if (!strchr(text, '='))
        fields_fail(job, place, "it takes KEY=VALUE");
    const Json *own = json_get(task, key);
    if (job->problem || (own && json_kind(own) != JSON_OBJECT))
        return;
    g_autofree char *short_form = g_strconcat(":", key, ".", text, NULL);
    g_autoptr(Json) flagged =
        syntax_read_short(job->document, short_form, (ShortForm){.name_key = ""}, place, &job->problem);
    if (json_length(flagged) != 2)
        fields_fail(job, place, "it takes one KEY=VALUE; repeat the flag for several");
    if (job->problem)
        return;
    Json *merged = json_get(flagged, key);
    for (JsonMember member = json_first(own); member.key; member = json_next(member))
        if (!json_has(merged, member.key))
            document_share(job->document, merged, own, member.key);
    document_share(job->document, task, flagged, key);
}

void flags_apply_to_task(Fields *job, const JobFlags *flags, Json *task) {
    Document *document = job->document;
    set_text(document, task, "system", flags->system);
    for (char **argument = flags->template_arguments; argument && *argument; argument++)
        add_template_argument(job, *argument, task);
    set_text(document, task, "data", flags->data);
    const TaskKind *kind = task_kind_find(json_string(json_get(task, "kind")));
    if (!flags->max_prompt_tokens || (kind && kind->scores_tokens))
        return;
    g_autofree char *text = g_strdup_printf("%d", flags->max_prompt_tokens);
    document_set(document, task, "max_prompt_tokens", json_new_int(flags->max_prompt_tokens),
                 flag_place(document, "max-prompt-tokens", text));
    if (json_string_is(json_get(task, "truncate"), "never")) // the flag asks for truncation
        json_set(task, "truncate", NULL);
}

bool flags_chat(const JobFlags *flags, ChatSettings *settings, GError **error) {
    g_autoptr(Document) document = document_new();
    g_autoptr(Json) given = json_new_object(), resolved = json_new_object();
    Fields fields =
        fields_begin(document, given, document_place(document, "the command line", 0, "/"), resolved);
    flags_apply_to_task(&fields, flags, given);
    *settings = fields_chat(&fields);
    return fields_finish(&fields, error);
}
