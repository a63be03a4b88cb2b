#pragma once

#include "kernels/cuda/gpu.h"
#include "kernels/cuda/hopper.h"

// Pages lie anywhere, so this map covers all memory. Its coordinates are the byte of a row, the row of a
// page, and two digits of the distance from `origin` to row 0, which wraps around at 2^64.
void map_pages(Gpu *gpu, CUtensorMap *map, const void *origin, int row_bytes);

// Coordinates: the byte of a vector, the batch's row, the head of the group, the KV head.
void map_queries(Gpu *gpu, CUtensorMap *map, const void *queries, const Heads *heads, int rows);
