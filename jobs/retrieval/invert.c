#include "jobs/retrieval/invert.h"

#include <xxhash.h>

G_STATIC_ASSERT(sizeof(gpointer) == sizeof(Term)); // hashes serve as the tables' keys

enum { STOP_WORD = 1, FIRST_TALLY = 2 };

// What is known of a term in this segment.
typedef struct {
    uint32_t count; // in the passage being read
    uint32_t passage_count, size;
    uint8_t most, spacing;
} Tally;

typedef struct {
    Term term;
    uint32_t tally;
} Name;

typedef struct {
    uint32_t tally;
    uint16_t passage;
    uint8_t count;
} Posting;

typedef struct {
    Stemmer *stemmer;
    GHashTable *words, *terms; // to a tally's index plus FIRST_TALLY. With `words`, each is stemmed once
    GArray *tallies, *names, *postings;
    GArray *present; // the tallies of the passage being read
    GString *word;
} Inverter;

static guint tally_of_term(Inverter *inverter, Term term) {
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(inverter->terms, GSIZE_TO_POINTER(term)));
    if (known)
        return known;
    Name name = {term, inverter->tallies->len};
    Tally tally = {.spacing = UINT8_MAX};
    g_array_append_val(inverter->names, name);
    g_array_append_val(inverter->tallies, tally);
    g_hash_table_insert(inverter->terms, GSIZE_TO_POINTER(term), GUINT_TO_POINTER(name.tally + FIRST_TALLY));
    return name.tally + FIRST_TALLY;
}

static guint tally_of_word(Inverter *inverter, TextSpan word) {
    gpointer key = GSIZE_TO_POINTER(XXH3_64bits(word.data, word.length));
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(inverter->words, key));
    if (!found) {
        Term term;
        found = word_term(inverter->stemmer, word, &term) ? tally_of_term(inverter, term) : STOP_WORD;
        g_hash_table_insert(inverter->words, key, GUINT_TO_POINTER(found));
    }
    return found;
}

static uint32_t count_terms(Inverter *inverter, TextSpan text) {
    uint32_t length = 0;
    g_array_set_size(inverter->present, 0);
    while (next_word(&text, inverter->word)) {
        guint found = tally_of_word(inverter, span_of_buffer(inverter->word));
        if (found == STOP_WORD)
            continue;
        uint32_t index = found - FIRST_TALLY;
        if (g_array_index(inverter->tallies, Tally, index).count++ == 0)
            g_array_append_val(inverter->present, index);
        length++;
    }
    return MAX(length, 1); // bm25s gives an empty passage one empty word
}

static void post_counts(Inverter *inverter, uint16_t passage, uint32_t length) {
    for (guint i = 0; i < inverter->present->len; i++) {
        Posting posting = {g_array_index(inverter->present, uint32_t, i), passage, COUNT_GOES_ON};
        Tally *tally = &g_array_index(inverter->tallies, Tally, posting.tally);
        tally->passage_count++;
        tally->most = MAX(tally->most, MIN(tally->count, UINT8_MAX));
        tally->spacing = MIN(tally->spacing, length / tally->count);
        while (posting.count == COUNT_GOES_ON) {
            posting.count = MIN(tally->count, COUNT_GOES_ON);
            g_array_append_val(inverter->postings, posting);
            tally->count -= posting.count;
            tally->size++;
        }
    }
}

static int compare_names(const void *a, const void *b) {
    Term first = ((const Name *)a)->term, second = ((const Name *)b)->term;
    return (first > second) - (first < second);
}

// Where a block's next posting goes.
typedef struct {
    uint16_t *passage;
    uint8_t *count;
} Slot;

static GByteArray *write_run(Inverter *inverter, uint16_t segment) {
    const Tally *tallies = (const Tally *)inverter->tallies->data;
    size_t bytes = 0;
    for (guint i = 0; i < inverter->tallies->len; i++)
        bytes += sizeof(RunEntry) + block_bytes(tallies[i].size);
    guint8 *run = g_malloc0(bytes + 1), *at = run;
    g_autofree Slot *slots = g_new0(Slot, inverter->tallies->len + 1);
    g_array_sort(inverter->names, compare_names);
    for (guint i = 0; i < inverter->names->len; i++) {
        Name name = g_array_index(inverter->names, Name, i);
        Tally tally = tallies[name.tally];
        *(RunEntry *)at = (RunEntry){name.term, tally.passage_count};
        Block *block = (Block *)(at + sizeof(RunEntry));
        *block = (Block){tally.size, segment, tally.most, tally.spacing};
        slots[name.tally] = (Slot){(uint16_t *)block_passages(block), (uint8_t *)block_counts(block)};
        at += sizeof(RunEntry) + block_bytes(tally.size);
    }
    for (guint i = 0; i < inverter->postings->len; i++) {
        Posting posting = g_array_index(inverter->postings, Posting, i);
        *slots[posting.tally].passage++ = posting.passage;
        *slots[posting.tally].count++ = posting.count;
    }
    return g_byte_array_new_take(run, bytes);
}

GByteArray *segment_invert(Segment *segment) {
    g_autoptr(Stemmer) stemmer = stemmer_new(segment->stems);
    g_autoptr(GHashTable) words = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) terms = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(Tally));
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(Name));
    g_autoptr(GArray) postings = g_array_new(FALSE, FALSE, sizeof(Posting));
    g_autoptr(GArray) present = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GString) word = g_string_new(NULL);
    Inverter inverter = {stemmer, words, terms, tallies, names, postings, present, word};
    const uint32_t *starts = (const uint32_t *)segment->starts->data;
    uint32_t *lengths = (uint32_t *)g_array_set_size(segment->lengths, segment->places->len)->data;
    for (guint i = 0; i < segment->lengths->len; i++) {
        TextSpan record = span_cut(span_of_buffer(segment->records), starts[i], starts[i + 1]);
        lengths[i] = count_terms(&inverter, span_from(record, strlen(record.data) + 1));
        post_counts(&inverter, (uint16_t)i, lengths[i]);
    }
    return write_run(&inverter, segment->number);
}
