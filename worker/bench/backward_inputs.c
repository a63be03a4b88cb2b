#include "worker/bench/backward_inputs.h"

#include "worker/bench/draws.h"

#include <math.h>

// A key takes as long to check as all the queries of a group.
enum { SAMPLED_QUERIES = 32, SAMPLED_KEYS = 8, STAGED_VECTORS = 1024 };

struct BackwardInputs {
    Device *device;
    const Backward *backward;
    BackwardShape shape;
    Draws *draws;
    size_t copy_bytes;
    int copies, last_copy;
    char *memory;
    void *scratch;
};

static BackwardShape shape_of(const AttentionPoint *point, Dtype type) {
    return (BackwardShape){attention_heads(point, type), point->batch, point->length, point->causal,
                           point->window ? point->window : NO_WINDOW};
}

static size_t vector_count(const BackwardShape *shape, int heads) {
    return (size_t)shape->batch * shape->length * heads;
}

// Lays a copy out at the cursor. The gradients that the kernel writes come last.
static BackwardCall place_call(const BackwardShape *shape, Dtype operand, uintptr_t *cursor) {
    size_t queries = vector_count(shape, query_heads(shape)), size = shape->heads.size,
           entry_values = vector_count(shape, shape->heads.kv_heads) * size;
    BackwardCall call = {.shape = *shape};
    call.queries = carve(cursor, queries * size * dtype_bytes(operand));
    for (Side side = KEYS; side <= VALUES; side++)
        call.entries[side] = carve(cursor, entry_values * dtype_bytes(shape->heads.type));
    call.out = carve(cursor, queries * size * dtype_bytes(operand));
    call.log_sums = carve(cursor, queries * sizeof(float));
    call.out_gradients = carve(cursor, queries * size * dtype_bytes(operand));
    call.query_gradients = carve(cursor, queries * size * dtype_bytes(operand));
    for (Side side = KEYS; side <= VALUES; side++)
        call.entry_gradients[side] = carve(cursor, entry_values * dtype_bytes(operand));
    return call;
}

static BackwardCall call_of(const BackwardInputs *inputs, int copy) {
    uintptr_t cursor = (uintptr_t)inputs->memory + copy * inputs->copy_bytes;
    BackwardCall call = place_call(&inputs->shape, inputs->device->operand, &cursor);
    call.scratch = inputs->scratch;
    return call;
}

double backward_inputs_bytes(const Device *device, const AttentionPoint *point, Dtype type) {
    BackwardShape shape = shape_of(point, type);
    uintptr_t bytes = 0;
    place_call(&shape, device->operand, &bytes);
    return (double)bytes;
}

double backward_inputs_shared_bytes(const Device *device, const Backward *backward,
                                    const AttentionPoint *point, Dtype type) {
    BackwardShape shape = shape_of(point, type);
    // A GPU's forward kernel keeps a float for each query, and a host's check keeps two.
    return 2.0 * sizeof(float) * (double)vector_count(&shape, point->heads) +
           fmax(backward ? (double)backward->scratch_bytes(&shape) : 0,
                attention_inputs_bytes(device, point, type) + attention_inputs_table_bytes(point));
}

static void load_first_copy(const BackwardInputs *inputs, const AttentionPoint *point, uint64_t seed) {
    Device *device = inputs->device;
    BackwardCall call = call_of(inputs, 0);
    size_t size = point->head_size, queries = vector_count(&call.shape, point->heads);
    draws_upload(inputs->draws, QUERIES, device, (void *)call.queries, queries, size);
    draws_upload(inputs->draws, OUT_GRADIENTS, device, (void *)call.out_gradients, queries, size);
    for (Side side = KEYS; side <= VALUES; side++)
        draws_upload(inputs->draws, side, device, (void *)call.entries[side],
                     vector_count(&call.shape, point->kv_heads), size);
    upload_nans(device, call.query_gradients,
                inputs->memory + inputs->copy_bytes - (char *)call.query_gradients);
    // The same seed gives the same vectors.
    g_autoptr(AttentionInputs) forward = attention_inputs_new(device, point, call.shape.heads.type, seed, 1);
    if (!device->ops->finish(device))
        attention_inputs_attend_into(forward, (void *)call.out, (float *)call.log_sums);
}

BackwardInputs *backward_inputs_new(Device *device, const Backward *backward, const AttentionPoint *point,
                                    Dtype type, uint64_t seed, int copies) {
    BackwardInputs *inputs = g_new(BackwardInputs, 1);
    *inputs = (BackwardInputs){device,
                               backward,
                               shape_of(point, type),
                               draws_new(seed, device->operand, type),
                               (size_t)backward_inputs_bytes(device, point, type),
                               .copies = copies};
    inputs->memory = device->ops->alloc(device, copies * inputs->copy_bytes);
    if (!inputs->memory)
        return inputs;
    load_first_copy(inputs, point, seed);
    repeat_first_copy(device, inputs->memory, inputs->copy_bytes, copies);
    inputs->scratch = device->ops->alloc(device, backward->scratch_bytes(&inputs->shape));
    return inputs;
}

void backward_inputs_free(BackwardInputs *inputs) {
    inputs->device->ops->free(inputs->device, inputs->memory);
    inputs->device->ops->free(inputs->device, inputs->scratch);
    g_free(inputs->draws);
    g_free(inputs);
}

void backward_inputs_differentiate(void *context) {
    BackwardInputs *inputs = context;
    inputs->last_copy = (inputs->last_copy + 1) % inputs->copies;
    BackwardCall call = call_of(inputs, inputs->last_copy);
    inputs->backward->run(inputs->device, &call);
}

// A key's gradients depend on the softmax of every query, which would take too long to work out again. So,
// like the kernel, the check goes by what the forward pass left.
typedef struct {
    const BackwardInputs *inputs;
    BackwardCall call;
    float *log_sums, *deltas; // a delta is a query's output times its gradient
    AttentionError error;
} Check;

static void read_forward_pass(const Check *check) {
    Device *device = check->inputs->device;
    size_t size = check->call.shape.heads.size,
           count = vector_count(&check->call.shape, query_heads(&check->call.shape));
    g_autofree float *staged = g_new0(float, STAGED_VECTORS *size);
    device->ops->download(device, check->log_sums, check->call.log_sums, count * sizeof(float));
    for (size_t vector = 0; vector < count; vector++) {
        if (vector % STAGED_VECTORS == 0)
            device->ops->download(device, staged, operand_at(device, check->call.out, vector * size),
                                  MIN(STAGED_VECTORS, count - vector) * size * dtype_bytes(device->operand));
        const float *gradient = draws_vector(check->inputs->draws, OUT_GRADIENTS, vector);
        double delta = 0;
        for (size_t i = 0; i < size; i++)
            delta +=
                (double)gradient[i] * dtype_get(staged, device->operand, vector % STAGED_VECTORS * size + i);
        check->deltas[vector] = (float)delta;
    }
}

// Of some pairs of a query and a key, by the pool of what is differentiated.
typedef struct {
    double gradients[QUERIES + 1][MAX_HEAD_SIZE];
    double weights, squares;
} Sums;

static void add_pair(const Check *check, Sums *sums, size_t query_vector, size_t entry_vector) {
    const Draws *draws = check->inputs->draws;
    const float *query = draws_vector(draws, QUERIES, query_vector),
                *key = draws_vector(draws, KEYS, entry_vector),
                *gradient = draws_vector(draws, OUT_GRADIENTS, query_vector);
    int size = check->call.shape.heads.size;
    double weight = exp(exact_dot(query, key, size) / sqrt(size) - check->log_sums[query_vector]);
    double slope =
        weight / sqrt(size) *
        (exact_dot(gradient, draws_vector(draws, VALUES, entry_vector), size) - check->deltas[query_vector]);
    for (int i = 0; i < size; i++) {
        sums->gradients[QUERIES][i] += slope * key[i];
        sums->gradients[KEYS][i] += slope * query[i];
        sums->gradients[VALUES][i] += weight * gradient[i];
    }
    sums->weights += weight;
    sums->squares += weight * weight;
}

static void check_query(Check *check, size_t vector) {
    const BackwardShape *shape = &check->call.shape;
    size_t row = vector / query_heads(shape), head = vector % query_heads(shape) / shape->heads.group;
    int token = (int)(row % shape->length), end = shape->causal ? token + 1 : shape->length;
    Sums sums = {0};
    for (int key = MAX(0, end - shape->window); key < end; key++)
        add_pair(check, &sums, vector, (row - token + key) * shape->heads.kv_heads + head);
    attention_error_add(&check->error, check->inputs->device, check->call.query_gradients, vector,
                        shape->heads.size, sums.gradients[QUERIES], sqrt(sums.squares));
    // Or the forward pass was wrong, and this check with it.
    check->error.relative = worse_error(check->error.relative, fabs(sums.weights - 1));
}

static void check_key(Check *check, size_t vector) {
    const BackwardShape *shape = &check->call.shape;
    size_t row = vector / shape->heads.kv_heads,
           first_head = vector % shape->heads.kv_heads * shape->heads.group;
    int token = (int)(row % shape->length);
    Sums sums = {0};
    for (int query = shape->causal ? token : 0; query < shape->length && query - token < shape->window;
         query++)
        for (int member = 0; member < shape->heads.group; member++)
            add_pair(check, &sums, (row - token + query) * query_heads(shape) + first_head + member, vector);
    for (Side side = KEYS; side <= VALUES; side++)
        attention_error_add(&check->error, check->inputs->device, check->call.entry_gradients[side], vector,
                            shape->heads.size, sums.gradients[side], sqrt(sums.squares));
}

AttentionError backward_inputs_error(const BackwardInputs *inputs) {
    int heads = query_heads(&inputs->shape), kv_heads = inputs->shape.heads.kv_heads;
    size_t queries = vector_count(&inputs->shape, heads);
    g_autofree float *log_sums = g_new0(float, queries), *deltas = g_new0(float, queries);
    Check check = {inputs, call_of(inputs, inputs->last_copy), log_sums, .deltas = deltas};
    read_forward_pass(&check);
    for (size_t sample = 0; sample < SAMPLED_QUERIES; sample++)
        check_query(&check, draws_sample(inputs->draws, sample, queries, heads));
    for (size_t sample = 0; sample < SAMPLED_KEYS; sample++)
        check_key(&check,
                  draws_sample(inputs->draws, sample, vector_count(&inputs->shape, kv_heads), kv_heads));
    return check.error;
}
