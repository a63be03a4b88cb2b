// Turns the normalizers and pre-tokenizers of tokenizer.json into steps.
#include "jobs/text/tokenizer/component.h"
#include "jobs/text/tokenizer/pipeline.h"

#define GPT2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

// Llama 2's steps come to 12. A few that each double a text would otherwise fill all memory.
enum { MAX_GROWTH = 1000, NFD_GROWTH = 3, NFKD_GROWTH = 11 };

static double growth_of(TextStep step) {
    switch (step.kind) {
    case STEP_PREPEND:
        return 1 + (double)step.text.length;
    case STEP_REPLACE:
        return MAX(1, (double)step.text.length / (double)text_pattern_shortest(step.pattern));
    case STEP_NORMALIZE:
        return step.form.compatible ? NFKD_GROWTH : NFD_GROWTH;
    default:
        return step.kind == STEP_SPELL_BYTES ? 2 : 1;
    }
}

// Takes the step's pattern and copies its text.
static bool add_step(TextPipeline *pipeline, TextStep step, GError **error) {
    if (pipeline->count == PIPELINE_MAX_STEPS) {
        text_pattern_free(step.pattern);
        return bad_input(error, "a sequence may take at most %d steps", PIPELINE_MAX_STEPS);
    }
    if (!pipeline->texts)
        pipeline->texts = g_string_chunk_new(64);
    if (step.text.data)
        step.text.data = g_string_chunk_insert_len(pipeline->texts, step.text.data, (gssize)step.text.length);
    pipeline->steps[pipeline->count++] = step;
    pipeline->growth *= growth_of(step);
    return pipeline->growth <= MAX_GROWTH ||
           bad_input(error, "the steps so far could make a text over %d times as long", MAX_GROWTH);
}

// A NULL pattern has set the error already.
static bool add_split(TextPipeline *pipeline, TextPattern *pattern, SplitBehavior behavior, bool invert,
                      GError **error) {
    TextStep step = {.kind = STEP_SPLIT, .pattern = pattern, .behavior = behavior, .invert = invert};
    return pattern && add_step(pipeline, step, error);
}

static bool read_prepend(void *pipeline, const Json *component, GError **error) {
    TextStep step = {.kind = STEP_PREPEND};
    return component_text(component, "prepend", &step.text, error) && add_step(pipeline, step, error);
}

static bool read_replace(void *pipeline, const Json *component, GError **error) {
    TextStep step = {.kind = STEP_REPLACE};
    if (!component_text(component, "content", &step.text, error))
        return false;
    step.pattern = text_pattern_read(component, error);
    return step.pattern && add_step(pipeline, step, error);
}

static bool read_normal_form(void *pipeline, const Json *component, GError **error) {
    const char *name = json_string(json_get(component, "type"));
    NormalForm form = {.composed = g_str_has_suffix(name, "C"), .compatible = g_str_has_prefix(name, "NFK")};
    return add_step(pipeline, (TextStep){.kind = STEP_NORMALIZE, .form = form}, error);
}

static bool read_split(void *pipeline, const Json *component, GError **error) {
    static const char *const behaviors[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                            "MergedWithNext", "Contiguous", NULL};
    int behavior = component_choice(component, "behavior", behaviors, error);
    bool invert = json_flag(json_get(component, "invert"), false);
    return behavior >= 0 && add_split(pipeline, text_pattern_read(component, error), behavior, invert, error);
}

static bool read_digits(void *pipeline, const Json *component, GError **error) {
    bool individual = json_flag(json_get(component, "individual_digits"), false);
    TextPattern *digits = text_pattern_regex(span_of(individual ? "\\p{N}" : "\\p{N}+"), error);
    return add_split(pipeline, digits, SPLIT_ISOLATED, false, error);
}

static bool read_byte_level(void *pipeline, const Json *component, GError **error) {
    TextStep prefix = {.kind = STEP_PREPEND, .text = span_of(" "), .unless_present = true};
    if (json_flag(json_get(component, "add_prefix_space"), true) && !add_step(pipeline, prefix, error))
        return false;
    if (json_flag(json_get(component, "use_regex"), true) &&
        !add_split(pipeline, text_pattern_regex(span_of(GPT2_WORDS), error), SPLIT_ISOLATED, false, error))
        return false;
    return add_step(pipeline, (TextStep){.kind = STEP_SPELL_BYTES}, error);
}

static bool read_metaspace(void *pipeline, const Json *component, GError **error) {
    TextSpan mark;
    MetaspaceScheme scheme = METASPACE_ALWAYS;
    if (!component_metaspace(component, &mark, &scheme, error))
        return false;
    TextStep replace = {.kind = STEP_REPLACE, .pattern = text_pattern_literal(span_of(" ")), .text = mark};
    TextStep prefix = {
        .kind = STEP_PREPEND, .text = mark, .unless_present = true, .first_only = scheme == METASPACE_FIRST};
    return add_step(pipeline, replace, error) &&
           (scheme == METASPACE_NEVER || add_step(pipeline, prefix, error)) &&
           (!json_flag(json_get(component, "split"), true) ||
            add_split(pipeline, text_pattern_literal(mark), SPLIT_MERGED_WITH_NEXT, false, error));
}

bool pipeline_read_normalizer(TextPipeline *pipeline, const Json *file, GError **error) {
    static const ComponentReader readers[] = {
        {"Prepend", read_prepend},
        {"Replace", read_replace},
        {"NFC", read_normal_form},
        {"NFD", read_normal_form},
        {"NFKC", read_normal_form},
        {"NFKD", read_normal_form},
        {NULL, NULL},
    };
    pipeline->growth = 1;
    return components_read(&(ComponentFamily){"normalizer", "normalizers", readers}, file, pipeline, error);
}

bool pipeline_read_pre_tokenizer(TextPipeline *pipeline, const TextPipeline *normalizer, const Json *file,
                                 GError **error) {
    static const ComponentReader readers[] = {
        {"Split", read_split},
        {"Digits", read_digits},
        {"ByteLevel", read_byte_level},
        {"Metaspace", read_metaspace},
        {NULL, NULL},
    };
    pipeline->growth = normalizer->growth;
    return components_read(&(ComponentFamily){"pre_tokenizer", "pretokenizers", readers}, file, pipeline,
                           error);
}

void pipeline_clear(TextPipeline *pipeline) {
    for (int i = 0; i < pipeline->count; i++)
        text_pattern_free(pipeline->steps[i].pattern);
    g_clear_pointer(&pipeline->texts, g_string_chunk_free);
}
