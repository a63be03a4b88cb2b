// The input is a chat template.
#include "jobs/text/jinja/jinja.h"
#include "tests/fuzz/target.h"

static const char conversation[] =
    "{\"messages\": [{\"role\": \"system\", \"content\": \" a\\u0000\\u00e9 \"}, {\"role\": \"user\", "
    "\"content\":"
    " \"\\u6e21\\n\"}], \"add_generation_prompt\": true, \"bos_token\": \"<s>\", \"eos_token\": \"</s>\"}";

void fuzz_one(TextSpan input) {
    GError *error = NULL;
    g_autoptr(JinjaTemplate) template = jinja_parse(input, "template", &error);
    if (!fuzz_outcome(template != NULL, &error))
        return;
    g_autoptr(Json) variables = fuzz_json(span_of(conversation));
    g_autoptr(GString) output = jinja_render(template, variables, &error);
    if (fuzz_outcome(output != NULL, &error))
        g_assert_true(span_valid_length(span_of_buffer(output)) == output->len);
}
