#include "jobs/tasks/longbench/middle.h"

#include "jobs/text/model_text.h"
#include "jobs/text/span.h"

static int room(const Task *task, const Prompter *prompter) {
    return prompter_window(prompter) - task->generation.max_new_tokens;
}

MiddleRule middle_rule(const Task *task, const Prompter *prompter, int preset, bool one_piece) {
    int limit = task->max_prompt_tokens ? task->max_prompt_tokens : MIN(preset, room(task, prompter));
    return (MiddleRule){task, prompter, limit, one_piece};
}

// Sets `seam` to the bytes that the first end takes.
static GString *decode_ends(const MiddleRule *rule, const GArray *ids, int limit, size_t *seam) {
    const ModelText *text = prompter_text(rule->prompter);
    guint head = limit / 2, tail = rule->one_piece ? limit - head : head;
    g_autoptr(GArray) kept = g_array_sized_new(FALSE, FALSE, sizeof(int32_t), head + tail);
    g_array_append_vals(kept, ids->data, head);
    g_array_append_vals(kept, &g_array_index(ids, int32_t, ids->len - tail), tail);
    const int32_t *tokens = (const int32_t *)kept->data;
    g_autoptr(GString) first = model_text_decode(text, tokens, head, false);
    *seam = first->len;
    if (rule->one_piece)
        return model_text_decode(text, tokens, kept->len, false);
    g_autoptr(GString) last = model_text_decode(text, tokens + head, tail, false);
    return g_string_append_len(g_steal_pointer(&first), last->str, (gssize)last->len);
}

// Decoding drops special tokens and gives normalised text, so a part's length can change.
static bool decoded_length(const ModelText *text, TextSpan part, size_t *length, GError **error) {
    g_autoptr(GArray) ids = model_text_encode(text, part.data, part.length, false, error);
    if (!ids)
        return false;
    g_autoptr(GString) decoded = model_text_decode(text, (const int32_t *)ids->data, ids->len, false);
    *length = decoded->len;
    return true;
}

// The context's end is in the last piece, in the first, or else was cut out and is now at the seam.
static bool find_context_end(const ModelText *text, const PromptText *whole, size_t seam, PromptText *cut,
                             GError **error) {
    TextSpan message = span_of_buffer(whole->message);
    size_t question = 0, context = 0, length = cut->message->len;
    if (!decoded_length(text, span_from(message, whole->context_end), &question, error))
        return false;
    if (seam + question <= length)
        cut->context_end = length - question;
    else if (decoded_length(text, span_cut(message, 0, whole->context_end), &context, error))
        cut->context_end = MIN(MIN(context, seam), length);
    else
        return false;
    cut->context_end = span_valid_length((TextSpan){cut->message->str, cut->context_end});
    return true;
}

static bool encode_within(const MiddleRule *rule, const PromptText *prompt, const GArray *ids, int limit,
                          Protocol protocol, Sample *sample, GError **error) {
    sample->truncated = ids->len > (guint)limit;
    if (!sample->truncated)
        return prompter_encode(rule->prompter, prompt, protocol, sample, error);
    if (limit < 2)
        return bad_input(error, "there is room for neither end of the prompt; give the task a higher "
                                "'max_prompt_tokens' or a lower 'max_new_tokens'");
    size_t seam = 0;
    g_autoptr(GString) message = decode_ends(rule, ids, limit, &seam);
    PromptText cut = {message, 0, prompt->answer_start};
    return (protocol != PROTOCOL_BEFORE_QUESTION ||
            find_context_end(prompter_text(rule->prompter), prompt, seam, &cut, error)) &&
           prompter_encode(rule->prompter, &cut, protocol, sample, error);
}

bool middle_encode(const MiddleRule *rule, const PromptText *prompt, Protocol protocol, Sample *sample,
                   GError **error) {
    g_autoptr(GArray) ids = model_text_encode(prompter_text(rule->prompter), prompt->message->str,
                                              prompt->message->len, true, error);
    if (!ids)
        return false;
    for (int limit = rule->limit; encode_within(rule, prompt, ids, limit, protocol, sample, error);) {
        int excess = sample->token_count - room(rule->task, rule->prompter);
        if (excess <= 0 || rule->task->max_prompt_tokens)
            return true;
        limit = (int)MIN(ids->len, (guint)limit) - excess;
        limit = MAX(limit, 0);
    }
    return false;
}

void middle_describe(const MiddleRule *rule, int official, Json *heading) {
    heading_show(heading, "max_prompt_tokens", json_new_int(rule->limit));
    if (!rule->task->max_prompt_tokens && rule->limit < official)
        heading_show(heading, "window_too_small_for", json_new_int(official));
}
