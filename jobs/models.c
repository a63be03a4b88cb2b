#include "jobs/models.h"

#include "common/files.h"
#include "common/hub/hub.h"
#include "common/model/model_config.h"
#include "jobs/settings/chat.h"

#include <string.h>

enum { MAX_MODELS = 1000, MAX_SPELT_OVERRIDES = 200, HASH_DIGITS = 8 };

// What a job says of all its models.
typedef struct {
    ChatSettings chat;
    double theta_factor;
} ModelDefaults;

static char *find_source(Fields *fields, Place place, const char *text) {
    g_autofree char *folder = expand_path(text, place.folder);
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&folder);
    g_autofree char *shown = printable(text);
    if (g_file_test(folder, G_FILE_TEST_EXISTS))
        fields_fail(fields, place, "the model '%s' is a file; name the folder that holds config.json", shown);
    else if (g_file_test(text, G_FILE_TEST_IS_DIR))
        fields_fail(fields, place, "there is no model folder %s: paths are relative to the job file", folder);
    else if (!hub_is_id(text))
        fields_fail(fields, place, "there is no model folder '%s' (relative paths start in %s)", shown,
                    place.folder);
    return g_strdup(text);
}

// A path may hold a colon, so text is read as the short form only where one of a model's keys follows.
static Json *model_mapping(Fields *parent, Item entry) {
    const char *text = json_string(entry.value);
    if (!text ||
        g_regex_match_simple(":(weights|label|system)=|:(config|template_arguments)[=.]", text, 0, 0))
        return item_mapping(parent, entry, (ShortForm){.name_key = "path"});
    Json *mapping = json_new_object();
    document_set(parent->document, mapping, "path", json_ref(entry.value), entry.place);
    return mapping;
}

// In the short form. Long overrides, such as LongRoPE's lists, give way to their hash.
static char *default_label(const char *path, const JobModel *model, const Json *config) {
    g_autoptr(GString) keys = g_string_new(NULL);
    for (JsonMember member = json_first(config); member.key; member = json_next(member)) {
        g_autofree char *value = json_format(member.value);
        g_string_append_printf(keys, ",config.%s=%s", member.key, value);
    }
    if (keys->len > MAX_SPELT_OVERRIDES) {
        g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, keys->str, -1);
        g_string_printf(keys, ",config=%.*s", HASH_DIGITS, hash);
    }
    if (model->random_weights)
        g_string_prepend(keys, ",weights=random");
    return g_strconcat(path, keys->len ? ":" : NULL, keys->str + 1, NULL);
}

// Resolves to an override, so that the label, the results and job.json hold the number itself.
static Json *multiply_theta(Fields *fields, const char *source, const Json *config, double factor) {
    g_autofree char *overrides = config ? json_format(config) : NULL;
    g_autoptr(HubModel) files = hub_model_open(source, false, &fields->problem);
    ModelConfig own;
    if (!files || !model_config_load(&own, hub_model_folder(files), overrides, &fields->problem))
        return NULL;
    Json *multiplied = json_new_object();
    json_set_all(multiplied, config);
    json_set(multiplied, "rope_theta", json_new_double(own.ropes[0].theta * factor));
    return json_set(fields->resolved, "config", multiplied);
}

static void read_model(JobModel *model, const ModelDefaults *defaults, Fields *parent, Item entry,
                       Json *resolved) {
    static const char *const weights[] = {"checkpoint", "random", NULL};
    g_autoptr(Json) given = model_mapping(parent, entry);
    if (!given)
        return;
    Fields fields = fields_begin(parent->document, given, entry.place, resolved);
    Item path = fields_item(&fields, "path");
    const char *text = item_text(&fields, path);
    model->source = find_source(&fields, path.place, text);
    json_set(resolved, "path", json_new_string(model->source));
    model->random_weights = fields_choice(&fields, "weights", 0, weights) == 1;
    const Json *config = fields_mapping(&fields, "config");
    if (defaults->theta_factor != 1 && !fields.problem)
        config = multiply_theta(&fields, model->source, config, defaults->theta_factor);
    model->overrides = config ? json_format(config) : NULL;
    g_autofree char *label = default_label(text, model, config);
    model->label = fields_label(&fields, "label", label);
    g_auto(ChatSettings) own = fields_chat(&fields);
    model->chat = chat_settings_merge(&defaults->chat, &own);
    fields_finish(&fields, &parent->problem);
}

void models_read(Job *job, Fields *fields) {
    g_autoptr(GArray) one = fields_items(fields, "model");
    g_autoptr(GArray) many = fields_items(fields, "models");
    GArray *entries = one->len ? one : many;
    if (one->len && many->len)
        fields_fail(fields, fields_place(fields, "models"), "give 'model' or 'models', not both");
    if (!entries->len)
        fields_fail(fields, fields->place, "the job names no model: give 'model', or --model");
    if (entries->len > MAX_MODELS)
        fields_fail(fields, fields->place, "a job may have at most %d models", MAX_MODELS);
    Json *resolved = json_set(fields->resolved, "models", json_new_array());
    Item factor = fields_item(fields, "rope_theta_factor");
    ModelDefaults defaults = {fields_chat(fields), factor.value ? item_number(fields, factor, 1e-6, 1e6) : 1};
    json_set(fields->resolved, "template_arguments", chat_settings_arguments(&defaults.chat));
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    job->models = g_new0(JobModel, entries->len);
    for (guint i = 0; i < entries->len && !fields->problem; i++) {
        JobModel *model = &job->models[job->model_count++];
        Item entry = g_array_index(entries, Item, i);
        read_model(model, &defaults, fields, entry, json_append(resolved, json_new_object()));
        if (!fields->problem && !g_hash_table_add(labels, model->label))
            fields_fail(fields, entry.place, "two models have the label '%s'; give one its own 'label'",
                        model->label);
    }
    chat_settings_clear(&defaults.chat);
}
