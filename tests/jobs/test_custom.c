#include "tests/jobs/open_task.h"

#include <unistd.h>

#define ROW "{\"context\": \"c\", \"question\": \"q\", \"answers\": \"a\", \"key\": 1}\n"
#define ANSWERS(json) "{\"context\": \"c\", \"question\": \"q\", \"key\": 1, \"answers\": " json "}"
#define LONG_ROW "{\"context\": \"0123456789\", \"question\": \"?\", \"answers\": \"a\"}"

static OpenTask open_rows(const char *rows, const char *keys, const char *chat_template, int window) {
    g_free(scratch_file("rows.jsonl", rows));
    g_autofree char *task = g_strconcat("custom:data=rows.jsonl,max_new_tokens=4", keys, NULL);
    return open_task(job_with_task(task), chat_template, window);
}

static void rows_are_read_as_people_save_them(void **state) {
    (void)state;
    g_auto(OpenTask) fixture =
        open_rows("\xEF\xBB\xBF\r\n{\"text\": \"{n} {{\", \"n\": 1.50, \"answers\": 7}\r\n \r\n\n"
                  "{\"text\": \"é\", \"n\": true, \"answers\": [\"x\", 2.5]}",
                  ",prompt={{{text}}} {n}", NULL, 100);
    assert_int_equal(sample_set_count(fixture.set), 2);
    assert_task_prompt(&fixture, 0, PROTOCOL_WITH_QUESTION, "<|begin|>{{n} {{} 1.50^");
    assert_task_prompt(&fixture, 1, PROTOCOL_WITH_QUESTION, "<|begin|>{é} true^");
    g_auto(Sample) first = built(fixture.set, 0, PROTOCOL_WITH_QUESTION);
    g_auto(Sample) second = built(fixture.set, 1, PROTOCOL_WITH_QUESTION);
    assert_true(g_strv_equal((const char **)first.answers, (const char **)STRINGS("7")));
    assert_true(g_strv_equal((const char **)second.answers, (const char **)STRINGS("x", "2.5")));
    assert_string_equal(second.id, "1");
    assert_true(second.numeric_id && second.seed != first.seed && !second.truncated);
}

static void bad_rows_name_their_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {ROW "\n" ROW, "rows.jsonl:3: duplicate id '1', first used on line 1"},
        {ROW "{\"key\": 2, \"Context\": 1}",
         "rows.jsonl:2: the field 'context' is missing (the row has: key, Context)"},
        {ROW "{\"key\": 2, \"context\": null}",
         ":2: the field 'context' must be a string or a number, not null"},
        {ROW "{\"key\": 2, \"context\": 1, \"question\": 1, \"answers\": []}", "not an empty list"},
        {ROW "{\"key\": 2, \"context\": 1, \"question\": 1, \"answers\": [[1]]}", "not a list with a list"},
        {ROW "{\"key\": 123456789012345678901234}", "too long to keep exact"},
        {ROW "{\"key\": 2,\n", "rows.jsonl:2:11: not valid JSON"},
        {"{}\r{}\r", "not in CR alone"},
        {ROW "[1]", "rows.jsonl:2: a row must be a JSON object"},
        {"[" ROW "," ROW "]", "rows.jsonl:2: row 2: duplicate id '1', first used in row 1"},
        {ROW "{\"key\": 2, \"context\": NaN}",
         ":2: the field 'context' must be a string or a number, not NaN"},
        {ANSWERS("NaN"), ":1: the field 'answers' must be a string, a number or a list of them, not NaN"},
        {ANSWERS("[1, -Infinity]"), "not a list with Infinity"},
        {ANSWERS("\"\""), ":1: the field 'answers' holds only empty text"},
        {ANSWERS("[\"\", \" \"]"), "holds only empty text"},
        {"\n\n", "has no rows"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(OpenTask) fixture = open_rows(cases[i][0], ",id=key", NULL, 100);
        assert_error_contains(&fixture.error, cases[i][1]);
    }
}

static void rows_of_any_size_come_back_by_index(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(GString) rows = g_string_new(NULL);
    for (int i = 0; i < 60; i++) {
        g_autofree char *padding = g_strnfill(g_rand_int_range(random, 0, i % 10 ? 3000 : 200000), 'x');
        g_string_append_printf(rows, "{\"pad\": \"%s\", \"n\": %d, \"answers\": 1}%s", padding, i,
                               g_rand_boolean(random) ? "\n" : "\r\n\n");
    }
    g_auto(OpenTask) fixture = open_rows(rows->str, ",prompt={n},limit=50", NULL, 100);
    assert_int_equal(sample_set_count(fixture.set), 50);
    for (int i = 49; i >= 0; i--) {
        g_autofree char *expected = g_strdup_printf("<|begin|>%d^", i);
        assert_task_prompt(&fixture, i, PROTOCOL_WITH_QUESTION, expected);
    }
    g_autofree char *path = scratch_path("rows.jsonl");
    assert_int_equal(truncate(path, 10), 0);
    Sample sample;
    assert_false(sample_set_build(fixture.set, 3, PROTOCOL_WITH_QUESTION, &sample, &fixture.error));
    assert_error_contains(&fixture.error, "the file changed");
}

static void before_question_cuts_where_the_context_ends(void **state) {
    (void)state;
    static const char rows[] = "{\"context\": \"  in th\", \"question\": \"e end \", \"answers\": 1}\n"
                               "{\"context\": \"c\", \"question\": \"\", \"answers\": 1}";
    g_auto(OpenTask) chat = open_rows(rows, ",prompt={context}{question}", TRIMMING_TEMPLATE, 100);
    assert_task_prompt(&chat, 0, PROTOCOL_BEFORE_QUESTION,
                       "<|begin|><|turn|>user\nin th^e end<|done|>\n<|turn|>bot");
    assert_task_prompt(&chat, 0, PROTOCOL_WITH_QUESTION,
                       "<|begin|><|turn|>user\nin the end<|done|>\n<|turn|>bot^");

    g_auto(OpenTask) plain =
        open_rows(rows, ",prompt={context}{question},chat=false", TRIMMING_TEMPLATE, 100);
    assert_task_prompt(&plain, 0, PROTOCOL_BEFORE_QUESTION, "<|begin|>  in th^e end ");
    g_auto(Sample) sample = built(plain.set, 0, PROTOCOL_WITH_QUESTION);
    g_autoptr(GArray) whole = model_text_encode(plain.text, "  in the end ", 13, true, NULL);
    assert_int_equal(sample.token_count, whole->len);
    assert_memory_equal(sample.tokens, whole->data, whole->len * sizeof(int32_t));
    Sample empty;
    assert_false(sample_set_build(plain.set, 1, PROTOCOL_BEFORE_QUESTION, &empty, &plain.error));
    assert_error_contains(&plain.error, "the question is empty");
}

static void chat_needs_a_template(void **state) {
    (void)state;
    g_auto(OpenTask) fixture = open_rows(ROW, ",chat=true", NULL, 100);
    assert_error_contains(&fixture.error,
                          "task 'custom': 'chat' is true, but the model has no chat template");
}

static void a_prompt_and_its_output_must_fit_the_window(void **state) {
    (void)state;
    g_auto(OpenTask) fits = open_rows(LONG_ROW, ",prompt={context}{question}", NULL, 16);
    assert_task_prompt(&fits, 0, PROTOCOL_WITH_QUESTION, "<|begin|>0123456789?^");
    g_auto(OpenTask) over = open_rows(LONG_ROW, ",prompt={context}{question}", NULL, 15);
    Sample sample;
    assert_false(sample_set_build(over.set, 0, PROTOCOL_WITH_QUESTION, &sample, &over.error));
    assert_error_contains(&over.error, "task 'custom', sample '0': the prompt's 12 tokens and 4 new ones");
}

static void truncation_keeps_the_template(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {",max_prompt_tokens=9", "0189?<|done|><|turn|>^", "0189^?<|done|><|turn|>"},
        {",truncate=start", "456789?<|done|><|turn|>^", "456789^?<|done|><|turn|>"},
        {",truncate=end,max_prompt_tokens=99", "0123456<|done|><|turn|>^", "012345^?<|done|><|turn|>"},
    };
    static const char frame[] = "{{ bos_token }}<|turn|>{{ messages[0]['content'] }}<|done|><|turn|>";
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *keys = g_strconcat(",prompt={context}{question}", cases[i][0], NULL);
        g_auto(OpenTask) fixture = open_rows(LONG_ROW, keys, frame, 15);
        for (Protocol protocol = 0; protocol < PROTOCOL_COUNT; protocol++) {
            g_autofree char *expected = g_strconcat("<|begin|><|turn|>", cases[i][1 + protocol], NULL);
            assert_task_prompt(&fixture, 0, protocol, expected);
            g_auto(Sample) sample = built(fixture.set, 0, protocol);
            assert_true(sample.truncated);
        }
    }
    g_auto(OpenTask) tight = open_rows(LONG_ROW, ",max_prompt_tokens=4", frame, 100);
    Sample sample;
    assert_false(sample_set_build(tight.set, 0, PROTOCOL_WITH_QUESTION, &sample, &tight.error));
    assert_error_contains(&tight.error, "cannot be truncated to 4 tokens: it needs 5");
}

static void scores_follow_the_order_of_the_metrics(void **state) {
    (void)state;
    g_auto(OpenTask) fixture = open_rows(LONG_ROW, ",metrics=exact_match,contains,f1", NULL, 1000);
    double scores[TASK_MAX_METRICS];
    sample_set_score(fixture.set, &(Sample){.answers = STRINGS("Lyon", "Paris")},
                     &(Output){.text = "It is in Paris."}, scores);
    assert_true(scores[0] == 0 && scores[1] == 100 && scores[2] == 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_read_as_people_save_them),
        cmocka_unit_test(bad_rows_name_their_line),
        cmocka_unit_test(rows_of_any_size_come_back_by_index),
        cmocka_unit_test(before_question_cuts_where_the_context_ends),
        cmocka_unit_test(chat_needs_a_template),
        cmocka_unit_test(a_prompt_and_its_output_must_fit_the_window),
        cmocka_unit_test(truncation_keeps_the_template),
        cmocka_unit_test(scores_follow_the_order_of_the_metrics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
