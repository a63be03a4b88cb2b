// The operators that the CPU back end vectorises, written as they are defined.
#include "kernels/host/host.h"
#include "kernels/host/layout.h"
#include "kernels/quantised.h"

#include <math.h>

static void add_and_normalize(Device *device, void *out, float *residual, const float *parts, int count,
                              const float *weight, float epsilon, int rows, int width) {
    for (size_t row = 0; row < (size_t)rows; row++) {
        double squares = 0;
        for (size_t i = row * width; i < (row + 1) * width; i++) {
            for (size_t part = 0; part < (size_t)count; part++)
                residual[i] += parts[part * rows * width + i];
            squares += (double)residual[i] * residual[i];
        }
        for (int i = 0; i < width; i++)
            dtype_set(out, device->operand, row * width + i,
                      (float)(weight[i] * (residual[row * width + i] / sqrt(squares / width + epsilon))));
    }
}

// The rows of `in` as floats, after room for two outputs' weights. NULL once the device has failed.
static float *widen_rows(Device *device, const void *in, int rows, size_t inputs) {
    float *space = host_shared_scratch(host_of(device), (2 + rows) * inputs * sizeof *space);
    for (size_t i = 0; space && i < rows * inputs; i++)
        space[2 * inputs + i] = dtype_get(in, device->operand, i);
    return space;
}

// `matrix` is in parts, and `output` counts through them.
static void read_weights(const Device *device, float *weights, const Matrix *matrix, int output) {
    const Part *part = matrix->parts;
    while (output >= part->outputs)
        output -= part++->outputs;
    for (int input = 0; input < matrix->inputs; input++)
        weights[input] = part->bits
                             ? dtype_round(device->operand, quantised_weight(part, output, input))
                             : dtype_get(part->data, part->type, matrix_index(part->inputs, output, input));
}

static double dot(const float *row, const float *weights, size_t first, size_t end) {
    double sum = 0;
    for (size_t input = first; input < end; input++)
        sum += (double)row[input] * weights[input];
    return sum;
}

static void sliced_linear(Device *device, float *parts, const void *in, Batch batch, const Matrix *matrix,
                          const int *cuts, int count) {
    Matrix whole = in_parts(matrix);
    size_t rows = batch.rows, inputs = matrix->inputs;
    float *weights = widen_rows(device, in, batch.rows, inputs);
    for (int output = 0; weights && output < matrix->outputs; output++) {
        read_weights(device, weights, &whole, output);
        for (int part = 0; part < count; part++)
            for (size_t row = 0; row < rows; row++)
                parts[(part * rows + row) * matrix->outputs + output] =
                    (float)dot(weights + (2 + row) * inputs, weights, cuts[part], cuts[part + 1]);
    }
}

static void linear(Device *device, float *out, const void *in, Batch batch, const Matrix *matrix) {
    sliced_linear(device, out, in, batch, matrix, (int[]){0, matrix->inputs}, 1);
}

static double activate(Activation activation, double x) {
    if (activation == SILU)
        return x / (1 + exp(-x));
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

static void gated_linear(Device *device, void *out, const void *in, Batch batch, const Matrix *gate,
                         Gating gating) {
    Matrix both = gate_in_parts(device->ops, gate);
    size_t inputs = gate->inputs;
    float *weights = widen_rows(device, in, batch.rows, inputs);
    for (int output = 0; weights && output < gate->outputs; output++) {
        read_weights(device, weights, &both, output);
        read_weights(device, weights + inputs, &both, gate->outputs + output);
        for (int row = 0; row < batch.rows; row++) {
            const float *values = weights + (2 + row) * inputs;
            double x = dot(values, weights, 0, inputs), y = dot(values, weights + inputs, 0, inputs);
            if (gating.bias) {
                x += gating.bias[output];
                y += gating.bias[gate->outputs + output];
            }
            dtype_set(out, device->operand, (size_t)row * gate->outputs + output,
                      (float)(activate(gating.activation, x) * y));
        }
    }
}

static void add_bias(Device *device, Scores rows, const float *bias) {
    (void)device;
    for (size_t row = 0; row < (size_t)rows.heads; row++)
        for (int i = 0; i < rows.length; i++)
            rows.data[row * rows.stride + i] += bias[i];
}

static void normalize(Device *device, Scores rows, int parts, const float *weight, float epsilon, int size) {
    (void)device;
    for (size_t row = 0; row < (size_t)rows.heads; row++) {
        for (int first = 0; first < rows.length; first += size) {
            float *vector = rows.data + row * rows.stride + first;
            double squares = 0;
            for (int i = 0; i < size; i++) {
                for (size_t part = 1; part < (size_t)parts; part++)
                    vector[i] += vector[part * rows.heads * rows.stride + i];
                squares += (double)vector[i] * vector[i];
            }
            for (int i = 0; i < size; i++)
                vector[i] = (float)(weight[i] * (vector[i] / sqrt(squares / size + epsilon)));
        }
    }
}

static void soft_cap(Device *device, Scores rows, float cap) {
    (void)device;
    for (size_t row = 0; row < (size_t)rows.heads; row++)
        for (size_t i = row * rows.stride; i < row * rows.stride + rows.length; i++)
            rows.data[i] = (float)reference_soft_cap(rows.data[i], cap);
}

static float rotated(const float *vector, const float *rotation, const Heads *heads, int channel) {
    int pairs = rotated_pairs(heads);
    if (channel >= 2 * pairs)
        return vector[channel];
    int pair = channel % pairs;
    float partner = channel < pairs ? -vector[channel + pairs] : vector[pair];
    return vector[channel] * rotation[pair] + partner * rotation[pairs + pair];
}

static void append_entry(const Heads *heads, const Span *span, int row, int head, const float *key,
                         const float *value, const float *rotation) {
    const LayerCache *cache = &span->cache;
    int slot = cache->length - span->rows + row;
    void *keys = plain_block(heads, KEYS, &cache->sides[KEYS], slot / PAGE_SLOTS, head);
    void *values = plain_block(heads, VALUES, &cache->sides[VALUES], slot / PAGE_SLOTS, head);
    for (int i = 0; i < heads->size; i++) {
        dtype_set(keys, heads->type, block_index(heads, KEYS, slot, i), rotated(key, rotation, heads, i));
        dtype_set(values, heads->type, block_index(heads, VALUES, slot, i), value[i]);
    }
    if (cache->positions)
        cache->positions[(size_t)head * cache->stride + slot] = span->position + row;
}

static void rotate(Device *device, void *queries, const float *projected, const float *rotations,
                   const Heads *heads, const Span *spans, int count, bool append) {
    size_t size = heads->size, kv_width = heads->kv_heads * size, query_width = heads->group * kv_width;
    for (const Span *span = spans; span < spans + count; span++) {
        for (int i = 0; i < span->rows; i++) {
            size_t row = span->first_row + i;
            const float *in = projected + row * (query_width + 2 * kv_width),
                        *rotation = rotations + row * 2 * rotated_pairs(heads);
            for (size_t at = 0; at < query_width; at++)
                dtype_set(queries, device->operand, row * query_width + at,
                          rotated(in + at / size * size, rotation, heads, at % size));
            for (int head = 0; append && head < heads->kv_heads; head++) {
                const float *key = in + query_width + head * size;
                append_entry(heads, span, i, head, key, key + kv_width, rotation);
            }
        }
    }
}

static void summarize_logits(Device *device, LogitSummary *out, const float *logits, int rows,
                             const int *cuts, int count) {
    (void)device;
    for (int part = 0; part < count; part++) {
        for (size_t row = 0; row < (size_t)rows; row++) {
            const float *in = logits + row * cuts[count];
            int best = cuts[part];
            for (int i = cuts[part]; i < cuts[part + 1]; i++)
                best = in[i] > in[best] ? i : best;
            double sum = 0;
            for (int i = cuts[part]; i < cuts[part + 1]; i++)
                sum += isfinite(in[i]) ? exp((double)in[i] - in[best]) : NAN;
            *out++ = (LogitSummary){in[best], (float)sum, best};
        }
    }
}

static void weigh_differences(Device *device, float *out, const float *base, const LogitSummary *summaries,
                              const float *logits, int rows, const int *cuts, int count) {
    (void)device;
    for (int task = 0; task < count * rows; task++) {
        size_t start = (size_t)(task % rows) * cuts[count];
        double sum = 0;
        for (size_t i = start + cuts[task / rows]; i < start + cuts[task / rows + 1]; i++)
            sum += exp((double)base[i] - summaries[task].max) * ((double)base[i] - logits[i]);
        out[task] = (float)sum;
    }
}

const Backend *reference_backend(void) {
    static const Backend backend = {
        .name = "reference",
        HOST_OPERATORS,
        .add_and_normalize = add_and_normalize,
        .linear = linear,
        .gated_linear = gated_linear,
        .sliced_linear = sliced_linear,
        .add_bias = add_bias,
        .normalize = normalize,
        .soft_cap = soft_cap,
        .rotate = rotate,
        .attention = reference_attention,
        .summarize_logits = summarize_logits,
        .weigh_differences = weigh_differences,
    };
    return &backend;
}
