#include "jobs/tasks/task_settings.h"

#include "jobs/settings/chat.h"
#include "jobs/tasks/bench/benchmark.h"
#include "jobs/tasks/catalog.h"

#include <string.h>

enum { MAX_TOKENS = 1 << 30, MAX_NEW_TOKENS = 1 << 20, MAX_STOPS = 64, MAX_STOP_BYTES = 1024 };
enum { MAX_TEMPERATURE = 100 };

static const char *const protocols[] = {"with_question", "before_question", NULL};

const char *protocol_name(Protocol protocol) {
    return protocols[protocol];
}

Json *task_entry(Fields *job, Item entry) {
    static const char *const benchmark_text_keys[] = {"scenarios", NULL};
    const char *text = json_string(entry.value);
    g_autofree char *name = text ? g_strndup(text, strcspn(text, ":")) : NULL;
    const TaskKind *kind = task_kind_find(name);
    return item_mapping(job, entry,
                        kind ? (ShortForm){"kind", kind->text_keys, kind->has_subsets ? "subsets" : NULL}
                             : (ShortForm){.name_key = "kind", .text_keys = benchmark_text_keys});
}

// Benchmarks are read elsewhere, but a misspelt kind may be one of them.
static const TaskKind *read_kind(Fields *fields) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const TaskKind *const *kind = task_kinds; *kind; kind++)
        g_strv_builder_add(builder, (*kind)->name);
    for (const char *const *name = benchmark_kinds; *name; name++)
        g_strv_builder_add(builder, *name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    int index = item_choice(fields, fields_item(fields, "kind"), (const char *const *)names);
    const TaskKind *kind = index < 0 ? NULL : task_kind_find(names[index]);
    if (kind)
        json_set(fields->resolved, "kind", json_new_string(kind->name));
    return kind;
}

static void read_protocols(Task *task, Fields *fields) {
    g_autoptr(GArray) items = fields_items(fields, "protocol");
    bool listed[PROTOCOL_COUNT] = {0};
    for (guint i = 0; i < items->len; i++) {
        Item item = g_array_index(items, Item, i);
        int index = item_choice(fields, item, protocols);
        if (index < 0)
            break;
        if (listed[index])
            fields_fail(fields, item.place, "the protocol '%s' is listed twice", protocols[index]);
        else
            task->protocols[task->protocol_count++] = (Protocol)index;
        listed[index] = true;
    }
    if (!task->protocol_count)
        task->protocols[task->protocol_count++] = PROTOCOL_WITH_QUESTION;
    Json *resolved = json_set(fields->resolved, "protocol", json_new_array());
    for (int i = 0; i < task->protocol_count; i++)
        json_append(resolved, json_new_string(protocol_name(task->protocols[i])));
}

void task_read_inherited(Task *task, Fields *fields, PolicyReader *policies) {
    task->limit = (int)fields_int(fields, "limit", 0, 1, G_MAXINT);
    read_protocols(task, fields);
    g_autoptr(GArray) list = policies_read(policies, fields);
    task->policy_count = (int)list->len;
    task->policies = g_array_steal(list, NULL);
}

void task_read_metrics(Task *task, Fields *fields, const char *const *names, int presets, int *picked) {
    g_autoptr(GArray) items = fields_items(fields, "metrics");
    Json *resolved = json_set(fields->resolved, "metrics", json_new_array());
    for (guint i = 0; i < (items->len ? items->len : (guint)presets); i++) {
        int metric = items->len ? item_choice(fields, g_array_index(items, Item, i), names) : (int)i;
        for (int earlier = 0; earlier < task->metric_count; earlier++)
            if (picked[earlier] == metric)
                fields_fail(fields, fields_place(fields, "metrics"), "the metric '%s' is listed twice",
                            names[metric]);
        if (metric < 0 || fields->problem)
            return;
        picked[task->metric_count] = metric;
        task->metrics[task->metric_count++] = names[metric];
        json_append(resolved, json_new_string(names[metric]));
    }
}

static char **read_stops(Fields *fields) {
    Json *resolved = json_set(fields->resolved, "stop", json_new_array());
    Item given = fields_item(fields, "stop");
    if (!given.value || (json_kind(given.value) == JSON_ARRAY && !json_length(given.value)))
        return NULL;
    g_autoptr(GArray) items = fields_items(fields, "stop");
    char **stops = g_new0(char *, items->len + 1);
    for (guint i = 0; i < items->len; i++) {
        stops[i] = g_strdup(item_text(fields, g_array_index(items, Item, i)));
        json_append(resolved, json_new_string(stops[i]));
        if (i >= MAX_STOPS || strlen(stops[i]) > MAX_STOP_BYTES)
            fields_fail(fields, given.place, "'stop' takes at most %d strings of at most %d bytes", MAX_STOPS,
                        MAX_STOP_BYTES);
    }
    return stops;
}

static void read_generation(Task *task, Fields *fields) {
    Generation *generation = &task->generation;
    // Parts have defaults of their own, so theirs resolves to null.
    int given = (int)fields_int(fields, "max_new_tokens", task->part_count ? 0 : generation->max_new_tokens,
                                1, MAX_NEW_TOKENS);
    generation->max_new_tokens = given ? given : generation->max_new_tokens;
    generation->stop = read_stops(fields);
    generation->ignore_eos = fields_flag(fields, "ignore_eos", false);
    generation->temperature =
        fields_number(fields, "temperature", generation->temperature, 0, MAX_TEMPERATURE);
    generation->top_p = fields_number(fields, "top_p", 1, 0, 1);
    const char *top_k = task->kind->top_k_key ? task->kind->top_k_key : "top_k";
    generation->top_k = (int)fields_int(fields, top_k, 0, 0, G_MAXINT);
    if (generation->top_p == 0)
        fields_fail(fields, fields_place(fields, "top_p"), "'top_p' must be more than 0");
    const char *filter = generation->top_p < 1 ? "top_p" : generation->top_k ? top_k : NULL;
    if (filter && generation->temperature == 0)
        fields_fail(fields, fields_place(fields, filter),
                    "'%s' has no effect on greedy decoding; give a 'temperature' above 0", filter);
}

static ChatUse read_chat(const Task *task, Fields *fields) {
    Item item = fields_item(fields, "chat");
    if (!item.value && (task->part_count || task->chat != CHAT_AUTO)) {
        json_set(fields->resolved, "chat",
                 task->part_count ? NULL : json_new_bool(task->chat == CHAT_ALWAYS));
        return task->chat;
    }
    if (item.value && !json_string_is(item.value, "auto"))
        return fields_flag(fields, "chat", false) ? CHAT_ALWAYS : CHAT_NEVER;
    json_set(fields->resolved, "chat", json_new_string("auto"));
    return CHAT_AUTO;
}

static void read_truncation(Task *task, Fields *fields) {
    static const char *const ways[] = {"never", "middle", "start", "end", NULL};
    task->max_prompt_tokens = (int)fields_int(fields, "max_prompt_tokens", 0, 1, MAX_TOKENS);
    task->beyond_window = fields_flag(fields, "beyond_window", false);
    if (!task->kind->truncates_itself)
        task->truncation = fields_choice(fields, "truncate",
                                         task->max_prompt_tokens ? TRUNCATE_MIDDLE : TRUNCATE_NEVER, ways);
}

bool task_read(Task *task, Fields *fields, PolicyReader *policies, GError **error) {
    task->kind = read_kind(fields);
    if (!task->kind)
        return fields_abandon(fields, error);
    task->settings = fields->resolved;
    task->family = fields_label(fields, "label", task->kind->name);
    task->label = g_strdup(task->family);
    task_read_inherited(task, fields, policies);
    task->kind->read(task, fields);
    task->chat = read_chat(task, fields);
    task->chat_settings = task->kind->system_needs
                              ? (ChatSettings){g_strdup(""), fields_template_arguments(fields)}
                              : fields_chat(fields);
    if (task->kind->scores_tokens) {
        task->generation = (Generation){.max_new_tokens = 1, .top_p = 1};
    } else {
        read_truncation(task, fields);
        read_generation(task, fields);
    }
    return fields_finish(fields, error);
}

void task_clear(Task *task) {
    if (task->options)
        task->kind->free_options(task->options);
    for (int i = 0; i < task->policy_count; i++)
        g_free(task->policies[i].label);
    g_free(task->policies);
    g_strfreev(task->generation.stop);
    chat_settings_clear(&task->chat_settings);
    g_free(task->label);
    g_free(task->family);
}
