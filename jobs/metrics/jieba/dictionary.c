#include "jobs/metrics/jieba/dictionary.h"

#include <xxhash.h>

// A slot holds where a word ends in the text, below some bits of its hash that spare most comparisons.
enum { SLOTS = 1 << 19, OFFSET_BITS = 23, OFFSET_MASK = (1 << OFFSET_BITS) - 1, FIRST_CHARACTERS = 1 << 16 };

struct Dictionary {
    const char *text; // lines of "word count tag"
    uint64_t total;
    uint64_t lengths[FIRST_CHARACTERS];
    uint32_t slots[SLOTS];
};

static uint32_t read_count(const char *word_end) {
    uint32_t count = 0;
    for (const char *digit = word_end + 1; *digit != ' '; digit++)
        count = 10 * count + (*digit - '0');
    return count;
}

static bool ends_at(const char *text, size_t end, TextSpan word) {
    size_t start = end - word.length;
    return end >= word.length && (!start || text[start - 1] == '\n') &&
           memcmp(text + start, word.data, word.length) == 0;
}

// The word's slot, or the empty one that it would take.
static size_t find_slot(const Dictionary *dictionary, TextSpan word, uint32_t *tag) {
    uint64_t hash = XXH3_64bits(word.data, word.length);
    *tag = (uint32_t)hash & ~OFFSET_MASK;
    for (size_t slot = hash % SLOTS;; slot = (slot + 1) % SLOTS) {
        uint32_t entry = dictionary->slots[slot];
        if (!entry ||
            ((entry & ~OFFSET_MASK) == *tag && ends_at(dictionary->text, entry & OFFSET_MASK, word)))
            return slot;
    }
}

Dictionary *dictionary_new(TextSpan text) {
    Dictionary *dictionary = g_new0(Dictionary, 1);
    dictionary->text = text.data;
    for (const char *line = text.data, *stop = text.data + text.length; line < stop;) {
        const char *end = memchr(line, ' ', stop - line);
        TextSpan word = {line, end - line};
        uint32_t tag = 0;
        size_t slot = find_slot(dictionary, word, &tag);
        dictionary->slots[slot] = tag | (uint32_t)(end - text.data);
        dictionary->lengths[g_utf8_get_char(line) % FIRST_CHARACTERS] |= (uint64_t)1 << word.length;
        dictionary->total += read_count(end);
        line = (const char *)memchr(end, '\n', stop - end) + 1;
    }
    return dictionary;
}

uint32_t dictionary_count(const Dictionary *dictionary, TextSpan word) {
    uint32_t tag = 0, entry = dictionary->slots[find_slot(dictionary, word, &tag)];
    return entry ? read_count(dictionary->text + (entry & OFFSET_MASK)) : 0;
}

uint64_t dictionary_total(const Dictionary *dictionary) {
    return dictionary->total;
}

uint64_t dictionary_lengths(const Dictionary *dictionary, gunichar first) {
    return dictionary->lengths[first % FIRST_CHARACTERS];
}
