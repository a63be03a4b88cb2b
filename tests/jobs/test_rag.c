#include "jobs/data/row.h"
#include "jobs/data/row_set.h"
#include "jobs/metrics/flashrag.h"
#include "jobs/retrieval/terms.h"
#include "tests/jobs/open_task.h"

#include <stdio.h>

#define TURNS(filter)                                                                                        \
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content" filter " }}<|done|>{% endfor %}<|turn|>"
#define CORPUS                                                                                               \
    "{\"contents\": \"\\\"Fox\\\"\\nIt is red.\\nIt digs.\"}\n{\"contents\": \"Grey owl\"}\n"                \
    "{\"contents\": \"Crow\\nblack\"}\n"
#define OWL "{\"id\": \"a\", \"question\": \"owl or fox?\", \"golden_answers\": [\"RED\"]"
#define BM25 "corpus: corpus.jsonl, stem: false, top_k: 2"
#define WORDING ", system: 'S {reference}', prompt: 'Q {question}'"
#define DOCS "Doc 1(Title: Grey owl) \nDoc 2(Title: \"Fox\") It is red.\nIt digs."

static OpenTask try_task(const char *rows, const char *keys, const char *chat_template) {
    g_free(scratch_file("rows.jsonl", rows));
    g_free(scratch_file("corpus.jsonl", CORPUS));
    g_autofree char *text = g_strdup_printf("model: o/m\ntasks:\n- {kind: rag, data: rows.jsonl, %s}", keys);
    OpenTask trial = {.text = small_text(chat_template)};
    trial.job = load_job_text("job.yaml", text, &trial.error);
    if (trial.job)
        trial.set = sample_set_open(trial.job->tasks, trial.text, 4096, &trial.error);
    return trial;
}

// With a caret where the sample is compressed.
static char *shown_prompt(const OpenTask *trial, Protocol protocol) {
    assert_no_error(trial->error);
    g_auto(Sample) sample = built(trial->set, 0, protocol);
    g_autofree char *whole = decoded(trial->text, sample.tokens, sample.token_count);
    g_autofree char *context = decoded(trial->text, sample.tokens, sample.compress_at);
    return g_strconcat(context, "^", whole + strlen(context), NULL);
}

static void assert_split_prompt(const char *rows, const char *keys, const char *chat_template,
                                const char *expected) {
    g_auto(OpenTask) trial = try_task(rows, keys, chat_template);
    g_autofree char *split = shown_prompt(&trial, PROTOCOL_BEFORE_QUESTION);
    assert_string_equal(split, expected);
    g_autoptr(GString) joined = g_string_new(expected);
    g_string_replace(joined, "^", "", 0);
    g_autofree char *whole = shown_prompt(&trial, PROTOCOL_WITH_QUESTION);
    assert_string_equal(whole, g_string_append_c(joined, '^')->str);
}

static void passages_go_in_the_system_message(void **state) {
    (void)state;
    assert_split_prompt(OWL "}", BM25 WORDING, NULL, "<|begin|>S " DOCS "\n^\n\nQ owl or fox?");
    assert_split_prompt(OWL "}", BM25 WORDING, TURNS(""),
                        "<|begin|><|turn|>system\nS " DOCS
                        "\n^<|done|><|turn|>user\nQ owl or fox?<|done|><|turn|>");
    assert_split_prompt(OWL "}", BM25 WORDING, TURNS(" | trim"),
                        "<|begin|><|turn|>system\nS " DOCS
                        "^<|done|><|turn|>user\nQ owl or fox?<|done|><|turn|>");
    assert_split_prompt(OWL "}", BM25 ", prompt: '{reference}{id}: {question}'", TURNS(""),
                        "<|begin|><|turn|>user\n" DOCS "\n^a: owl or fox?<|done|><|turn|>");
    assert_split_prompt(OWL "}", "top_k: 0, system: Guess.", NULL,
                        "<|begin|>Guess.^\n\nQuestion: owl or fox?");
}

static void a_long_prompt_keeps_its_ends_without_special_tokens(void **state) {
    (void)state;
    g_autofree char *filler = g_strnfill(300, '7');
    g_autofree char *row = g_strdup_printf("{\"question\": 1, \"answer\": 2, \"p\": [\"\\n%s\"]}", filler);
    g_auto(OpenTask) roomy = try_task(row, "retrieved: 'field:p', top_k: 1" WORDING, TURNS(""));
    g_auto(Sample) whole = built(roomy.set, 0, PROTOCOL_WITH_QUESTION);
    for (int spare = 0; spare < 2; spare++) {
        int limit = whole.token_count + spare;
        g_autofree char *keys =
            g_strdup_printf("retrieved: 'field:p', top_k: 1, max_prompt_tokens: %d" WORDING, limit);
        g_auto(OpenTask) trial = try_task(row, keys, TURNS(""));
        g_auto(Sample) sample = built(trial.set, 0, PROTOCOL_WITH_QUESTION);
        assert_int_equal(sample.truncated, !spare);
        assert_int_equal(sample.token_count, spare ? whole.token_count : 2 * (limit / 2 - 20) - 5);
        g_autofree char *split = shown_prompt(&trial, PROTOCOL_BEFORE_QUESTION);
        assert_true(spare || g_str_has_prefix(split, "<|begin|>system\nS Doc 1(Title: ) 77"));
        assert_true(spare || g_str_has_suffix(split, "77\n^user\nQ 1"));
    }
}

static void passages_can_be_given(void **state) {
    (void)state;
    const char *expected = "<|begin|>S " DOCS "\n^\n\nQ owl or fox?";
    assert_split_prompt(OWL "}", BM25 ", save_retrieved: saved.json" WORDING, NULL, expected);
    assert_split_prompt(OWL "}", "retrieved: saved.json" WORDING, NULL, expected);
    g_free(scratch_file(
        "cache.json", "\xEF\xBB\xBF{\r\n \"a\\\\\": [\"}\\\",\"],\r\n \"owl or fox\\u003f\": [\"Grey owl\", "
                      "{\"title\": \"\\\"Fox\\\"\", \"text\": \"It is red.\\nIt digs.\"}, 3]\r\n}\r\n"));
    assert_split_prompt(OWL "}", "retrieved: cache.json, top_k: 2" WORDING, NULL, expected);
    assert_split_prompt(OWL ", \"out\": {\"found\": [{\"contents\": \"T\\nx\"}]}}",
                        "retrieved: 'field:out.found'" WORDING, NULL,
                        "<|begin|>S Doc 1(Title: T) x\n^\n\nQ owl or fox?");
}

static void assert_scores(const char *row, const char *keys, const char *output, const char *expected) {
    g_auto(OpenTask) trial = try_task(row, keys, NULL);
    g_auto(Sample) sample = built(trial.set, 0, PROTOCOL_WITH_QUESTION);
    double scores[TASK_MAX_METRICS];
    sample_set_score(trial.set, &sample, &(Output){.text = output}, scores);
    const Task *task = trial.job->tasks;
    g_autoptr(GString) text = g_string_new(task->label);
    for (int i = 0; i < task->metric_count; i++)
        g_string_append_printf(text, " %s=%.0f", task->metrics[i], scores[i]);
    assert_string_equal(text->str, expected);
    assert_int_equal(sample.generation.max_new_tokens, 32);
}

static void scores_come_under_the_retrievers_name(void **state) {
    (void)state;
    assert_scores(OWL "}", BM25, "dark red",
                  "rag:bm25-top2 exact_match=0 f1=67 accuracy=100 retrieval_recall=100");
    assert_scores(OWL ", \"p\": [\"blue\", \"red\"]}", "retrieved: 'field:p', retriever: e5, top_k: 1",
                  "Red.", "rag:e5-top1 exact_match=100 f1=100 accuracy=100 retrieval_recall=0");
    assert_scores("{\"question\": \"q\", \"choices\": [\"up\", \"down\"], \"golden_answers\": [1]}",
                  "top_k: 0", "Down", "rag:no-retrieval exact_match=100 f1=100 accuracy=100");
    assert_scores("{\"question\": \"q\", \"choices\": [], \"answer\": [\"yes\"]}", "top_k: 0, label: mine",
                  "yes sir", "mine exact_match=0 f1=0 accuracy=100");
}

static void metrics_equal_flashrags(void **state) {
    (void)state;
    g_autoptr(RowSet) cases =
        row_set_open(TESTS_DIR "/jobs/flashrag_scores.jsonl", NULL, 0, NULL, NULL, NULL);
    assert_non_null(cases);
    for (size_t i = 0; i < row_set_count(cases); i++) {
        g_autoptr(Json) row = row_set_read(cases, i, NULL);
        g_auto(GStrv) answers = row_answers(row, "answers", NULL);
        double scores[FLASHRAG_METRIC_COUNT];
        flashrag_scores(json_string(json_get(row, "output")), answers, scores);
        scores[FLASHRAG_RETRIEVAL_RECALL] =
            100 * flashrag_holds_answer(span_of_json(json_get(row, "passage")), answers);
        for (int k = 0; k < FLASHRAG_METRIC_COUNT; k++)
            assert_float_equal(scores[k], json_number(json_get(row, flashrag_metric_names[k]), -1), 1e-4);
    }
}

static void resolved_settings_load_as_the_same_job(void **state) {
    (void)state;
    static const char *const cases[] = {BM25 ", temperature: 1, sampling_top_k: 9, save_retrieved: out.json",
                                        "top_k: 0, system: ''", "retrieved: 'field:p', retriever: e5"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(OpenTask) trial = try_task(OWL ", \"p\": []}", cases[i], NULL);
        assert_no_error(trial.error);
        g_autofree char *first = json_format(trial.job->resolved);
        g_autoptr(Job) again = load_job_text("again/job.json", first, &trial.error);
        assert_no_error(trial.error);
        g_autofree char *second = json_format(again->resolved);
        assert_string_equal(first, second);
        assert_string_equal(again->tasks->label, trial.job->tasks->label);
        assert_int_equal(again->tasks->generation.top_k, i ? 0 : 9);
    }
}

static void assert_refused(const char *rows, const char *keys, const char *chat_template,
                           const char *message) {
    g_auto(OpenTask) trial = try_task(rows, keys, chat_template);
    assert_error_contains(&trial.error, message);
}

static void bad_settings_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {BM25 ", retriever: e5",
         "job.yaml:3: the only retriever built in is bm25. For 'e5', or any dense one, run "
         "FlashRAG once with 'save_retrieval_cache: True'"},
        {"top_k: 1", "passages need a source"},
        {BM25 ", retrieved: c.json", "'corpus' would not be searched"},
        {BM25 ", system: Hello", "put {reference} in 'system' or 'prompt'"},
        {BM25 ", prompt: Hello", "'prompt' needs {question}"},
        {BM25 ", prompt: '{question}{reference}', protocol: before_question", "a question after it"},
        {BM25 ", save_retrieved: corpus.jsonl", "would overwrite"},
        {BM25 ", sampling_top_k: 3", "'sampling_top_k' has no effect"},
        {"corpus: corpus.jsonl, stem: false", "'top_k' is 5, but the corpus has only 3"},
        {"retrieved: 'field:p'", "rows.jsonl:1: the field 'p' is missing"},
        {"retrieved: 'field:id'", "in the field 'id', expected a list of passages, not a string"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(OWL "}", cases[i][0], NULL, cases[i][1]);
    assert_refused(OWL "}", BM25, "{{ messages[-1].content }}", "takes no system prompt");
    assert_refused(OWL "}", BM25, "{{ raise_exception('No.') if messages[1] else messages[0].content }}",
                   "takes no system prompt");
    if (!stemmer_is_built_in())
        assert_refused(OWL "}", "corpus: corpus.jsonl", NULL, "'stem: true' needs libstemmer");
}

static void a_passage_that_changes_in_the_cache_is_noticed(void **state) {
    (void)state;
    g_autofree char *path = scratch_file("cache.json", "{\"owl or fox?\": [\"Owl\"]}");
    g_auto(OpenTask) trial = try_task(OWL "}", "retrieved: cache.json, top_k: 1", NULL);
    FILE *file = fopen(path, "w"); // in place, since the task holds it open
    fputs("{\"owl or fox?\": [\"Fox\"]}", file);
    fclose(file);
    assert_false(sample_set_build(trial.set, 0, PROTOCOL_WITH_QUESTION, &(Sample){0}, &trial.error));
    assert_error_contains(&trial.error, "cache.json changed while the job was using it");
}

static void bad_files_name_their_line(void **state) {
    (void)state;
    assert_refused(OWL "}\n" OWL "}", BM25, NULL, "rows.jsonl:2: duplicate id 'a'");
    assert_refused("{\"question\": \"q\"}", BM25, NULL,
                   "rows.jsonl:1: the field 'golden_answers' is missing");
    assert_refused(OWL ", \"choices\": [\"RED\"]}", BM25, NULL, "must be numbers from 0 to 0, not 'RED'");
    static const char *const caches[][2] = {
        {"{}", "has no passages for the question \"owl or fox?\""},
        {"{\"owl or fox?\": [{}]}", "cache.json, passage 1: the field 'contents' is missing"},
        {"{\"a\": [],\n\"b\": [1 2]}", "cache.json:2:"},
        {"{\"a\": [],\n\"b\": [", "cache.json:2: the file ends before its mapping does"},
        {"{\"a\": []}\n{\"b\": []}", "cache.json:2: a retrieval cache is one JSON mapping"},
        {"[]", "give 'retrieved: field:NAME'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
        g_free(scratch_file("cache.json", caches[i][0]));
        assert_refused(OWL "}", "retrieved: cache.json", NULL, caches[i][1]);
    }
}

int main(void) {
    g_autofree char *cache = scratch_path("cache");
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passages_go_in_the_system_message),
        cmocka_unit_test(a_long_prompt_keeps_its_ends_without_special_tokens),
        cmocka_unit_test(passages_can_be_given),
        cmocka_unit_test(scores_come_under_the_retrievers_name),
        cmocka_unit_test(metrics_equal_flashrags),
        cmocka_unit_test(resolved_settings_load_as_the_same_job),
        cmocka_unit_test(bad_settings_are_refused),
        cmocka_unit_test(a_passage_that_changes_in_the_cache_is_noticed),
        cmocka_unit_test(bad_files_name_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
