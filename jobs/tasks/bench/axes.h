// Keys that each take a list, and the grid of every combination of their values.
#pragma once

#include "jobs/settings/fields.h"

enum { MAX_GRID_CELLS = 10000 };

// Its values are whole numbers if it has a `max`, words if it has `choices` or a `pattern`, and otherwise
// true or false.
typedef struct {
    const char *key; // NULL ends a list of axes
    int64_t min, max;
    const char *const *choices;
    const char *pattern, *example;
} Axis;

// An array of cells, each an object with every axis's key; the last axis varies fastest. `defaults` is a JSON
// object of lists. An axis that is neither given nor there is null in every cell.
Json *axes_read_grid(Fields *fields, const Axis *axes, const char *defaults);

// Takes the value, and sets it only where the cell has none.
void cell_fill(Json *cell, const char *key, Json *value);
int cell_int(const Json *cell, const char *key);
