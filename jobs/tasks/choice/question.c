#include "jobs/tasks/choice/question.h"

#include "jobs/data/row.h"
#include "jobs/settings/document.h"

#include <math.h>
#include <string.h>

enum { LETTERS = 26 };

static bool read_choices(Question *question, const QuestionForm *form, const Json *row, GError **error) {
    const char *field = form->choices_field;
    if (field && json_get(row, field) && json_kind(json_get(row, field)) != JSON_ARRAY)
        return bad_input(error, "the field '%s' must be a list of choices, not %s", field,
                         json_kind_name(json_get(row, field)));
    question->choices = field ? row_answers(row, field, error) : g_strdupv(form->fixed_choices);
    if (!question->choices)
        return false;
    question->count = (int)g_strv_length(question->choices);
    int most = form->letters ? LETTERS : MAX_CHOICES;
    if (question->count < 2 || question->count > most)
        return bad_input(error, "a question needs from 2 to %d choices, not %d", most, question->count);
    for (int i = 0; i < question->count; i++)
        if (!*question->choices[i])
            return bad_input(error, "choice %d, counting from 0, is empty", i);
    return true;
}

const char *const answer_form_names[] = {"auto", "text", "letter", "from_0", "from_1", NULL};

// The index of the choice that `text` names in this form, or -1.
static int find_answer(const Question *question, const char *text, AnswerForm form) {
    double index = -1;
    if (form == ANSWER_TEXT) {
        for (int i = question->count - 1; i >= 0; i--)
            index = strcmp(question->choices[i], text) == 0 ? i : index;
    } else if (form == ANSWER_LETTER) {
        index = g_ascii_isalpha(text[0]) && !text[1] ? g_ascii_toupper(text[0]) - 'A' : -1;
    } else if (g_ascii_isdigit(text[0])) {
        char *end = NULL;
        index = g_ascii_strtod(text, &end) - (form == ANSWER_FROM_1);
        index = *end ? -1 : index;
    }
    return index >= 0 && index < question->count && index == floor(index) ? (int)index : -1;
}

// Left to itself, a number counts from 0, as in lm-eval, and text is a choice or its letter.
static bool read_answer(Question *question, const QuestionForm *form, const Json *row, GError **error) {
    const char *field = form->answer_field;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!row_append_text(row, field, text, error))
        return false;
    AnswerForm given = form->answer_form == ANSWER_AUTO && json_is_number(json_get(row, field))
                           ? ANSWER_FROM_0
                           : form->answer_form;
    int first = find_answer(question, text->str, given == ANSWER_AUTO ? ANSWER_TEXT : given);
    int second = given == ANSWER_AUTO ? find_answer(question, text->str, ANSWER_LETTER) : -1;
    question->answer = MAX(first, second);
    bool ambiguous = first >= 0 && second >= 0 && first != second;
    if (question->answer >= 0 && !ambiguous)
        return true;
    g_autofree char *shown = printable(text->str);
    return bad_input(
        error,
        "the field '%s' is '%s', which %s; 'answer_form' says how to read it: text, letter, from_0 or from_1",
        field, shown, ambiguous ? "is one choice's text and another's letter" : "names none of the choices");
}

// A copy of the row whose `choices` is the list as the prompt shows it.
static Json *list_by_letter(Question *question, const Json *row) {
    Json *copy = json_new_object();
    json_set_all(copy, row);
    g_autoptr(GString) list = g_string_new(NULL);
    for (int i = 0; i < question->count; i++) {
        g_string_append_printf(list, "%s%c. %s", i ? "\n" : "", 'A' + i, question->choices[i]);
        g_free(question->choices[i]);
        question->choices[i] = g_strdup_printf("%c", 'A' + i);
    }
    json_set(copy, "choices", json_new_string(list->str));
    return copy;
}

bool question_read(Question *question, const QuestionForm *form, const Json *row, GError **error) {
    *question = (Question){.text = g_string_new(NULL)};
    if (!read_choices(question, form, row, error) || !read_answer(question, form, row, error))
        return false;
    g_autoptr(Json) lettered = form->letters ? list_by_letter(question, row) : NULL;
    return template_fill(form->prompt, lettered ? lettered : row, question->text, "context",
                         &question->context_end, error);
}

void question_clear(Question *question) {
    if (question->text)
        g_string_free(question->text, true);
    g_strfreev(question->choices);
}
