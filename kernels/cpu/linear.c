// The linear layers. A piece is one panel of outputs, for one band of rows and one slice of the inputs. A
// task is a stretch of pieces, so that the weights of each are fetched during the one before.
#include "kernels/cpu/codes.h"
#include "kernels/cpu/curves.h"
#include "kernels/cpu/operators.h"
#include "kernels/host/layout.h"

// A band's inputs and a widened block should stay in L2.
enum { BAND_ROWS = 264, BLOCK_DEPTH = 256 };

// Up to this many rows, memory is slower than the multipliers.
enum { STREAMING_ROWS = 4 };

// Up to this many rows, the order in which weights are read matters more than that of inputs and outputs.
enum { FEW_ROWS = 64 };

_Static_assert((int)PANEL == (int)CODE_PANEL, "plain and quantised parts share their tasks");

typedef struct {
    const Host *host;
    float *out;
    const float *in;
    Matrix matrix;            // in parts
    float *sorted[MAX_PARTS]; // the generated rows, for each quantised part
    const int *cuts;
    Batch batch;
    bool gated;
    Gating gating;
    int slices, band_rows, bands, panels;
} Product;

// Its panel is counted within a part.
typedef struct {
    int slice, first_row, rows, first, end, part, panel, output;
} Piece;

// Few rows go through the weights in the order of memory. Many finish a slice first, whose inputs then stay
// in the cache.
static Piece piece_at(const Product *product, int number) {
    int turn = number / product->panels;
    Piece piece = {.slice = turn / product->bands,
                   .first_row = turn % product->bands * product->band_rows,
                   .panel = number % product->panels};
    if (product->batch.rows <= FEW_ROWS)
        piece = (Piece){.slice = number % product->slices, .panel = number / product->slices};
    piece.rows = min_int(product->band_rows, product->batch.rows - piece.first_row);
    piece.first = product->cuts[piece.slice];
    piece.end = product->cuts[piece.slice + 1];
    for (const Part *part = product->matrix.parts; piece.panel * PANEL >= part->outputs;
         part++, piece.part++) {
        piece.panel -= divide_up(part->outputs, PANEL);
        piece.output += part->outputs;
    }
    piece.output += piece.panel * PANEL;
    return piece;
}

static const void *weights_at(const Product *product, const Piece *piece, int input) {
    const Part *part = &product->matrix.parts[piece->part];
    if (part->bits)
        return code_panel(part, piece->panel).words + code_word(part->bits, input);
    return (const char *)part->data +
           matrix_index(part->inputs, piece->panel * PANEL, input) * dtype_bytes(part->type);
}

// Sums wait between blocks in `space`: rows of a wide `out` would all fall in the same few cache sets.
static void multiply_piece(Rows out, const Product *product, Piece piece, const Piece *next, float *space) {
    const Part *part = &product->matrix.parts[piece.part];
    int generated = part->bits ? min_int(piece.rows, product->batch.generated - piece.first_row) : 0;
    if (generated > 0) {
        multiply_codes(out, product->sorted[piece.part] + piece.first_row * sorted_width(part), generated,
                       part, piece.panel, piece.first, piece.end);
        out = rows_from(out, generated);
        piece.first_row += generated;
        piece.rows -= generated;
    }
    Rows sums = {space + (size_t)BLOCK_DEPTH * PANEL, PANEL};
    float *in = (float *)product->in + (size_t)piece.first_row * part->inputs;
    bool streaming = !part->bits && piece.rows <= STREAMING_ROWS;
    int input_bytes = PANEL * (part->bits ? part->bits : 8 * (int)dtype_bytes(part->type)) / 8;
    int length = piece.end - piece.first, most = streaming ? MEMORY_PAGE / input_bytes : BLOCK_DEPTH;
    int step = divide_up(length, max_int(1, divide_up(length, most)));
    for (int input = piece.first; piece.rows && input < piece.end; input += step) {
        int depth = min_int(step, piece.end - input);
        bool last = input + depth == piece.end;
        Block block = {weights_at(product, &piece, input), part->type, depth, PANEL, PANEL, NULL};
        if (part->bits)
            block = decode_block(space, part, piece.panel, input, depth);
        else if (worth_widening(block.type, piece.rows))
            block = widen(space, &block);
        block.next = !last  ? weights_at(product, &piece, input + step)
                     : next ? weights_at(product, next, next->first)
                            : NULL;
        multiply_onto(last ? out : sums, input > piece.first ? sums : (Rows){0},
                      (Rows){in + input, part->inputs}, piece.rows, &block,
                      streaming ? PRIMED_BYTES : (size_t)step * input_bytes);
    }
}

INLINE Vec apply_gate(Gating gating, Vec gate, Vec up, int output, int outputs) {
    if (gating.bias) {
        gate += vec_load_some(gating.bias + output, outputs - output, 0);
        up += vec_load_some(gating.bias + outputs + output, outputs - output, 0);
    }
    return vec_activate(gating.activation, gate) * up;
}

// A gate's sums wait in the output for those of `up`.
static void run_piece(const Product *product, Piece piece, const Piece *next, float *space) {
    const Matrix *matrix = &product->matrix;
    int columns = min_int(PANEL, matrix->parts[piece.part].outputs - piece.panel * PANEL);
    Rows out = rows_from((Rows){product->out + piece.output, matrix->outputs},
                         (size_t)piece.slice * product->batch.rows + piece.first_row);
    bool up = product->gated && piece.part;
    if (!up && columns == PANEL) {
        multiply_piece(out, product, piece, next, space);
        return;
    }
    Rows sums = {space + ((size_t)BLOCK_DEPTH + piece.rows) * PANEL, PANEL};
    multiply_piece(sums, product, piece, next, space);
    for (size_t row = 0; row < (size_t)piece.rows; row++) {
        for (int column = 0; column < columns; column += LANES) {
            float *to = rows_from(out, row).data + column;
            Vec value = vec_load(rows_from(sums, row).data + column);
            if (up)
                value = apply_gate(product->gating, vec_load_some(to, columns - column, 0), value,
                                   piece.output + column, matrix->outputs);
            vec_store_some(to, columns - column, value);
        }
    }
}

static int piece_count(const Product *product) {
    return product->slices * product->bands * product->panels;
}

// Each stretch takes a share of what is left, so that the last are short and the threads end together.
static int stretch_end(const Product *product, int first) {
    int shares = product->host->thread_count * (product->batch.rows <= FEW_ROWS ? 1 : 2);
    return first + divide_up(piece_count(product) - first, shares);
}

// A jump in the weights costs a microsecond, so few rows take all the gates before all of `up`.
static Piece piece_in_stretch(const Product *product, int first, int count, int index) {
    bool alternating = product->gated && product->batch.rows > FEW_ROWS;
    Piece piece = piece_at(product, first + (alternating ? index / 2 : index % count));
    piece.part += alternating ? index % 2 : index / count;
    return piece;
}

static void run_stretch(const void *context, int task, int thread) {
    const Product *product = context;
    int first = 0;
    while (task--)
        first = stretch_end(product, first);
    int count = stretch_end(product, first) - first, total = product->gated ? 2 * count : count;
    Piece piece = piece_at(product, first);
    for (int index = 1; index <= total; index++) {
        Piece next = index < total ? piece_in_stretch(product, first, count, index) : piece;
        run_piece(product, piece, index < total ? &next : NULL, host_own_scratch(product->host, thread));
        piece = next;
    }
}

static void sort_generated_row(const void *context, int row, int thread) {
    (void)thread;
    const Product *product = context;
    for (int i = 0; i < product->matrix.part_count; i++) {
        const Part *part = &product->matrix.parts[i];
        if (part->bits && !part->same_order)
            sort_row(product->sorted[i] + row * sorted_width(part), product->in + (size_t)row * part->inputs,
                     part);
    }
}

static void sort_generated_rows(Host *host, Product *product) {
    const Part *parts = product->matrix.parts;
    size_t floats = product->batch.generated * sorted_width(parts);
    float *space = host_shared_scratch(host, product->matrix.part_count * floats * sizeof(float));
    for (int i = 0; space && i < product->matrix.part_count; i++)
        product->sorted[i] = i && parts[i].same_order ? product->sorted[i - 1] : space + i * floats;
    host_run(host, product->batch.generated, sort_generated_row, product, 0);
}

static void run_product(Device *device, Product product, int slices) {
    Host *host = host_of(device);
    const Matrix *matrix = &product.matrix;
    int rows = product.batch.rows;
    bool quantised = false;
    for (int i = 0; i < matrix->part_count; i++) {
        product.panels += product.gated && i ? 0 : divide_up(matrix->parts[i].outputs, PANEL);
        quantised |= matrix->parts[i].bits;
    }
    if (quantised && product.batch.generated)
        sort_generated_rows(host, &product);
    product.host = host;
    product.band_rows = round_up(divide_up(rows, divide_up(rows, BAND_ROWS)), TILE_ROWS);
    product.bands = divide_up(rows, product.band_rows);
    product.slices = slices;
    int stretches = 0;
    for (int first = 0; first < piece_count(&product); first = stretch_end(&product, first))
        stretches++;
    size_t scratch = ((size_t)BLOCK_DEPTH + 2 * (size_t)product.band_rows) * PANEL * sizeof(float);
    host_run(host, stretches, run_stretch, &product, scratch);
}

void cpu_linear(Device *device, float *out, const void *in, Batch batch, const Matrix *matrix) {
    cpu_sliced_linear(device, out, in, batch, matrix, (int[]){0, matrix->inputs}, 1);
}

void cpu_gated_linear(Device *device, void *out, const void *in, Batch batch, const Matrix *gate,
                      Gating gating) {
    Product product = {.out = out,
                       .in = in,
                       .matrix = gate_in_parts(device->ops, gate),
                       .cuts = (int[]){0, gate->inputs},
                       .batch = batch,
                       .gated = true,
                       .gating = gating};
    run_product(device, product, 1);
}

void cpu_sliced_linear(Device *device, float *parts, const void *in, Batch batch, const Matrix *matrix,
                       const int *cuts, int count) {
    run_product(device,
                (Product){.out = parts, .in = in, .matrix = in_parts(matrix), .cuts = cuts, .batch = batch},
                count);
}
