#include "common/files.h"
#include "jobs/data/location.h"
#include "jobs/metrics/flashrag.h"
#include "jobs/retrieval/terms.h"
#include "jobs/tasks/rag/rag.h"

enum { DEFAULT_TOP_K = 5, MAX_TOP_K = 100000, DEFAULT_NEW_TOKENS = 32 };

#define FIELD_PREFIX "field:"
#define BRIEFLY "Reply with the answer alone, in as few words as you can."
#define SYSTEM_WITH_PASSAGES                                                                                 \
    "Use the passages below to answer the user's question. " BRIEFLY "\n\n{reference}"
#define SYSTEM_WITHOUT_PASSAGES "Answer the user's question from what you know. " BRIEFLY
#define DEFAULT_PROMPT "Question: {question}"

static void read_retrieved(RagOptions *options, Fields *fields) {
    const char *given = json_string(fields_item(fields, "retrieved").value);
    if (!given || !g_str_has_prefix(given, FIELD_PREFIX)) {
        options->cache = fields_location(fields, "retrieved", true);
        return;
    }
    g_autofree char *text = fields_text(fields, "retrieved", NULL);
    options->field = g_strsplit(text + strlen(FIELD_PREFIX), ".", -1);
    if (!*options->field)
        fields_fail(fields, fields_place(fields, "retrieved"),
                    "'retrieved' needs a field's name after 'field:'");
}

static void check_bm25(const RagOptions *options, Fields *fields) {
    if (g_ascii_strcasecmp(options->retriever, "bm25") != 0)
        fields_fail(fields, fields_place(fields, "retriever"),
                    "the only retriever built in is bm25. For '%s', or any dense one, run FlashRAG once with "
                    "'save_retrieval_cache: True', and give the retrieval_cache.json that it writes as "
                    "'retrieved'",
                    options->retriever);
    if (!options->corpus)
        fields_fail(fields, fields->place,
                    "passages need a source: give 'corpus' to search with BM25, or 'retrieved' for passages "
                    "already found, or 'top_k: 0' for none");
    if (options->stem && !stemmer_is_built_in())
        fields_fail(fields, fields_place(fields, "stem"),
                    "'stem: true' needs libstemmer, which this build lacks; build with it, or give 'stem: "
                    "false', which finds other passages than FlashRAG does");
}

static void read_save(RagOptions *options, Fields *fields, bool searches) {
    Item item = fields_item(fields, "save_retrieved");
    json_set(fields->resolved, item.key, NULL);
    if (!item.value)
        return;
    options->save = fields_path(fields, item.key);
    if (!searches || !options->corpus)
        fields_fail(fields, item.place,
                    "'save_retrieved' saves what BM25 finds, so it needs 'corpus', a "
                    "'top_k' above 0 and no 'retrieved'");
    else if (same_file(options->save, options->data) || same_file(options->save, options->corpus))
        fields_fail(fields, item.place, "'save_retrieved' would overwrite the task's own input");
}

static void read_retrieval(RagOptions *options, Fields *fields) {
    options->top_k = (int)fields_int(fields, "top_k", DEFAULT_TOP_K, 0, MAX_TOP_K);
    options->corpus = fields_location(fields, "corpus", true);
    read_retrieved(options, fields);
    bool given = options->cache || options->field, searches = options->top_k && !given;
    options->retriever = fields_label(fields, "retriever", given ? "retrieved" : "bm25");
    options->stem = fields_flag(fields, "stem", true);
    options->stem_questions = fields_flag(fields, "stem_questions", options->stem);
    if (options->stem_questions && !options->stem)
        fields_fail(fields, fields_place(fields, "stem_questions"), "'stem_questions' needs 'stem: true'");
    if (given && options->corpus)
        fields_fail(fields, fields_place(fields, "corpus"),
                    "'corpus' would not be searched, since 'retrieved' gives the passages; leave out one");
    if (searches)
        check_bm25(options, fields);
    read_save(options, fields, searches);
    if (!options->top_k)
        g_clear_pointer(&options->retriever, g_free);
}

// NULL for an empty one.
static Template *read_template(Fields *fields, const char *key, const char *fallback, bool may_be_empty) {
    Item item = fields_item(fields, key);
    bool empty = may_be_empty && json_string_is(item.value, "");
    const char *text = empty ? "" : item.value ? item_text(fields, item) : fallback;
    json_set(fields->resolved, key, json_new_string(text));
    return *text ? template_of_key(fields, key, text) : NULL;
}

static bool has_slot(const Template *template, const char *name) {
    return template && template_has_slot(template, name);
}

static void read_wording(RagOptions *options, Fields *fields) {
    Template *user = options->turns[TURN_USER] = read_template(fields, "prompt", DEFAULT_PROMPT, false);
    const char *fallback = has_slot(user, RAG_PASSAGES_SLOT) ? ""
                           : options->top_k                  ? SYSTEM_WITH_PASSAGES
                                                             : SYSTEM_WITHOUT_PASSAGES;
    Template *system = options->turns[TURN_SYSTEM] = read_template(fields, "system", fallback, true);
    if (!has_slot(user, RAG_QUESTION_FIELD) && !has_slot(system, RAG_QUESTION_FIELD))
        fields_fail(fields, fields_place(fields, "prompt"), "'prompt' needs {question}");
    if (options->top_k && !has_slot(user, RAG_PASSAGES_SLOT) && !has_slot(system, RAG_PASSAGES_SLOT))
        fields_fail(fields, fields_place(fields, "system"),
                    "the model would not see the passages: put {reference} in 'system' or 'prompt'");
}

static void check_protocols(const Task *task, const RagOptions *options, Fields *fields) {
    const Template *user = options->turns[TURN_USER];
    bool can_cut = has_slot(user, RAG_PASSAGES_SLOT) ? !template_ends_with_slot(user, RAG_PASSAGES_SLOT)
                                                     : options->turns[TURN_SYSTEM] != NULL;
    if (task_cuts_before_question(task) && !can_cut)
        fields_fail(fields, fields_place(fields, "prompt"),
                    "before_question compresses the prompt where {reference} ends, or else where 'system' "
                    "does, so it needs one of them and a question after it");
}

static void name_after_retriever(Task *task, const RagOptions *options, Fields *fields) {
    g_free(task->label);
    g_free(task->family);
    task->label = options->top_k ? g_strdup_printf("rag:%s-top%d", options->retriever, options->top_k)
                                 : g_strdup("rag:no-retrieval");
    task->family = g_strdup(task->label);
    json_set(fields->resolved, "label", json_new_string(task->label));
}

void rag_read(Task *task, Fields *fields) {
    RagOptions *options = task->options = g_new0(RagOptions, 1);
    options->data = fields_location(fields, "data", false);
    read_retrieval(options, fields);
    read_wording(options, fields);
    check_protocols(task, options, fields);
    if (!fields_item(fields, "label").value)
        name_after_retriever(task, options, fields);
    task->metric_count = options->top_k ? FLASHRAG_METRIC_COUNT : FLASHRAG_RETRIEVAL_RECALL;
    memcpy(task->metrics, flashrag_metric_names, task->metric_count * sizeof *task->metrics);
    task->generation.max_new_tokens = DEFAULT_NEW_TOKENS;
}

void rag_free_options(void *data) {
    RagOptions *options = data;
    for (int i = 0; i < TURN_COUNT; i++)
        g_clear_pointer(&options->turns[i], template_free);
    g_free(options->data);
    g_free(options->retriever);
    g_free(options->corpus);
    g_free(options->cache);
    g_strfreev(options->field);
    g_free(options->save);
    g_free(options);
}
