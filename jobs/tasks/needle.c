// A number hidden in filler, over a grid of prompt lengths and depths.
#include "jobs/data/location.h"
#include "jobs/tasks/draw.h"
#include "jobs/tasks/grid.h"
#include "jobs/tasks/template.h"

#include <string.h>

enum { DEFAULT_DIGITS = 5, MAX_DIGITS = 18, SPARE_NEW_TOKENS = 7, OWN_WORDING_NEW_TOKENS = 64 };

#define KEY_SLOT "key"

typedef enum { INSTRUCTION, NEEDLE, QUESTION, ANSWER_START, ANSWER, TEXT_COUNT } Text;

// Small models need the number twice, and an answer that is begun for them.
static const struct {
    const char *key, *preset;
} texts[TEXT_COUNT] = {
    {"instruction", "A secret code is hidden in the text below. Find it and remember it."},
    {"needle", "The secret code of the lighthouse is {key}. Remember it: {key} is the secret code."},
    {"question", "What is the secret code of the lighthouse? Answer with the number."},
    {"answer_start", "According to the text, the secret code of the lighthouse is"},
    {"answer", "{key}"},
};

typedef struct {
    Grid grid;
    int digits;
    char *filler;
    Template *templates[TEXT_COUNT];
} Options;

static char *fill(const Template *template, const char *key, GError **error) {
    g_autoptr(Json) slots = json_new_object();
    json_set(slots, KEY_SLOT, json_new_string(key));
    GString *text = g_string_new(NULL);
    size_t end = 0;
    bool filled = template_fill(template, slots, text, KEY_SLOT, &end, error);
    return g_string_free(text, !filled);
}

static const char *read_text(Fields *fields, Text which, const char *preset) {
    Item item = fields_item(fields, texts[which].key);
    bool left_out = (which == INSTRUCTION || which == ANSWER_START) && json_string_is(item.value, "");
    const char *text = left_out ? "" : item.value ? item_text(fields, item) : preset;
    json_set(fields->resolved, item.key, json_new_string(text));
    return text;
}

static Template *parse_text(Fields *fields, Text which, const char *text) {
    const char *key = texts[which].key;
    Place place = fields_place(fields, key);
    Template *template = template_of_key(fields, key, text);
    if (!template)
        return NULL;
    g_autofree char *filled = fill(template, "", NULL);
    if (!filled)
        fields_fail(fields, place, "in '%s', the only slot is {key}; write {{ and }} for plain braces", key);
    else if (which != NEEDLE && which != ANSWER && template_has_slot(template, KEY_SLOT))
        fields_fail(fields, place, "{key} in '%s' would give the answer away", key);
    return template;
}

static bool holds_answer(const char *text, const char *answer) {
    g_autofree char *folded = g_utf8_casefold(text, -1), *wanted = g_utf8_casefold(answer, -1);
    size_t length = strlen(wanted);
    for (const char *at = strstr(folded, wanted); at && *at; at = strstr(at + 1, wanted)) {
        bool longer_before = at > folded && g_ascii_isdigit(at[-1]) && g_ascii_isdigit(*at);
        bool longer_after = g_ascii_isdigit(at[length]) && g_ascii_isdigit(at[length - 1]);
        if (!longer_before && !longer_after)
            return true;
    }
    return false;
}

// Returns whether it asks the preset question, for which a few new tokens are enough.
static bool read_wording(Options *options, Fields *fields) {
    const char *given[TEXT_COUNT];
    bool reworded = false;
    for (Text i = 0; i < TEXT_COUNT; i++) {
        // The preset answer's start suits only the preset needle and question.
        given[i] = read_text(fields, i, i == ANSWER_START && reworded ? "" : texts[i].preset);
        options->templates[i] = parse_text(fields, i, given[i]);
        reworded |= i != INSTRUCTION && strcmp(given[i], texts[i].preset) != 0;
    }
    if (!fields->problem && template_has_slot(options->templates[ANSWER], KEY_SLOT) &&
        !template_has_slot(options->templates[NEEDLE], KEY_SLOT))
        fields_fail(fields, fields_place(fields, "needle"),
                    "'needle' needs {key} where the number goes, or else give a fixed 'answer'");
    return !reworded;
}

static void needle_read(Task *task, Fields *fields) {
    Options *options = task->options = g_new0(Options, 1);
    options->grid = grid_read(task, fields, true, 1);
    options->digits = (int)fields_int(fields, "digits", DEFAULT_DIGITS, 1, MAX_DIGITS);
    options->filler = fields_location(fields, "filler", true);
    task->metrics[task->metric_count++] = "accuracy";
    task->generation.max_new_tokens =
        read_wording(options, fields) ? options->digits + SPARE_NEW_TOKENS : OWN_WORDING_NEW_TOKENS;
}

static void needle_free_options(void *data) {
    Options *options = data;
    grid_clear(&options->grid);
    for (Text i = 0; i < TEXT_COUNT; i++)
        g_clear_pointer(&options->templates[i], template_free);
    g_free(options->filler);
    g_free(options);
}

static void *needle_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    const Options *options = task->options;
    Filler filler = options->filler ? filler_from(options->filler) : filler_prose(task->seed);
    return grid_open(task, &options->grid, prompter, filler, count, error);
}

static bool needle_build(const void *data, size_t index, Protocol protocol, Sample *sample, GError **error) {
    const GridSource *source = data;
    const Options *options = source->task->options;
    GridPoint point = grid_name_sample(source, index, sample);
    g_autofree char *key = random_number(sample->seed, options->digits);
    g_auto(GStrv) filled = g_new0(char *, TEXT_COUNT + 1);
    for (Text i = 0; i < TEXT_COUNT; i++)
        filled[i] = fill(options->templates[i], key, NULL);
    sample->answers = g_strdupv(filled + ANSWER);
    HaystackPrompt prompt = {filled[INSTRUCTION], &(Needle){filled[NEEDLE], point.depth}, 1, filled[QUESTION],
                             filled[ANSWER_START]};
    return haystack_encode(source->haystack, &prompt, point.length, protocol, sample, error);
}

static void needle_score(const void *source, const Sample *sample, const Output *output, double *scores) {
    (void)source;
    scores[0] = holds_answer(output->text, sample->answers[0]) ? 100 : 0;
}

const TaskKind needle_kind = {
    .name = "needle",
    .text_keys = {"filler", "instruction", "needle", "question", "answer_start", "answer"},
    .read = needle_read,
    .free_options = needle_free_options,
    .open = needle_open,
    .close = grid_close,
    .build = needle_build,
    .digest = grid_digest,
    .score = needle_score,
    .describe = grid_describe};
