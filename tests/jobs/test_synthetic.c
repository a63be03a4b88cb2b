// A solver reads each prompt as a model would, with no help from the generator.
#include "tests/jobs/jobs_support.h"

#include <stdlib.h>
#include <string.h>

enum { WINDOW = 1000000 };

typedef void (*Solver)(const char *context, const char *question, GPtrArray *answers);

// The groups of every match, one after another.
static GPtrArray *captures(const char *pattern, const char *text) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL))
        for (int i = 1; i < g_match_info_get_match_count(match); i++)
            g_ptr_array_add(found, g_match_info_fetch(match, i));
    return found;
}

static void solve_codes(const char *context, const char *question, GPtrArray *answers) {
    g_autoptr(GPtrArray) codes = captures("secret code of (the [a-z ]+) is (\\d+)\\.", context);
    for (guint i = 0; i < codes->len; i += 2)
        if (strstr(question, codes->pdata[i]))
            g_ptr_array_add(answers, g_strdup(codes->pdata[i + 1]));
}

static void solve_variables(const char *context, const char *question, GPtrArray *answers) {
    g_autoptr(GPtrArray) steps = captures("variable (\\w+) is set to (\\w+)\\.", context);
    g_autoptr(GPtrArray) asked = captures("the value (\\d+)\\?", question);
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < steps->len; i += 2) {
        char *source = steps->pdata[i + 1];
        char *value = g_ascii_isdigit(*source) ? source : g_hash_table_lookup(values, source);
        assert_non_null(value);
        assert_true(g_hash_table_insert(values, steps->pdata[i], value));
        if (strcmp(value, asked->pdata[0]) == 0)
            g_ptr_array_add(answers, g_strdup(steps->pdata[i]));
    }
}

static int compare_falling(const void *a, const void *b) {
    return *(const int *)b - *(const int *)a;
}

// A tie for the last place gives too many answers, and so fails.
static void solve_words(const char *context, const char *question, GPtrArray *answers) {
    g_autoptr(GPtrArray) words = captures("([a-z]+)", strstr(context, "\n\n"));
    g_autoptr(GPtrArray) asked = captures("Name the (\\d+) words", question);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < words->len; i++)
        g_hash_table_insert(
            counts, words->pdata[i],
            GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(counts, words->pdata[i])) + 1));
    guint distinct = 0;
    g_autofree void **keys = g_hash_table_get_keys_as_array(counts, &distinct);
    g_autofree int *sorted = g_new0(int, distinct);
    for (guint i = 0; i < distinct; i++)
        sorted[i] = GPOINTER_TO_INT(g_hash_table_lookup(counts, keys[i]));
    qsort(sorted, distinct, sizeof *sorted, compare_falling);
    int least = sorted[asked->len ? strtol(asked->pdata[0], NULL, 10) - 1 : 0];
    for (guint i = 0; i < distinct; i++)
        if (GPOINTER_TO_INT(g_hash_table_lookup(counts, keys[i])) >= least)
            g_ptr_array_add(answers, g_strdup(keys[i]));
}

static double score(const SampleSet *set, const Sample *sample, const char *output) {
    double value = -1;
    sample_set_score(set, sample, &(Output){.text = output}, &value);
    return value;
}

static void check_sample(const Task *task, const ModelText *text, const SampleSet *set, size_t index,
                         Protocol protocol) {
    g_auto(Sample) sample = built(set, index, protocol);
    assert_int_equal(sample.token_count, json_int(json_get(sample.params, "length"), 0));
    g_autofree char *prompt = decoded(text, sample.tokens, sample.token_count);
    const char *question = strstr(strstr(prompt, "\n\n") + 2, "\n\n");
    // Some tokenizers put a space before a question that is encoded alone.
    g_autofree char *context = g_strchomp(g_strndup(prompt, question - prompt));
    g_autofree char *compressed = decoded(text, sample.tokens, sample.compress_at);
    assert_string_equal(g_strchomp(compressed), protocol == PROTOCOL_BEFORE_QUESTION ? context : prompt);

    Solver solve = strstr(task->label, "multi")   ? solve_codes
                   : strstr(task->label, "words") ? solve_words
                                                  : solve_variables;
    g_autoptr(GPtrArray) answers = g_ptr_array_new_with_free_func(g_free);
    solve(context, question, answers);
    assert_int_equal(answers->len, g_strv_length(sample.answers));
    g_ptr_array_add(answers, NULL);
    g_autofree char *output = g_strjoinv(", ", (char **)answers->pdata);
    assert_true(score(set, &sample, output) == 100);
    assert_true(strlen(output) < (size_t)task->generation.max_new_tokens);
    assert_true(score(set, &sample, question) == 0);
}

static void check_entry(const char *entry, const ModelText *text) {
    g_autoptr(Job) job = job_with_task(entry);
    for (int t = 0; t < job->task_count; t++) {
        g_autoptr(SampleSet) set = opened_set(&job->tasks[t], text, WINDOW);
        for (size_t i = 0; i < sample_set_count(set) * PROTOCOL_COUNT; i++)
            check_sample(&job->tasks[t], text, set, i / PROTOCOL_COUNT, i % PROTOCOL_COUNT);
    }
}

static void check_random_sizes(const ModelText *text, int rounds) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    static const struct {
        const char *key;
        int least, most;
    } sizes[] = {{"lengths", 2500, 4000},  {"digits", 4, 12},        {"keys", 2, 36},
                 {"values", 2, 9},         {"queries", 2, 17},       {"chains", 1, 4},
                 {"hops", 1, 7},           {"common_words", 1, 10},  {"common_frequency", 5, 12},
                 {"rare_frequency", 1, 3}, {"frequent_words", 1, 6}, {"vocabulary", 7, 90},
                 {"exponent", 0, 3}};
    for (int round = 0; round < rounds; round++) {
        g_autoptr(GString) entry = g_string_new("synthetic:repeats=2");
        for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
            g_string_append_printf(entry, ",%s=%d", sizes[i].key,
                                   g_rand_int_range(random, sizes[i].least, sizes[i].most + 1));
        check_entry(entry->str, text);
    }
}

static void every_answer_follows_from_its_prompt(void **state) {
    (void)state;
    g_autoptr(ModelText) plain = small_text(NULL);
    g_autoptr(ModelText) chat = small_text(TRIMMING_TEMPLATE);
    check_entry("synthetic:lengths=512,513,1024,repeats=5", chat);
    check_random_sizes(plain, 10);
    check_random_sizes(chat, 10);
}

static void the_largest_sizes_are_still_unambiguous(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    check_entry(
        "synthetic:lengths=60000,repeats=1,digits=4,keys=1000,values=1000,queries=500,chains=16,hops=100,"
        "common_words=1000,common_frequency=3,frequent_words=100",
        text);
    check_entry("synthetic:common_words,lengths=500000,repeats=1,common_frequency=3", text);
}

static void lengths_are_exact_with_real_tokenizers(void **state) {
    (void)state;
    with_real_tokenizers(check_random_sizes, 10);
}

static char *prompt_of(const ModelText *text, const char *settings, int task, size_t index) {
    g_autofree char *yaml = g_strconcat("model: a/b\n", settings, NULL);
    g_autoptr(Job) job = load_job_text("job.yaml", yaml, NULL);
    g_autoptr(SampleSet) set = opened_set(&job->tasks[task], text, WINDOW);
    g_auto(Sample) sample = built(set, index, PROTOCOL_WITH_QUESTION);
    return decoded(text, sample.tokens, sample.token_count);
}

static void a_sample_depends_on_the_seed_and_not_on_its_neighbours(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    g_autofree char *alone = prompt_of(text, "tasks: synthetic:common_words,lengths=900", 0, 1);
    g_autofree char *among = prompt_of(text, "tasks: synthetic:lengths=9000,900,limit=2", 4, 3);
    g_autofree char *reseeded = prompt_of(text, "seed: 1\ntasks: synthetic:common_words,lengths=900", 0, 1);
    assert_string_equal(alone, among);
    assert_string_not_equal(alone, reseeded);
}

static void prompts_agree_up_to_their_first_needle(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    g_autofree char *first = prompt_of(text, "tasks: synthetic:multi_key,lengths=8000,keys=2", 0, 0);
    g_autofree char *second = prompt_of(text, "tasks: synthetic:multi_key,lengths=9000,keys=2", 0, 1);
    size_t shared = MIN(strstr(first, "The secret") - first, strstr(second, "The secret") - second);
    assert_true(shared > 500);
    assert_memory_equal(first, second, shared);
}

static void guessing_and_near_misses_do_not_score(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("synthetic:multi_query");
    g_autoptr(SampleSet) set = opened_set(job->tasks, text, WINDOW);
    const char decoys[] = "[\"3333\", \"XKZ\"]";
    g_autoptr(Json) grading = json_parse(decoys, strlen(decoys), "decoys", 1, NULL);
    Sample sample = {.answers = STRINGS("1111", "BCD"), .grading = grading};
    static const struct {
        const char *output;
        double score;
    } cases[] = {{"1. bcd\n2. “1111”", 100}, {"1111, 1111, 1111 and BCD, not 3333", 100},
                 {"3333 1111 BCD", 50},      {"XKZ 3333 1111 BCD", 0},
                 {"11111 BCDF", 0},          {"", 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_true(score(set, &sample, cases[i].output) == cases[i].score);
}

static void copying_the_list_does_not_score(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("synthetic:common_words");
    g_autoptr(SampleSet) set = opened_set(job->tasks, text, WINDOW);
    Sample sample = {.answers = STRINGS("bakom", "zirup")};
    assert_true(score(set, &sample, "Surely these are: Zirup and bakom, not kepen") == 100);
    assert_true(score(set, &sample, "kepen, kepen, bakom, zirup") == 50);
    assert_true(score(set, &sample, "kepen, divez, bakom, zirup") == 0);
}

static void the_example_resolves_to_itself(void **state) {
    (void)state;
    GError *error = NULL;
    g_autoptr(Job) job = load_job(TESTS_DIR "/../jobs/examples/synthetic.yaml", (JobFlags){0}, &error);
    assert_no_error(error);
    assert_string_equal(job->tasks[3].label, "synthetic:variable_tracking");
    g_autofree char *written = json_format(job->resolved);
    g_autoptr(Job) again = load_job_text("job.json", written, &error);
    assert_no_error(error);
    g_autofree char *rewritten = json_format(again->resolved);
    assert_string_equal(rewritten, written);
}

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"multikey", "did you mean 'multi_key'?"},
        {"multi_key,multi_key", "'multi_key' is listed twice"},
        {"multi_key,hops=3", "'hops' has no effect"},
        {"rare_frequency=3,common_frequency=4", "'common_frequency' must be a whole number from 5"},
        {"frequent_words=5,vocabulary=5", "'vocabulary' must be a whole number from 6"}};
    GError *error = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml = g_strconcat("model: a/b\ntasks: synthetic:", cases[i][0], NULL);
        assert_null(load_job_text("bad.yaml", yaml, &error));
        assert_error_contains(&error, cases[i][1]);
    }
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("synthetic:multi_key,lengths=500,keys=100");
    g_autoptr(SampleSet) set = opened_set(job->tasks, text, WINDOW);
    Sample sample;
    assert_false(sample_set_build(set, 0, PROTOCOL_WITH_QUESTION, &sample, &error));
    assert_error_contains(&error, "task 'synthetic:multi_key', sample '500-0': a length of 500 is too short");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_answer_follows_from_its_prompt),
        cmocka_unit_test(the_largest_sizes_are_still_unambiguous),
        cmocka_unit_test(lengths_are_exact_with_real_tokenizers),
        cmocka_unit_test(a_sample_depends_on_the_seed_and_not_on_its_neighbours),
        cmocka_unit_test(prompts_agree_up_to_their_first_needle),
        cmocka_unit_test(guessing_and_near_misses_do_not_score),
        cmocka_unit_test(copying_the_list_does_not_score),
        cmocka_unit_test(the_example_resolves_to_itself),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
