// FlashRAG's layout of the passages, and its way with a long prompt.
#include "jobs/tasks/rag/rag.h"
#include "jobs/text/model_text.h"

// The limit is that of FlashRAG's published experiments.
enum { DEFAULT_PROMPT_TOKENS = 2048, SPARE_TOKENS = 20 };

int rag_prompt_limit(const Task *task) {
    return task->max_prompt_tokens ? task->max_prompt_tokens : DEFAULT_PROMPT_TOKENS;
}

static Json *list_passages(const GPtrArray *passages) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < passages->len; i++) {
        TextSpan contents = span_of_buffer(passages->pdata[i]);
        size_t title = span_find(contents, 0, span_of("\n"));
        g_string_append_printf(list, "Doc %u(Title: ", i + 1);
        span_append(list, span_cut(contents, 0, title));
        span_append(g_string_append(list, ") "), span_from(contents, MIN(title + 1, contents.length)));
        g_string_append_c(list, '\n');
    }
    return json_new_string_len(list->str, list->len);
}

bool rag_fill(const RagOptions *options, Json *row, const GPtrArray *passages, GString *text[TURN_COUNT],
              Turns *turns, GError **error) {
    json_set(row, RAG_PASSAGES_SLOT, list_passages(passages));
    *turns = (Turns){.context_turn = TURN_SYSTEM};
    for (Turn turn = 0; turn < TURN_COUNT; turn++) {
        const Template *template = options->turns[turn];
        if (template &&
            !template_fill(template, row, text[turn], RAG_PASSAGES_SLOT, &turns->context_end, error))
            return false;
        turns->text[turn] = span_of_buffer(text[turn]);
        if (template && template_has_slot(template, RAG_PASSAGES_SLOT))
            turns->context_turn = turn;
        else if (turn == TURN_SYSTEM)
            turns->context_end = text[turn]->len;
    }
    return true;
}

// Where the question starts in a text that lost its special tokens: as much of it as is left at the end.
static bool find_question(const ModelText *model, TextSpan question, TextSpan text, size_t *cut,
                          GError **error) {
    g_autoptr(GArray) ids = model_text_encode(model, question.data, question.length, false, error);
    if (!ids)
        return false;
    g_autoptr(GString) bare = model_text_decode(model, (const int32_t *)ids->data, ids->len, false);
    *cut = text.length;
    for (size_t left = bare->len; left && *cut && bare->str[left - 1] == text.data[*cut - 1]; left--)
        --*cut;
    while (*cut < text.length && (text.data[*cut] & 0xC0) == 0x80)
        ++*cut;
    return true;
}

// Its two ends, as text with no special tokens.
static GString *keep_ends(const ModelText *model, const Sample *sample, int limit, GError **error) {
    int half = limit / 2 - SPARE_TOKENS;
    if (half < 1) {
        bad_input(error,
                  "'max_prompt_tokens' must be at least %d, since each end of a long prompt keeps half of it "
                  "less %d",
                  2 * SPARE_TOKENS + 2, SPARE_TOKENS);
        return NULL;
    }
    GString *text = model_text_decode(model, sample->tokens, half, false);
    g_autoptr(GString) end =
        model_text_decode(model, sample->tokens + sample->token_count - half, half, false);
    span_append(text, span_of_buffer(end));
    return text;
}

// FlashRAG tokenizes the rendered text as any other, so a template's BOS can come after the tokenizer's.
static bool encode(const Prompter *prompter, const GString *text, size_t cut, Protocol protocol,
                   Sample *sample, GError **error) {
    return prompter_encode_text(prompter, span_of_buffer(text), cut, true, protocol, sample, error);
}

bool rag_encode(const Task *task, const Prompter *prompter, const Turns *turns, Protocol protocol,
                Sample *sample, GError **error) {
    const ModelText *model = prompter_text(prompter);
    bool split = protocol == PROTOCOL_BEFORE_QUESTION;
    size_t cut = 0;
    g_autoptr(GString) text = prompter_render(prompter, turns, split ? &cut : NULL, error);
    if (!text || !encode(prompter, text, cut, PROTOCOL_WITH_QUESTION, sample, error))
        return false;
    sample->truncated = sample->token_count >= rag_prompt_limit(task);
    if (!sample->truncated)
        return !split || encode(prompter, text, cut, protocol, sample, error);
    g_autoptr(GString) ends = keep_ends(model, sample, rag_prompt_limit(task), error);
    return ends &&
           (!split ||
            find_question(model, span_from(span_of_buffer(text), cut), span_of_buffer(ends), &cut, error)) &&
           encode(prompter, ends, cut, protocol, sample, error);
}
