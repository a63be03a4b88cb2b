// Pads a prompt with filler to an exact number of tokens. Every prompt takes its filler from the start of one
// text, so any two share their tokens up to the earliest needle.
#pragma once

#include "jobs/tasks/filler.h"
#include "jobs/tasks/prompt.h"

typedef struct {
    const char *text; // a space is put after it
    double depth;     // it goes in the last gap before this fraction of the filler
} Needle;

typedef struct {
    const char *instruction; // may be empty
    const Needle *needles;   // by depth
    size_t needle_count;
    const char *question;
    const char *answer_start; // may be empty
} HaystackPrompt;

typedef struct Haystack Haystack;

// For prompts of up to `longest` tokens.
Haystack *haystack_new(const Prompter *prompter, Filler filler, int longest, GError **error);
void haystack_free(Haystack *haystack);
int haystack_longest(const Haystack *haystack);
void haystack_digest(const Haystack *haystack, Digest *digest); // folds in its filler

// As prompter_encode. Blank lines part instruction, filler and question. The context ends with the filler.
bool haystack_encode(const Haystack *haystack, const HaystackPrompt *prompt, int length, Protocol protocol,
                     Sample *sample, GError **error);
