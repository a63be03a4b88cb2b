#include "jobs/text/tokenizer/merges.h"

typedef struct {
    int32_t left, right;
    int32_t result;
    uint32_t rank; // from 1; 0 marks a free slot
} Merge;

typedef struct {
    uint8_t first, last;
} EndBytes;

struct Merges {
    Merge *slots; // open addressing, at most half full: the hottest lookup in encoding
    int slot_bits;
    EndBytes *ends; // of each token's text
    // Whether any merge joins a token that ends in one byte to a token that starts with another. Where none
    // does, a word falls into parts that merge apart, which keeps the heap small when a whole prompt is one
    // word.
    bool joinable[256][256];
};

// A token's neighbours in the word, and the merge that would join it to the next.
typedef struct MergeLinks {
    int32_t previous, next;
    int32_t result;
    uint32_t rank;
} MergeLinks;

static Merge *find_slot(const Merges *merges, int32_t left, int32_t right) {
    uint64_t hash = ((uint64_t)left << 32 | (uint32_t)right) * 0x9E3779B97F4A7C15U;
    size_t mask = ((size_t)1 << merges->slot_bits) - 1;
    for (size_t i = hash >> (64 - merges->slot_bits);; i = (i + 1) & mask) {
        Merge *slot = &merges->slots[i];
        if (!slot->rank || (slot->left == left && slot->right == right))
            return slot;
    }
}

static bool split_merge(const Json *entry, TextSpan parts[2]) {
    if (json_kind(entry) == JSON_ARRAY) {
        parts[0] = span_of_json(json_at(entry, 0));
        parts[1] = span_of_json(json_at(entry, 1));
        return json_length(entry) == 2;
    }
    TextSpan text = span_of_json(entry);
    size_t space = span_find(text, 0, span_of(" "));
    if (space == text.length)
        return false;
    parts[0] = span_cut(text, 0, space);
    parts[1] = span_from(text, space + 1);
    return !memchr(parts[1].data, ' ', parts[1].length);
}

static bool add_merge(Merges *merges, const Vocabulary *vocabulary, const Json *entry, uint32_t rank,
                      GString *joined, GError **error) {
    TextSpan texts[3];
    if (!split_merge(entry, texts))
        return bad_input(error, "expected two tokens");
    span_append(g_string_truncate(joined, 0), texts[0]);
    span_append(joined, texts[1]);
    texts[2] = span_of_buffer(joined);
    int32_t ids[3];
    for (int i = 0; i < 3; i++) {
        ids[i] = vocabulary_id(vocabulary, texts[i]);
        if (ids[i] == NO_TOKEN) {
            g_autofree char *quoted = span_quote(texts[i]);
            return bad_input(error, "%s is not in the vocabulary", quoted);
        }
    }
    *find_slot(merges, ids[0], ids[1]) = (Merge){ids[0], ids[1], ids[2], rank};
    merges->joinable[merges->ends[ids[0]].last][merges->ends[ids[1]].first] = true;
    return true;
}

static Merges *merges_new(size_t count, const Vocabulary *vocabulary) {
    Merges *merges = g_new0(Merges, 1);
    merges->slot_bits = (int)g_bit_storage(count) + 1;
    merges->slots = g_new0(Merge, (size_t)1 << merges->slot_bits);
    merges->ends = g_new0(EndBytes, vocabulary_id_limit(vocabulary));
    for (int32_t id = 0; id < vocabulary_id_limit(vocabulary); id++) {
        TextSpan text = vocabulary_text(vocabulary, id);
        if (text.length)
            merges->ends[id] = (EndBytes){text.data[0], text.data[text.length - 1]};
    }
    return merges;
}

Merges *merges_read(const Json *list, const Vocabulary *vocabulary, GError **error) {
    if (json_kind(list) != JSON_ARRAY) {
        bad_input(error, "\"merges\" must be a list, not %s", json_kind_name(list));
        return NULL;
    }
    Merges *merges = merges_new(json_length(list), vocabulary);
    g_autoptr(GString) joined = g_string_new(NULL);
    uint32_t rank = 0;
    for (size_t i = 0; i < json_length(list); i++) {
        const Json *entry = json_at(list, i);
        if (span_starts_with(span_of_json(entry), span_of("#version")))
            continue;
        if (!add_merge(merges, vocabulary, entry, ++rank, joined, error)) {
            g_autofree char *shown = json_format(entry);
            g_prefix_error(error, "merge %zu, %s, is damaged: ", i + 1, shown);
            merges_free(merges);
            return NULL;
        }
    }
    return merges;
}

void merges_free(Merges *merges) {
    if (!merges)
        return;
    g_free(merges->slots);
    g_free(merges->ends);
    g_free(merges);
}

void merge_work_clear(MergeWork *work) {
    g_free(work->links);
    g_free(work->heap);
}

static void heap_push(MergeWork *work, uint64_t key) {
    size_t i = work->heap_size++;
    for (; i > 0 && work->heap[(i - 1) / 2] > key; i = (i - 1) / 2)
        work->heap[i] = work->heap[(i - 1) / 2];
    work->heap[i] = key;
}

static uint64_t heap_pop(MergeWork *work) {
    uint64_t *heap = work->heap, lowest = heap[0], key = heap[--work->heap_size];
    size_t i = 0;
    for (size_t child = 1; child < work->heap_size; i = child, child = 2 * i + 1) {
        child += child + 1 < work->heap_size && heap[child + 1] < heap[child];
        if (key <= heap[child])
            break;
        heap[i] = heap[child];
    }
    heap[i] = key;
    return lowest;
}

// Queues the merge, if there is one, of the token at `position` with the next.
static void propose(const Merges *merges, MergeWork *work, const int32_t *ids, int32_t position) {
    MergeLinks *links = &work->links[position];
    Merge merge = links->next < 0 ? (Merge){0} : *find_slot(merges, ids[position], ids[links->next]);
    links->rank = merge.rank;
    links->result = merge.result;
    if (merge.rank)
        heap_push(work, (uint64_t)merge.rank << 32 | (uint32_t)position);
}

static void link_tokens(MergeWork *work, int32_t count) {
    if (work->capacity < (size_t)count) {
        work->capacity = count;
        work->links = g_renew(MergeLinks, work->links, work->capacity);
        // Each merge takes one entry and adds at most two.
        work->heap = g_renew(uint64_t, work->heap, 2 * work->capacity);
    }
    for (int32_t i = 0; i < count; i++)
        work->links[i] = (MergeLinks){.previous = i - 1, .next = i + 1 < count ? i + 1 : -1};
}

// Writes the merged ids to `output`, which may start at or before `ids`, and returns their number.
static size_t merge_part(const Merges *merges, MergeWork *work, int32_t *ids, int32_t count,
                         int32_t *output) {
    link_tokens(work, count);
    for (int32_t i = 0; i + 1 < count; i++)
        propose(merges, work, ids, i);
    while (work->heap_size) {
        uint64_t key = heap_pop(work);
        int32_t position = (int32_t)(key & UINT32_MAX);
        MergeLinks *left = &work->links[position];
        if (left->rank != key >> 32)
            continue; // one of its two tokens has been merged since
        MergeLinks *right = &work->links[left->next];
        ids[position] = left->result;
        right->rank = 0;
        left->next = right->next;
        if (left->next >= 0)
            work->links[left->next].previous = position;
        propose(merges, work, ids, position);
        if (left->previous >= 0)
            propose(merges, work, ids, left->previous);
    }
    size_t kept = 0;
    for (int32_t i = 0; i >= 0; i = work->links[i].next)
        output[kept++] = ids[i];
    return kept;
}

size_t merges_apply(const Merges *merges, MergeWork *work, int32_t *ids, size_t count) {
    size_t kept = 0;
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && merges->joinable[merges->ends[ids[end - 1]].last][merges->ends[ids[end]].first])
            end++;
        kept += merge_part(merges, work, ids + start, (int32_t)(end - start), ids + kept);
    }
    return kept;
}
