#include "jobs/tasks/choice/encode.h"

#include "jobs/settings/document.h"
#include "jobs/text/model_text.h"
#include "jobs/text/span.h"

#include <string.h>

static bool is_blank_token(const ModelText *text, int32_t id) {
    g_autoptr(GString) decoded = model_text_decode(text, &id, 1, true);
    return span_trim_end(span_of_buffer(decoded), is_python_space).length == 0;
}

// White space at the end of the prompt belongs to the choices.
static bool encode_prompt(const Question *question, const Prompter *prompter, Protocol protocol,
                          Sample *sample, GError **error) {
    TextSpan whole = span_of_buffer(question->text);
    bool chat = prompter_uses_chat(prompter);
    g_autoptr(GString) message =
        g_string_new_len(whole.data, (gssize)(chat ? whole : span_trim_end(whole, is_python_space)).length);
    PromptText prompt = {
        .message = message, .context_end = MIN(question->context_end, message->len), .answer_start = ""};
    if (!prompter_encode(prompter, &prompt, protocol, sample, error))
        return false;
    while (chat && sample->token_count > 1 &&
           is_blank_token(prompter_text(prompter), sample->tokens[sample->token_count - 1]))
        sample->token_count--;
    sample->compress_at = MIN(sample->compress_at, sample->token_count);
    return true;
}

// A choice is tokenized with the prompt, and is whatever lies past the prompt's own number of tokens.
static bool append_choice(GArray *tokens, const PromptText *prompt, const Prompter *prompter,
                          Protocol protocol, int prompt_tokens, GError **error) {
    g_auto(Sample) whole = {0};
    if (!prompter_encode(prompter, prompt, protocol, &whole, error))
        return false;
    if (whole.token_count <= prompt_tokens) {
        g_autofree char *shown = printable(prompt->answer_start);
        return bad_input(
            error,
            "the choice '%s' merges into the prompt's last token, so it has none to score; use a 'delimiter'",
            shown);
    }
    g_array_append_vals(tokens, whole.tokens + prompt_tokens, whole.token_count - prompt_tokens);
    return true;
}

bool question_encode(const Question *question, const char *delimiter, const Prompter *prompter,
                     Protocol protocol, Sample *sample, GError **error) {
    if (!encode_prompt(question, prompter, protocol, sample, error))
        return false;
    g_autoptr(GArray) tokens = g_array_new(false, false, sizeof(int32_t));
    sample->continuations = (Continuations){question->count, .ends = g_new(int, question->count)};
    for (int i = 0; i < question->count; i++) {
        g_autofree char *choice = g_strconcat(delimiter, question->choices[i], NULL);
        PromptText prompt = {
            .message = question->text, .context_end = question->context_end, .answer_start = choice};
        if (!append_choice(tokens, &prompt, prompter, protocol, sample->token_count, error))
            return false;
        sample->continuations.ends[i] = (int)tokens->len;
    }
    sample->continuations.tokens = g_array_steal(tokens, NULL);
    return true;
}

bool question_fit(int window, bool truncate, Sample *sample, GError **error) {
    int longest = longest_continuation(&sample->continuations),
        excess = sample->token_count + longest - 1 - window;
    if (excess <= 0)
        return true;
    if (!truncate || excess >= sample->compress_at)
        return bad_input(
            error, "the prompt's %d tokens and a choice's %d are longer than the model's window of %d%s",
            sample->token_count, longest, window,
            truncate ? ", even with the context cut" : "; shorten it, or give the task 'truncate: start'");
    sample->token_count -= excess;
    sample->compress_at -= excess;
    sample->truncated = true;
    memmove(sample->tokens, sample->tokens + excess, sample->token_count * sizeof *sample->tokens);
    return true;
}
