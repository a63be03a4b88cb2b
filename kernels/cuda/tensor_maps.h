#pragma once

#include "kernels/cuda/gpu.h"

#include <cuda.h>

// Pages lie anywhere, so this map covers all memory. Its coordinates are: the byte of a row; the row, below
// PAGE_SLOTS; and the address of row 0, as its low word over PLACE_BYTES and its high word.
void map_pages(Gpu *gpu, CUtensorMap *map, int row_bytes);

// Coordinates: the byte of a vector, the batch's row, the head of the group, the KV head.
void map_queries(Gpu *gpu, CUtensorMap *map, const void *queries, const Heads *heads, int rows);
