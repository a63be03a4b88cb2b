// What the parts of the rag task share.
#pragma once

#include "jobs/data/row_set.h"
#include "jobs/tasks/kind.h"
#include "jobs/tasks/template.h"

#define RAG_PASSAGES_SLOT "reference"
#define RAG_QUESTION_FIELD "question"

typedef struct {
    char *data;
    int top_k;
    char *retriever; // its name, or NULL when top_k is 0
    // Passages come from one of these three.
    char *corpus, *cache;
    char **field; // a path of keys into a row
    bool stem, stem_questions;
    char *save;
    Template *turns[TURN_COUNT]; // the system's may be NULL
} RagOptions;

void rag_read(Task *task, Fields *fields);
void rag_free_options(void *data);

// Finds each question's passages.
typedef struct Retriever Retriever;

Retriever *retriever_new(const RagOptions *options, GError **error);
void retriever_free(Retriever *retriever);

// Opens the BM25 index, if it needs one, which can take minutes. Until then, BM25 finds nothing.
bool retriever_prepare(Retriever *retriever, size_t question_count, GError **error);

// Folds in the corpus or the retrieval cache. Call it after retriever_prepare.
void retriever_digest(const Retriever *retriever, Digest *digest);

// At most top_k GStrings of contents. Thread-safe, and no question is searched for twice.
GPtrArray *retriever_contents(Retriever *retriever, const Json *row, size_t index, GError **error);

// Writes BM25's findings for every row to `save`.
bool retriever_save(Retriever *retriever, const RowSet *rows, GError **error);

int rag_prompt_limit(const Task *task);

// The messages, and where their context ends. Adds the passages' slot to the row. `turns` borrows `text`.
bool rag_fill(const RagOptions *options, Json *row, const GPtrArray *passages, GString *text[TURN_COUNT],
              Turns *turns, GError **error);

// Renders, truncates and tokenizes as FlashRAG does.
bool rag_encode(const Task *task, const Prompter *prompter, const Turns *turns, Protocol protocol,
                Sample *sample, GError **error);
