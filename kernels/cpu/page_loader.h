// Attention reads every page through this loader, whatever form the page is in.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/multiply.h"

#define load_page PER_VARIANT(load_page)

// One head's keys or values in a page of which `slots` are in use, as a block for `rows` query rows. It is
// read where it lies, or decoded into `space`, which holds PAGE_SLOTS padded heads of floats.
Block load_page(float *space, const Heads *heads, Side side, const PageTable *table, int page, int head,
                int slots, int rows);

#define find_page PER_VARIANT(find_page)

// For prefetching: where load_page would read, or NULL past the cache's end. Returns how many bytes.
size_t find_page(const void **memory, const Heads *heads, Side side, const LayerCache *cache, int page,
                 int head);
