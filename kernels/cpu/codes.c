// A generated row spends three instructions on a vector of weights: a mask, a conversion and a multiply-add.
// The code stays where it is in its word, and the input makes up for that by a power of two. The zero and the
// scale come in once for a run, as scale x (sum of input x code - zero x sum of input).
#include "kernels/cpu/codes.h"

#include <math.h>
#include <stdatomic.h>

enum { MOST_VECTORS = 8, PREFETCH_BYTES = 8192 };

// Inputs are scaled up to meet the highest code, since scaling down could lose the bits of a tiny one.
enum { HIGHEST_SHIFT = 24 };

INLINE Bits load_words(const void *from) {
    Bits words;
    memcpy(&words, from, sizeof words);
    return words;
}

INLINE Vec to_floats(Bits codes) {
    return __builtin_convertvector((Ints)codes, Vec);
}

Block decode_block(float *space, const Part *part, int panel, int first, int depth) {
    CodePanel codes = code_panel(part, panel);
    InputOrder order = part_order(part);
    const int bits = part->bits;
    const Dtype type = part->type;
    for (size_t row = 0; row < (size_t)depth; row++) {
        int place = order.place_of[first + row], shift = code_shift(bits, place);
        const uint32_t *words = codes.words + code_word(bits, place);
        size_t level = (size_t)order.places[place].group * CODE_PANEL;
        for (size_t column = 0; column < CODE_PANEL; column += LANES) {
            Vec code = to_floats(load_words(words + column) >> shift & ((1u << bits) - 1));
            vec_store(space + row * CODE_PANEL + column,
                      (code - vec_load_as(codes.zeros, DTYPE_BF16, level + column)) *
                          vec_load_as(codes.scales, type, level + column));
        }
    }
    return (Block){space, DTYPE_F32, depth, CODE_PANEL, CODE_PANEL, NULL};
}

// The conversion would take a word's last code for a signed one, so that is read from one byte further on.
INLINE int skipped_bytes(int bits, int place) {
    return code_shift(bits, place) == 32 - bits;
}

INLINE int read_shift(int bits, int place) {
    return code_shift(bits, place) - 8 * skipped_bytes(bits, place);
}

INLINE size_t read_offset(int bits, int place) {
    return code_word(bits, place) * sizeof(uint32_t) + skipped_bytes(bits, place);
}

// The scaled inputs by place, and then each run's sum of inputs, at its first place.
void sort_row(float *sorted, const float *in, const Part *part) {
    const Place *places = part_order(part).places;
    float factors[OCTET];
    for (int place = 0; place < OCTET; place++)
        factors[place] = ldexpf(1, HIGHEST_SHIFT - read_shift(part->bits, place));
    for (int first = 0; first < part->inputs; first = places[first].run_end) {
        float sum = 0;
        for (unsigned place = first, end = places[first].run_end; place < end; place++) {
            float x = in[places[place].input];
            sorted[place] = x * factors[place % OCTET];
            sum += x;
        }
        sorted[part->inputs + first] = sum;
    }
}

typedef struct {
    CodePanel panel;
    const Place *places;
    Dtype scale_type;
    size_t inputs;
    int bits, first, end;
    // By place in an octet: its bits in a word, and the bytes from its words to the next place's.
    uint32_t masks[OCTET];
    size_t steps[OCTET];
} Walk;

// `rows` and `vectors` are constants at each call, so the sums stay in registers.
INLINE void multiply_run(int rows, int vectors, Rows out, Rows in, const Walk *walk, size_t first,
                         size_t column) {
    Vec sums[TILE_ROWS][MOST_VECTORS];
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int i = 0; i < vectors; i++)
            sums[row][i] = (Vec){0};
    }
    const char *line = (const char *)(walk->panel.words + column) + read_offset(walk->bits, (int)first);
    size_t place_bytes = (size_t)walk->bits * CODE_PANEL / 8;
    uintptr_t ahead = (uintptr_t)walk->panel.words + first * place_bytes + PREFETCH_BYTES;
    for (size_t place = first, end = walk->places[first].run_end; place < end; place++) {
        __builtin_prefetch((const char *)ahead);
        ahead += place_bytes;
        Vec codes[MOST_VECTORS];
        UNROLLED
        for (size_t row = 0; row < (size_t)rows; row++) {
            Vec factor = vec_splat(in.data[row * in.stride + place]);
            UNROLLED
            for (size_t i = 0; i < (size_t)vectors; i++) {
                if (!row) // no sooner, or one row's eight vectors would all need registers
                    codes[i] = to_floats(load_words(line + i * sizeof(Bits)) & walk->masks[place % OCTET]);
                sums[row][i] = vec_fma(factor, codes[i], sums[row][i]);
            }
        }
        line += walk->steps[place % OCTET];
    }
    // Or the compiler keeps the totals in registers from run to run, and spills the sums.
    atomic_signal_fence(memory_order_seq_cst);
    size_t level = (size_t)walk->places[first].group * CODE_PANEL + column;
    UNROLLED
    for (size_t i = 0; i < (size_t)vectors; i++) {
        Vec zero = vec_load_as(walk->panel.zeros, DTYPE_BF16, level + i * LANES);
        Vec scale = vec_load_as(walk->panel.scales, walk->scale_type, level + i * LANES);
        UNROLLED
        for (size_t row = 0; row < (size_t)rows; row++) {
            float *total = out.data + row * out.stride + column + i * LANES;
            Vec sum = vec_fma(zero, vec_splat(-in.data[row * in.stride + walk->inputs + first]),
                              sums[row][i] * (1.0f / (1 << HIGHEST_SHIFT)));
            vec_store(total, vec_fma(scale, sum, vec_load(total)));
        }
    }
}

INLINE void multiply_runs(int rows, Rows out, Rows in, const Walk *walk) {
    int vectors = MOST_VECTORS;
    while (rows * vectors > ACCUMULATORS || vectors * LANES > CODE_PANEL)
        vectors /= 2;
    for (size_t row = 0; row < (size_t)rows; row++)
        memset(out.data + row * out.stride, 0, CODE_PANEL * sizeof(float));
    for (int first = walk->first; first < walk->end; first = walk->places[first].run_end)
        for (int column = 0; column < CODE_PANEL; column += vectors * LANES)
            multiply_run(rows, vectors, out, in, walk, first, column);
}

// On its own, the commonest case gets the best of the registers.
static __attribute__((noinline)) void multiply_one_row(Rows out, Rows in, const Walk *walk) {
    multiply_runs(1, out, in, walk);
}

void multiply_codes(Rows out, const float *sorted, int rows, const Part *part, int panel, int first,
                    int end) {
    Walk walk = {code_panel(part, panel),
                 part_order(part).places,
                 part->type,
                 part->inputs,
                 part->bits,
                 first,
                 .end = end};
    for (int place = 0; place < OCTET; place++) {
        walk.steps[place] = read_offset(part->bits, place + 1) - read_offset(part->bits, place);
        walk.masks[place] = ((1u << part->bits) - 1) << read_shift(part->bits, place);
    }
    Rows in = {(float *)sorted, sorted_width(part)};
    for (; rows >= TILE_ROWS; rows -= TILE_ROWS) {
        multiply_runs(TILE_ROWS, out, in, &walk);
        out = rows_from(out, TILE_ROWS);
        in = rows_from(in, TILE_ROWS);
    }
    if (rows == 1)
        multiply_one_row(out, in, &walk);
    UNROLLED
    for (int left = 2; left < TILE_ROWS; left++)
        if (rows == left)
            multiply_runs(left, out, in, &walk);
}
