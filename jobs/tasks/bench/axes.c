#include "jobs/tasks/bench/axes.h"

#include <string.h>

static void axis_check(Fields *fields, const Axis *axis, Item item) {
    if (axis->max)
        item_int(fields, item, axis->min, axis->max);
    else if (axis->choices)
        item_choice(fields, item, axis->choices);
    else if (!axis->pattern)
        item_flag(fields, item);
    else if (!json_string(item.value) ||
             !g_regex_match_simple(axis->pattern, json_string(item.value), G_REGEX_RAW, 0))
        fields_fail(fields, item.place, "'%s' must be written like %s", axis->key, axis->example);
}

// NULL when the key is not given.
static Json *read_values(Fields *fields, const Axis *axis) {
    g_autoptr(GArray) items = fields_items(fields, axis->key);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Json *values = items->len ? json_new_array() : NULL;
    for (guint i = 0; i < items->len && !fields->problem; i++) {
        Item item = g_array_index(items, Item, i);
        axis_check(fields, axis, item);
        char *text = json_format(item.value);
        if (!g_hash_table_add(seen, text))
            fields_fail(fields, item.place, "'%s' lists %s twice", axis->key, text);
        if (items->len > 1 && json_string_is(item.value, "auto"))
            fields_fail(fields, item.place, "in a list, '%s' must name each of its values, not auto",
                        axis->key);
        json_append(values, json_ref(item.value));
    }
    return values;
}

static Json *cross(const Json *cells, const char *key, const Json *values) {
    Json *crossed = json_new_array();
    for (size_t i = 0; i < json_length(cells); i++) {
        for (size_t v = 0; v < MAX(1, json_length(values)); v++) {
            Json *cell = json_append(crossed, json_new_object());
            json_set_all(cell, json_at(cells, i));
            json_set(cell, key, json_ref(json_at(values, v)));
        }
    }
    return crossed;
}

Json *axes_read_grid(Fields *fields, const Axis *axes, const char *defaults) {
    g_autoptr(Json) presets = json_parse(defaults, strlen(defaults), "defaults", 1, NULL);
    Json *cells = json_new_array();
    json_append(cells, json_new_object());
    for (const Axis *axis = axes; axis->key; axis++) {
        Json *values = read_values(fields, axis);
        values =
            json_set(fields->resolved, axis->key, values ? values : json_ref(json_get(presets, axis->key)));
        if (json_length(cells) * json_length(values) > MAX_GRID_CELLS)
            fields_fail(fields, fields->place, "a grid may have at most %d points", MAX_GRID_CELLS);
        g_autoptr(Json) earlier = cells;
        cells = cross(fields->problem ? NULL : earlier, axis->key, values);
    }
    return cells;
}

void cell_fill(Json *cell, const char *key, Json *value) {
    if (json_get(cell, key))
        json_unref(value);
    else
        json_set(cell, key, value);
}

int cell_int(const Json *cell, const char *key) {
    return (int)json_int(json_get(cell, key), 0);
}
