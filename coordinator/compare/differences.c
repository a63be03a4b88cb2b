#include "coordinator/compare/differences.h"

#include <string.h>

static const char *const KINDS[] = {"hardware", "build", "model", "policy", "inputs", NULL};

// A run's facts are {kind: {name: {task, values}}}. A fact has several values where workers differ.
static void add_fact(Json *facts, const char *kind, const char *scope, const char *key, Json *task,
                     Json *value) {
    g_autofree char *name = scope ? g_strdup_printf("%s: %s", scope, key) : g_strdup(key);
    Json *fact = json_get(json_get(facts, kind), name);
    if (!fact) {
        fact = json_set(json_get(facts, kind), name, json_new_object());
        json_set(fact, "task", json_ref(task));
        json_set(fact, "values", json_new_array());
    }
    add_distinct(json_get(fact, "values"), value);
}

static void add_named(Json *facts, const char *kind, const char *scope, const Json *from,
                      const char *const *keys) {
    for (; *keys; keys++)
        if (json_has(from, *keys))
            add_fact(facts, kind, scope, *keys, NULL, json_get(from, *keys));
}

static void add_members(Json *facts, const char *kind, const char *scope, const Json *from) {
    for (JsonMember member = json_first(from); member.key; member = json_next(member))
        add_fact(facts, kind, scope, member.key, NULL, member.value);
}

static void add_environment(Json *facts, const Json *results, bool one_model) {
    static const char *const hardware[] = {"device", "devices", "hosts", "ranks", "tp", "threads", NULL};
    static const char *const build[] = {"version", "build", NULL};
    const Json *environment = json_get(results, "environment");
    const Json *workers = json_get(environment, "hardware"), *models = json_get(environment, "models");
    add_named(facts, "hardware", NULL, environment, hardware);
    for (size_t i = 0; i < json_length(workers); i++)
        for (JsonMember member = json_first(json_at(workers, i)); member.key; member = json_next(member))
            if (!g_strv_contains(hardware, member.key))
                add_fact(facts, "hardware", NULL, member.key, NULL, member.value);
    add_named(facts, "build", NULL, environment, build);
    add_members(facts, "build", "tag", json_get(results, "tags"));
    for (size_t i = 0; i < json_length(models); i++) {
        const char *scope = one_model ? NULL : json_string(json_get(json_at(models, i), "model"));
        for (JsonMember member = json_first(json_at(models, i)); member.key; member = json_next(member))
            add_fact(facts, strcmp(member.key, "chat_template") == 0 ? "inputs" : "model", scope, member.key,
                     NULL, member.value);
    }
}

static void add_kernels(Json *facts, const Json *rows) {
    for (size_t i = 0; i < json_length(rows); i++) {
        const Json *row = json_at(rows, i);
        if (json_get(row, "kernel"))
            add_fact(facts, "build", json_string(json_get(row, "task")), "kernel", NULL,
                     json_get(row, "kernel"));
    }
}

static void add_task(Json *facts, const Json *task) {
    Json *label = json_get(task, "label"), *policies = json_get(task, "policies");
    for (JsonMember member = json_first(task); member.key; member = json_next(member))
        if (member.value != policies || !policies)
            add_fact(facts, "inputs", json_string(label), member.key, label, member.value);
    for (size_t i = 0; i < json_length(policies); i++)
        add_members(facts, "policy", json_string(json_get(json_at(policies, i), "label")),
                    json_at(policies, i));
}

static void add_job(Json *facts, const Json *job, bool one_model) {
    static const char *const seed[] = {"seed", NULL}, *const chat[] = {"system", "template_arguments", NULL};
    const Json *models = json_get(job, "models"), *tasks = json_get(job, "tasks");
    add_named(facts, "inputs", NULL, job, seed);
    add_named(facts, "inputs", NULL, job, chat);
    for (size_t i = 0; i < json_length(models); i++)
        add_named(facts, "inputs", one_model ? "model" : json_string(json_get(json_at(models, i), "label")),
                  json_at(models, i), chat);
    for (size_t i = 0; i < json_length(tasks); i++)
        add_task(facts, json_at(tasks, i));
}

static Json *facts_of(const Comparison *comparison, Side side) {
    const ComparedRun *run = &comparison->runs[side];
    Json *facts = json_new_object();
    for (const char *const *kind = KINDS; *kind; kind++)
        json_set(facts, *kind, json_new_object());
    add_environment(facts, run->results, comparison_ignores_model(comparison));
    add_kernels(facts, json_get(run->results, "results"));
    add_job(facts, run->job, comparison_ignores_model(comparison));
    return facts;
}

static Json *value_of(const Json *fact) {
    Json *values = json_get(fact, "values");
    return json_length(values) == 1 ? json_at(values, 0) : values;
}

// Hosts and devices are listed in the order in which their results came in, which means nothing.
static bool same_members(const Json *a, const Json *b) {
    if (json_kind(a) != JSON_ARRAY || json_kind(b) != JSON_ARRAY || json_length(a) != json_length(b))
        return false;
    g_autoptr(Json) both = json_new_array();
    for (size_t i = 0; i < json_length(a); i++) {
        add_distinct(both, json_at(a, i));
        add_distinct(both, json_at(b, i));
    }
    return json_length(both) == json_length(a);
}

// A fact that one run lacks belongs to a task or a model that it lacks, and those are listed elsewhere.
static void add_differences(Json *list, const char *kind, const Json *of_a, const Json *of_b) {
    for (JsonMember fact = json_first(of_a); fact.key; fact = json_next(fact)) {
        Json *a = value_of(fact.value), *b = value_of(json_get(of_b, fact.key));
        if (!json_has(of_b, fact.key) || json_equal(a, b) ||
            (strcmp(kind, "hardware") == 0 && same_members(a, b)))
            continue;
        Json *difference = json_append(list, json_new_object());
        json_set(difference, "kind", json_new_string(kind));
        json_set(difference, "what", json_new_string(fact.key));
        json_set_from(difference, fact.value, "task");
        json_set(difference, "a", json_ref(a));
        json_set(difference, "b", json_ref(b));
    }
}

void find_differences(Comparison *comparison) {
    g_autoptr(Json) a = facts_of(comparison, RUN_A), b = facts_of(comparison, RUN_B);
    for (const char *const *kind = KINDS; *kind; kind++)
        add_differences(json_get(comparison->report, "differences"), *kind, json_get(a, *kind),
                        json_get(b, *kind));
}

// A limit and a list of protocols choose among samples, and change none. A template changes only those
// that use it, which their prompts' hashes show.
static bool changes_prompts(const Json *difference) {
    const char *what = json_string(json_get(difference, "what"));
    return json_string_is(json_get(difference, "kind"), "inputs") && !g_str_has_suffix(what, ": limit") &&
           !g_str_has_suffix(what, ": protocol") && !g_str_has_suffix(what, "chat_template");
}

bool task_inputs_differ(const Comparison *comparison, const char *task) {
    const Json *differences = json_get(comparison->report, "differences");
    for (size_t i = 0; i < json_length(differences); i++) {
        const char *label = json_string(json_get(json_at(differences, i), "task"));
        g_autofree char *family = g_strconcat(label ? label : "", ":", NULL);
        if (changes_prompts(json_at(differences, i)) &&
            (!label || strcmp(label, task) == 0 || g_str_has_prefix(task, family)))
            return true;
    }
    return false;
}
