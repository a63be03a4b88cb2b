#include "jobs/tasks/grid.h"

#include <math.h>

enum { MAX_LENGTH = 1 << 24, MAX_GRID_SIDE = 1001, MAX_REPEATS = 100000, MAX_SAMPLES = 1000000 };
enum { DEFAULT_DEPTHS = 5 };

static void add_point(Fields *fields, const char *key, GArray *points, double point) {
    for (guint i = 0; i < points->len && !fields->problem; i++)
        if (g_array_index(points, double, i) == point)
            fields_fail(fields, fields_place(fields, key), "'%s' lists %.10g twice", key, point);
    g_array_append_val(points, point);
    if (points->len > MAX_GRID_SIDE)
        fields_fail(fields, fields_place(fields, key), "'%s' takes at most %d values", key, MAX_GRID_SIDE);
}

static GArray *read_lengths(Fields *fields) {
    static const double preset[] = {1024, 2048, 4096};
    g_autoptr(GArray) items = fields_items(fields, "lengths");
    GArray *lengths = g_array_new(FALSE, FALSE, sizeof(double));
    if (!items->len)
        g_array_append_vals(lengths, preset, G_N_ELEMENTS(preset));
    for (guint i = 0; i < items->len; i++)
        add_point(fields, "lengths", lengths,
                  (double)item_int(fields, g_array_index(items, Item, i), 1, MAX_LENGTH));
    Json *resolved = json_set(fields->resolved, "lengths", json_new_array());
    for (guint i = 0; i < lengths->len; i++)
        json_append(resolved, json_new_int((int64_t)g_array_index(lengths, double, i)));
    return lengths;
}

static GArray *read_depths(Fields *fields) {
    Item given = fields_item(fields, "depths");
    GArray *depths = g_array_new(FALSE, FALSE, sizeof(double));
    if (!given.value || json_kind(given.value) == JSON_INT) {
        int count = given.value ? (int)item_int(fields, given, 1, MAX_GRID_SIDE) : DEFAULT_DEPTHS;
        for (int i = 0; i < count; i++)
            add_point(fields, "depths", depths, count == 1 ? 0.5 : round(1e4 * i / (count - 1)) / 1e4);
    } else {
        g_autoptr(GArray) items = fields_items(fields, "depths");
        for (guint i = 0; i < items->len; i++)
            add_point(fields, "depths", depths, item_number(fields, g_array_index(items, Item, i), 0, 1));
    }
    Json *resolved = json_set(fields->resolved, "depths", json_new_array());
    for (guint i = 0; i < depths->len; i++)
        json_append(resolved, json_new_double(g_array_index(depths, double, i)));
    return depths;
}

static size_t depth_count(const Grid *grid) {
    return grid->depths ? grid->depths->len : 1;
}

static size_t grid_count(const Grid *grid) {
    return grid->repeats * grid->lengths->len * depth_count(grid);
}

Grid grid_read(const Task *task, Fields *fields, bool with_depths, int default_repeats) {
    Grid grid = {.lengths = read_lengths(fields)};
    grid.depths = with_depths ? read_depths(fields) : NULL;
    int repeats = (int)fields_int(fields, "repeats", default_repeats, 1, MAX_REPEATS);
    grid.repeats = task->limit ? MIN(task->limit, repeats) : repeats;
    if (grid_count(&grid) > MAX_SAMPLES)
        fields_fail(fields, fields->place, "a %s grid may have at most %d samples", task_kind_name(task),
                    MAX_SAMPLES);
    return grid;
}

void grid_clear(Grid *grid) {
    g_clear_pointer(&grid->lengths, g_array_unref);
    g_clear_pointer(&grid->depths, g_array_unref);
}

static GridPoint point_at(const Grid *grid, size_t index) {
    size_t cell = index / grid->repeats;
    return (GridPoint){(int)g_array_index(grid->lengths, double, cell / depth_count(grid)),
                       grid->depths ? g_array_index(grid->depths, double, cell % depth_count(grid)) : 0};
}

static char *id_at(const Grid *grid, size_t index) {
    GridPoint point = point_at(grid, index);
    if (!grid->depths)
        return g_strdup_printf("%d-%zu", point.length, index % grid->repeats);
    g_autoptr(Json) number = json_new_double(point.depth);
    g_autofree char *depth = json_format(number);
    return g_strdup_printf("%d-%s-%zu", point.length, depth, index % grid->repeats);
}

GridPoint grid_name_sample(const GridSource *source, size_t index, Sample *sample) {
    const Grid *grid = source->grid;
    GridPoint point = point_at(grid, index);
    sample_name(sample, source->task, id_at(grid, index));
    sample->params = json_new_object();
    json_set(sample->params, "length", json_new_int(point.length));
    if (grid->depths)
        json_set(sample->params, "depth", json_new_double(point.depth));
    point.length = MIN(point.length, haystack_longest(source->haystack));
    return point;
}

static size_t longest_point(const Grid *grid) {
    size_t longest = 0;
    for (size_t i = 0; i < grid_count(grid); i += grid->repeats * depth_count(grid))
        longest = point_at(grid, i).length > point_at(grid, longest).length ? i : longest;
    return longest;
}

static Haystack *grid_haystack(const Grid *grid, const Prompter *prompter, Filler filler, GError **error) {
    size_t longest = longest_point(grid);
    int length = point_at(grid, longest).length;
    // A length that fits the window gives up filler to make room for the answer.
    if (length <= prompter_window(prompter))
        length = MIN(length, prompter_room(prompter));
    // Before the filler is made, which takes a while for a length that is far too long.
    if (prompter_check_length(prompter, length, error))
        return haystack_new(prompter, filler, length, error);
    g_autofree char *id = id_at(grid, longest);
    g_prefix_error(error, "sample '%s': ", id);
    return NULL;
}

GridSource *grid_open(const Task *task, const Grid *grid, const Prompter *prompter, Filler filler,
                      size_t *count, GError **error) {
    GridSource source = {task, grid, grid_haystack(grid, prompter, filler, error)};
    *count = grid_count(grid);
    return source.haystack ? g_memdup2(&source, sizeof source) : NULL;
}

void grid_close(void *data) {
    GridSource *source = data;
    haystack_free(source->haystack);
    g_free(source);
}

void grid_digest(const void *data, Digest *digest) {
    const GridSource *source = data;
    haystack_digest(source->haystack, digest);
}

void grid_describe(const void *data, Json *heading) {
    const GridSource *source = data;
    int longest = haystack_longest(source->haystack);
    if (longest < point_at(source->grid, longest_point(source->grid)).length)
        heading_show(heading, "shortened_to", json_new_int(longest));
}
