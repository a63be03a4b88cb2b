#include "kernels/cpu/tile.h"

#include "kernels/cpu/curves.h"
#include "kernels/cpu/page_loader.h"
#include "kernels/host/layout.h"

#include <float.h>
#include <math.h>

enum { PAGE_VECTORS = PAGE_SLOTS / LANES };

// Weights up to 2^HEADROOM lose no precision, and allowing them makes rescaling rare.
static const float HEADROOM = 8, UNSET = -FLT_MAX, SKIPPED = -INFINITY;

static float *place_floats(uintptr_t *cursor, size_t count) {
    return carve(cursor, count * sizeof(float));
}

static size_t padded_rows(const Tile *tile) {
    return round_up(tile_rows(tile), LANES);
}

Softmax softmax_place(uintptr_t *cursor, const Tile *tile) {
    size_t rows = tile_rows(tile);
    Softmax softmax;
    softmax.mixed = place_floats(cursor, rows * padded_head_size(tile->heads));
    softmax.sums = place_floats(cursor, rows * LANES);
    softmax.references = place_floats(cursor, rows);
    return softmax;
}

Strip strip_place(uintptr_t *cursor, const Tile *tile) {
    size_t pages = divide_up(tile->span->cache.length, PAGE_SLOTS);
    Strip strip = {0};
    if (tile->span->cache.totals) {
        strip.weights = place_floats(cursor, pages * tile_rows(tile) * PAGE_SLOTS);
        strip.references = place_floats(cursor, pages * padded_rows(tile));
    }
    return strip;
}

// A loaded page, one page's scores, and the scaled queries.
float *workspace_place(uintptr_t *cursor, const Tile *tile) {
    size_t rows = tile_rows(tile), width = padded_head_size(tile->heads);
    return place_floats(cursor, PAGE_SLOTS * width + rows * PAGE_SLOTS + rows * width);
}

// Where a row of the tile is among the batch's query heads.
static size_t vector_of(const Tile *tile, int row) {
    const Heads *heads = tile->heads;
    size_t batch_row = tile->span->first_row + tile->first_token + row / heads->group;
    return (batch_row * heads->kv_heads + tile->head) * heads->group + row % heads->group;
}

// The tokens of a tile that see anything in a page, and whether they all see all of it.
typedef struct {
    Tile viewers;
    bool unmasked;
} Visibility;

// `positions` gets the slots' positions, with unused slots in the far future.
static Visibility page_visibility(int32_t *positions, const Tile *tile, int page, int slots) {
    const Span *span = tile->span;
    int32_t earliest = INT32_MAX, latest = 0;
    for (int i = 0; i < slots; i++) {
        positions[i] = entry_position(&span->cache, tile->head, page * PAGE_SLOTS + i);
        earliest = min_int(earliest, positions[i]);
        latest = max_int(latest, positions[i]);
    }
    for (int i = slots; i < PAGE_SLOTS; i++)
        positions[i] = INT32_MAX;
    int first_query = span->position + tile->first_token;
    int nearest = first_query - latest, farthest = first_query + tile->tokens - 1 - earliest;
    int too_early = max_int(0, span->min_distance - (first_query - earliest));
    int last_distance = nearest + tile->tokens - 1;
    int too_late = last_distance < span->window ? 0 : last_distance - span->window + 1;
    Tile viewers = *tile;
    viewers.first_token += too_early;
    viewers.tokens = max_int(0, tile->tokens - too_early - too_late);
    return (Visibility){viewers,
                        slots == PAGE_SLOTS && nearest >= span->min_distance && farthest < span->window};
}

static void mask_scores(float *scores, const Tile *tile, const int32_t *positions) {
    const Span *span = tile->span;
    uint32_t reach = span->window - span->min_distance;
    for (int row = 0; row < tile_rows(tile); row++, scores += PAGE_SLOTS) {
        int newest = span->position + tile->first_token + row / tile->heads->group - span->min_distance;
        for (int i = 0; i < PAGE_SLOTS; i++)
            scores[i] =
                newest >= 0 && (uint32_t)newest - (uint32_t)positions[i] < reach ? scores[i] : -INFINITY;
    }
}

// Scores are in base 2, so their cap is too.
static void cap_scores(float *scores, const Tile *tile) {
    float cap = tile->heads->cap * LOG2_E;
    for (float *end = scores + (size_t)tile_rows(tile) * PAGE_SLOTS; scores < end; scores += LANES)
        vec_store(scores, vec_soft_cap(vec_load(scores), cap));
}

static void add_bias(float *scores, const Tile *tile, int page, int slots) {
    const LayerCache *cache = &tile->span->cache;
    for (size_t row = 0; row < (size_t)tile_rows(tile); row++) {
        const float *bias = cache->bias + ((size_t)tile->head * tile->heads->group + row) * cache->stride;
        for (int i = 0; i < slots; i++)
            scores[row * PAGE_SLOTS + i] += bias[page * PAGE_SLOTS + i];
    }
}

static void raise_reference(Softmax softmax, size_t row, int width, float reference) {
    Vec factor = vec_exp2(vec_splat(softmax.references[row] - reference));
    softmax.references[row] = reference;
    vec_store(softmax.sums + row * LANES, vec_load(softmax.sums + row * LANES) * factor);
    for (float *mixed = softmax.mixed + row * width, *end = mixed + width; mixed < end; mixed += LANES)
        vec_store(mixed, vec_load(mixed) * factor);
}

static void scores_to_weights(float *weights, const float *scores, Softmax softmax, int rows, int width) {
    for (size_t row = 0; row < (size_t)rows; row++, scores += PAGE_SLOTS, weights += PAGE_SLOTS) {
        Vec largest = vec_load(scores);
        UNROLLED
        for (size_t i = 1; i < PAGE_VECTORS; i++)
            largest = vec_max(largest, vec_load(scores + i * LANES));
        if (__builtin_expect(vec_any_above(largest, softmax.references[row] + HEADROOM), 0))
            raise_reference(softmax, row, width, vec_largest(largest));
        Vec reference = vec_splat(softmax.references[row]), sum = vec_load(softmax.sums + row * LANES);
        UNROLLED
        for (size_t i = 0; i < PAGE_VECTORS; i++) {
            Vec weight = vec_exp2(vec_load(scores + i * LANES) - reference);
            vec_store(weights + i * LANES, weight);
            sum += weight;
        }
        vec_store(softmax.sums + row * LANES, sum);
    }
}

static void start_rows(const Tile *tile, Softmax softmax, float *scaled, const float *queries) {
    size_t rows = tile_rows(tile), size = tile->heads->size;
    float scale = LOG2_E / sqrtf((float)size);
    memset(softmax.mixed, 0, rows * padded_head_size(tile->heads) * sizeof(float));
    memset(softmax.sums, 0, rows * LANES * sizeof(float));
    for (size_t row = 0; row < rows; row++) {
        softmax.references[row] = UNSET;
        const float *query = queries + vector_of(tile, (int)row) * size;
        for (size_t i = 0; i < size; i++)
            scaled[row * size + i] = query[i] * scale;
    }
}

static Softmax softmax_from(Softmax softmax, size_t row, int width) {
    return (Softmax){softmax.mixed + row * width, softmax.sums + row * LANES, softmax.references + row};
}

void tile_sweep(const Tile *tile, Softmax softmax, Strip strip, float *workspace, const float *queries,
                int first_page, int end_page) {
    const Heads *heads = tile->heads;
    const LayerCache *cache = &tile->span->cache;
    int width = padded_head_size(heads);
    float *space = workspace, *scores = space + (size_t)PAGE_SLOTS * width,
          *scaled = scores + (size_t)tile_rows(tile) * PAGE_SLOTS;
    bool has_output = tile->first_token + tile->tokens > tile->span->unread;
    start_rows(tile, softmax, scaled, queries);
    for (int page = first_page; page < end_page; page++) {
        int slots = min_int(PAGE_SLOTS, cache->length - page * PAGE_SLOTS);
        int32_t positions[PAGE_SLOTS];
        Visibility visibility = page_visibility(positions, tile, page, slots);
        if (!visibility.viewers.tokens) {
            if (strip.weights)
                strip.references[page * padded_rows(tile)] = SKIPPED;
            continue;
        }
        // The other rows would only add zeros, but a strip has a place for each.
        const Tile *part = strip.weights ? tile : &visibility.viewers;
        size_t first_row = (size_t)(part->first_token - tile->first_token) * heads->group;
        int rows = tile_rows(part);
        Softmax own = softmax_from(softmax, first_row, width);
        Block keys = load_page(space, heads, KEYS, &cache->sides[KEYS], page, tile->head, slots, rows);
        size_t ahead =
            find_page(&keys.next, heads, has_output ? VALUES : KEYS, cache, page + !has_output, tile->head);
        multiply_onto((Rows){scores, PAGE_SLOTS}, (Rows){0},
                      (Rows){scaled + first_row * heads->size, heads->size}, rows, &keys, ahead);
        if (heads->cap != 0)
            cap_scores(scores, part);
        if (cache->bias)
            add_bias(scores, part, page, slots);
        if (!visibility.unmasked)
            mask_scores(scores, part, positions);

        float *weights = strip.weights ? strip.weights + (size_t)page * rows * PAGE_SLOTS : scores;
        scores_to_weights(weights, scores, own, rows, width);
        if (strip.weights)
            memcpy(strip.references + page * padded_rows(tile), softmax.references, rows * sizeof(float));
        if (!has_output)
            continue;
        Block values = load_page(space, heads, VALUES, &cache->sides[VALUES], page, tile->head, slots, rows);
        ahead = find_page(&values.next, heads, KEYS, cache, page + 1, tile->head);
        Rows mixed = {own.mixed, width};
        multiply_onto(mixed, mixed, (Rows){weights, PAGE_SLOTS}, rows, &values, ahead);
    }
}

void tile_merge(const Tile *tile, Softmax into, Softmax from) {
    int width = padded_head_size(tile->heads);
    for (size_t row = 0; row < (size_t)tile_rows(tile); row++) {
        float reference = fmaxf(into.references[row], from.references[row]);
        raise_reference(into, row, width, reference);
        raise_reference(from, row, width, reference);
        for (size_t i = row * LANES; i < (row + 1) * LANES; i++)
            into.sums[i] += from.sums[i];
        for (size_t i = row * width; i < (row + 1) * width; i++)
            into.mixed[i] += from.mixed[i];
    }
}

static float row_sum(Softmax softmax, size_t row) {
    return vec_sum(vec_load(softmax.sums + row * LANES));
}

static float inverse(float sum) {
    return sum == 0 ? 0 : 1 / sum;
}

void tile_write(const Tile *tile, Softmax softmax, float *out, float *log_sums) {
    size_t size = tile->heads->size, width = padded_head_size(tile->heads);
    int first_read = max_int(0, tile->span->unread - tile->first_token) * tile->heads->group;
    for (int row = first_read; row < tile_rows(tile); row++) {
        size_t vector = vector_of(tile, row);
        float sum = row_sum(softmax, row), scale = inverse(sum);
        for (size_t i = 0; i < size; i++)
            out[vector * size + i] = softmax.mixed[row * width + i] * scale;
        if (log_sums)
            log_sums[vector] = (softmax.references[row] + log2f(sum)) / LOG2_E;
    }
}

void tile_add_totals(const Tile *tile, Softmax softmax, Strip strip, float *totals, size_t row_stride) {
    int rows = tile_rows(tile), length = tile->span->cache.length;
    float *scales = softmax.mixed; // already written out
    for (int row = 0; row < rows; row++)
        scales[row] = inverse(row_sum(softmax, row));
    for (int page = 0; page * PAGE_SLOTS < length; page++) {
        float *factors = strip.references + page * padded_rows(tile);
        if (factors[0] == SKIPPED)
            continue;
        for (int row = 0; row < rows; row += LANES) {
            Vec gap = vec_load_some(factors + row, rows - row, 0) -
                      vec_load_some(softmax.references + row, rows - row, 0);
            vec_store(factors + row, vec_exp2(gap) * vec_load(scales + row));
        }
        // Rows that share a destination are summed by one product.
        int together = row_stride ? 1 : rows, slots = min_int(PAGE_SLOTS, length - page * PAGE_SLOTS);
        for (size_t row = 0; row < (size_t)rows; row += together) {
            const float *weights = strip.weights + ((size_t)page * rows + row) * PAGE_SLOTS;
            Block block = {weights,    DTYPE_F32,  together,
                           PAGE_SLOTS, PAGE_SLOTS, weights + (size_t)together * PAGE_SLOTS};
            float received[PAGE_SLOTS], *to = totals + row * row_stride + (size_t)page * PAGE_SLOTS;
            multiply((Rows){received, 0}, (Rows){factors + row, 0}, 1, &block, false);
            for (int i = 0; i < slots; i++)
                to[i] += received[i];
        }
    }
}
