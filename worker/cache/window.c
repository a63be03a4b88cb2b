#include "worker/cache/window.h"

#include "kernels/entries.h"

int window_of(const KvCache *cache, int layer) {
    return MIN(cache->window, store_window(cache->store, layer));
}

int window_sinks(const KvCache *cache, int layer) {
    return cache->window < store_window(cache->store, layer) ? cache->sinks : 0;
}

// For the query that has this slot. A compacted layer's kept entries, fewer than a window, may be in any
// order, so they leave together.
static int first_page_seen(const LayerCache *layer, int slot, int window) {
    int first = slot < window ? 0 : slot - window + 1;
    return layer->positions && first < window ? 0 : first / PAGE_SLOTS;
}

void window_drop_unseen(KvCache *cache, int position) {
    for (int layer = 0; layer < cache->store->layers; layer++) {
        const LayerCache *held = &cache->layers[layer];
        int slot = held->length - (cache->position - position);
        cache_drop_pages(cache, layer, divide_up(window_sinks(cache, layer), PAGE_SLOTS),
                         first_page_seen(held, slot, window_of(cache, layer)));
    }
}

Span window_crop(Span span) {
    return span_without_pages(span, first_page_seen(&span.cache, span.cache.length - span.rows, span.window));
}
