// Each thread's memory of the short words that it has encoded. Most of any text is a few thousand of them.
#pragma once

#include "jobs/text/span.h"

#include <stdint.h>

enum { CACHED_BYTES = 26, CACHED_IDS = 8 };

typedef struct {
    uint32_t owner;
    uint8_t length, count;
    char text[CACHED_BYTES];
    int32_t ids[CACHED_IDS];
} CachedWord;

// A number that no other model has had, so that none finds another's words.
uint32_t word_cache_new_owner(void);

// The one place where this thread may hold the word; NULL if it is too long.
CachedWord *word_cache_place(TextSpan word);

bool word_cache_holds(const CachedWord *place, uint32_t owner, TextSpan word);
void word_cache_store(CachedWord *place, uint32_t owner, TextSpan word, const int32_t *ids, size_t count);
