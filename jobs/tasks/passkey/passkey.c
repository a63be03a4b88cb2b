// longctx_bench's needle test, with the keys of its eval configs. Lengths count words.
#include "jobs/data/location.h"
#include "jobs/metrics/answer.h"
#include "jobs/tasks/kind.h"
#include "jobs/tasks/passkey/background.h"

#include <math.h>
#include <string.h>

enum { MAX_WORDS = 1 << 24, MAX_GRID_SIDE = 1001, MAX_SAMPLES = 1000000, MAX_KEY_LENGTH = 1024 };

typedef struct {
    double least, most;
    int count;
} Axis;

typedef struct {
    char *data, *instruction, *needle, *placeholder, *question;
    Axis lengths, depths;
    int repeats, key_length;
    const char *alphabet, *quote;
    bool instruction_last;
} Options;

typedef struct {
    const Task *task;
    const Prompter *prompter;
    Background *background;
} Source;

static void read_count(Axis *axis, Fields *fields, const char *key, double finest_step) {
    int count = (int)fields_int(fields, key, 10, 1, MAX_GRID_SIDE);
    count = MAX(count, 2); // upstream takes both ends of a range, even for a count of 1
    axis->count = axis->least == axis->most ? 1 : count;
    if (axis->least > axis->most)
        fields_fail(fields, fields_place(fields, key),
                    "the range of '%s' ends at %.10g, below its start, %.10g", key, axis->most, axis->least);
    else if (axis->least < axis->most && (axis->most - axis->least) / (count - 1) < finest_step)
        fields_fail(fields, fields_place(fields, key), "'%s' cannot spread %d values from %.10g to %.10g",
                    key, count, axis->least, axis->most);
}

static double axis_value(Axis axis, size_t index) {
    return index + 1 == (size_t)axis.count
               ? axis.most
               : (double)index * (axis.most - axis.least) / (axis.count - 1) + axis.least;
}

static size_t sample_count(const Options *options) {
    return (size_t)options->repeats * options->lengths.count * options->depths.count;
}

static void read_grid(Options *options, Fields *fields, int limit) {
    options->lengths.least = (double)fields_int(fields, "background_len_min", 512, 1, MAX_WORDS);
    options->lengths.most = (double)fields_int(fields, "background_len_max", 20480, 1, MAX_WORDS);
    read_count(&options->lengths, fields, "n_background_lens", 1);
    options->depths.least = fields_number(fields, "depth_min", 0, 0, 1);
    options->depths.most = fields_number(fields, "depth_max", 1, 0, 1);
    read_count(&options->depths, fields, "n_depths", 2e-4);
    int repeats = (int)fields_int(fields, "depth_num_iterations", 3, 1, MAX_SAMPLES);
    options->repeats = limit ? MIN(limit, repeats) : repeats;
    if (sample_count(options) > MAX_SAMPLES)
        fields_fail(fields, fields->place, "a passkey grid may have at most %d samples", MAX_SAMPLES);
}

static void read_key(Options *options, Fields *fields) {
    static const char *const styles[] = {"int", "char", "int_n_char", NULL};
    static const char *const alphabets[] = {G_CSET_DIGITS, G_CSET_a_2_z, G_CSET_a_2_z G_CSET_DIGITS};
    static const char *const wrappers[] = {"naked", "double_quotes", "code", NULL};
    static const char *const quotes[] = {"", "\"", "`"};
    options->key_length = (int)fields_int(fields, "retrieval_target_len", 7, 1, MAX_KEY_LENGTH);
    options->alphabet = alphabets[fields_choice(fields, "retrieval_target_style", 0, styles)];
    options->quote = quotes[fields_choice(fields, "retrieval_target_wrapper", 0, wrappers)];
}

static char *required_text(Fields *fields, const char *key) {
    item_text(fields, fields_item(fields, key));
    return fields_text(fields, key, "");
}

static void read_wording(Options *options, Fields *fields) {
    static const char *const positions[] = {"prefix", "surfix", NULL}; // upstream's spelling
    options->instruction = fields_text(fields, "instruction", NULL);
    options->instruction_last = fields_choice(fields, "instruction_position", 0, positions) == 1;
    options->needle = required_text(fields, "retrieval_target_template");
    options->placeholder = fields_text(fields, "retrieval_target_placeholder", "{key}");
    options->question = required_text(fields, "retrieval_question");
    if (!strstr(options->needle, options->placeholder))
        fields_fail(fields, fields_place(fields, "retrieval_target_template"),
                    "'retrieval_target_template' does not hold the 'retrieval_target_placeholder'");
}

static void passkey_read(Task *task, Fields *fields) {
    Options *options = task->options = g_new0(Options, 1);
    options->data = fields_location(fields, "data", false);
    read_grid(options, fields, task->limit);
    read_key(options, fields);
    read_wording(options, fields);
    task->metrics[task->metric_count++] = "exact_match";
    task->metrics[task->metric_count++] = "partial_match";
    task->chat = CHAT_NEVER;
    task->generation.max_new_tokens = 256;
}

static void passkey_free_options(void *data) {
    Options *options = data;
    g_free(options->data);
    g_free(options->instruction);
    g_free(options->needle);
    g_free(options->placeholder);
    g_free(options->question);
    g_free(options);
}

static void *passkey_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    const Options *options = task->options;
    Source source = {task, prompter, background_load(options->data, (size_t)options->lengths.most, error)};
    *count = sample_count(options);
    return source.background ? g_memdup2(&source, sizeof source) : NULL;
}

static void passkey_close(void *data) {
    Source *source = data;
    background_free(source->background);
    g_free(source);
}

static char *draw_key(const Options *options, uint64_t seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)seed);
    char *key = g_malloc0(options->key_length + 1);
    for (int i = 0; i < options->key_length; i++)
        key[i] = options->alphabet[g_rand_int_range(random, 0, (gint32)strlen(options->alphabet))];
    return key;
}

static void name_cell(const Task *task, int words, double depth, size_t repeat, Sample *sample) {
    sample->params = json_new_object();
    json_set(sample->params, "length", json_new_int(words));
    g_autofree char *shown =
        json_format(json_set(sample->params, "depth", json_new_double(round(depth * 1e4) / 1e4)));
    sample_name(sample, task, g_strdup_printf("%d-%s-%zu", words, shown, repeat));
}

static bool passkey_build(const void *data, size_t index, Protocol protocol, Sample *sample, GError **error) {
    const Source *source = data;
    const Options *options = source->task->options;
    size_t cell = index / options->repeats;
    int words = (int)axis_value(options->lengths, cell / options->depths.count);
    double depth = axis_value(options->depths, cell % options->depths.count);
    name_cell(source->task, words, depth, index % options->repeats, sample);
    sample->answers = g_new0(char *, 2);
    sample->answers[0] = draw_key(options, sample->seed);

    g_autofree char *quoted = g_strconcat(options->quote, sample->answers[0], options->quote, NULL);
    g_autoptr(GString) needle = g_string_new(options->needle);
    g_string_replace(needle, options->placeholder, quoted, 0);
    g_autoptr(GString) message = g_string_new(options->instruction_last ? NULL : options->instruction);
    background_append(source->background, words, depth, needle->str, message);
    PromptText prompt = {message, message->len, ""};
    if (options->instruction_last && options->instruction)
        g_string_append(message, options->instruction);
    g_string_append(message, options->question);
    return prompter_encode(source->prompter, &prompt, protocol, sample, error);
}

static size_t longest_common_run(const char *key, const char *text) {
    size_t length = strlen(key), longest = 0;
    g_autofree size_t *runs = g_new0(size_t, length + 1); // of those that end at each of the key's characters
    for (; *text; text++)
        for (size_t i = length; i > 0; i--) {
            runs[i] = key[i - 1] == *text ? runs[i - 1] + 1 : 0;
            longest = MAX(longest, runs[i]);
        }
    return longest;
}

static void passkey_score(const void *source, const Sample *sample, const Output *output, double *scores) {
    (void)source;
    const char *key = sample->answers[0];
    double all[ANSWER_METRIC_COUNT];
    answer_scores(output->text, sample->answers, all);
    scores[0] = all[METRIC_CONTAINS];
    scores[1] = 100.0 * (double)longest_common_run(key, output->text) / (double)strlen(key);
}

static void passkey_describe(const void *source, Json *heading) {
    (void)source;
    heading_show(heading, "length_unit", json_new_string("words"));
    heading_split_by(heading, "length");
}

static void passkey_digest(const void *data, Digest *digest) {
    const Source *source = data;
    background_digest(source->background, digest);
}

const TaskKind passkey_kind = {
    .name = "passkey",
    .text_keys = {"instruction", "retrieval_question", "retrieval_target_template"},
    .read = passkey_read,
    .free_options = passkey_free_options,
    .open = passkey_open,
    .close = passkey_close,
    .build = passkey_build,
    .digest = passkey_digest,
    .score = passkey_score,
    .describe = passkey_describe};
