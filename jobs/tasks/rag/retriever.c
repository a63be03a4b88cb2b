#include "jobs/data/row.h"
#include "jobs/retrieval/bm25.h"
#include "jobs/retrieval/passage.h"
#include "jobs/retrieval/saved.h"
#include "jobs/tasks/rag/rag.h"

struct Retriever {
    const RagOptions *options;
    Saved *saved;
    Bm25Index *index;
    size_t question_count;
    Hit **hits; // for each question: its top_k, or NULL until they are asked for
};

Retriever *retriever_new(const RagOptions *options, GError **error) {
    Retriever retriever = {.options = options};
    if (options->top_k && options->cache) {
        retriever.saved = saved_open(options->cache, error);
        if (!retriever.saved)
            return NULL;
    }
    return g_memdup2(&retriever, sizeof retriever);
}

void retriever_free(Retriever *retriever) {
    g_clear_pointer(&retriever->saved, saved_close);
    g_clear_pointer(&retriever->index, bm25_close);
    for (size_t i = 0; i < retriever->question_count; i++)
        g_free(retriever->hits[i]);
    g_free(retriever->hits);
    g_free(retriever);
}

bool retriever_prepare(Retriever *retriever, size_t question_count, GError **error) {
    const RagOptions *options = retriever->options;
    if (!options->top_k || !options->corpus)
        return true;
    retriever->index = bm25_open(options->corpus, options->stem, error);
    if (!retriever->index)
        return false;
    retriever->question_count = question_count;
    retriever->hits = g_new0(Hit *, question_count);
    uint64_t passages = retriever->index->footer.passage_count;
    return (uint64_t)options->top_k <= passages ||
           bad_input(error, "'top_k' is %d, but the corpus has only %d", options->top_k, (int)passages);
}

void retriever_digest(const Retriever *retriever, Digest *digest) {
    if (retriever->saved)
        saved_digest(retriever->saved, digest);
    if (retriever->index)
        digest_integer(digest, retriever->index->footer.key);
}

static const Hit *find_hits(Retriever *retriever, TextSpan question, size_t index, GError **error) {
    Hit **slot = &retriever->hits[index];
    if (!g_atomic_pointer_get(slot)) {
        g_autoptr(GArray) terms = text_terms(retriever->options->stem_questions, question);
        Hit *hits = bm25_search(retriever->index, terms, retriever->options->top_k, error);
        if (!hits)
            return NULL;
        if (!g_atomic_pointer_compare_and_exchange(slot, NULL, hits))
            g_free(hits);
    }
    return g_atomic_pointer_get(slot);
}

// As an entry of a retrieval cache.
static Json *search(Retriever *retriever, TextSpan question, size_t index, GError **error) {
    g_autoptr(Json) passages = json_new_array();
    if (!retriever->index)
        return g_steal_pointer(&passages);
    const Hit *hits = find_hits(retriever, question, index, error);
    if (!hits)
        return NULL;
    for (int i = 0; i < retriever->options->top_k; i++) {
        Json *passage = bm25_passage(retriever->index, hits[i].passage, error);
        if (!passage)
            return NULL;
        json_set(json_append(passages, passage), "score", json_new_float(hits[i].score));
    }
    return g_steal_pointer(&passages);
}

static GPtrArray *read_from_row(const RagOptions *options, const Json *row, GError **error) {
    const Json *list = row;
    for (char **key = options->field; *key; key++)
        list = json_get(list, *key);
    GPtrArray *passages = list ? passages_read(list, options->top_k, error) : NULL;
    if (passages)
        return passages;
    g_autofree char *name = g_strjoinv(".", options->field), *shown = printable(name);
    if (list)
        g_prefix_error(error, "in the field '%s', ", shown);
    else
        bad_input(error, "the field '%s' is missing", shown);
    return NULL;
}

static GPtrArray *read_from_cache(const Retriever *retriever, TextSpan question, GError **error) {
    g_autoptr(Json) list = NULL;
    if (!saved_find(retriever->saved, question, &list, error))
        return NULL;
    GPtrArray *passages = passages_read(list, retriever->options->top_k, error);
    if (!passages)
        g_prefix_error(error, "in this question's entry of %s, ", saved_name(retriever->saved));
    return passages;
}

GPtrArray *retriever_contents(Retriever *retriever, const Json *row, size_t index, GError **error) {
    const RagOptions *options = retriever->options;
    g_autoptr(GString) question = g_string_new(NULL);
    if (!row_append_text(row, RAG_QUESTION_FIELD, question, error))
        return NULL;
    if (options->top_k && options->field)
        return read_from_row(options, row, error);
    if (retriever->saved)
        return read_from_cache(retriever, span_of_buffer(question), error);
    g_autoptr(Json) list = search(retriever, span_of_buffer(question), index, error);
    return list ? passages_read(list, options->top_k, error) : NULL;
}

bool retriever_save(Retriever *retriever, const RowSet *rows, GError **error) {
    g_autoptr(Saver) saver = saver_open(retriever->options->save, error);
    if (!saver)
        return false;
    for (size_t i = 0; i < row_set_count(rows); i++) {
        g_autoptr(Json) row = row_set_read(rows, i, error);
        g_autoptr(GString) question = g_string_new(NULL);
        if (!row || !row_append_text(row, RAG_QUESTION_FIELD, question, error))
            return false;
        g_autoptr(Json) passages = search(retriever, span_of_buffer(question), i, error);
        if (!passages)
            return false;
        saver_add(saver, span_of_buffer(question), passages);
    }
    return saver_commit(saver, error);
}
