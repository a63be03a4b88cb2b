#include "tests/kernels/gradients.h"

#include "kernels/conformance/rig.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// The random streams. The first three also number the gradients.
enum { OF_QUERIES, OF_KEYS, OF_VALUES, UPSTREAM, SIGNS, GRADIENTS = UPSTREAM };

static const char *const NAMES[] = {"query", "key", "value"};

// By operand type, and relative to the root of the sum of the squares of a row's weights.
static const double TOLERANCES[] = {[DTYPE_F32] = 3e-5, [DTYPE_F16] = 5e-3, [DTYPE_BF16] = 4e-2};

static const struct Reference {
    int batch, length, kv_heads, group, size, causal, window;
    const double *signed_sums; // [gradient][sequence][token]
} REFERENCES[] = {
#include "tests/kernels/autograd.inc"
};

struct GradientCase {
    const struct Reference *reference;
    BackwardShape shape;
    double *inputs[UPSTREAM + 1], *out, *log_sums, *gradients[GRADIENTS];
    double *squares[GRADIENTS]; // of the weights that each vector has a part in
};

static int heads_in(const GradientCase *given, int stream) {
    return stream == OF_KEYS || stream == OF_VALUES ? given->shape.heads.kv_heads
                                                    : query_heads(&given->shape);
}

static size_t vectors_in(const GradientCase *given, int stream) {
    return (size_t)given->shape.batch * given->shape.length * heads_in(given, stream);
}

static size_t values_in(const GradientCase *given, int stream) {
    return vectors_in(given, stream) * given->shape.heads.size;
}

static uintptr_t place_arrays(GradientCase *given, uintptr_t cursor) {
    carve(&cursor, sizeof *given);
    for (int stream = 0; stream <= UPSTREAM; stream++)
        given->inputs[stream] = carve(&cursor, sizeof(double) * values_in(given, stream));
    for (int i = 0; i < GRADIENTS; i++) {
        given->gradients[i] = carve(&cursor, sizeof(double) * values_in(given, i));
        given->squares[i] = carve(&cursor, sizeof(double) * vectors_in(given, i));
    }
    given->out = carve(&cursor, sizeof(double) * values_in(given, OF_QUERIES));
    given->log_sums = carve(&cursor, sizeof(double) * vectors_in(given, OF_QUERIES));
    return cursor;
}

static double dot(const double *a, const double *b, size_t size) {
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_scaled(double *to, const double *from, double factor, size_t size) {
    for (size_t i = 0; i < size; i++)
        to[i] += factor * from[i];
}

// One query's output, and all that it adds to the gradients.
static void define_row(GradientCase *given, size_t vector) {
    const struct Reference *shape = given->reference;
    size_t size = shape->size, row = vector / query_heads(&given->shape);
    int token = (int)(row % shape->length), head = (int)(vector % query_heads(&given->shape)) / shape->group;
    int first = shape->window ? max_int(0, token + 1 - shape->window) : 0,
        end = shape->causal ? token + 1 : shape->length;
    size_t step = shape->kv_heads, start = (row - token + first) * step + head,
           stop = start + (end - first) * step;
    const double *query = given->inputs[OF_QUERIES] + vector * size,
                 *upstream = given->inputs[UPSTREAM] + vector * size, *keys = given->inputs[OF_KEYS],
                 *values = given->inputs[OF_VALUES];
    double *out = given->out + vector * size, scale = 1 / sqrt((double)size), sum = 0;
    for (size_t entry = start; entry < stop; entry += step) {
        double weight = exp(scale * dot(query, keys + entry * size, size));
        add_scaled(out, values + entry * size, weight, size);
        sum += weight;
    }
    for (size_t i = 0; i < size; i++)
        out[i] /= sum;
    given->log_sums[vector] = log(sum);
    double delta = dot(upstream, out, size);
    for (size_t entry = start; entry < stop; entry += step) {
        double weight = exp(scale * dot(query, keys + entry * size, size)) / sum;
        double slope = scale * weight * (dot(upstream, values + entry * size, size) - delta);
        add_scaled(given->gradients[OF_QUERIES] + vector * size, keys + entry * size, slope, size);
        add_scaled(given->gradients[OF_KEYS] + entry * size, query, slope, size);
        add_scaled(given->gradients[OF_VALUES] + entry * size, upstream, weight, size);
        for (int i = 0; i < GRADIENTS; i++)
            given->squares[i][i == OF_QUERIES ? vector : entry] += weight * weight;
    }
}

GradientCase *gradient_case_new(int index) {
    if (index >= (int)(sizeof REFERENCES / sizeof *REFERENCES))
        return NULL;
    const struct Reference *own = &REFERENCES[index];
    GradientCase outline = {own, .shape = {{own->kv_heads, own->group, own->size, .type = DTYPE_F32},
                                           own->batch,
                                           own->length,
                                           own->causal,
                                           own->window ? own->window : NO_WINDOW}};
    GradientCase *given = calloc(1, place_arrays(&outline, 0));
    if (!given)
        abort();
    *given = outline;
    place_arrays(given, (uintptr_t)given);
    for (int stream = 0; stream <= UPSTREAM; stream++)
        for (size_t i = 0; i < values_in(given, stream); i++)
            given->inputs[stream][i] = ((double)(random_bits(stream, i) >> 56) - 128) / 64;
    for (size_t vector = 0; vector < vectors_in(given, OF_QUERIES); vector++)
        define_row(given, vector);
    return given;
}

bool gradient_case_suits(const GradientCase *given, const Backend *backend) {
    return given->shape.heads.size % backend->head_size_unit == 0;
}

static void *upload_as(Rig *rig, const double *values, size_t count, Dtype type) {
    void *rounded = rig_host(rig, count * dtype_bytes(type));
    for (size_t i = 0; i < count; i++)
        dtype_set(rounded, type, i, (float)values[i]);
    return rig_upload(rig, rounded, count * dtype_bytes(type));
}

static bool matches(const GradientCase *given, int which, const void *found, Dtype type, Finding *finding) {
    size_t tokens = (size_t)given->shape.batch * given->shape.length,
           width = values_in(given, which) / tokens;
    for (size_t token = 0; token < tokens; token++) {
        double signed_sum = 0, squares = 0, expected = given->reference->signed_sums[which * tokens + token];
        for (size_t i = token * width; i < (token + 1) * width; i++) {
            double value = dtype_get(found, type, i),
                   own = given->squares[which][i / given->shape.heads.size];
            if (!(fabs(value - given->gradients[which][i]) <= TOLERANCES[type] * sqrt(own))) {
                snprintf(finding->text, sizeof finding->text,
                         "%s gradient %zu of token %zu is %g, and by definition %g", NAMES[which], i % width,
                         token, value, given->gradients[which][i]);
                return false;
            }
            signed_sum += random_bits(SIGNS, i) >> 63 ? -value : value;
            squares += own;
        }
        if (!(fabs(signed_sum - expected) <= TOLERANCES[type] * sqrt(squares))) {
            snprintf(finding->text, sizeof finding->text,
                     "the %s gradients of token %zu add up to %g, and PyTorch's to %g", NAMES[which], token,
                     signed_sum, expected);
            return false;
        }
    }
    return true;
}

static bool run_and_compare(const GradientCase *given, Rig *rig, const Backward *backward, Dtype type,
                            Finding *finding) {
    Device *device = rig->device;
    void *inputs[UPSTREAM + 1], *gradients[GRADIENTS], *found[GRADIENTS];
    size_t bytes[GRADIENTS];
    for (int i = 0; i <= UPSTREAM; i++)
        inputs[i] = upload_as(rig, given->inputs[i], values_in(given, i),
                              i == OF_KEYS || i == OF_VALUES ? type : device->operand);
    for (int i = 0; i < GRADIENTS; i++) {
        bytes[i] = values_in(given, i) * dtype_bytes(device->operand);
        gradients[i] = rig_output(rig, bytes[i]);
    }
    BackwardCall call = {given->shape,
                         inputs[OF_QUERIES],
                         {inputs[OF_KEYS], inputs[OF_VALUES]},
                         upload_as(rig, given->out, values_in(given, OF_QUERIES), device->operand),
                         upload_as(rig, given->log_sums, vectors_in(given, OF_QUERIES), DTYPE_F32),
                         inputs[UPSTREAM],
                         gradients[OF_QUERIES],
                         {gradients[OF_KEYS], gradients[OF_VALUES]},
                         rig_output(rig, backward->scratch_bytes(&given->shape))};
    call.shape.heads.type = type;
    backward->run(device, &call);
    for (int i = 0; i < GRADIENTS; i++)
        device->ops->download(device, found[i] = rig_host(rig, bytes[i]), gradients[i], bytes[i]);
    const char *failure = device->ops->finish(device);
    if (failure || !rig_guards_intact(rig)) {
        snprintf(finding->text, sizeof finding->text, "%s",
                 failure ? failure : "a guard band was overwritten");
        return false;
    }
    for (int i = 0; i < GRADIENTS; i++)
        if (!matches(given, i, found[i], device->operand, finding))
            return false;
    return true;
}

bool gradient_case_check(const GradientCase *given, const Backend *backend, const Backward *backward,
                         Dtype type, Finding *finding) {
    Device *device = backend->open(
        backend, (DeviceOptions){.threads = 2, .operand = backend->one_type ? type : DTYPE_F32});
    if (!device)
        abort();
    Finding cause;
    Rig rig = rig_open(device, backend, 0, false);
    bool passed = run_and_compare(given, &rig, backward, type, &cause);
    rig_close(&rig);
    backend->close(device);
    if (!passed)
        snprintf(finding->text, sizeof finding->text, "%s, %s, %d tokens of size %d: %.160s", backend->name,
                 dtype_name(type), given->shape.length, given->shape.heads.size, cause.text);
    return passed;
}

bool gradients_check_all(const Backend *backend, const Backward *backward, Dtype type, Finding *finding) {
    bool passed = true;
    GradientCase *given;
    for (int i = 0; passed && (given = gradient_case_new(i)); i++) {
        passed = !gradient_case_suits(given, backend) ||
                 gradient_case_check(given, backend, backward, type, finding);
        free(given);
    }
    return passed;
}
