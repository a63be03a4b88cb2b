// GPT-2's alphabet, which spells each byte as one printable character.
#pragma once

#include "jobs/text/span.h"

void byte_level_spell(TextSpan bytes, GString *output);

// Appends the bytes that a token spells. A token with a character outside the alphabet stands for itself.
void byte_level_read(TextSpan token, GString *output);
