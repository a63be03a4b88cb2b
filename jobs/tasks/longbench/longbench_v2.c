// LongBench v2's four-way questions, answered directly, by the procedure of its authors.
#include "jobs/data/location.h"
#include "jobs/data/row.h"
#include "jobs/data/row_set.h"
#include "jobs/tasks/longbench/middle.h"
#include "jobs/tasks/longbench/publisher.h"
#include "jobs/text/newlines.h"
#include "jobs/text/span.h"

enum { NEW_TOKENS = 128, OFFICIAL_LIMIT = 120000, OFFICIAL_WINDOW = 131072 };

#define TEMPERATURE 0.1
#define DOCUMENT_MARK "$DOC$"

// In the order of their replacement, which also reaches into what the earlier ones put in.
static const struct {
    const char *mark, *field;
} slots[] = {{DOCUMENT_MARK, "context"}, {"$Q$", "question"},   {"$C_A$", "choice_A"},
             {"$C_B$", "choice_B"},      {"$C_C$", "choice_C"}, {"$C_D$", "choice_D"}};

typedef struct {
    char *data, *prompts; // the second may be NULL
} Options;

typedef struct {
    MiddleRule rule;
    GString *prompt;
    RowSet *rows;
} Source;

static void v2_read(Task *task, Fields *fields) {
    Options *options = task->options = g_new(Options, 1);
    options->data = publisher_read_data(fields, LONGBENCH_V2_DATA);
    options->prompts = fields_location(fields, "prompts", true);
    task->metrics[task->metric_count++] = "accuracy";
    task->generation.max_new_tokens = NEW_TOKENS;
    task->generation.temperature = TEMPERATURE;
}

static void v2_free_options(void *data) {
    Options *options = data;
    g_free(options->data);
    g_free(options->prompts);
    g_free(options);
}

static char *find_prompt(const char *given, GError **error) {
    if (given)
        return g_build_filename(given, g_file_test(given, G_FILE_TEST_IS_DIR) ? "0shot.txt" : NULL, NULL);
    char *path = location_fetch(LONGBENCH_V2_PROMPT, LONGBENCH_V2_PROMPT_SHA256, error);
    if (!path)
        g_prefix_error(error, "cannot get LongBench v2's prompt ('prompts' takes a copy of its 0shot.txt): ");
    return path;
}

static bool load_prompt(Source *source, const char *given, GError **error) {
    g_autofree char *path = find_prompt(given, error);
    source->prompt = path ? location_read_text(path, error) : NULL;
    if (!source->prompt)
        return false;
    unify_newlines(source->prompt);
    // Editors add a last newline, which the official file lacks.
    g_string_truncate(source->prompt, span_trim_end(span_of_buffer(source->prompt), is_python_space).length);
    for (size_t i = 0; i < G_N_ELEMENTS(slots); i++)
        if (!strstr(source->prompt->str, slots[i].mark))
            return bad_input(error, "%s has no %s for the field '%s'", path, slots[i].mark, slots[i].field);
    return true;
}

// The field's value among the choices, in any letter case.
static const char *read_choice(const Json *row, const char *field, const char *const *choices,
                               GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (!row_append_text(row, field, text, error))
        return NULL;
    for (const char *const *choice = choices; *choice; choice++)
        if (g_ascii_strcasecmp(*choice, text->str) == 0)
            return *choice;
    g_autofree char *all = g_strjoinv(", ", (char **)choices), *shown = printable(text->str);
    bad_input(error, "the field '%s' must be one of %s, not '%s'", field, all, shown);
    return NULL;
}

static bool read_labels(const Json *row, Sample *sample, GError **error) {
    static const char *const letters[] = {"A", "B", "C", "D", NULL};
    static const char *const difficulties[] = {"easy", "hard", NULL};
    static const char *const lengths[] = {"short", "medium", "long", NULL};
    const char *answer = read_choice(row, "answer", letters, error);
    const char *difficulty = answer ? read_choice(row, "difficulty", difficulties, error) : NULL;
    const char *length = difficulty ? read_choice(row, "length", lengths, error) : NULL;
    sample->answers = g_strdupv((char *[]){(char *)answer, NULL});
    sample->params = json_new_object();
    json_set(sample->params, "difficulty", json_new_string(difficulty));
    json_set(sample->params, "length", json_new_string(length));
    return length != NULL;
}

static void replace_mark(GString *text, const char *mark, TextSpan value) {
    g_autoptr(GString) old = g_string_new_len(text->str, (gssize)text->len);
    g_string_truncate(text, 0);
    for (size_t start = 0, found = 0; found < old->len; start = found + strlen(mark)) {
        found = span_find(span_of_buffer(old), start, span_of(mark));
        span_append(text, span_cut(span_of_buffer(old), start, found));
        if (found < old->len)
            span_append(text, value);
    }
}

static bool fill(const Source *source, const Json *row, GString *message, size_t *context_end,
                 GError **error) {
    const char *after = g_strrstr(source->prompt->str, DOCUMENT_MARK) + strlen(DOCUMENT_MARK);
    g_autoptr(GString) question = g_string_new(after);
    g_string_append_len(message, source->prompt->str, after - source->prompt->str);
    for (size_t i = 0; i < G_N_ELEMENTS(slots); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        if (!row_append_text(row, slots[i].field, text, error))
            return false;
        TextSpan value =
            span_trim_end(span_trim_start(span_of_buffer(text), is_python_space), is_python_space);
        replace_mark(message, slots[i].mark, value);
        replace_mark(question, slots[i].mark, value);
    }
    *context_end = message->len;
    span_append(message, span_of_buffer(question));
    return true;
}

// Everything about a sample but its tokens.
static bool read_row(const Source *source, const Json *row, Sample *sample, GString *message,
                     size_t *context_end, GError **error) {
    sample_note_context(sample, row);
    return sample_name_by_row(sample, source->rule.task, row, "_id", 0, error) &&
           read_labels(row, sample, error) && fill(source, row, message, context_end, error);
}

static bool check_row(const void *source, const Json *row, size_t index, char **id, GError **error) {
    (void)index;
    g_auto(Sample) sample = {0};
    g_autoptr(GString) message = g_string_new(NULL);
    size_t context_end = 0;
    if (!read_row(source, row, &sample, message, &context_end, error))
        return false;
    *id = g_steal_pointer(&sample.id);
    return true;
}

static void v2_close(void *data) {
    Source *source = data;
    g_clear_pointer(&source->rows, row_set_free);
    if (source->prompt)
        g_string_free(source->prompt, TRUE);
    g_free(source);
}

static void *v2_open(const Task *task, const Prompter *prompter, size_t *count, GError **error) {
    const Options *options = task->options;
    int window = prompter_window(prompter);
    Source *source = g_new0(Source, 1);
    source->rule = middle_rule(task, prompter, window > OFFICIAL_WINDOW ? window : OFFICIAL_LIMIT, true);
    if (load_prompt(source, options->prompts, error) &&
        publisher_fetch_data(options->data, LONGBENCH_V2_DATA, error))
        source->rows = row_set_open(options->data, NULL, task->limit, check_row, source, error);
    if (!source->rows) {
        v2_close(source);
        return NULL;
    }
    *count = row_set_count(source->rows);
    return source;
}

static bool v2_build(const void *data, size_t index, Protocol protocol, Sample *sample, GError **error) {
    const Source *source = data;
    g_autoptr(Json) row = row_set_read(source->rows, index, error);
    g_autoptr(GString) message = g_string_new(NULL);
    PromptText prompt = {message, 0, ""};
    return row && read_row(source, row, sample, message, &prompt.context_end, error) &&
           middle_encode(&source->rule, &prompt, protocol, sample, error);
}

// The first letter from A to D that stands between these two, or 0.
static char find_letter(const char *text, const char *before, const char *after) {
    for (const char *at = strstr(text, before); at; at = strstr(at + 1, before)) {
        const char *letter = at + strlen(before);
        if (*letter >= 'A' && *letter <= 'D' && strncmp(letter + 1, after, strlen(after)) == 0)
            return *letter;
    }
    return 0;
}

static void v2_score(const void *source, const Sample *sample, const Output *output, double *scores) {
    (void)source;
    g_autoptr(GString) text = g_string_new(output->text);
    replace_mark(text, "*", span_of(""));
    char letter = find_letter(text->str, "The correct answer is (", ")");
    if (!letter)
        letter = find_letter(text->str, "The correct answer is ", "");
    scores[0] = letter == sample->answers[0][0] ? 100 : 0;
}

static void v2_describe(const void *data, Json *heading) {
    const Source *source = data;
    middle_describe(&source->rule, OFFICIAL_LIMIT, heading);
    heading_split_by(heading, "difficulty");
    heading_split_by(heading, "length");
}

static void v2_digest(const void *data, Digest *digest) {
    const Source *source = data;
    row_set_digest(source->rows, digest);
    digest_bytes(digest, source->prompt->str, source->prompt->len);
}

const TaskKind longbench_v2_kind = {.name = "longbench_v2",
                                    .text_keys = {"prompts"},
                                    .truncates_itself = true,
                                    .read = v2_read,
                                    .free_options = v2_free_options,
                                    .open = v2_open,
                                    .close = v2_close,
                                    .build = v2_build,
                                    .digest = v2_digest,
                                    .score = v2_score,
                                    .describe = v2_describe};
