#include "jobs/text/tokenizer/word_cache.h"

#include <string.h>

#include <xxhash.h>

enum { PLACES = 1 << 15 };

uint32_t word_cache_new_owner(void) {
    static int last;
    return g_atomic_int_add(&last, 1) + 1;
}

CachedWord *word_cache_place(TextSpan word) {
    static GPrivate own = G_PRIVATE_INIT(g_free);
    if (word.length > CACHED_BYTES)
        return NULL;
    CachedWord *places = g_private_get(&own);
    if (!places)
        g_private_set(&own, places = g_new0(CachedWord, PLACES));
    return &places[XXH3_64bits(word.data, word.length) % PLACES];
}

bool word_cache_holds(const CachedWord *place, uint32_t owner, TextSpan word) {
    return place && place->owner == owner && place->length == word.length &&
           memcmp(place->text, word.data, word.length) == 0;
}

void word_cache_store(CachedWord *place, uint32_t owner, TextSpan word, const int32_t *ids, size_t count) {
    if (!place || !count || count > CACHED_IDS)
        return;
    *place = (CachedWord){.owner = owner, .length = word.length, .count = count};
    memcpy(place->text, word.data, word.length);
    memcpy(place->ids, ids, count * sizeof *ids);
}
