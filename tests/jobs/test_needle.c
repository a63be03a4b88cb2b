#include "tests/jobs/jobs_support.h"

#include <math.h>
#include <string.h>

enum { WINDOW = 100000 };

static SampleSet *open_set(const Job *job, const ModelText *text) {
    GError *error = NULL;
    SampleSet *set = sample_set_open(job->tasks, text, WINDOW, &error);
    assert_no_error(error);
    return set;
}

static void check_sample(const ModelText *text, const Sample *sample, Protocol protocol) {
    assert_int_equal(sample->token_count, json_int(json_get(sample->params, "length"), 0));
    assert_int_equal(strlen(sample->answers[0]), 7);
    g_autofree char *context = decoded(text, sample->tokens, sample->compress_at);
    assert_contains(context, sample->answers[0]);
    assert_int_equal(strstr(context, "What is") != NULL, protocol == PROTOCOL_WITH_QUESTION);
    assert_int_equal(sample->compress_at == sample->token_count, protocol == PROTOCOL_WITH_QUESTION);
}

static void check_random_grids(const ModelText *text, int rounds) {
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < rounds; round++) {
        g_autofree char *task =
            g_strdup_printf("needle:digits=7,lengths=%d,depths=0,1,0.%03d",
                            g_rand_int_range(random, 400, 1500), g_rand_int_range(random, 1, 1000));
        g_autoptr(Job) job = job_with_task(task);
        g_autoptr(SampleSet) set = open_set(job, text);
        for (size_t i = 0; i < sample_set_count(set) * PROTOCOL_COUNT; i++) {
            g_auto(Sample) sample = built(set, i / PROTOCOL_COUNT, i % PROTOCOL_COUNT);
            check_sample(text, &sample, i % PROTOCOL_COUNT);
        }
    }
}

static void lengths_are_exact_with_and_without_a_template(void **state) {
    (void)state;
    g_autoptr(ModelText) plain = small_text(NULL);
    g_autoptr(ModelText) chat = small_text(TRIMMING_TEMPLATE);
    check_random_grids(plain, 30);
    check_random_grids(chat, 30);
}

static void lengths_are_exact_with_real_tokenizers(void **state) {
    (void)state;
    with_real_tokenizers(check_random_grids, 30);
}

static int shared_tokens(const Sample *a, const Sample *b) {
    int count = 0;
    while (count < MIN(a->token_count, b->token_count) && a->tokens[count] == b->tokens[count])
        count++;
    return count;
}

static void samples_share_their_tokens_up_to_the_needle(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(TRIMMING_TEMPLATE);
    g_autoptr(Job) job = job_with_task("needle:lengths=8000,16000,depths=5");
    g_autoptr(SampleSet) set = open_set(job, text);
    g_auto(Sample) deepest = built(set, 9, PROTOCOL_WITH_QUESTION);
    for (size_t i = 0; i < 9; i++) {
        g_auto(Sample) sample = built(set, i, PROTOCOL_WITH_QUESTION);
        double depth = json_number(json_get(sample.params, "depth"), -1);
        assert_true(fabs((double)shared_tokens(&sample, &deepest) / sample.token_count - depth) < 0.04);
    }
}

static void a_sample_does_not_depend_on_the_rest_of_the_grid(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) small = job_with_task("needle:lengths=600,depths=0.5,repeats=2");
    g_autoptr(Job) large = job_with_task("needle:lengths=3000,600,depths=3,repeats=9,limit=2");
    g_autoptr(SampleSet) few = open_set(small, text);
    g_autoptr(SampleSet) many = open_set(large, text);
    assert_int_equal(sample_set_count(many), 12);
    g_auto(Sample) alone = built(few, 1, PROTOCOL_WITH_QUESTION);
    g_auto(Sample) among = built(many, 9, PROTOCOL_WITH_QUESTION);
    g_auto(Sample) other_repeat = built(many, 8, PROTOCOL_WITH_QUESTION);
    assert_string_equal(among.id, "600-0.5-1");
    assert_int_equal(shared_tokens(&alone, &among), 600);
    assert_true(alone.seed == among.seed);
    assert_string_not_equal(among.answers[0], other_repeat.answers[0]);
}

static void impossible_lengths_name_the_sample(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("needle:lengths=20,513,depths=1");
    GError *error = NULL;
    assert_null(sample_set_open(job->tasks, text, 512, &error));
    assert_error_contains(&error,
                          "task 'needle': sample '513-0.5-0': the prompt's 513 tokens and 12 new ones");
    g_autoptr(SampleSet) set = open_set(job, text);
    Sample sample;
    assert_false(sample_set_build(set, 0, PROTOCOL_WITH_QUESTION, &sample, &error));
    assert_error_contains(&error, "sample '20-0.5-0': a length of 20 is too short");
}

static void only_the_whole_number_scores(void **state) {
    (void)state;
    g_autoptr(Job) job = job_with_task("needle");
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(SampleSet) set = sample_set_open(job->tasks, text, 8192, NULL);
    static const struct {
        const char *output;
        double score;
    } cases[] = {{" 12345.", 100}, {"12345", 100}, {"123456 or 12345", 100},
                 {"123456", 0},    {"912345", 0},  {"", 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double score = -1;
        sample_set_score(set, &(Sample){.answers = STRINGS("12345")}, &(Output){.text = cases[i].output},
                         &score);
        assert_true(score == cases[i].score);
    }
}

static char *first_prompt(const char *task, const char *chat_template) {
    g_autoptr(ModelText) text = small_text(chat_template);
    g_autoptr(Job) job = job_with_task(task);
    g_autoptr(SampleSet) set = open_set(job, text);
    g_auto(Sample) sample = built(set, 0, PROTOCOL_WITH_QUESTION);
    assert_int_equal(sample.token_count, json_int(json_get(sample.params, "length"), 0));
    return decoded(text, sample.tokens, sample.token_count);
}

// Results are compared from night to night, so the preset prompts must stay as they are.
static void the_preset_prompt_is_stable(void **state) {
    (void)state;
    g_autofree char *prompt = first_prompt("needle:lengths=2000,depths=0.5", NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_MD5, prompt, -1);
    assert_string_equal(digest, "ffc84509890e706d05c9e4e8b7b40fca");
}

static void any_filler_gives_exact_lengths(void **state) {
    (void)state;
    static const char *const fillers[] = {
        "Plain words, \"quoted.\" And a line\nthat is wrapped!\n\nA heading\n\nMore of them? Yes.",
        "山上有一座很老的房子。房子前面是一条小河，河里有许多鱼！",
        "🌊🌊🐟🌊",
        "Cafe\u0301 <|begin|> nai\u0308ve <|done|> and so on.",
        "x",
        "a                                                                                  b"};
    g_autoptr(ModelText) text = small_text(TRIMMING_TEMPLATE);
    for (size_t i = 0; i < G_N_ELEMENTS(fillers); i++) {
        g_free(scratch_file("filler.txt", fillers[i]));
        g_autoptr(Job) job = job_with_task("needle:filler=filler.txt,digits=7,lengths=700,701,702,703,1501");
        g_autoptr(SampleSet) set = open_set(job, text);
        for (size_t n = 0; n < sample_set_count(set) * PROTOCOL_COUNT; n++) {
            g_auto(Sample) sample = built(set, n / PROTOCOL_COUNT, n % PROTOCOL_COUNT);
            check_sample(text, &sample, n % PROTOCOL_COUNT);
        }
    }
}

static void a_folder_is_read_in_order_and_repeated(void **state) {
    (void)state;
    g_free(scratch_file("essays/b.txt", "\xEF\xBB\xBFSecond file,\r\nwrapped.\r\n"));
    g_free(scratch_file("essays/a.txt", "\n First file.\n"));
    g_free(scratch_file("essays/empty.txt", ""));
    g_free(scratch_file("essays/.hidden", "\xFF"));
    g_autofree char *prompt = first_prompt("needle:filler=essays,lengths=600,depths=0.9", NULL);
    assert_contains(prompt, "remember it.\n\nFirst file.\n\nSecond file,\nwrapped.\n\nFirst file.\n\nSecond");
    assert_contains(prompt, ".\n\nThe secret code of the lighthouse is ");
}

static void bad_filler_is_named(void **state) {
    (void)state;
    g_free(scratch_file("blank.txt", " \n\n"));
    g_free(scratch_file("latin/a.txt", "one\ncaf\xE9"));
    static const char *const cases[][2] = {{"needle:filler=blank.txt", "blank.txt has no text"},
                                           {"needle:filler=latin", "a.txt:2: the text is not UTF-8"},
                                           {"needle:filler=absent.txt", "absent.txt"}};
    g_autoptr(ModelText) text = small_text(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Job) job = job_with_task(cases[i][0]);
        GError *error = NULL;
        assert_null(sample_set_open(job->tasks, text, WINDOW, &error));
        assert_error_contains(&error, cases[i][1]);
    }
}

static void the_wording_can_be_replaced(void **state) {
    (void)state;
    g_autofree char *prompt =
        first_prompt("needle:lengths=300,depths=[0],instruction='',needle={{pin}} {key}.,question=Which pin?",
                     TRIMMING_TEMPLATE);
    assert_true(g_regex_match_simple(
        "user\n\\{pin\\} \\d{5}\\. [A-Z].*\n\nWhich pin\\?<\\|done\\|>\n<\\|turn\\|>bot$", prompt, 0, 0));
    g_autofree char *begun = first_prompt("needle:lengths=300,question=Which?,answer_start=It is", NULL);
    assert_true(g_str_has_suffix(begun, "\n\nWhich?\n\nIt is"));
}

static void a_fixed_answer_is_found_in_any_case(void **state) {
    (void)state;
    g_autoptr(ModelText) text = small_text(NULL);
    g_autoptr(Job) job = job_with_task("needle:lengths=300,needle=Ida eats figs.,question=What?,answer=Figs");
    assert_int_equal(job->tasks->generation.max_new_tokens, 64);
    g_autoptr(SampleSet) set = open_set(job, text);
    g_auto(Sample) sample = built(set, 0, PROTOCOL_WITH_QUESTION);
    double right = 0, wrong = 100;
    sample_set_score(set, &sample, &(Output){.text = "2FIGS3"}, &right);
    sample_set_score(set, &sample, &(Output){.text = "a fig"}, &wrong);
    assert_true(right == 100 && wrong == 0);
}

static void bad_wording_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"needle: No number here.", ":4: 'needle' needs {key}"},
                                           {"needle: 'It is {code}.'", "the only slot is {key}"},
                                           {"needle: 'It is {key'", "in 'needle', the brace at"},
                                           {"question: 'Is it {key}?'", "would give the answer away"},
                                           {"question: ''", "'question' is empty"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *job = g_strconcat("model: a/b\ntasks:\n- kind: needle\n  ", cases[i][0], NULL);
        GError *error = NULL;
        assert_null(load_job_text("bad.yaml", job, &error));
        assert_error_contains(&error, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_are_exact_with_and_without_a_template),
        cmocka_unit_test(lengths_are_exact_with_real_tokenizers),
        cmocka_unit_test(samples_share_their_tokens_up_to_the_needle),
        cmocka_unit_test(a_sample_does_not_depend_on_the_rest_of_the_grid),
        cmocka_unit_test(impossible_lengths_name_the_sample),
        cmocka_unit_test(only_the_whole_number_scores),
        cmocka_unit_test(the_preset_prompt_is_stable),
        cmocka_unit_test(any_filler_gives_exact_lengths),
        cmocka_unit_test(a_folder_is_read_in_order_and_repeated),
        cmocka_unit_test(bad_filler_is_named),
        cmocka_unit_test(the_wording_can_be_replaced),
        cmocka_unit_test(a_fixed_answer_is_found_in_any_case),
        cmocka_unit_test(bad_wording_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
