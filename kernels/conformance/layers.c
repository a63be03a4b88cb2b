// Checks of the operators outside attention.
#include "kernels/conformance/rig.h"

#include <math.h>

static const double TOLERANCE = 2e-5;

void load_random(Rig *rig, const Matrix *matrix) {
    Dtype type = matrix->type;
    int outputs = matrix->outputs, inputs = matrix->inputs;
    size_t count = (size_t)outputs * inputs;
    char *rows = rig_host(rig, count * dtype_bytes(type));
    // Some weights are small enough to be subnormal in float16.
    for (size_t i = 0; i < count; i++)
        dtype_set(rows, type, i,
                  (float)rig_draw(rig, -1000, 1000) / sqrtf((float)inputs) / (i % 7 ? 500 : 5e6f));
    int cut = rig_draw(rig, 0, outputs - 1);
    if (cut)
        rig->ops->matrix_load(rig->device, matrix, 0, cut, rows, type);
    rig->ops->matrix_load(rig->device, matrix, cut, outputs - cut, rows + dtype_bytes(type) * cut * inputs,
                          type);
}

static void check_embed(Rig *rig, const Matrix *matrix, int rows) {
    int *tokens = rig_host(rig, rows * sizeof *tokens), first_token = 5;
    for (int row = 0; row < rows; row++)
        tokens[row] = rig_draw(rig, 0, matrix->outputs + 2 * first_token);
    float *out = rig_output(rig, sizeof(float) * rows * matrix->inputs);
    rig->ops->embed(rig->device, out, matrix, first_token, tokens, rows);
    rig_record(rig, "embed", out, (size_t)rows * matrix->inputs, 0);
}

// Piecewise, the calls take 1, 4, 9... rows.
static Batch next_piece(const Rig *rig, Batch whole, int first, int call) {
    int rows = rig->piecewise ? min_int(call * call, whole.rows - first) : whole.rows;
    return (Batch){rows, min_int(rows, max_int(0, whole.generated - first))};
}

void check_sliced(Rig *rig, const void *in, Batch batch, const Matrix *matrix, const int cuts[4]) {
    size_t outputs = matrix->outputs, size = batch.rows * outputs;
    float *parts = rig_output(rig, 3 * size * sizeof(float)),
          *piece = rig_output(rig, 3 * size * sizeof(float));
    for (size_t first = 0, rows, call = 1; first < (size_t)batch.rows; first += rows, call++) {
        Batch some = next_piece(rig, batch, (int)first, (int)call);
        rows = some.rows;
        rig->ops->sliced_linear(rig->device, piece, operand_at(rig->device, in, first * matrix->inputs), some,
                                matrix, cuts, 3);
        for (size_t part = 0; part < 3; part++)
            rig->ops->copy(rig->device, parts + part * size + first * outputs, piece + part * rows * outputs,
                           rows * outputs * sizeof(float));
    }
    rig_record(rig, "sliced_linear", parts, 3 * size, TOLERANCE);
}

const void *check_products(Rig *rig, Batch batch, const Matrix *matrix, const Matrix *gate) {
    // Only a back end that pads its batches is given spare rows, so that the others' guard bands stay close.
    size_t room = batch.rows + (rig->subject->one_type ? SPARE_ROWS : 0),
           size = (size_t)batch.rows * gate->outputs;
    const void *in = rig_operands(rig, room * gate->inputs, 2);
    float *plain = rig_output(rig, room * matrix->outputs * sizeof(float));
    void *gated = rig_output(rig, size * dtype_bytes(rig->device->operand));
    Gating gating = {rig->seed % 2 ? GELU : SILU,
                     rig->seed % 3 ? rig_input(rig, 2 * (size_t)gate->outputs, 1) : NULL};
    Batch piece;
    for (size_t first = 0, call = 1; first < (size_t)batch.rows; first += piece.rows, call++) {
        piece = next_piece(rig, batch, (int)first, (int)call);
        const void *rows = operand_at(rig->device, in, first * gate->inputs);
        rig->ops->linear(rig->device, plain + first * matrix->outputs, rows, piece, matrix);
        rig->ops->gated_linear(rig->device, operand_at(rig->device, gated, first * gate->outputs), rows,
                               piece, gate, gating);
    }
    rig_record(rig, "linear", plain, (size_t)batch.rows * matrix->outputs, TOLERANCE);
    rig_record_operands(rig, "gated_linear", gated, size, TOLERANCE, 1);
    return in;
}

void check_linear(Rig *rig) {
    // The first round, which is a worker's self-test, has enough rows of each role for a library to change
    // course.
    static const int row_ranges[][2] = {{60, 90}, {1, 7}, {8, 30}, {1, 7}, {91, 600}};
    const int *range = row_ranges[rig->seed % 5];
    Batch batch = {.rows = rig_draw(rig, range[0], range[1])};
    batch.generated = rig->seed % 2 ? rig_draw(rig, 0, batch.rows) : batch.rows / 4;
    // Libraries take other paths for aligned shapes.
    int unit = rig_draw(rig, 0, 1) ? 1 : 8;
    Matrix gate = {.type = rig_type(rig)};
    gate.outputs = round_up(rig_draw(rig, 1, batch.rows > 30 ? 70 : 200), unit);
    gate.inputs = round_up(batch.rows > 30 ? rig_draw(rig, 257, 290) : rig_draw(rig, 3, 700), unit);
    gate.data = rig_output(rig, 2 * rig->ops->matrix_bytes(&gate));
    Matrix up = matrix_after(rig->ops, &gate);
    load_random(rig, &gate);
    load_random(rig, &up);

    const void *in = check_products(rig, batch, &gate, &gate);
    int cuts[] = {0, rig_draw(rig, 1, up.inputs - 2), up.inputs - 1, up.inputs};
    if (rig->subject->sliced_linear)
        check_sliced(rig, in, batch, &up, cuts);
    check_embed(rig, &gate, batch.rows);
}

void check_normalize(Rig *rig) {
    int rows = rig_draw(rig, 1, 40), width = rig_draw(rig, 1, 300), count = rig_draw(rig, 1, 4);
    size_t size = (size_t)rows * width;
    float *residual = rig_input(rig, size, 3),
          *out = rig_output(rig, size * dtype_bytes(rig->device->operand));
    const float *parts = rig_input(rig, count * size, 1), *weight = rig_input(rig, width, 2);
    rig->ops->add_and_normalize(rig->device, out, residual, parts, count, weight, 1e-2f, rows, width);
    rig_record(rig, "residual", residual, size, 0);
    rig_record_operands(rig, "normalized", out, size, TOLERANCE, 1);
}

// The last column of each row must be left alone.
void check_in_place(Rig *rig) {
    int count = rig_draw(rig, 1, 90), size = rig_draw(rig, 1, 300), parts = rig_draw(rig, 1, 3);
    int length = size * rig_draw(rig, 1, 3);
    size_t values = (size_t)count * (length + 1);
    Scores rows = {rig_input(rig, parts * values, 40), count, length, length + 1};
    rig->ops->add_bias(rig->device, rows, rig_input(rig, length, 5));
    rig_record(rig, "add_bias", rows.data, values, 0);
    rig->ops->normalize(rig->device, rows, parts, rig_input(rig, size, 30), 10, size);
    rig_record(rig, "normalize", rows.data, values, TOLERANCE);

    rows.data = rig_input(rig, values, rig->seed % 2 ? 1e4f : 40);
    rig->ops->fill(rig->device, (Scores){rows.data, 1, 1, 1}, rig->seed % 3 ? INFINITY : -INFINITY);
    rig->ops->soft_cap(rig->device, rows, (float)rig_draw(rig, 1, 50));
    rig_record(rig, "soft_cap", rows.data, values, TOLERANCE);
}

static void check_sample(Rig *rig, const float *logits, int columns) {
    Choice *choice = rig_output(rig, sizeof *choice);
    Sampling sampling = {.temperature = (float)rig_draw(rig, 5, 80) / 10};
    sampling.top_p = rig_draw(rig, 0, 1) ? 1 : 0.8f;
    sampling.top_k = rig_draw(rig, 0, 1) * 7;
    sampling.draw = (float)rig_draw(rig, 0, 999) / 1000;
    rig->ops->sample(rig->device, choice, logits, 1, columns, &sampling);
    rig_record_ints(rig, "sampled token", &choice->token, 1);
    rig_record(rig, "sampled logit", &choice->logit, 1, 0);
}

static void check_scoring(Rig *rig, const int *cuts, int slices) {
    enum { ROWS = 3, PLACES = 40 };
    int count = ROWS * cuts[slices], places[PLACES];
    float *base = rig_input(rig, count, 8), *logits = rig_input(rig, count, 8);
    LogitSummary *summaries = rig_output(rig, sizeof *summaries * ROWS * slices);
    float *sums = rig_output(rig, sizeof *sums * ROWS * slices),
          *picked = rig_output(rig, sizeof *picked * PLACES);
    rig->ops->summarize_logits(rig->device, summaries, base, ROWS, cuts, slices);
    rig->ops->weigh_differences(rig->device, sums, base, summaries, logits, ROWS, cuts, slices);
    rig_record(rig, "weighed differences", sums, (size_t)ROWS * slices, TOLERANCE);
    for (int i = 0; i < PLACES; i++)
        places[i] = i % 7 ? rig_draw(rig, 0, count - 1) : -1;
    rig->ops->pick_logits(rig->device, picked, logits, places, PLACES);
    rig_record(rig, "picked logits", picked, PLACES, 0);
}

void check_logits(Rig *rig) {
    enum { ROWS = 4, SLICES = 3 };
    int columns = rig_draw(rig, 8, 3000), cuts[] = {0, 1, rig_draw(rig, 2, columns - 4), columns};
    float *logits = rig_input(rig, (size_t)ROWS * columns, 30);
    // Row 1 ends in a tie for the maximum; rows 2 and 3 end in logits that are not finite.
    const float ends[][2] = {{31, 31}, {0, NAN}, {-INFINITY, 0}};
    for (size_t row = 1; row < ROWS; row++)
        rig->ops->upload(rig->device, logits + (row + 1) * columns - 2, ends[row - 1], sizeof *ends);
    LogitSummary *summaries = rig_output(rig, sizeof *summaries * ROWS * SLICES);
    rig->ops->summarize_logits(rig->device, summaries, logits, ROWS, cuts, SLICES);
    for (int i = 0; i < ROWS * SLICES; i++) {
        rig_record(rig, "sum", &summaries[i].sum, 1, TOLERANCE);
        if (i >= ROWS * SLICES - 2)
            continue;
        rig_record(rig, "max", &summaries[i].max, 1, 0);
        rig_record_ints(rig, "best", &summaries[i].best, 1);
    }
    check_sample(rig, logits, columns);
    check_scoring(rig, cuts, SLICES);
}
