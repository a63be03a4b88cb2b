// A tokenizer for a model that has none: each byte is a token, whose id is its value.
#pragma once

#include "jobs/text/model_text.h"

enum { BYTE_TOKENS = 256 };

// It has no special tokens and no chat template.
ModelText *byte_text_new(GError **error);
