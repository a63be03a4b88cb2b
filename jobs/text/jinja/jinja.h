// The part of Jinja that chat templates use, set up as transformers sets it up. Errors read
// "name:line:column: cause". Threads may render one template at once.
#pragma once

#include "jobs/text/span.h"

typedef struct JinjaTemplate JinjaTemplate;

JinjaTemplate *jinja_parse(TextSpan source, const char *name, GError **error);
void jinja_free(JinjaTemplate *template);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JinjaTemplate, jinja_free)

TextSpan jinja_source(const JinjaTemplate *template);

// Whether a variable of this name appears anywhere in the template.
bool jinja_mentions(const JinjaTemplate *template, const char *name);

// `variables` is a mapping, whose strings must be valid UTF-8.
GString *jinja_render(const JinjaTemplate *template, const Json *variables, GError **error);
