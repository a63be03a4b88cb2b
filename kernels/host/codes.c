#include "kernels/host/codes.h"

#include <stdlib.h>

static int by_group(const void *first, const void *second) {
    const Place *a = first, *b = second;
    return a->group != b->group ? a->group - b->group : a->input - b->input;
}

static void mark_runs(Place *places, int first, int end) {
    while (first < end) {
        int run_end = first + 1;
        while (run_end < min_int(end, first + LONGEST_RUN) && places[run_end].group == places[first].group)
            run_end++;
        for (; first < run_end; first++)
            places[first].run_end = run_end;
    }
}

InputOrder sort_inputs(void *space, const Part *part, const int32_t *groups, const int *cuts, int slices) {
    InputOrder order = order_at(part, memset(space, 0, order_bytes(part)));
    for (int input = 0; input < part->inputs; input++)
        order.places[input] = (Place){input, groups[input], 0};
    for (int slice = 0; slice < slices; slice++) {
        qsort(order.places + cuts[slice], cuts[slice + 1] - cuts[slice], sizeof(Place), by_group);
        mark_runs(order.places, cuts[slice], cuts[slice + 1]);
    }
    for (int place = 0; place < part->inputs; place++)
        order.place_of[order.places[place].input] = place;
    for (int place = part->inputs; place < padded_places(part); place++)
        order.places[place] = order.places[place - 1];
    return order;
}

static void add_codes(uint32_t *restrict words, const uint8_t *restrict codes, int shift) {
    for (int column = 0; column < CODE_PANEL; column++)
        words[column] |= (uint32_t)codes[column] << shift;
}

void pack_codes(void *space, const Part *part, InputOrder order, const LoosePanel *loose) {
    CodePanel panel = code_panel_at(part, memset(space, 0, code_panel_bytes(part)));
    for (size_t group = 0; group < (size_t)part->groups; group++) {
        for (size_t column = 0; column < CODE_PANEL; column++) {
            dtype_set(panel.scales, part->type, group * CODE_PANEL + column, loose->scales[group][column]);
            panel.zeros[group * CODE_PANEL + column] = to_bf16(loose->zeros[group][column]);
        }
    }
    for (int place = 0; place < part->inputs; place++)
        add_codes(panel.words + code_word(part->bits, place), loose->codes[order.places[place].input],
                  code_shift(part->bits, place));
}
