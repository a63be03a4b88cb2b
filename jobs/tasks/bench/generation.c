#include "jobs/tasks/bench/kinds.h"

enum { MAX_NEW_TOKENS = 1 << 20 };

const Axis generation_axes[] = {{"batch_size", 1, .max = MAX_BATCH},
                                {"sequence_length", 1, .max = MAX_LENGTH},
                                {"num_tokens_to_generate", 1, .max = MAX_NEW_TOKENS},
                                {PARAM_ATTENTION, .choices = attention_implementations},
                                {0}};

Json *generation_cells(Fields *fields, bool scenarios) {
    const char *defaults =
        "{\"batch_size\": [1], \"sequence_length\": [128], \"num_tokens_to_generate\": [128]}";
    return axes_read_grid(fields, generation_axes, scenarios ? "{}" : defaults);
}

GenerationPoint generation_point(const Json *params, const TaskPolicy *policy) {
    return (GenerationPoint){.batch = cell_int(params, "batch_size"),
                             .prompt_tokens = cell_int(params, "sequence_length"),
                             .new_tokens = cell_int(params, "num_tokens_to_generate"),
                             .policy = policy->setting};
}
