#include "tests/emulator/layout_cases.h"

#include "tests/emulator/arithmetic.h"
#include "tests/emulator/layouts.h"

#include <math.h>

enum { THREADS = 128 };

static bool is(const LayoutCase *list, const char *kind) {
    return strcmp(list->kind, kind) == 0;
}

static uint32_t column_major(Place place) {
    return place.row + WGMMA_ROWS * place.column;
}

float narrowing_input(int index) {
    return float_from_bits(((uint32_t)(index / 3) << 16) + index % 3 - 1);
}

uint32_t emulated_value(const LayoutCase *list, int index) {
    if (is(list, "box"))
        return swizzled(list->where + index, UNSWIZZLED << list->size);
    if (is(list, "accumulator"))
        return column_major(accumulator_place(index % THREADS, index / THREADS));
    if (is(list, "left_operand"))
        return column_major(left_operand_place(index % THREADS, index / THREADS, list->element_bytes));
    if (is(list, "widened"))
        return float_bits(isnan(e4m3_table()[index]) ? NAN : e4m3_table()[index]);
    if (is(list, "narrowed"))
        return narrow_to_e4m3(narrowing_input(index));
    Descriptor matrix = decode_descriptor(list->where);
    return operand_address(&matrix, is(list, "mn_major"), list->element_bytes, index % list->size,
                           index / list->size);
}
