#include "jobs/text/tokenizer/vocabulary.h"

#include <xxhash.h>

typedef struct {
    TextSpan text; // first, so that a TextSpan can stand in as a key
    int32_t id;
    char bytes[];
} Entry;

struct Vocabulary {
    GPtrArray *by_id; // owns the entries
    GHashTable *by_text;
};

static guint hash_text(const void *key) {
    const TextSpan *text = key;
    return (guint)XXH3_64bits(text->data, text->length);
}

static gboolean same_text(const void *a, const void *b) {
    return span_equal(*(const TextSpan *)a, *(const TextSpan *)b);
}

Vocabulary *vocabulary_new(void) {
    Vocabulary *vocabulary = g_new(Vocabulary, 1);
    vocabulary->by_id = g_ptr_array_new_with_free_func(g_free);
    vocabulary->by_text = g_hash_table_new(hash_text, same_text);
    return vocabulary;
}

void vocabulary_free(Vocabulary *vocabulary) {
    if (!vocabulary)
        return;
    g_hash_table_unref(vocabulary->by_text);
    g_ptr_array_unref(vocabulary->by_id);
    g_free(vocabulary);
}

void vocabulary_add(Vocabulary *vocabulary, TextSpan text, int32_t id) {
    Entry *entry = g_malloc(sizeof(Entry) + text.length);
    entry->text = (TextSpan){memcpy(entry->bytes, text.data, text.length), text.length};
    entry->id = id;
    if (id >= vocabulary_id_limit(vocabulary))
        g_ptr_array_set_size(vocabulary->by_id, id + 1);
    vocabulary->by_id->pdata[id] = entry;
    g_hash_table_add(vocabulary->by_text, entry);
}

int32_t vocabulary_id(const Vocabulary *vocabulary, TextSpan text) {
    const Entry *entry = g_hash_table_lookup(vocabulary->by_text, &text);
    return entry ? entry->id : NO_TOKEN;
}

TextSpan vocabulary_text(const Vocabulary *vocabulary, int32_t id) {
    const Entry *entry =
        id >= 0 && id < vocabulary_id_limit(vocabulary) ? vocabulary->by_id->pdata[id] : NULL;
    return entry ? entry->text : span_of("");
}

int vocabulary_size(const Vocabulary *vocabulary) {
    return (int)g_hash_table_size(vocabulary->by_text);
}

int vocabulary_id_limit(const Vocabulary *vocabulary) {
    return (int)vocabulary->by_id->len;
}
