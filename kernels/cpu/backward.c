// The gradients of attention, in tiles of TOKENS queries by TOKENS keys that take five products each.
//
// A first round lays the inputs out as the products want them, and a last one writes the sums out. Between
// them, tiles form square panels, and each round takes one diagonal of panels, no two of which share a query
// or a key. A key's sums therefore run over rising queries and a query's over falling tiles of keys, whatever
// the size of the panels and the number of threads.
#include "kernels/backward.h"

#include "kernels/cpu/multiply.h"
#include "kernels/host/host.h"
#include "kernels/host/layout.h"

#include <math.h>

enum { TOKENS = 64, WIDEST_PANEL = 8, TASKS_PER_THREAD = 4 };

// One head's tokens, [token][padded channel], and the same as [channel][token].
typedef struct {
    float *rows, *columns;
} BothWays;

typedef struct {
    BothWays queries; // scaled, so that scores are in base 2
    BothWays out_gradients;
    float *sums;   // [token][padded channel]
    float *logs;   // each row's log-sum-exp, in base 2
    float *deltas; // each row's output times its gradient
} QueryTile;

typedef struct {
    BothWays keys;
    float *value_columns;
    float *sums[2]; // [channel][token], by side
} KeyTile;

enum { TILE_ARRAYS = 5 }; // in either kind

typedef struct {
    const Host *host;
    const BackwardCall *call;
    int size, width, group;
    int tiles;         // of a sequence
    int panel_tiles;   // on a side
    int diagonal;      // of this round: the panel of queries less that of keys
    int first, panels; // of keys, in this round
} Plan;

static size_t tile_floats(int width) {
    return (size_t)TOKENS * (TILE_ARRAYS * width + 2);
}

static size_t scratch_bytes(const BackwardShape *shape) {
    return sizeof(float) * tile_floats(padded_head_size(&shape->heads)) * divide_up(shape->length, TOKENS) *
           shape->batch * shape->heads.kv_heads * (shape->heads.group + 1);
}

// A stream is one KV head of one sequence. Its tiles of queries follow its tiles of keys.
static float *tile_memory(const Plan *plan, int stream, size_t index) {
    return (float *)plan->call->scratch +
           ((size_t)stream * plan->tiles * (plan->group + 1) + index) * tile_floats(plan->width);
}

static KeyTile key_tile(const Plan *plan, int stream, int tile) {
    float *at = tile_memory(plan, stream, tile);
    size_t step = (size_t)TOKENS * plan->width;
    return (KeyTile){{at, at + step}, at + 2 * step, {at + 3 * step, at + 4 * step}};
}

static QueryTile query_tile(const Plan *plan, int stream, int tile, int member) {
    float *at = tile_memory(plan, stream, plan->tiles + (size_t)tile * plan->group + member);
    size_t step = (size_t)TOKENS * plan->width;
    return (QueryTile){{at, at + step},
                       {at + 2 * step, at + 3 * step},
                       at + 4 * step,
                       at + 5 * step,
                       at + 5 * step + TOKENS};
}

// A tile's vectors in one of the call's arrays.
typedef struct {
    size_t first, apart;
    int count;
} Vectors;

static Vectors vectors_of(const Plan *plan, int stream, int tile, int group, int member) {
    const BackwardShape *shape = &plan->call->shape;
    int kv_heads = shape->heads.kv_heads, heads = kv_heads * group;
    return (Vectors){
        dense_vector(shape, heads, stream / kv_heads, tile * TOKENS, stream % kv_heads * group + member),
        heads, min_int(TOKENS, shape->length - tile * TOKENS)};
}

static void read_rows(const Plan *plan, float *rows, const void *from, Dtype type, Vectors vectors,
                      float scale) {
    if (vectors.count < TOKENS || plan->size < plan->width)
        memset(rows, 0, sizeof(float) * TOKENS * plan->width);
    for (int token = 0; token < vectors.count; token++, rows += plan->width) {
        size_t start = (vectors.first + token * vectors.apart) * plan->size;
        int i = 0;
        for (; i + LANES <= plan->size; i += LANES)
            vec_store(rows + i, vec_load_as(from, type, start + i) * scale);
        for (; i < plan->size; i++)
            rows[i] = dtype_get(from, type, start + i) * scale;
    }
}

static void transpose(const Plan *plan, BothWays tile) {
    for (size_t i = 0; i < (size_t)plan->size; i++)
        for (size_t token = 0; token < TOKENS; token++)
            tile.columns[i * TOKENS + token] = tile.rows[token * plan->width + i];
}

static float dot(const float *a, const float *b, int count) {
    Vec sum = {0};
    for (int i = 0; i < count; i += LANES)
        sum = vec_fma(vec_load_some(a + i, count - i, 0), vec_load_some(b + i, count - i, 0), sum);
    return vec_sum(sum);
}

// Rows past the end get zeros, which add nothing to any key.
static void lay_out_queries(const Plan *plan, QueryTile tile, Vectors vectors) {
    const BackwardCall *call = plan->call;
    read_rows(plan, tile.queries.rows, call->queries, DTYPE_F32, vectors, LOG2_E / sqrtf((float)plan->size));
    transpose(plan, tile.queries);
    read_rows(plan, tile.out_gradients.rows, call->out_gradients, DTYPE_F32, vectors, 1);
    transpose(plan, tile.out_gradients);
    memset(tile.sums, 0, sizeof(float) * TOKENS * (plan->width + 2)); // with the logs and the deltas
    for (size_t token = 0; token < (size_t)vectors.count; token++) {
        size_t vector = vectors.first + token * vectors.apart;
        tile.logs[token] = call->log_sums[vector] * LOG2_E;
        tile.deltas[token] = dot(tile.out_gradients.rows + token * plan->width,
                                 (const float *)call->out + vector * plan->size, plan->size);
    }
}

static void lay_out(const void *context, int task, int thread) {
    (void)thread;
    const Plan *plan = context;
    const BackwardCall *call = plan->call;
    int stream = task / plan->tiles, tile = task % plan->tiles;
    KeyTile own = key_tile(plan, stream, tile);
    for (int side = VALUES; side >= KEYS; side--) { // the values' rows only pass through the keys' place
        read_rows(plan, own.keys.rows, call->entries[side], call->shape.heads.type,
                  vectors_of(plan, stream, tile, 1, 0), 1);
        transpose(plan, (BothWays){own.keys.rows, side == KEYS ? own.keys.columns : own.value_columns});
        memset(own.sums[side], 0, sizeof(float) * TOKENS * plan->size);
    }
    for (int member = 0; member < plan->group; member++)
        lay_out_queries(plan, query_tile(plan, stream, tile, member),
                        vectors_of(plan, stream, tile, plan->group, member));
}

static void write_out(const void *context, int task, int thread) {
    (void)thread;
    const Plan *plan = context;
    int stream = task / plan->tiles, tile = task % plan->tiles;
    size_t size = plan->size;
    Vectors vectors = vectors_of(plan, stream, tile, 1, 0);
    for (Side side = KEYS; side <= VALUES; side++) {
        const float *sums = key_tile(plan, stream, tile).sums[side];
        float scale = side == KEYS ? 1 / LOG2_E : 1;
        for (size_t token = 0; token < (size_t)vectors.count; token++) {
            float *to =
                (float *)plan->call->entry_gradients[side] + (vectors.first + token * vectors.apart) * size;
            for (size_t i = 0; i < size; i++)
                to[i] = sums[i * TOKENS + token] * scale;
        }
    }
    for (int member = 0; member < plan->group; member++) {
        const float *sums = query_tile(plan, stream, tile, member).sums;
        float scale = 1 / sqrtf((float)size);
        vectors = vectors_of(plan, stream, tile, plan->group, member);
        for (size_t token = 0; token < (size_t)vectors.count; token++) {
            float *to = (float *)plan->call->query_gradients + (vectors.first + token * vectors.apart) * size;
            for (size_t i = 0; i < size; i++)
                to[i] = sums[token * plan->width + i] * scale;
        }
    }
}

// `distance` is the first query's token less the first key's.
static void mask_scores(float *scores, Distances seen, int distance, int keys) {
    for (int row = 0; row < TOKENS; row++, scores += TOKENS) {
        int first = distance + row - seen.most, end = min_int(keys, distance + row - seen.least + 1);
        for (int key = 0; key < TOKENS; key++)
            scores[key] = key >= first && key < end ? scores[key] : -INFINITY;
    }
}

// Turns scores into weights, and the weights' gradients into the scores'.
static void differentiate_softmax(float *scores, float *gradients, const QueryTile *tile) {
    for (size_t row = 0; row < TOKENS; row++, scores += TOKENS, gradients += TOKENS) {
        Vec log = vec_splat(tile->logs[row]), delta = vec_splat(tile->deltas[row]);
        UNROLLED
        for (size_t i = 0; i < TOKENS; i += LANES) {
            Vec weight = vec_exp2(vec_load(scores + i) - log);
            vec_store(scores + i, weight);
            vec_store(gradients + i, weight * (vec_load(gradients + i) - delta));
        }
    }
}

// Each of a tile's five products fetches one array of the next tile of queries, which follows in memory.
static void product(const Plan *plan, const float **next, Rows out, bool accumulate, Rows in, int rows,
                    Block block) {
    size_t floats = (size_t)TOKENS * plan->width;
    block.next = *next;
    *next = *next ? *next + floats : NULL;
    multiply_onto(out, accumulate ? out : (Rows){0}, in, rows, &block, floats * sizeof(float));
}

static Block block_of(const float *data, int depth, int columns) {
    return (Block){data, DTYPE_F32, depth, columns, columns, NULL};
}

static void add_tile(const Plan *plan, const QueryTile *queries, const KeyTile *keys, int first_query,
                     int first_key, float *workspace) {
    const BackwardShape *shape = &plan->call->shape;
    int size = plan->size, width = plan->width, distance = first_query - first_key;
    Rows weights = {workspace, TOKENS}, gradients = {workspace + (size_t)TOKENS * TOKENS, TOKENS};
    Distances seen = seen_distances(shape);
    const float *next = first_query + TOKENS < shape->length ? queries->deltas + TOKENS : NULL;

    product(plan, &next, weights, false, (Rows){queries->queries.rows, width}, TOKENS,
            block_of(keys->keys.columns, size, TOKENS));
    product(plan, &next, gradients, false, (Rows){queries->out_gradients.rows, width}, TOKENS,
            block_of(keys->value_columns, size, TOKENS));
    if (distance - (TOKENS - 1) < seen.least || distance + TOKENS - 1 > seen.most ||
        first_key + TOKENS > shape->length)
        mask_scores(weights.data, seen, distance, shape->length - first_key);
    differentiate_softmax(weights.data, gradients.data, queries);

    product(plan, &next, (Rows){keys->sums[VALUES], TOKENS}, true,
            (Rows){queries->out_gradients.columns, TOKENS}, size, block_of(weights.data, TOKENS, TOKENS));
    product(plan, &next, (Rows){keys->sums[KEYS], TOKENS}, true, (Rows){queries->queries.columns, TOKENS},
            size, block_of(gradients.data, TOKENS, TOKENS));
    product(plan, &next, (Rows){queries->sums, width}, true, gradients, TOKENS,
            block_of(keys->keys.rows, TOKENS, width));
}

// The same, between squares of this many tokens: those in which some query sees some key.
static Distances coarsen(Distances seen, int tokens) {
    return (Distances){-divide_up(-seen.least, tokens), divide_up(seen.most, tokens)};
}

static void add_panel(const void *context, int task, int thread) {
    const Plan *plan = context;
    int stream = task / plan->panels, side = plan->panel_tiles;
    int first_key = (plan->first + task % plan->panels) * side,
        first_query = first_key + plan->diagonal * side;
    Distances seen = coarsen(seen_distances(&plan->call->shape), TOKENS);
    for (int key = min_int(plan->tiles, first_key + side) - 1; key >= first_key; key--) {
        KeyTile keys = key_tile(plan, stream, key);
        int end = min_int(min_int(plan->tiles, first_query + side), key + seen.most + 1);
        for (int query = max_int(first_query, key + seen.least); query < end; query++) {
            for (int member = 0; member < plan->group; member++) {
                QueryTile queries = query_tile(plan, stream, query, member);
                add_tile(plan, &queries, &keys, query * TOKENS, key * TOKENS,
                         host_own_scratch(plan->host, thread));
            }
        }
    }
}

static void run(Device *device, const BackwardCall *call) {
    Host *host = host_of(device);
    const BackwardShape *shape = &call->shape;
    const Heads *heads = &shape->heads;
    Plan plan = {host,
                 call,
                 heads->size,
                 padded_head_size(heads),
                 heads->group,
                 divide_up(shape->length, TOKENS),
                 .panel_tiles = WIDEST_PANEL};
    int streams = shape->batch * heads->kv_heads;
    // The average diagonal has half as many panels as a side.
    while (plan.panel_tiles > 1 && (int64_t)streams * plan.tiles / plan.panel_tiles / 2 <
                                       (int64_t)TASKS_PER_THREAD * host->thread_count)
        plan.panel_tiles /= 2;
    int panels = divide_up(plan.tiles, plan.panel_tiles);
    Distances seen = coarsen(seen_distances(shape), plan.panel_tiles * TOKENS);

    host_run(host, streams * plan.tiles, lay_out, &plan, 0);
    for (plan.diagonal = seen.least; plan.diagonal <= seen.most; plan.diagonal++) {
        plan.first = max_int(0, -plan.diagonal);
        plan.panels = panels - max_int(plan.diagonal, -plan.diagonal);
        if (plan.panels > 0)
            host_run(host, streams * plan.panels, add_panel, &plan, sizeof(float) * 2 * TOKENS * TOKENS);
    }
    host_run(host, streams * plan.tiles, write_out, &plan, 0);
}

const Backward PER_VARIANT(cpu_backward) = {scratch_bytes, run};
