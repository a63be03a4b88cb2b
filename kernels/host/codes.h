// Builds a quantised part in host memory, piece by piece, for uploading to any device.
#pragma once

#include "kernels/quantised.h"

// Fills order_bytes at `space`. `groups` has each input's, and slice s has the inputs from cuts[s] up to
// cuts[s + 1].
InputOrder sort_inputs(void *space, const Part *part, const int32_t *groups, const int *cuts, int slices);

// One panel's outputs, with the inputs in their own order.
typedef struct {
    uint8_t (*codes)[CODE_PANEL];                      // for each input
    float (*scales)[CODE_PANEL], (*zeros)[CODE_PANEL]; // for each group
} LoosePanel;

// Fills code_panel_bytes at `space`.
void pack_codes(void *space, const Part *part, InputOrder order, const LoosePanel *loose);
