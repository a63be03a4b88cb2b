// Unicode's four normalization forms.
#pragma once

#include "jobs/text/span.h"

typedef struct {
    bool composed;   // NFC and NFKC
    bool compatible; // NFKC and NFKD
} NormalForm;

void normal_form_append(NormalForm form, TextSpan text, GString *output);
