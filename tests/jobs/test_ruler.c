// The rows here have the shape of RULER's, in our own words.
#include "tests/jobs/jobs_support.h"

#include <string.h>

enum { WINDOW = 100000 };

#define ROW(input, more) "{\"index\": 7, \"input\": \"" input "\", \"outputs\": [\"Ab\", \"c d\"]" more "}\n"
#define PLAIN_ROW ROW("Notes.\\nQuestion: Who? Answer:", "")
#define PREFIX(text) ", \"answer_prefix\": \"" text "\""
#define USER "<|begin|><|turn|>user\n"
#define BOT "<|done|>\n<|turn|>bot"

static void write_files(char *const *names) {
    for (; *names; names++)
        g_free(scratch_file(*names, PLAIN_ROW));
}

static void assert_parts(const char *entry, const char *expected) {
    g_autoptr(Job) job = job_with_task(entry);
    g_autofree char *written = json_format(job->resolved);
    g_autoptr(Job) again = load_job_text("job.json", written, NULL);
    assert_non_null(again);
    g_autoptr(GString) parts = g_string_new(NULL);
    for (int i = 0; i < again->task_count; i++)
        g_string_append_printf(parts, "%s/%d ", again->tasks[i].label,
                               again->tasks[i].generation.max_new_tokens);
    assert_string_equal(g_strchomp(parts->str), expected);
}

static void paths_give_tasks_and_lengths(void **state) {
    (void)state;
    write_files(STRINGS("own/16384/data/vt/validation.jsonl", "own/4096/data/vt/validation.jsonl",
                        "own/4096/data/qa_1/validation.jsonl", "own/4096/pred/vt.jsonl",
                        "own/4096/pred/summary.csv", "flat/8K/CWE.JSONL", "flat/fwe/4096.jsonl",
                        "flat/config.json", "bare/niah_single_2.jsonl", "bare/mine.jsonl"));
    assert_parts("ruler:data=own", "ruler:4096:qa_1/32 ruler:4096:vt/30 ruler:16384:vt/30");
    assert_parts("ruler:vt,data=own,lengths=16384", "ruler:16384:vt/30");
    assert_parts("ruler:data=own/4096/data,label=r", "r:4096:qa_1/32 r:4096:vt/30");
    assert_parts("ruler:data=own/4096/data/vt/validation.jsonl", "ruler:4096:vt/30");
    assert_parts("ruler:data=flat", "ruler:4096:fwe/50 ruler:8192:cwe/120");
    assert_parts("ruler:data=bare/niah_single_2.jsonl", "ruler:niah_single_2/128");
    assert_parts("ruler:niah_single_2,data=bare,length=512", "ruler:512:niah_single_2/128");
    assert_parts("ruler:data=bare/mine.jsonl,task=vt", "ruler:vt/30");
    assert_parts("ruler:data=bare/mine.jsonl,metric=part,max_new_tokens=9", "ruler:mine/9");
}

static void mistakes_in_the_entry_are_named(void **state) {
    (void)state;
    write_files(STRINGS("some/4096/vt.jsonl", "some/8192/cwe.jsonl", "odd/vt_2.jsonl", "none/notes.txt",
                        "twice/a/4096/vt.jsonl", "twice/b/4096/vt.jsonl"));
    static const char *const cases[][2] = {
        {"limit=1", "'data' is missing"},
        {"data=absent", "absent: cannot read"},
        {"data=none", "holds no .jsonl files"},
        {"data=odd", "unknown RULER task 'vt_2'"},
        {"data=odd,metric=all", "give 'metric' (all or part) and 'max_new_tokens'"},
        {"data=some,metric=all", "'metric' is for tasks of your own"},
        {"data=some,task=vt", "'task' names a single file"},
        {"data=some,length=4096", "choose among lengths with 'lengths'"},
        {"data=some,lengths=512", "'lengths' lists 512, but 'data' has no such file (it has: 4096, 8192)"},
        {"cwe,data=some,lengths=4096", "'subsets' lists cwe, but 'data' has no such file (it has: vt)"},
        {"data=twice", "a/4096/vt.jsonl and b/4096/vt.jsonl hold the same task"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml = g_strconcat("model: a/b\ntasks: ruler:", cases[i][0], NULL);
        GError *error = NULL;
        assert_null(load_job_text("bad.yaml", yaml, &error));
        assert_error_contains(&error, cases[i][1]);
    }
}

static void check_prompt(const char *chat_template, const char *row, const char *context, const char *rest) {
    g_autoptr(ModelText) text = small_text(chat_template);
    g_free(scratch_file("vt.jsonl", row));
    g_autoptr(Job) job = job_with_task("ruler:data=vt.jsonl");
    g_autoptr(SampleSet) set = opened_set(job->tasks, text, WINDOW);
    g_autofree char *expected = g_strconcat(context, rest, NULL);
    for (Protocol protocol = 0; protocol < PROTOCOL_COUNT; protocol++) {
        g_auto(Sample) sample = built(set, 0, protocol);
        g_autofree char *whole = decoded(text, sample.tokens, sample.token_count);
        g_autofree char *compressed = decoded(text, sample.tokens, sample.compress_at);
        assert_string_equal(whole, expected);
        assert_string_equal(compressed, protocol == PROTOCOL_BEFORE_QUESTION ? context : expected);
    }
}

static void the_answer_prefix_opens_the_reply_in_every_row_form(void **state) {
    (void)state;
    const char *rows[] = {PLAIN_ROW, ROW("Notes.\\nQuestion: Who?", PREFIX(" Answer:")),
                          ROW("Notes.\\nQuestion: Who? Answer:", PREFIX(" Answer:")),
                          ROW("Notes.\\nQuestion: Who? Answer:", ", \"answer_prefix\": null")};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        check_prompt(TRIMMING_TEMPLATE, rows[i], USER "Notes.\n", "Question: Who?" BOT " Answer:");
        check_prompt(NULL, rows[i], "<|begin|>Notes.\n", "Question: Who? Answer:");
    }
}

static void the_last_question_counts(void **state) {
    (void)state;
    check_prompt(TRIMMING_TEMPLATE, ROW("A.\\nQuestion: X? Answer: Y\\nB.\\nQuestion: Z? Answer: It is ", ""),
                 USER "A.\nQuestion: X? Answer: Y\nB.\n", "Question: Z?" BOT " Answer: It is ");
    check_prompt(TRIMMING_TEMPLATE,
                 ROW("Question: X Answer: Y What is the special magic z? The special magic z is", ""),
                 USER "Question: X Answer: Y ", "What is the special magic z?" BOT " The special magic z is");
    check_prompt(NULL,
                 ROW("Text.\\n\\nAnswer the question based on it.\\n\\nQuestion: Z?", PREFIX(" Answer:")),
                 "<|begin|>Text.\n\n", "Answer the question based on it.\n\nQuestion: Z? Answer:");
}

static void a_template_in_the_data_is_not_applied_again(void **state) {
    (void)state;
    check_prompt(TRIMMING_TEMPLATE,
                 ROW("<|begin|><|turn|>user\\nA.\\nQuestion: Z?<|done|>\\n<|turn|>bot Answer:", ""),
                 USER "A.\n", "Question: Z?" BOT " Answer:");
    check_prompt(TRIMMING_TEMPLATE, ROW("[INST] A.\\nQuestion: Z? [/INST]", PREFIX(" Answer:")),
                 "<|begin|>[INST] A.\n", "Question: Z? [/INST] Answer:");
    check_prompt(TRIMMING_TEMPLATE, ROW("Be kind. USER: A.\\nQuestion: Z? ASSISTANT:  Answer:", ""),
                 "<|begin|>Be kind. USER: A.\n", "Question: Z? ASSISTANT:  Answer:");
    check_prompt("Me: {{ messages[0]['content'] }}\nYou:", ROW("Me: A.\\nQuestion: Z?\\nYou: Answer:", ""),
                 "<|begin|>Me: A.\n", "Question: Z?\nYou: Answer:");
}

static void bad_rows_name_their_line(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {PLAIN_ROW "{\"input\": \"A.\"}", "", "vt.jsonl:2: the field 'outputs' is missing"},
        {PLAIN_ROW "\n{\"outputs\": [1]}", "", "vt.jsonl:3: the field 'input' is missing"},
        {ROW("", ""), "", "vt.jsonl:1: the field 'input' is empty"},
        {ROW("No marks.", ""), ",protocol=before_question", "vt.jsonl:1: before_question needs to know"},
        {ROW("[INST] A. [/INST]", ""), ",chat=true", "already hold a chat template"}};
    g_autoptr(ModelText) text = small_text(TRIMMING_TEMPLATE);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_free(scratch_file("vt.jsonl", cases[i][0]));
        g_autofree char *entry = g_strconcat("ruler:data=vt.jsonl", cases[i][1], NULL);
        g_autoptr(Job) job = job_with_task(entry);
        GError *error = NULL;
        assert_null(sample_set_open(job->tasks, text, WINDOW, &error));
        assert_error_contains(&error, cases[i][2]);
    }
}

static void scores_are_substring_matches(void **state) {
    (void)state;
    write_files(STRINGS("scored/qa_2.jsonl", "scored/vt.jsonl"));
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("ruler:data=scored");
    g_autoptr(SampleSet) part = opened_set(&job->tasks[0], text, WINDOW);
    g_autoptr(SampleSet) all = opened_set(&job->tasks[1], text, WINDOW);
    static const struct {
        const char *output;
        double all;
    } cases[] = {{"xaB-C D, éa.b", 100},
                 {"ab-\tc\td", 25},
                 {"a\001b-c d", 25},
                 {"ÉA.B", 25},
                 {"c d ", 25},
                 {"éab", 0},
                 {"", 0}};
    Sample sample = {.answers = STRINGS("Ab-", "c d", "Éa.b", "d,")};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double share = -1, any = -1;
        sample_set_score(all, &sample, &(Output){.text = cases[i].output}, &share);
        sample_set_score(part, &sample, &(Output){.text = cases[i].output}, &any);
        assert_true(share == cases[i].all && any == (share > 0 ? 100 : 0));
    }
}

static void only_official_tasks_join_the_average(void **state) {
    (void)state;
    write_files(STRINGS("mixed/4096/cwe.jsonl", "mixed/4096/mine.jsonl"));
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("ruler:data=mixed,metric=all,max_new_tokens=120");
    g_autoptr(Json) official = json_new_object(), own = json_new_object();
    g_autoptr(SampleSet) first = opened_set(&job->tasks[0], text, WINDOW),
                         second = opened_set(&job->tasks[1], text, WINDOW);
    sample_set_describe(first, official);
    sample_set_describe(second, own);
    const Json *average = json_at(json_get(official, "averages"), 0);
    assert_string_equal(json_string(json_get(average, "task")), "ruler:4096:average");
    assert_int_equal(json_int(json_get(average, "share"), 0), 13);
    assert_int_equal(json_int(json_get(average, "length"), 0), 4096);
    assert_true(json_number(json_get(average, "threshold"), 0) == 85.6);
    assert_null(json_get(own, "averages"));
}

static void a_repeated_index_loses_no_row(void **state) {
    (void)state;
    g_free(scratch_file("vt.jsonl", PLAIN_ROW PLAIN_ROW PLAIN_ROW));
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("ruler:data=vt.jsonl");
    g_autoptr(SampleSet) set = opened_set(job->tasks, text, WINDOW);
    assert_int_equal(sample_set_count(set), 3);
    g_auto(Sample) last = built(set, 2, PROTOCOL_WITH_QUESTION);
    assert_string_equal(last.id, "2");
}

static void the_example_loads(void **state) {
    (void)state;
    GError *error = NULL;
    g_autoptr(Job) job = load_job(TESTS_DIR "/../jobs/examples/ruler.yaml", (JobFlags){0}, &error);
    assert_no_error(error);
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(SampleSet) set = opened_set(job->tasks, text, WINDOW);
    assert_string_equal(job->tasks->label, "ruler:256:qa_1");
    assert_int_equal(sample_set_count(set), 2);
}

static void real_rows_are_cut_at_their_question(void **state) {
    (void)state;
    g_autofree char *folder = test_data_path("ruler");
    g_autofree char *entry = g_strconcat("ruler:data=", folder, NULL);
    g_autoptr(ModelText) text = small_text(TRIMMING_TEMPLATE);
    g_autoptr(Job) job = job_with_task(entry);
    g_autoptr(SampleSet) set = opened_set(job->tasks, text, WINDOW);
    assert_string_equal(job->tasks->label, "ruler:niah_multikey_3");
    assert_int_equal(sample_set_count(set), 100);
    for (size_t i = 0; i < 100; i++) {
        g_auto(Sample) sample = built(set, i, PROTOCOL_BEFORE_QUESTION);
        g_autofree char *context = decoded(text, sample.tokens, sample.compress_at);
        g_autofree char *rest =
            decoded(text, sample.tokens + sample.compress_at, sample.token_count - sample.compress_at);
        assert_contains(context, sample.answers[0]);
        assert_true(g_str_has_prefix(rest, "What is"));
        assert_contains(rest, "?" BOT " The ");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_give_tasks_and_lengths),
        cmocka_unit_test(mistakes_in_the_entry_are_named),
        cmocka_unit_test(the_answer_prefix_opens_the_reply_in_every_row_form),
        cmocka_unit_test(the_last_question_counts),
        cmocka_unit_test(a_template_in_the_data_is_not_applied_again),
        cmocka_unit_test(bad_rows_name_their_line),
        cmocka_unit_test(scores_are_substring_matches),
        cmocka_unit_test(only_official_tasks_join_the_average),
        cmocka_unit_test(a_repeated_index_loses_no_row),
        cmocka_unit_test(the_example_loads),
        cmocka_unit_test(real_rows_are_cut_at_their_question),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
