#include "jobs/tasks/prompt.h"

#include "jobs/tasks/kind.h"
#include "jobs/text/model_text.h"

#include <string.h>

// Stands in for a message, to find where the chat template puts one.
#define PROBE "longhaul-probe"

// A prompt and its new tokens may take this many under `beyond_window`.
enum { WIDEST_WINDOW = 1 << 22 };

struct Prompter {
    const Task *task;
    const ModelText *text;
    int window;
    bool chat;
    int went_beyond;                     // atomic
    ChatSettings settings;               // the task's over the model's
    GArray *special_head, *special_tail; // what the tokenizer puts around a text
    guint head_count, tail_count;        // of the tokens around every message: the template's, or else those
};

static GArray *new_ids(const int32_t *ids, guint count) {
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int32_t)), ids, count);
}

static TextSpan system_prompt(const Prompter *prompter) {
    return span_of(prompter->settings.system ? prompter->settings.system : "");
}

static bool check_system_prompt(const Prompter *prompter, GError **error) {
    const char *ways = "give the task or the model 'system: \"\"'";
    if (!system_prompt(prompter).length)
        return true;
    if (!prompter->chat)
        return bad_input(error, "a system prompt needs a chat template, but %s; %s",
                         model_text_has_chat(prompter->text) ? "this task does not use the model's"
                                                             : "the model has none",
                         ways);
    return prompter_check_system(prompter, ways, error);
}

static bool find_template_frame(Prompter *prompter, GError **error) {
    g_autoptr(GString) rendered = model_text_render_turns(prompter->text, &prompter->settings,
                                                          system_prompt(prompter), span_of(PROBE), error);
    if (!rendered)
        return false;
    const char *probe = strstr(rendered->str, PROBE);
    if (!probe)
        return bad_input(error, "the model's chat template leaves out the user's message");
    const char *tail = probe + strlen(PROBE);
    g_autoptr(GArray) before =
        model_text_encode(prompter->text, rendered->str, probe - rendered->str, false, error);
    g_autoptr(GArray) after =
        before ? model_text_encode(prompter->text, tail, strlen(tail), false, error) : NULL;
    if (!after)
        return false;
    prompter->head_count = before->len;
    prompter->tail_count = after->len;
    return true;
}

static bool find_special_frame(Prompter *prompter, GError **error) {
    g_autoptr(GArray) bare = model_text_encode(prompter->text, PROBE, strlen(PROBE), false, error);
    g_autoptr(GArray) framed =
        bare ? model_text_encode(prompter->text, PROBE, strlen(PROBE), true, error) : NULL;
    if (!framed)
        return false;
    const int32_t *ids = (const int32_t *)framed->data;
    guint extra = framed->len - bare->len, head = 0;
    while (head < extra && (!bare->len || memcmp(ids + head, bare->data, bare->len * sizeof *ids) != 0))
        head++;
    prompter->special_head = new_ids(ids, head);
    prompter->special_tail = new_ids(extra > head ? ids + head + bare->len : NULL, extra - head);
    prompter->head_count = head;
    prompter->tail_count = extra - head;
    return true;
}

static int allowed_window(const Task *task, int window) {
    return task->beyond_window ? MAX(window, WIDEST_WINDOW) : window;
}

Prompter *prompter_new(const Task *task, const ModelText *text, int window, GError **error) {
    if (task->chat == CHAT_ALWAYS && !model_text_has_chat(text)) {
        bad_input(error, "'chat' is true, but the model has no chat template; set 'chat: false'");
        return NULL;
    }
    if (task->generation.max_new_tokens >= allowed_window(task, window)) {
        bad_input(error, "%d new tokens leave no room for a prompt in the model's window of %d",
                  task->generation.max_new_tokens, window);
        return NULL;
    }
    Prompter *prompter = g_new0(Prompter, 1);
    *prompter = (Prompter){task, text, window, .chat = task->chat != CHAT_NEVER && model_text_has_chat(text)};
    prompter->settings = chat_settings_merge(model_text_chat(text), &task->chat_settings);
    if (task->part == 0)
        model_text_warn_of_unused(text, &task->chat_settings, task->family);
    if (check_system_prompt(prompter, error) && find_special_frame(prompter, error) &&
        (!prompter->chat || find_template_frame(prompter, error)))
        return prompter;
    prompter_free(prompter);
    return NULL;
}

void prompter_free(Prompter *prompter) {
    g_clear_pointer(&prompter->special_head, g_array_unref);
    g_clear_pointer(&prompter->special_tail, g_array_unref);
    chat_settings_clear(&prompter->settings);
    g_free(prompter);
}

const ModelText *prompter_text(const Prompter *prompter) {
    return prompter->text;
}

int prompter_window(const Prompter *prompter) {
    return prompter->window;
}

int prompter_room(const Prompter *prompter) {
    return allowed_window(prompter->task, prompter->window) - prompter->task->generation.max_new_tokens;
}

Digest prompter_digest(const Prompter *prompter) {
    Digest digest = model_text_digest(prompter->text);
    digest_integer(&digest, prompter->window);
    digest_integer(&digest, prompter->chat);
    digest_text(&digest, prompter->settings.system);
    digest_text(&digest, prompter->settings.arguments);
    return digest;
}

bool prompter_uses_chat(const Prompter *prompter) {
    return prompter->chat;
}

static GString *render(const Prompter *prompter, const TextSpan text[TURN_COUNT], GError **error) {
    if (prompter->chat)
        return model_text_render_turns(prompter->text, &prompter->settings, text[TURN_SYSTEM],
                                       text[TURN_USER], error);
    GString *joined = g_string_new_len(text[TURN_SYSTEM].data, (gssize)text[TURN_SYSTEM].length);
    span_append(g_string_append(joined, joined->len ? "\n\n" : ""), text[TURN_USER]);
    return joined;
}

// A template may trim a message, so offsets do not carry over. The context ends where the rendered prompt
// first differs from one in which a single, different byte follows the context.
static bool find_cut(const Prompter *prompter, const Turns *turns, const GString *rendered, size_t *cut,
                     GError **error) {
    TextSpan text[TURN_COUNT] = {turns->text[TURN_SYSTEM], turns->text[TURN_USER]};
    TextSpan whole = text[turns->context_turn];
    g_autoptr(GString) context = g_string_new_len(whole.data, (gssize)turns->context_end);
    g_string_append_c(context, span_starts_with(span_from(whole, context->len), span_of("\1")) ? '\2' : '\1');
    text[turns->context_turn] = span_of_buffer(context);
    g_autoptr(GString) other = render(prompter, text, error);
    if (!other)
        return false;
    size_t common = 0;
    while (common < MIN(other->len, rendered->len) && other->str[common] == rendered->str[common])
        common++;
    *cut = common;
    return true;
}

GString *prompter_render(const Prompter *prompter, const Turns *turns, size_t *cut, GError **error) {
    g_autoptr(GString) text = render(prompter, turns->text, error);
    return text && (!cut || find_cut(prompter, turns, text, cut, error)) ? g_steal_pointer(&text) : NULL;
}

bool prompter_check_system(const Prompter *prompter, const char *advice, GError **error) {
    return !prompter->chat || model_text_check_system(prompter->text, &prompter->settings, advice, error);
}

Json *prompter_describe_chat(const Prompter *prompter) {
    if (!prompter->chat)
        return NULL;
    Json *chat = json_new_object();
    json_set(chat, "system",
             system_prompt(prompter).length ? json_new_string(prompter->settings.system) : NULL);
    json_set(chat, "template_arguments", model_text_used_arguments(prompter->text, &prompter->settings));
    return chat;
}

static bool append_text(GArray *ids, const Prompter *prompter, const char *text, size_t length,
                        GError **error) {
    g_autoptr(GArray) more = model_text_encode(prompter->text, text, length, false, error);
    return more && g_array_append_vals(ids, more->data, more->len);
}

static bool append_question(GArray *ids, const Prompter *prompter, const char *text, size_t length,
                            GError **error) {
    guint context = ids->len;
    if (!append_text(ids, prompter, text, length, error))
        return false;
    if (context == 0 || ids->len == context)
        return bad_input(error, "before_question needs a context and a question, but the %s is empty",
                         context ? "question" : "context");
    return true;
}

bool prompter_encode_text(const Prompter *prompter, TextSpan text, size_t cut, bool add_special,
                          Protocol protocol, Sample *sample, GError **error) {
    bool split = protocol == PROTOCOL_BEFORE_QUESTION;
    g_autoptr(GArray) ids = add_special ? g_array_copy(prompter->special_head) : new_ids(NULL, 0);
    if (!append_text(ids, prompter, text.data, split ? cut : text.length, error))
        return false;
    guint context = ids->len;
    if (split && !append_question(ids, prompter, text.data + cut, text.length - cut, error))
        return false;
    if (add_special)
        g_array_append_vals(ids, prompter->special_tail->data, prompter->special_tail->len);
    if (ids->len == 0)
        return bad_input(error, "the prompt is empty");
    sample->token_count = (int)ids->len;
    sample->compress_at = (int)(split ? context : ids->len);
    g_free(sample->tokens);
    sample->tokens = g_array_steal(ids, NULL);
    return true;
}

bool prompter_encode(const Prompter *prompter, const PromptText *prompt, Protocol protocol, Sample *sample,
                     GError **error) {
    Turns turns = {
        {system_prompt(prompter), span_of_buffer(prompt->message)}, TURN_USER, prompt->context_end};
    size_t cut = 0;
    g_autoptr(GString) text =
        prompter_render(prompter, &turns, protocol == PROTOCOL_BEFORE_QUESTION ? &cut : NULL, error);
    return text && prompter_encode_text(prompter, span_of_buffer(g_string_append(text, prompt->answer_start)),
                                        cut, !prompter->chat, protocol, sample, error);
}

static int longest_prompt(const Prompter *prompter) {
    const Task *task = prompter->task;
    int room = prompter_room(prompter);
    return task->max_prompt_tokens && !task->kind->truncates_itself ? MIN(task->max_prompt_tokens, room)
                                                                    : room;
}

bool prompter_check_length(const Prompter *prompter, int tokens, GError **error) {
    const Task *task = prompter->task;
    if (tokens <= longest_prompt(prompter) || task->truncation != TRUNCATE_NEVER)
        return true;
    if (task->beyond_window && tokens > prompter_room(prompter))
        return bad_input(error, "the prompt has %d tokens, and even 'beyond_window' allows only %d", tokens,
                         prompter_room(prompter));
    if (task->kind->truncates_itself)
        return bad_input(error,
                         "the prompt's %d tokens and %d new ones are longer than the model's window of %d; "
                         "give the task a lower 'max_prompt_tokens', or 'beyond_window: true'",
                         tokens, task->generation.max_new_tokens, prompter->window);
    if (longest_prompt(prompter) == task->max_prompt_tokens)
        return bad_input(error, "the prompt has %d tokens, more than max_prompt_tokens (%d)", tokens,
                         task->max_prompt_tokens);
    return bad_input(error,
                     "the prompt's %d tokens and %d new ones are longer than the model's window of %d; keep "
                     "prompts to %d tokens, or give the task 'truncate: middle' (or start, or end) or "
                     "'beyond_window: true'",
                     tokens, task->generation.max_new_tokens, prompter->window, longest_prompt(prompter));
}

bool prompter_fit(Prompter *prompter, Protocol protocol, Sample *sample, GError **error) {
    if (prompter->task->kind->scores_tokens)
        return true;
    if (!prompter_check_length(prompter, sample->token_count, error))
        return false;
    int excess = sample->token_count - longest_prompt(prompter);
    if (sample->token_count - MAX(excess, 0) + prompter->task->generation.max_new_tokens > prompter->window)
        g_atomic_int_set(&prompter->went_beyond, true);
    if (excess <= 0)
        return true;
    // Tokens in [first, last) may go: never the frame, nor a question that is read after compressing.
    int first = (int)prompter->head_count;
    int last = protocol == PROTOCOL_BEFORE_QUESTION ? sample->compress_at
                                                    : sample->token_count - (int)prompter->tail_count;
    int kept = last - first - excess;
    if (kept < 1)
        return bad_input(error,
                         "the prompt cannot be truncated to %d tokens: it needs %d to keep its template and "
                         "some of its context",
                         longest_prompt(prompter), longest_prompt(prompter) + 1 - kept);
    Truncation way = prompter->task->truncation;
    int gap = first + (way == TRUNCATE_START ? 0 : way == TRUNCATE_END ? kept : kept / 2);
    sample->token_count -= excess;
    sample->compress_at -= excess;
    sample->truncated = true;
    memmove(sample->tokens + gap, sample->tokens + gap + excess,
            (sample->token_count - gap) * sizeof *sample->tokens);
    return true;
}

void prompter_describe(const Prompter *prompter, Json *heading) {
    if (g_atomic_int_get(&prompter->went_beyond))
        heading_show(heading, "beyond_window", json_new_int(prompter->window));
}
