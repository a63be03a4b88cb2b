#include "jobs/policies.h"

#include <string.h>

enum { MAX_SETTINGS = 10000, MAX_BUDGET = 1 << 30, MAX_AXES = 2 + POLICY_MAX_PARAMETERS };

static const PolicyParameter keep_parameter = {"keep", 0, 0, 1, false};
static const PolicyParameter budget_parameter = {"budget", 0, 1, MAX_BUDGET, true};

struct PolicyReader {
    const PolicyInfo *const *catalog;
    GPtrArray *names;
    GHashTable *meanings; // label to its resolved setting, as text
    size_t settings;
};

// One parameter of a sweep.
typedef struct {
    const PolicyParameter *parameter;
    GArray *items; // empty when it is not given
} Axis;

typedef struct {
    const PolicyInfo *info;
    char *label;
    int axis_count;
    Axis axes[MAX_AXES];
} Sweep;

typedef struct {
    GArray *policies;
    GHashTable *labels;
    Json *resolved;
} PolicyList;

PolicyReader *policy_reader_new(const PolicyInfo *const *catalog) {
    PolicyReader *reader = g_new(PolicyReader, 1);
    *reader = (PolicyReader){catalog, g_ptr_array_new(),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), 0};
    for (const PolicyInfo *const *info = catalog; *info; info++)
        g_ptr_array_add(reader->names, (gpointer)(*info)->name);
    g_ptr_array_add(reader->names, NULL);
    return reader;
}

void policy_reader_free(PolicyReader *reader) {
    g_ptr_array_unref(reader->names);
    g_hash_table_unref(reader->meanings);
    g_free(reader);
}

static void add_axis(Sweep *sweep, Fields *fields, const PolicyParameter *parameter) {
    sweep->axes[sweep->axis_count++] = (Axis){parameter, fields_items(fields, parameter->name)};
}

static void read_axes(Sweep *sweep, Fields *fields) {
    const PolicyInfo *info = sweep->info;
    if (info->budgeted) {
        add_axis(sweep, fields, &keep_parameter);
        add_axis(sweep, fields, &budget_parameter);
        if (!sweep->axes[0].items->len == !sweep->axes[1].items->len)
            fields_fail(fields, fields->place,
                        "policy '%s' takes exactly one of 'keep' (a fraction) and 'budget' (tokens)",
                        info->name);
    }
    for (int i = 0; i < POLICY_MAX_PARAMETERS && info->parameters[i].name; i++)
        add_axis(sweep, fields, &info->parameters[i]);
}

// Stops counting once it is past the limit.
static size_t sweep_size(const Sweep *sweep) {
    size_t size = 1;
    for (int i = 0; i < sweep->axis_count && size <= MAX_SETTINGS; i++)
        size *= MAX(1, sweep->axes[i].items->len);
    return size;
}

static double read_value(Fields *fields, const PolicyParameter *parameter, Item item) {
    if (parameter->whole)
        return (double)item_int(fields, item, (int64_t)parameter->min, (int64_t)parameter->max);
    double value = item_number(fields, item, parameter->min, parameter->max);
    if (parameter == &keep_parameter && value == 0)
        fields_fail(fields, item.place, "'keep' must be more than 0");
    return value;
}

static void store_value(TaskPolicy *policy, const PolicyParameter *parameter, double value, Json *resolved) {
    if (parameter == &keep_parameter)
        policy->setting.keep = value;
    else if (parameter == &budget_parameter)
        policy->setting.budget = (int)value;
    else
        policy->setting.values[parameter - policy->info->parameters] = value;
    json_set(resolved, parameter->name,
             parameter->whole ? json_new_int((int64_t)value) : json_new_double(value));
}

static void append_to_label(GString *label, bool first, Item item) {
    // Printed afresh, so that 0.50 and 0.5 give one label.
    g_autoptr(Json) number = json_kind(item.value) == JSON_INT ? json_ref(item.value)
                                                               : json_new_double(json_number(item.value, 0));
    g_autofree char *text = json_format(number);
    g_string_append_printf(label, "%c%s=%s", first ? ':' : ',', item.key, text);
}

// The first axis changes slowest. A default label names every given key; the user's own gains the swept ones.
static TaskPolicy sweep_point(const Sweep *sweep, size_t point, Fields *fields, Json *resolved) {
    TaskPolicy policy = {.info = sweep->info};
    g_strlcpy(policy.setting.name, sweep->info->name, sizeof policy.setting.name);
    json_set(resolved, "name", json_new_string(sweep->info->name));
    GString *label = g_string_new(sweep->label ? sweep->label : sweep->info->name);
    size_t stem = label->len, stride = sweep_size(sweep);
    for (const Axis *axis = sweep->axes; axis < sweep->axes + sweep->axis_count; axis++) {
        const PolicyParameter *parameter = axis->parameter;
        if (axis->items->len) {
            stride /= axis->items->len;
            Item item = g_array_index(axis->items, Item, point / stride % axis->items->len);
            store_value(&policy, parameter, read_value(fields, parameter, item), resolved);
            if (!sweep->label || axis->items->len > 1)
                append_to_label(label, label->len == stem, item);
        } else if (parameter != &keep_parameter && parameter != &budget_parameter) {
            store_value(&policy, parameter, parameter->preset, resolved);
        }
    }
    policy.label = g_string_free(label, FALSE);
    json_set(resolved, "label", json_new_string(policy.label));
    return policy;
}

static void check_setting(const TaskPolicy *policy, Fields *fields) {
    const char *objection = policy->info->objection ? policy->info->objection(&policy->setting) : NULL;
    if (objection) {
        fields_fail(fields, fields->place, "policy '%s': %s", policy->label, objection);
        return;
    }
    int least = policy_min_budget(policy->info, &policy->setting);
    if (policy->setting.budget && policy->setting.budget < least)
        fields_fail(fields, fields_place(fields, "budget"),
                    "policy '%s' always keeps %d entries, so its budget must be at least %d", policy->label,
                    least, least);
}

static void check_label(PolicyReader *reader, PolicyList *list, char *label, const Json *resolved,
                        Fields *fields) {
    char *meaning = json_format(resolved);
    const char *earlier = g_hash_table_lookup(reader->meanings, label);
    if (earlier && strcmp(earlier, meaning) != 0)
        fields_fail(fields, fields->place, "the label '%s' is given to two different policies", label);
    if (!g_hash_table_add(list->labels, label))
        fields_fail(fields, fields->place, "the policy '%s' is listed twice", label);
    g_hash_table_insert(reader->meanings, g_strdup(label), meaning);
}

static void expand(PolicyReader *reader, const Sweep *sweep, Fields *fields, PolicyList *list) {
    size_t size = sweep_size(sweep);
    reader->settings += size;
    if (reader->settings > MAX_SETTINGS)
        fields_fail(fields, fields->place, "a job may have at most %d policy settings, over all its tasks",
                    MAX_SETTINGS);
    for (size_t point = 0; point < size && !fields->problem; point++) {
        Json *resolved = json_append(list->resolved, json_new_object());
        TaskPolicy policy = sweep_point(sweep, point, fields, resolved);
        g_array_append_val(list->policies, policy);
        if (!fields->problem)
            check_setting(&policy, fields);
        check_label(reader, list, policy.label, resolved, fields);
        if (strcmp(policy.label, "full") == 0 && strcmp(policy.info->name, "full") != 0)
            fields_fail(fields, fields->place, "the label 'full' belongs to the full cache");
    }
}

static void read_entry(PolicyReader *reader, Fields *parent, Item entry, PolicyList *list) {
    g_autoptr(Json) given = item_mapping(parent, entry, (ShortForm){.name_key = "name"});
    if (!given)
        return;
    g_autoptr(Json) unused = json_new_object();
    Fields fields = fields_begin(parent->document, given, entry.place, unused);
    Item name = fields_item(&fields, "name");
    name.key = name.value ? "policy" : name.key;
    int index = item_choice(&fields, name, (const char *const *)reader->names->pdata);
    if (index < 0) {
        fields_abandon(&fields, &parent->problem);
        return;
    }
    Sweep sweep = {.info = reader->catalog[index], .label = fields_label(&fields, "label", NULL)};
    read_axes(&sweep, &fields);
    expand(reader, &sweep, &fields, list);
    fields_finish(&fields, &parent->problem);
    for (int i = 0; i < sweep.axis_count; i++)
        g_array_unref(sweep.axes[i].items);
    g_free(sweep.label);
}

static void clear_policy(gpointer policy) {
    g_free(((TaskPolicy *)policy)->label);
}

GArray *policies_read(PolicyReader *reader, Fields *fields) {
    g_autoptr(GArray) entries = fields_items(fields, "policies");
    g_autoptr(Json) full = json_new_string("full");
    Item fallback = {"policies", full, fields->place};
    if (!entries->len)
        g_array_append_val(entries, fallback);
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    PolicyList list = {g_array_new(FALSE, FALSE, sizeof(TaskPolicy)), labels,
                       json_set(fields->resolved, "policies", json_new_array())};
    g_array_set_clear_func(list.policies, clear_policy);
    for (guint i = 0; i < entries->len && !fields->problem; i++)
        read_entry(reader, fields, g_array_index(entries, Item, i), &list);
    return list.policies;
}
