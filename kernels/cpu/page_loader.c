#include "kernels/cpu/page_loader.h"

#include "kernels/host/layout.h"

enum { MOST_GROUPS = MAX_HEAD_SIZE * PAGE_SLOTS / 16 };

static void widen_levels(float *out, const uint16_t *halves, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store(out + i, vec_load_f16(halves + i));
    for (; i < count; i++)
        out[i] = from_f16(halves[i]);
}

INLINE void unpack_as(bool down_columns, float *out, const PackedLayout *layout, PackedBlock block, int rows,
                      int columns) {
    float steps[MOST_GROUPS], minimums[MOST_GROUPS];
    widen_levels(steps, block.steps, layout->groups);
    widen_levels(minimums, block.minimums, layout->groups);
    const size_t width = layout->columns, across = layout->groups_across;
    const int bits = layout->bits, per_word = layout->codes_per_word,
              row_shift = __builtin_ctz(layout->group_rows),
              column_shift = __builtin_ctz(layout->group_columns);
    const size_t down = down_columns ? 0 : across; // a group that runs down a column holds whole words
    for (int first = 0; first < rows; first += per_word) {
        int count = min_int(per_word, rows - first);
        for (int column = 0; column < columns; column += LANES) {
            Bits packed;
            memcpy(&packed, block.words + first / per_word * width + column, sizeof packed);
            float *to = out + first * width + column;
            size_t group = (first >> row_shift) * across + (column >> column_shift);
            for (int row = 0; row < count; row++, packed >>= bits, to += width, group += down) {
                Vec codes = __builtin_convertvector((Ints)(packed & ((1u << bits) - 1)), Vec);
                const float *step = steps + group, *minimum = minimums + group;
                // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it supposes a page with no groups
                Vec scale = down_columns ? vec_load(step) : vec_splat(*step);
                vec_store(to, vec_fma(codes, scale, down_columns ? vec_load(minimum) : vec_splat(*minimum)));
            }
        }
    }
}

static void unpack(float *out, const PackedLayout *layout, PackedBlock block, int rows, int columns) {
    if (layout->group_columns == 1)
        unpack_as(true, out, layout, block, rows, columns);
    else
        unpack_as(false, out, layout, block, rows, columns);
}

Block load_page(float *space, const Heads *heads, Side side, const PageTable *table, int page, int head,
                int slots, int rows) {
    BlockShape shape = block_shape(heads, side);
    Block block = {space, DTYPE_F32, side == KEYS ? shape.rows : slots, shape.columns, shape.columns, NULL};
    int packed = min_int(table->packed - page * PAGE_SLOTS, slots);
    if (packed < slots) {
        Block plain = block;
        plain.data = plain_block(heads, side, table, page, head);
        plain.type = heads->type;
        if (packed <= 0)
            return worth_widening(plain.type, rows) ? widen(space, &plain) : plain;
        if (heads->type == DTYPE_F32)
            memcpy(space, plain.data, plain_block_bytes(heads, side));
        else
            widen(space, &plain);
    }
    PackedLayout layout = packed_layout(heads, side, &table->packing);
    unpack(space, &layout, packed_block(&layout, table, page, head), side == KEYS ? shape.rows : packed,
           side == KEYS ? packed : shape.columns);
    return block;
}

size_t find_page(const void **memory, const Heads *heads, Side side, const LayerCache *cache, int page,
                 int head) {
    const PageTable *table = &cache->sides[side];
    *memory = NULL;
    if (page * PAGE_SLOTS >= cache->length)
        return 0;
    if (page * PAGE_SLOTS < table->packed) {
        PackedLayout layout = packed_layout(heads, side, &table->packing);
        *memory = table->packed_pages[page] ? packed_block(&layout, table, page, head).words : NULL;
        return packed_block_bytes(&layout);
    }
    *memory = table->pages[page] ? plain_block(heads, side, table, page, head) : NULL;
    return plain_block_bytes(heads, side);
}
