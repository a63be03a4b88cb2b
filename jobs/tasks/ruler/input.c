#include "jobs/tasks/ruler/input.h"

#include "jobs/data/row.h"
#include "jobs/text/model_text.h"
#include "jobs/text/span.h"

enum { MAX_INSTRUCTION_BYTES = 160 };

#define PREFIX_FIELD "answer_prefix"
#define PROBE "\1"

// The first words of RULER's questions and answer prefixes. A worked example or a document may hold them
// too, so the last one counts.
static const char *const question_marks[] = {"What is the special magic", "What are all the special magic",
                                             "Question:", NULL};
static const char *const instruction_marks[] = {"Answer the question based on", NULL};
static const char *const prefix_marks[] = {" The special magic", " Answer:", NULL};

// The offset of the last mark after `floor`, or 0.
static size_t find_last(const GString *text, size_t end, size_t floor, const char *const *marks) {
    for (size_t at = end; at > floor; at--)
        for (const char *const *mark = marks; *mark; mark++)
            if (text->str[at] == **mark &&
                span_starts_with(span_from(span_of_buffer(text), at), span_of(*mark)))
                return at;
    return 0;
}

// The qa tasks repeat their instruction between the documents and the question. As in kvpress, it is read
// with the question.
static size_t with_instruction(const GString *message, size_t question) {
    size_t start =
        find_last(message, question, question - MIN(question, MAX_INSTRUCTION_BYTES), instruction_marks);
    return start ? start : question;
}

bool ruler_input_read(const Json *row, RulerInput *input, GError **error) {
    GString *message = input->message = g_string_new(NULL),
            *prefix = input->answer_prefix = g_string_new(NULL);
    if (!row_append_text(row, "input", message, error) ||
        (json_get(row, PREFIX_FIELD) && !row_append_text(row, PREFIX_FIELD, prefix, error)))
        return false;
    size_t question = find_last(message, message->len, 0, question_marks);
    size_t inside = question && !prefix->len ? find_last(message, message->len, question, prefix_marks) : 0;
    if (inside)
        span_append(prefix, span_from(span_of_buffer(message), inside));
    if (span_ends_with(span_of_buffer(message), span_of_buffer(prefix)))
        g_string_truncate(message, message->len - prefix->len);
    input->question_start = question < message->len ? with_instruction(message, question) : 0;
    return message->len || bad_input(error, "the field 'input' is empty");
}

void ruler_input_clear(RulerInput *input) {
    g_string_free(input->message, TRUE);
    g_string_free(input->answer_prefix, TRUE);
}

static TextSpan trimmed(TextSpan text) {
    return span_trim_end(span_trim_start(text, is_unicode_space), is_unicode_space);
}

static bool ends_as_the_model_does(TextSpan message, const ModelText *text) {
    g_autoptr(GString) rendered =
        model_text_has_chat(text) ? model_text_render_chat(text, PROBE, strlen(PROBE), NULL) : NULL;
    const char *probe = rendered ? strstr(rendered->str, PROBE) : NULL;
    TextSpan tail = trimmed(span_of(probe ? probe + strlen(PROBE) : ""));
    return tail.length && span_ends_with(message, tail);
}

// RULER's own text starts with a word. Its templates start with a tag, or else end by naming the assistant.
HeldTemplate ruler_input_template(const RulerInput *input, const ModelText *text) {
    TextSpan message = trimmed(span_of_buffer(input->message));
    if (ends_as_the_model_does(message, text))
        return HELD_MODELS;
    bool tagged = span_starts_with(message, span_of("<")) || span_starts_with(message, span_of("["));
    bool named =
        span_ends_with(message, span_of("ASSISTANT:")) || span_ends_with(message, span_of("Assistant:"));
    return tagged || named ? HELD_OTHER : HELD_NONE;
}
