// Finds added tokens in text, before the model sees what lies between them.
#pragma once

#include "jobs/text/tokenizer/pipeline.h"

typedef struct {
    int32_t id;
    bool normalized;     // looked for in the normalized text, not in the original
    bool single_word;    // not found next to a letter, digit or underscore
    bool lstrip, rstrip; // swallows the white space on that side
} AddedToken;

typedef struct AddedTokenFinder AddedTokenFinder;

AddedTokenFinder *added_token_finder_new(void);
void added_token_finder_free(AddedTokenFinder *finder);
void added_token_finder_add(AddedTokenFinder *finder, TextSpan text, AddedToken token);

// Takes tokens leftmost first and then longest first, and appends their ids. Feeds the text between them to
// `between`.
void added_tokens_split(const AddedTokenFinder *finder, TextSpan text, bool first, PipelineRun *between,
                        GArray *ids);
