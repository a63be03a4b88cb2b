// Retrieval, tracing and counting over generated text of an exact length. Each subset is a task.
#include "jobs/tasks/grid.h"
#include "jobs/tasks/synthetic/puzzle.h"

enum { DEFAULT_REPEATS = 10, MIN_DIGITS = 4, MAX_DIGITS = 18, MAX_FREQUENCY = 1000, MAX_EXPONENT = 10 };
// An answer may be spelt a character to a token, and each of several may come in a short sentence.
enum { TOKENS_AROUND_ANSWER = 12 };

enum { MULTI_KEY, MULTI_VALUE, MULTI_QUERY, VARIABLE_TRACKING, COMMON_WORDS, FREQUENT_WORDS, SUBSET_COUNT };
enum { WORD_LISTS = 1 << COMMON_WORDS | 1 << FREQUENT_WORDS, PROSE = (1 << SUBSET_COUNT) - 1 - WORD_LISTS };

static const char *const subset_names[] = {
    "multi_key", "multi_value", "multi_query", "variable_tracking", "common_words", "frequent_words", NULL};
static void (*const posers[])(Puzzle *) = {pose_multi_key,         pose_multi_value,  pose_multi_query,
                                           pose_variable_tracking, pose_common_words, pose_frequent_words};

typedef struct {
    int subset;
    Grid grid;
    Sizes sizes;
} Options;

// Returns a bit for each subset of the entry.
static unsigned read_subsets(Task *task, Options *options, Fields *fields) {
    g_autoptr(GArray) items = fields_items(fields, "subsets");
    Json *resolved = json_set(fields->resolved, "subsets", json_new_array());
    int count = items->len ? (int)items->len : SUBSET_COUNT;
    unsigned chosen = 0;
    for (int i = 0; i < count; i++) {
        int subset = items->len ? item_choice(fields, g_array_index(items, Item, i), subset_names) : i;
        if (subset < 0)
            break;
        if (chosen & 1U << subset)
            fields_fail(fields, fields_place(fields, "subsets"), "the subset '%s' is listed twice",
                        subset_names[subset]);
        chosen |= 1U << subset;
        json_append(resolved, json_new_string(subset_names[subset]));
        options->subset = i == task->part ? subset : options->subset;
    }
    task_name_part(task, count, subset_names[options->subset]);
    return chosen;
}

static bool is_wanted(Fields *fields, const char *key, bool used) {
    if (!used && fields_item(fields, key).value)
        fields_fail(fields, fields_place(fields, key), "'%s' has no effect on any of these subsets", key);
    return used;
}

static int read_size(Fields *fields, const char *key, bool used, int preset, int min, int max) {
    return is_wanted(fields, key, used) ? (int)fields_int(fields, key, preset, min, max) : preset;
}

static void read_word_sizes(Sizes *sizes, Fields *fields, unsigned chosen) {
    bool common = chosen & 1U << COMMON_WORDS, frequent = chosen & 1U << FREQUENT_WORDS;
    int rare = read_size(fields, "rare_frequency", common || frequent, 1, 1, MAX_FREQUENCY / 10);
    sizes->rare_frequency = rare;
    sizes->common_words = read_size(fields, "common_words", common, 5, 1, MAX_LIST_WORDS);
    sizes->common_frequency =
        read_size(fields, "common_frequency", common, 10 * rare, rare + WORD_LEAD, MAX_FREQUENCY);
    int asked = read_size(fields, "frequent_words", frequent, 3, 1, MAX_LIST_WORDS / 10);
    sizes->frequent_words = asked;
    sizes->vocabulary = read_size(fields, "vocabulary", frequent, 10 * asked, asked + 1, MAX_LIST_WORDS);
    if (is_wanted(fields, "exponent", frequent))
        sizes->exponent = fields_number(fields, "exponent", 1.5, 0, MAX_EXPONENT);
}

static void read_sizes(Sizes *sizes, Fields *fields, unsigned chosen) {
    sizes->digits = read_size(fields, "digits", chosen & PROSE, 5, MIN_DIGITS, MAX_DIGITS);
    sizes->keys = read_size(fields, "keys", chosen & 1U << MULTI_KEY, 4, 2, MAX_KEYS);
    sizes->values = read_size(fields, "values", chosen & 1U << MULTI_VALUE, 4, 2, MAX_VALUES);
    sizes->queries = read_size(fields, "queries", chosen & 1U << MULTI_QUERY, 2, 2, MAX_KEYS / 2);
    sizes->chains = read_size(fields, "chains", chosen & 1U << VARIABLE_TRACKING, 2, 1, MAX_CHAINS);
    sizes->hops = read_size(fields, "hops", chosen & 1U << VARIABLE_TRACKING, 2, 1, MAX_HOPS);
    read_word_sizes(sizes, fields, chosen);
}

static int new_tokens(const Options *options) {
    const Sizes *sizes = &options->sizes;
    const int answers[SUBSET_COUNT] = {
        1, sizes->values, sizes->queries, sizes->hops + 1, sizes->common_words, sizes->frequent_words};
    int characters = options->subset < VARIABLE_TRACKING ? sizes->digits : WORD_LETTERS;
    return answers[options->subset] * (characters + TOKENS_AROUND_ANSWER);
}

static void synthetic_read(Task *task, Fields *fields) {
    Options *options = task->options = g_new0(Options, 1);
    unsigned chosen = read_subsets(task, options, fields);
    options->grid = grid_read(task, fields, false, DEFAULT_REPEATS);
    read_sizes(&options->sizes, fields, chosen);
    task->metrics[task->metric_count++] = "accuracy";
    task->generation.max_new_tokens = new_tokens(options);
}

static void synthetic_free_options(void *data) {
    Options *options = data;
    grid_clear(&options->grid);
    g_free(options);
}

static bool is_word_list(const Options *options) {
    return WORD_LISTS & 1U << options->subset;
}

static void *synthetic_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    const Options *options = task->options;
    Filler filler = is_word_list(options) ? filler_words(task->seed, &options->sizes.rare_frequency)
                                          : filler_prose(task->seed);
    return grid_open(task, &options->grid, prompter, filler, count, error);
}

static bool synthetic_build(const void *data, size_t index, Protocol protocol, Sample *sample,
                            GError **error) {
    const GridSource *source = data;
    const Options *options = source->task->options;
    GridPoint point = grid_name_sample(source, index, sample);
    g_auto(Puzzle) puzzle = puzzle_new(&options->sizes, point.length, sample->seed + options->subset);
    posers[options->subset](&puzzle);
    return puzzle_encode(&puzzle, source->haystack, protocol, sample, error);
}

static void synthetic_score(const void *source, const Sample *sample, const Output *output, double *scores) {
    const Options *options = ((const GridSource *)source)->task->options;
    scores[0] = puzzle_score(sample, output->text, is_word_list(options) ? looks_invented : NULL);
}

static void synthetic_describe(const void *data, Json *heading) {
    const GridSource *source = data;
    g_autofree char *average = g_strconcat(source->task->family, ":average", NULL);
    heading_join_average(heading, average, SUBSET_COUNT);
    grid_describe(source, heading);
}

const TaskKind synthetic_kind = {.name = "synthetic",
                                 .has_subsets = true,
                                 .read = synthetic_read,
                                 .free_options = synthetic_free_options,
                                 .open = synthetic_open,
                                 .close = grid_close,
                                 .build = synthetic_build,
                                 .digest = grid_digest,
                                 .score = synthetic_score,
                                 .describe = synthetic_describe};
