#include "worker/bench/attention_inputs.h"

#include "kernels/integers.h"
#include "worker/bench/draws.h"

#include <math.h>

enum { STAGED_FLOATS = 1 << 18, SAMPLED_ROWS = 32 };

struct AttentionInputs {
    Device *device;
    const AttentionPoint *point;
    Heads heads;
    Draws *draws;
    int rows;       // of queries in a sequence
    int first_page; // that any query sees; as in a model's cache, the earlier ones are not there
    int pages;
    size_t query_bytes, page_bytes[2], copy_bytes;
    int copies, last_copy;
    char *memory;
    void **tables;
    Span *spans; // [copy][sequence]
};

Heads attention_heads(const AttentionPoint *point, Dtype type) {
    return (Heads){point->kv_heads, point->heads / point->kv_heads, point->head_size, .type = type};
}

static int query_rows(const AttentionPoint *point) {
    return point->pass == PASS_DECODE ? 1 : point->length;
}

// The entries that a row of queries sees, by the definition and not by the kernels' rule.
typedef struct {
    int first, end;
} Sight;

static Sight sight_of(const AttentionPoint *point, int row) {
    int end = point->pass != PASS_DECODE && point->causal ? row + 1 : point->length;
    return (Sight){point->window ? MAX(0, end - point->window) : 0, end};
}

static size_t aligned_page_bytes(const Device *device, const Heads *heads, Side side) {
    return align_up(device->ops->page_bytes(heads, side, NULL), 256);
}

double attention_inputs_bytes(const Device *device, const AttentionPoint *point, Dtype type) {
    Heads heads = attention_heads(point, type);
    int pages = divide_up(point->length, PAGE_SLOTS) - sight_of(point, 0).first / PAGE_SLOTS;
    double queries =
        (double)query_rows(point) * point->heads * point->head_size * (double)dtype_bytes(device->operand);
    size_t page = aligned_page_bytes(device, &heads, KEYS) + aligned_page_bytes(device, &heads, VALUES);
    return point->batch * (2 * queries + (double)pages * (double)page);
}

double attention_inputs_table_bytes(const AttentionPoint *point) {
    return 2.0 * sizeof(void *) * point->batch * divide_up(point->length, PAGE_SLOTS);
}

static const float *entry_at(const AttentionInputs *inputs, Side side, int sequence, int slot, int head) {
    return draws_vector(inputs->draws, side,
                        ((uint64_t)sequence * inputs->point->length + slot) * inputs->heads.kv_heads + head);
}

static size_t query_vectors(const AttentionInputs *inputs) {
    return (size_t)inputs->point->batch * inputs->rows * inputs->point->heads;
}

// A copy holds the queries, the output and then the pages.
static char *queries_of(const AttentionInputs *inputs, int copy) {
    return inputs->memory + copy * inputs->copy_bytes;
}

static char *output_of(const AttentionInputs *inputs, int copy) {
    return queries_of(inputs, copy) + inputs->query_bytes;
}

static Span span_of(const AttentionInputs *inputs, int sequence) {
    const AttentionPoint *point = inputs->point;
    bool decodes = point->pass == PASS_DECODE;
    // A query that lies past every entry sees them all.
    int position = decodes ? point->length - 1 : point->causal ? 0 : inputs->pages * PAGE_SLOTS;
    return (Span){{.length = point->length, .stride = point->length},
                  .first_row = sequence * inputs->rows,
                  .rows = inputs->rows,
                  .position = position,
                  .window = point->window ? point->window : NO_WINDOW,
                  .generated = decodes};
}

static void lay_out_spans(AttentionInputs *inputs) {
    size_t count = (size_t)inputs->copies * inputs->point->batch;
    Span *span = inputs->spans = g_new(Span, count);
    void **table = inputs->tables = g_new0(void *, count * 2 * inputs->pages);
    for (int copy = 0; copy < inputs->copies; copy++) {
        char *next_page = output_of(inputs, copy) + inputs->query_bytes;
        for (int sequence = 0; sequence < inputs->point->batch; sequence++, span++) {
            *span = span_of(inputs, sequence);
            for (Side side = KEYS; side <= VALUES; side++, table += inputs->pages)
                span->cache.sides[side].pages = table;
            for (int page = inputs->first_page; page < inputs->pages; page++)
                for (Side side = KEYS; side <= VALUES; next_page += inputs->page_bytes[side++])
                    span->cache.sides[side].pages[page] = next_page;
        }
    }
}

// The layout of pages is the back end's own, so entries go through `rotate`, at an angle of 0 and beside
// queries that are thrown away.
static void load_entries(const AttentionInputs *inputs) {
    Device *device = inputs->device;
    const Backend *ops = device->ops;
    Heads heads = inputs->heads;
    heads.group = 1;
    int length = inputs->point->length, first_slot = inputs->first_page * PAGE_SLOTS;
    size_t size = heads.size, width = heads.kv_heads * size;
    int step = MIN(length, (int)MAX(1, STAGED_FLOATS / (3 * width)));
    g_autofree float *staged = g_new(float, 3 * width * step);
    float *projected = ops->alloc(device, sizeof(float) * 3 * width * step);
    float *rotations = ops->alloc(device, sizeof(float) * size * step);
    void *discarded = ops->alloc(device, sizeof(float) * width * step);
    for (size_t i = 0; i < 3 * width * step; i++)
        staged[i] = i % size < size / 2 ? 1 : 0;
    ops->upload(device, rotations, staged, sizeof(float) * size * step);
    for (int sequence = 0; sequence < inputs->point->batch; sequence++) {
        for (int slot = first_slot; slot < length && !ops->finish(device); slot += step) {
            Span span = {inputs->spans[sequence].cache, .rows = MIN(step, length - slot), .position = slot};
            span.cache.length = slot + span.rows;
            for (int row = 0; row < span.rows; row++)
                for (Side side = KEYS; side <= VALUES; side++)
                    for (int head = 0; head < heads.kv_heads; head++)
                        memcpy(staged + (3 * row + 1 + side) * width + head * size,
                               entry_at(inputs, side, sequence, slot + row, head), size * sizeof(float));
            ops->upload(device, projected, staged, sizeof(float) * 3 * width * span.rows);
            ops->rotate(device, discarded, projected, rotations, &heads, &span, 1, true);
        }
    }
    ops->free(device, projected);
    ops->free(device, rotations);
    ops->free(device, discarded);
}

void repeat_first_copy(Device *device, char *memory, size_t bytes, int copies) {
    for (int64_t made = 1; made < copies; made *= 2)
        device->ops->copy(device, memory + made * bytes, memory, MIN(made, copies - made) * bytes);
}

AttentionInputs *attention_inputs_new(Device *device, const AttentionPoint *point, Dtype type, uint64_t seed,
                                      int copies) {
    AttentionInputs *inputs = g_new0(AttentionInputs, 1);
    inputs->device = device;
    inputs->point = point;
    inputs->heads = attention_heads(point, type);
    inputs->draws = draws_new(seed, device->operand, type);
    inputs->rows = query_rows(point);
    inputs->first_page = sight_of(point, 0).first / PAGE_SLOTS;
    inputs->pages = divide_up(point->length, PAGE_SLOTS);
    inputs->copies = copies;
    inputs->last_copy = copies - 1;
    inputs->query_bytes =
        align_up(query_vectors(inputs) * point->head_size * dtype_bytes(device->operand), 256);
    inputs->copy_bytes = 2 * inputs->query_bytes;
    for (Side side = KEYS; side <= VALUES; side++) {
        inputs->page_bytes[side] = aligned_page_bytes(device, &inputs->heads, side);
        inputs->copy_bytes += inputs->page_bytes[side] * point->batch * (inputs->pages - inputs->first_page);
    }
    inputs->memory = device->ops->alloc(device, copies * inputs->copy_bytes);
    if (!inputs->memory)
        return inputs;
    lay_out_spans(inputs);
    draws_upload(inputs->draws, QUERIES, device, queries_of(inputs, 0), query_vectors(inputs),
                 point->head_size);
    upload_nans(device, output_of(inputs, 0), inputs->query_bytes);
    load_entries(inputs);
    repeat_first_copy(device, inputs->memory, inputs->copy_bytes, copies);
    return inputs;
}

void attention_inputs_free(AttentionInputs *inputs) {
    inputs->device->ops->free(inputs->device, inputs->memory);
    g_free(inputs->draws);
    g_free(inputs->tables);
    g_free(inputs->spans);
    g_free(inputs);
}

void attention_inputs_attend_into(const AttentionInputs *inputs, void *out, float *log_sums) {
    int copy = inputs->last_copy, batch = inputs->point->batch;
    inputs->device->ops->attention(inputs->device, out, log_sums, queries_of(inputs, copy), &inputs->heads,
                                   inputs->spans + (size_t)copy * batch, batch);
}

void attention_inputs_attend(void *context) {
    AttentionInputs *inputs = context;
    inputs->last_copy = (inputs->last_copy + 1) % inputs->copies;
    attention_inputs_attend_into(inputs, output_of(inputs, inputs->last_copy), NULL);
}

// Softmax attention as it is defined; these scores are far too small to overflow. Returns the spread that
// random values give each output.
static double attend_exactly(double *out, const AttentionInputs *inputs, size_t vector) {
    int size = inputs->heads.size, head = (int)(vector % inputs->point->heads) / inputs->heads.group;
    size_t row = vector / inputs->point->heads;
    int sequence = (int)(row / inputs->rows);
    Sight sight = sight_of(inputs->point, (int)(row % inputs->rows));
    const float *query = draws_vector(inputs->draws, QUERIES, vector);
    double sum = 0, squares = 0;
    memset(out, 0, size * sizeof *out);
    for (int slot = sight.first; slot < sight.end; slot++) {
        const float *key = entry_at(inputs, KEYS, sequence, slot, head);
        const float *value = entry_at(inputs, VALUES, sequence, slot, head);
        double weight = exp(exact_dot(query, key, size) / sqrt(size));
        for (int i = 0; i < size; i++)
            out[i] += weight * value[i];
        sum += weight;
        squares += weight * weight;
    }
    for (int i = 0; i < size; i++)
        out[i] /= sum;
    return sqrt(squares) / sum;
}

AttentionError attention_inputs_error(const AttentionInputs *inputs) {
    AttentionError error = {0};
    for (size_t sample = 0; sample < SAMPLED_ROWS; sample++) {
        size_t vector = draws_sample(inputs->draws, sample, query_vectors(inputs), inputs->point->heads);
        double expected[MAX_HEAD_SIZE], spread = attend_exactly(expected, inputs, vector);
        attention_error_add(&error, inputs->device, output_of(inputs, inputs->last_copy), vector,
                            inputs->heads.size, expected, spread);
    }
    return error;
}
