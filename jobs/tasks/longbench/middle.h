// LongBench's truncation: a long message keeps its first and last tokens, which are decoded to text again
// before the chat template is applied.
#pragma once

#include "jobs/tasks/kind.h"

typedef struct {
    const Task *task;
    const Prompter *prompter;
    int limit;      // in tokens, of the message alone
    bool one_piece; // v2 decodes the two ends together, and gives an odd token to the last
} MiddleRule;

// The task's max_prompt_tokens, or else `preset` as far as the window has room for it.
MiddleRule middle_rule(const Task *task, const Prompter *prompter, int preset, bool one_piece);

// As prompter_encode. Under a limit that the user did not choose, a prompt that its template would push out
// of the window is cut further.
bool middle_encode(const MiddleRule *rule, const PromptText *prompt, Protocol protocol, Sample *sample,
                   GError **error);

// Shows the limit, and says so if the window forced it below `official`.
void middle_describe(const MiddleRule *rule, int official, Json *heading);
