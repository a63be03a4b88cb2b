#include "jobs/tasks/bench/kinds.h"

enum { MAX_HEADS = 1024, MAX_HEAD_DIM = 256, MAX_TOKENS = 1 << 26 };
// FlashAttention-3's grid holds the tokens of a batch and the model's width constant.
enum { FA3_TOKENS = 16384, FA3_WIDTH = 2048 };

const char *const attention_implementations[] = {"auto", "flash", "eager", "hopper", NULL};
static const char *const dtypes[] = {"auto", "float32", "float16", "bfloat16", FP8_NAME, NULL};
static const char *const passes[] = {"forward", "decode", "backward", NULL};

static const Axis axes[] = {{"batch_size", 1, .max = MAX_BATCH},
                            {"heads", 1, .max = MAX_HEADS},
                            {"kv_heads", 1, .max = MAX_HEADS},
                            {"sequence_length", 1, .max = MAX_LENGTH},
                            {"head_dim", 2, .max = MAX_HEAD_DIM},
                            {.key = "causal"},
                            {"window", 0, .max = MAX_LENGTH},
                            {PARAM_DTYPE, .choices = dtypes},
                            {PARAM_IMPLEMENTATION, .choices = attention_implementations},
                            {"pass", .choices = passes},
                            {"tile", .pattern = "^[1-9][0-9]{0,3}x[1-9][0-9]{0,3}\\z", .example = "128x128"},
                            {0}};

static const char *const presets[] = {"none", "fa3", NULL};
static const char *const preset_grids[] = {
    "{\"batch_size\": [1], \"heads\": [8], \"sequence_length\": [4096], \"head_dim\": [64], "
    "\"window\": [0], \"pass\": [\"forward\"]}",
    "{\"sequence_length\": [512, 1024, 2048, 4096, 8192, 16384], \"head_dim\": [64, 128, 256], "
    "\"causal\": [false, true], \"window\": [0], \"pass\": [\"forward\"]}"};

static void complete_cell(Json *cell) {
    cell_fill(cell, "batch_size", json_new_int(MAX(1, FA3_TOKENS / cell_int(cell, "sequence_length"))));
    cell_fill(cell, "heads", json_new_int(FA3_WIDTH / cell_int(cell, "head_dim")));
    cell_fill(cell, "kv_heads", json_new_int(cell_int(cell, "heads")));
    cell_fill(cell, "causal", json_new_bool(cell_int(cell, "window") > 0));
}

static void check_point(Fields *fields, AttentionPoint point) {
    if (point.heads % point.kv_heads)
        fields_fail(fields, fields_place(fields, "kv_heads"), "%d KV heads do not divide %d heads",
                    point.kv_heads, point.heads);
    if (point.head_size % 2)
        fields_fail(fields, fields_place(fields, "head_dim"), "'head_dim' must be even, not %d",
                    point.head_size);
    if ((int64_t)point.batch * point.length > MAX_TOKENS)
        fields_fail(fields, fields->place, "a batch may hold at most %d tokens, not %d of %d", MAX_TOKENS,
                    point.batch, point.length);
    // With both masks listed, the window goes with the causal one.
    if (point.window && !point.causal && json_length(json_get(fields->resolved, "causal")) == 1)
        fields_fail(fields, fields_place(fields, "window"), "a 'window' needs 'causal: true'");
}

static bool lists(const Fields *fields, const char *key, const char *value) {
    const Json *values = json_get(fields->resolved, key);
    for (size_t i = 0; i < json_length(values); i++)
        if (json_string_is(json_at(values, i), value))
            return true;
    return false;
}

// A point with no tile has no such key, so that it keeps the name that it had before there were tiles.
static Json *without_tile(const Json *cell) {
    Json *rest = json_new_object();
    for (JsonMember member = json_first(cell); member.key; member = json_next(member))
        if (!g_str_equal(member.key, "tile"))
            json_set(rest, member.key, json_ref(member.value));
    return rest;
}

// With other implementations listed beside it, FP8 and the tiles go with hopper.
static void add_cell(Json *cells, const Fields *fields, Json *cell, AttentionPoint point) {
    bool other =
        lists(fields, PARAM_IMPLEMENTATION, "hopper") && !g_str_equal(point.implementation, "hopper");
    bool later_tile =
        *point.tile && !json_string_is(json_at(json_get(fields->resolved, "tile"), 0), point.tile);
    bool spare_fp8 =
        g_str_equal(point.dtype, FP8_NAME) && json_length(json_get(fields->resolved, PARAM_DTYPE)) > 1;
    if (!other || (!later_tile && !spare_fp8))
        json_append(cells, other || !*point.tile ? without_tile(cell) : json_ref(cell));
}

Json *attention_cells(Fields *fields) {
    g_autoptr(Json) grid =
        axes_read_grid(fields, axes, preset_grids[fields_choice(fields, "preset", 0, presets)]);
    Json *cells = json_new_array();
    for (size_t i = 0; i < json_length(grid); i++) {
        Json *cell = json_at(grid, i);
        complete_cell(cell);
        AttentionPoint point = attention_point(cell);
        check_point(fields, point);
        if (point.causal || !point.window)
            add_cell(cells, fields, cell, point);
    }
    return cells;
}

static void copy_name(char name[MEASURE_NAME_SIZE], const Json *value, const char *fallback) {
    g_strlcpy(name, json_string(value) ? json_string(value) : fallback, MEASURE_NAME_SIZE);
}

AttentionPoint attention_point(const Json *params) {
    AttentionPoint point = {
        .batch = cell_int(params, "batch_size"),
        .heads = cell_int(params, "heads"),
        .kv_heads = cell_int(params, "kv_heads"),
        .length = cell_int(params, "sequence_length"),
        .head_size = cell_int(params, "head_dim"),
        .causal = json_flag(json_get(params, "causal"), false),
        .window = cell_int(params, "window"),
    };
    for (AttentionPass pass = 0; passes[pass]; pass++)
        if (json_string_is(json_get(params, "pass"), passes[pass]))
            point.pass = pass;
    copy_name(point.tile, json_get(params, "tile"), "");
    copy_name(point.dtype, json_get(params, PARAM_DTYPE), "auto");
    copy_name(point.implementation, json_get(params, PARAM_IMPLEMENTATION), "auto");
    return point;
}
