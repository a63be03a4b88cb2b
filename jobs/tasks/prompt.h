// From a task's text to token ids: the chat template, the protocol's cut, and truncation.
#pragma once

#include "jobs/tasks/task.h"
#include "jobs/text/span.h"

typedef struct {
    const GString *message;
    size_t context_end;       // bytes of the message; read only under before_question
    const char *answer_start; // follows the message and the template's tail; may be empty
} PromptText;

typedef struct Prompter Prompter;

Prompter *prompter_new(const Task *task, const ModelText *text, int window, GError **error);
void prompter_free(Prompter *prompter);

const ModelText *prompter_text(const Prompter *prompter);
int prompter_window(const Prompter *prompter);
int prompter_room(const Prompter *prompter);      // for a prompt, beyond the window if the task allows that
Digest prompter_digest(const Prompter *prompter); // of all that it takes from the model
bool prompter_uses_chat(const Prompter *prompter);

// Sets the sample's tokens and compress_at, replacing any that it has.
bool prompter_encode(const Prompter *prompter, const PromptText *prompt, Protocol protocol, Sample *sample,
                     GError **error);

// The two halves of prompter_encode, for a kind that has a system message or changes the rendered text.
typedef enum { TURN_SYSTEM, TURN_USER, TURN_COUNT } Turn;

typedef struct {
    TextSpan text[TURN_COUNT]; // the system's may be empty; with no chat template, a blank line follows it
    Turn context_turn;
    size_t context_end; // bytes of that turn
} Turns;

// Unless `cut` is NULL, sets it to where the context ends in the result.
GString *prompter_render(const Prompter *prompter, const Turns *turns, size_t *cut, GError **error);

// `add_special` adds what the tokenizer puts around a text. `cut` is read only under before_question.
bool prompter_encode_text(const Prompter *prompter, TextSpan text, size_t cut, bool add_special,
                          Protocol protocol, Sample *sample, GError **error);

// Fails if the model's chat template refuses a system message or leaves it out. `advice` ends the message.
bool prompter_check_system(const Prompter *prompter, const char *advice, GError **error);

// The system prompt and the arguments that the template reads; NULL when no template is used.
Json *prompter_describe_chat(const Prompter *prompter);

// Fails if a prompt of this length is too long and the task asks for no truncation.
bool prompter_check_length(const Prompter *prompter, int tokens, GError **error);

// Checks an encoded sample's length, and truncates it if the task asks for that.
bool prompter_fit(Prompter *prompter, Protocol protocol, Sample *sample, GError **error);

// Shows the model's window if a sample that was fitted goes beyond it.
void prompter_describe(const Prompter *prompter, Json *heading);
