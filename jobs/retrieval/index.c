#include "jobs/retrieval/index.h"

#include "common/files.h"
#include "common/hub/checksums.h"
#include "common/partial.h"
#include "jobs/data/address.h"
#include "jobs/data/content.h"
#include "jobs/data/location.h"
#include "jobs/retrieval/build.h"
#include "jobs/retrieval/passage.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

// The library has no version to ask for, so it is known by words on which its releases differ.
#define STEMMER_PROBE "added biologist emergency evening international lateral organic paste skis university"

// Everything about it but its rows.
static bool identify(const char *location, Corpus *corpus, GError **error) {
    g_auto(Address) address = {0};
    g_autoptr(Content) content =
        address_parse(location, &address, error) ? content_open(location, NULL, error) : NULL;
    if (!content)
        return false;
    const char *plain = content_plain_path(content);
    g_autofree char *path = plain ? g_strdup(plain) : location_fetch(location, NULL, error);
    g_autofree char *digest = path ? file_digest(path, error) : NULL;
    if (!digest)
        return false;
    GStatBuf status;
    corpus->plain_bytes = !plain ? -1 : g_stat(plain, &status) == 0 ? status.st_size : 0;
    g_autofree char *name = g_strjoin("/", digest, plain ? NULL : address.member, NULL);
    g_autoptr(GArray) probe = text_terms(corpus->stems, span_of(STEMMER_PROBE));
    uint64_t rules = XXH3_64bits_withSeed(probe->data, probe->len * sizeof(Term), INDEX_VERSION);
    corpus->key = XXH3_64bits_withSeed(name, strlen(name), rules);
    return true;
}

// NULL when there is none that is fit to use.
static Bm25Index *map_index(const char *path, uint64_t key) {
    Sealed *file = sealed_open(path);
    if (!file)
        return NULL;
    const Footer *footer = sealed_view(file, sealed_size(file) - sizeof *footer, sizeof *footer, NULL);
    const SegmentEntry *segments =
        footer && footer->key == key
            ? sealed_view(file, footer->segments, footer->segment_count * sizeof *segments, NULL)
            : NULL;
    if (segments)
        return g_memdup2(&(Bm25Index){file, *footer, segments, NULL}, sizeof(Bm25Index));
    sealed_close(file);
    return NULL;
}

// The lock only saves a second build, so work goes on where the file system has none.
static int take_lock(const char *path) {
    g_autofree char *lock_path = g_strconcat(path, ".lock", NULL);
    int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock >= 0 && lock_or_wait(lock, "building the BM25 index"))
        partial_sweep(path); // killed builds can leave many gigabytes
    return lock;
}

static Bm25Index *build_once(const Corpus *corpus, const char *path, GError **error) {
    int lock = take_lock(path);
    Bm25Index *index = map_index(path, corpus->key);
    if (!index && bm25_build(corpus, path, error)) {
        index = map_index(path, corpus->key);
        if (!index)
            run_failure(error, "cannot map the BM25 index %s into memory", path);
    }
    if (lock >= 0)
        close(lock);
    return index;
}

Bm25Index *bm25_open(const char *location, bool stems, GError **error) {
    g_autoptr(Rows) rows = rows_open(location, NULL, error);
    Corpus corpus = {.rows = rows, .stems = stems};
    g_autofree char *folder = rows && identify(location, &corpus, error) ? cache_folder("bm25", error) : NULL;
    if (!folder)
        return NULL;
    g_autofree char *path = g_strdup_printf("%s/%016" PRIx64 ".index", folder, corpus.key);
    Bm25Index *index = map_index(path, corpus.key);
    if (!index)
        index = build_once(&corpus, path, error);
    if (index && corpus.plain_bytes >= 0)
        index->plain = g_steal_pointer(&rows);
    return index;
}

void bm25_close(Bm25Index *index) {
    sealed_close(index->file);
    rows_close(index->plain);
    g_free(index);
}

bool bm25_find_term(const Bm25Index *index, Term term, TermEntry *entry, GError **error) {
    for (uint64_t low = 0, high = index->footer.term_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        const TermEntry *seen =
            sealed_view(index->file, index->footer.terms + middle * sizeof *seen, sizeof *seen, error);
        if (!seen)
            return false;
        if (seen->term == term) {
            *entry = *seen;
            break;
        }
        if (seen->term < term)
            low = middle + 1;
        else
            high = middle;
    }
    return true;
}

static int locate_passage(const void *key, const void *element) {
    uint64_t number = *(const uint64_t *)key;
    const SegmentEntry *segment = element;
    return number < segment->first ? -1 : number >= segment->first + segment->count;
}

static Json *new_passage(const char *id, TextSpan contents) {
    Json *passage = json_new_object();
    json_set(passage, "id", json_new_string(id));
    json_set(passage, "contents", json_new_string_len(contents.data, contents.length));
    return passage;
}

static Json *read_from_corpus(const Bm25Index *index, const SegmentEntry *segment, size_t at,
                              GError **error) {
    const RowPlace *place =
        sealed_view(index->file, segment->places + at * sizeof *place, sizeof *place, error);
    g_autoptr(Json) row = place ? rows_read(index->plain, *place, error) : NULL;
    g_autofree char *id = row ? passage_id(row, segment->first + at, error) : NULL;
    g_autoptr(GString) contents = g_string_new(NULL);
    return id && passage_append_contents(row, contents, error) ? new_passage(id, span_of_buffer(contents))
                                                               : NULL;
}

static Json *read_record(const Bm25Index *index, const SegmentEntry *segment, size_t at, GError **error) {
    const uint32_t *starts =
        sealed_view(index->file, segment->starts + at * sizeof *starts, 2 * sizeof *starts, error);
    if (!starts)
        return NULL;
    size_t length = starts[1] - starts[0];
    const char *record = sealed_view(index->file, segment->records + starts[0], length, error);
    return record ? new_passage(record, span_from((TextSpan){record, length}, strlen(record) + 1)) : NULL;
}

Json *bm25_passage(const Bm25Index *index, uint64_t number, GError **error) {
    const SegmentEntry *segment =
        bsearch(&number, index->segments, index->footer.segment_count, sizeof *segment, locate_passage);
    return (index->plain ? read_from_corpus : read_record)(index, segment, number - segment->first, error);
}
