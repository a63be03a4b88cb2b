// A prompt with {field} slots. "{{" and "}}" stand for single braces.
#pragma once

#include "common/digest.h"
#include "jobs/settings/fields.h"

typedef struct Template Template;

Template *template_parse(const char *text, GError **error);
// The same for the text of a task's key, at which it fails.
Template *template_of_key(Fields *fields, const char *key, const char *text);
void template_free(Template *template);

void template_digest(const Template *template, Digest *digest);
bool template_has_slot(const Template *template, const char *field);
bool template_ends_with_slot(const Template *template, const char *field); // white space aside

// Fills the slots from a row, whose values are never read as templates. `field_end` is where the last slot
// for `field` ends.
bool template_fill(const Template *template, const Json *row, GString *text, const char *field,
                   size_t *field_end, GError **error);
