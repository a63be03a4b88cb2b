// How quantised weights lie in memory, on every back end. A weight is (code - zero) x scale, where each
// output has a zero and a scale for each group of inputs.
//
// Within a slice the inputs are sorted by group, and an input's rank in that order is its place. A part is
// cut into panels of CODE_PANEL outputs, each holding scales [groups][CODE_PANEL], bfloat16 zeros of that
// shape, and words [places / codes in a word][CODE_PANEL] whose low bits are the earliest place. The order
// follows.
#pragma once

#include "kernels/integers.h"
#include "kernels/matrix.h"

// Places are padded to whole octets, which fill whole words.
enum { CODE_PANEL = 64, OCTET = 8, LONGEST_RUN = 128 };

// A run is up to LONGEST_RUN consecutive places of one group and one slice.
typedef struct {
    int32_t input, group, run_end;
} Place;

typedef struct {
    Place *places;
    int32_t *place_of; // each input
} InputOrder;

typedef struct {
    void *scales;
    uint16_t *zeros;
    uint32_t *words;
} CodePanel;

ANYWHERE int padded_places(const Part *part) {
    return round_up(part->inputs, OCTET);
}

ANYWHERE size_t code_panel_bytes(const Part *part) {
    size_t levels = part->groups * (dtype_bytes(part->type) + sizeof(uint16_t));
    return CODE_PANEL * (levels + (size_t)padded_places(part) * part->bits / 8);
}

ANYWHERE size_t order_offset(const Part *part) {
    return divide_up(part->outputs, CODE_PANEL) * code_panel_bytes(part);
}

ANYWHERE size_t order_bytes(const Part *part) {
    return padded_places(part) * (sizeof(Place) + sizeof(int32_t));
}

ANYWHERE size_t quantised_bytes(const Part *part) {
    return order_offset(part) + order_bytes(part);
}

ANYWHERE CodePanel code_panel_at(const Part *part, void *start) {
    size_t levels = (size_t)part->groups * CODE_PANEL;
    uint16_t *zeros = (uint16_t *)((char *)start + levels * dtype_bytes(part->type));
    CodePanel panel = {start, zeros, (uint32_t *)(zeros + levels)};
    return panel;
}

ANYWHERE InputOrder order_at(const Part *part, void *start) {
    InputOrder order = {(Place *)start, (int32_t *)((Place *)start + padded_places(part))};
    return order;
}

ANYWHERE CodePanel code_panel(const Part *part, int panel) {
    return code_panel_at(part, (char *)part->data + panel * code_panel_bytes(part));
}

ANYWHERE InputOrder part_order(const Part *part) {
    return order_at(part, (char *)part->data + order_offset(part));
}

// Where a place's codes are: the first of a row of words, and how far up in each word.
ANYWHERE size_t code_word(int bits, int place) {
    return (size_t)place * bits / 32 * CODE_PANEL;
}

ANYWHERE int code_shift(int bits, int place) {
    return (int)((unsigned)place * bits % 32);
}

ANYWHERE float quantised_weight(const Part *part, int output, int input) {
    InputOrder order = part_order(part);
    CodePanel panel = code_panel(part, output / CODE_PANEL);
    int place = order.place_of[input], column = output % CODE_PANEL;
    size_t level = (size_t)order.places[place].group * CODE_PANEL + column;
    uint32_t word = panel.words[code_word(part->bits, place) + column];
    uint32_t code = word >> code_shift(part->bits, place) & ((1u << part->bits) - 1);
    return ((float)code - from_bf16(panel.zeros[level])) * dtype_get(panel.scales, part->type, level);
}
