#include "jobs/tasks/bench/scenarios.h"

#include "common/files.h"
#include "jobs/data/formats.h"
#include "jobs/settings/syntax.h"
#include "jobs/tasks/bench/kinds.h"

#include <string.h>

enum { DEFAULT_TOKENS = 128 };

static const char *const fused_attentions[] = {"sdpa", "flash_attention_2", "flash_attention_3",
                                               "flex_attention", NULL};

// These choose among PyTorch's ways to run a model. The engine has one way: compiled ahead of time, with
// fused kernels and continuous batching, on the job's device and dtype.
static const char *const settled_keys[] = {"compile_kwargs", "compile_mode", "compile_options",
                                           "compilation",    "kernelize",    "continuous_batching",
                                           "device",         "dtype",        NULL};

static void clear_scenario(void *data) {
    Scenario *scenario = data;
    g_free(scenario->name);
    g_free(scenario->unsupported);
    json_unref(scenario->cell);
}

static void decline(Scenario *scenario, const char *key, const Json *value, const char *reason) {
    if (scenario->unsupported)
        return;
    g_autofree char *text = json_format(value), *shown = printable(text), *name = printable(key);
    scenario->unsupported = g_strdup_printf("%s is %s: %s", name, shown, reason);
}

static void map_attention(Scenario *scenario, Fields *fields) {
    Item item = fields_item(fields, "attn_implementation");
    const char *name = item.value ? item_text(fields, item) : "eager";
    bool plain_sdpa =
        json_string_is(fields_item(fields, "sdpa_backend").value, "math") && !strcmp(name, "sdpa");
    bool eager = plain_sdpa || strcmp(name, "eager") == 0;
    if (!eager && !g_strv_contains(fused_attentions, name))
        decline(scenario, item.key, item.value, "longhaul has no equivalent");
    json_set(scenario->cell, PARAM_ATTENTION, json_new_string(eager ? "eager" : "flash"));
}

static void map_execution(Scenario *scenario, Fields *fields, int tp) {
    Item plan = fields_item(fields, "tp_plan"), cache = fields_item(fields, "use_cache");
    if (plan.value && !json_string_is(plan.value, "auto"))
        decline(scenario, plan.key, plan.value,
                "longhaul splits a model in one way, which stands for \"auto\"");
    else if (plan.value && tp == 1)
        decline(scenario, plan.key, plan.value, "it needs a tp above 1");
    if (cache.value && !item_flag(fields, cache))
        decline(scenario, cache.key, cache.value, "longhaul always generates with a cache");
    for (const char *const *key = settled_keys; *key; key++)
        fields_item(fields, *key);
}

static void read_scenario(GArray *scenarios, Fields *task, Json *given, Place place, int tp) {
    if (json_kind(given) != JSON_OBJECT) {
        fields_fail(task, place, "a scenario must be a JSON object, not %s", json_kind_name(given));
        return;
    }
    g_autoptr(Json) unused = json_new_object();
    g_autofree char *position = g_strdup_printf("scenario %u", scenarios->len + 1);
    Fields fields = fields_begin(task->document, given, place, unused);
    Scenario scenario = {.name = fields_label(&fields, "name", position), .cell = json_new_object()};
    scenario.warmups = (int)fields_int(&fields, "warmup_iterations", DEFAULT_WARMUPS, 0, MAX_ITERATIONS);
    scenario.iterations =
        (int)fields_int(&fields, "measurement_iterations", DEFAULT_GENERATIONS, 1, MAX_ITERATIONS);
    scenario.monitor_gpu = fields_flag(&fields, "gpu_monitoring", true);
    for (const Axis *axis = generation_axes; axis->max; axis++) {
        int fallback = strcmp(axis->key, "batch_size") == 0 ? 1 : DEFAULT_TOKENS;
        json_set(scenario.cell, axis->key,
                 json_new_int(fields_int(&fields, axis->key, fallback, axis->min, axis->max)));
    }
    map_attention(&scenario, &fields);
    map_execution(&scenario, &fields, tp);
    const char *unknown = fields_first_unknown(&fields);
    if (unknown)
        decline(&scenario, unknown, json_get(given, unknown), "longhaul does not know this key");
    g_array_append_val(scenarios, scenario);
    fields_abandon(&fields, &task->problem);
}

// One scenario, or a list of them.
static void read_value(GArray *scenarios, Fields *task, const char *text, Place place, int tp) {
    g_autoptr(Json) value = NULL;
    if (!syntax_read_json(task->document, text, place, &value, &task->problem))
        return;
    if (json_kind(value) != JSON_ARRAY)
        read_scenario(scenarios, task, value, place, tp);
    for (size_t i = 0; json_kind(value) == JSON_ARRAY && i < json_length(value) && !task->problem; i++)
        read_scenario(scenarios, task, json_at(value, i),
                      document_item_place(task->document, value, i, place), tp);
}

// benchmark_v2 passes over every line that does not start a JSON object, so its files may have comments.
static void read_lines(GArray *scenarios, Fields *task, char *text, Place place, int tp) {
    for (char *line; !task->problem && (line = strsep(&text, "\n")); place.line++) {
        line = g_strstrip(line + bom_length(line, strlen(line)));
        if (*line && *line != '#' && !g_str_has_prefix(line, "//"))
            read_value(scenarios, task, line, place, tp);
    }
}

GArray *scenarios_read(Fields *task, const char *path, int tp) {
    GArray *scenarios = g_array_new(false, false, sizeof(Scenario));
    g_array_set_clear_func(scenarios, clear_scenario);
    Place place;
    g_autoptr(GString) text =
        task->problem ? NULL
                      : document_read_text(task->document, path, "scenario file", &place, &task->problem);
    if (!text)
        return scenarios;
    g_autofree char *lower_path = g_ascii_strdown(path, -1);
    if (g_str_has_suffix(lower_path, ".json"))
        read_value(scenarios, task, text->str, place, tp);
    else
        read_lines(scenarios, task, text->str, place, tp);
    if (!scenarios->len)
        fields_fail(task, place, "the file holds no scenario");
    return scenarios;
}
