#include "jobs/retrieval/runs.h"

#include "common/partial.h"

#include <sys/mman.h>

enum { RESIDENT_BYTES = 16 << 20 };

struct Runs {
    Partial blocks, terms; // never committed
    GArray *ends;          // of uint64_t, after a 0
};

// The files are beside the index, since /tmp is often small or in memory.
Runs *runs_open(const char *index_path, GError **error) {
    g_autoptr(Runs) runs = g_new0(Runs, 1);
    runs->ends = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), 1);
    bool opened = partial_open(&runs->blocks, index_path) && partial_open(&runs->terms, index_path);
    return opened || cannot_write_cache(index_path, error) ? g_steal_pointer(&runs) : NULL;
}

void runs_free(Runs *runs) {
    partial_clear(&runs->blocks);
    partial_clear(&runs->terms);
    g_array_unref(runs->ends);
    g_free(runs);
}

bool runs_add(Runs *runs, const GByteArray *run, GError **error) {
    uint64_t end = g_array_index(runs->ends, uint64_t, runs->ends->len - 1) + run->len;
    g_array_append_val(runs->ends, end);
    return (fwrite(run->data, 1, run->len, runs->blocks.stream) == run->len &&
            fflush(runs->blocks.stream) == 0) ||
           cannot_write_cache(runs->blocks.path, error);
}

typedef struct {
    Term term; // of the entry at `at`
    const char *at, *end;
} Cursor;

// Runs lie in the order of their segments.
static int compare_cursors(const void *a, const void *b) {
    const Cursor *first = a, *second = b;
    if (first->term != second->term)
        return first->term < second->term ? -1 : 1;
    return (first->at > second->at) - (first->at < second->at);
}

static void enqueue(GTree *queue, Cursor *cursor) {
    if (cursor->at == cursor->end)
        return;
    cursor->term = ((const RunEntry *)cursor->at)->term;
    g_tree_insert(queue, cursor, NULL);
}

static Cursor *first_cursor(GTree *queue) {
    GTreeNode *node = g_tree_node_first(queue);
    return node ? g_tree_node_key(node) : NULL;
}

// Copies the blocks of the lowest term.
static TermEntry merge_term(GTree *queue, Sealer *index, uint64_t offset) {
    Cursor *cursor = first_cursor(queue);
    TermEntry entry = {.term = cursor->term, .blocks = offset};
    for (; cursor && cursor->term == entry.term; cursor = first_cursor(queue)) {
        g_tree_remove(queue, cursor);
        const Block *block = (const Block *)(cursor->at + sizeof(RunEntry));
        size_t bytes = block_bytes(block->size);
        sealer_append(index, block, bytes);
        entry.bytes += bytes;
        entry.passage_count += ((const RunEntry *)cursor->at)->passage_count;
        cursor->at += sizeof(RunEntry) + bytes;
        enqueue(queue, cursor);
    }
    return entry;
}

static bool merge_blocks(Runs *runs, Sealer *index, Meter *meter, GError **error) {
    g_autoptr(GMappedFile) map = g_mapped_file_new_from_fd(fileno(runs->blocks.stream), FALSE, error);
    if (!map)
        return false;
    char *bytes = g_mapped_file_get_contents(map);
    const uint64_t *ends = (const uint64_t *)runs->ends->data;
    g_autofree Cursor *cursors = g_new(Cursor, runs->ends->len);
    g_autoptr(GTree) queue = g_tree_new(compare_cursors);
    for (guint i = 0; bytes && i + 1 < runs->ends->len; i++) {
        cursors[i] = (Cursor){.at = bytes + ends[i], .end = bytes + ends[i + 1]};
        enqueue(queue, &cursors[i]);
    }
    for (uint64_t offset = sealer_align(index), released = offset; g_tree_nnodes(queue);) {
        TermEntry entry = merge_term(queue, index, offset);
        if (fwrite(&entry, sizeof entry, 1, runs->terms.stream) != 1)
            return cannot_write_cache(runs->blocks.path, error);
        offset += entry.bytes;
        if (offset - released > RESIDENT_BYTES) {
            madvise(bytes, g_mapped_file_get_length(map), MADV_DONTNEED);
            released = offset;
            // Hashes are spread evenly, so a term tells how far the merge has come.
            meter_update(meter, "merging", (double)entry.term / (double)UINT64_MAX);
        }
    }
    return true;
}

bool runs_merge(Runs *runs, Sealer *index, Footer *footer, Meter *meter, GError **error) {
    if (!merge_blocks(runs, index, meter, error))
        return false;
    if (fseek(runs->terms.stream, 0, SEEK_SET) != 0)
        return cannot_write_cache(runs->blocks.path, error);
    footer->terms = sealer_align(index);
    for (TermEntry entry; fread(&entry, sizeof entry, 1, runs->terms.stream) == 1; footer->term_count++)
        sealer_append(index, &entry, sizeof entry);
    return !ferror(runs->terms.stream) || cannot_write_cache(runs->blocks.path, error);
}
