#include "tests/jobs/open_task.h"

#include <string.h>

#define WORDING ",retrieval_target_template=<{key}|{key}>,retrieval_question=?"

static OpenTask open_passkey(const char *keys) {
    g_free(scratch_file("essays/1.txt", "\xEF\xBB\xBF a b\r\n"));
    g_free(scratch_file("essays/2.txt", "c\u00a0d"));
    g_free(scratch_file("essays/3.txt", "e"));
    g_free(scratch_file("essays/.hidden", "x"));
    g_autofree char *task = g_strconcat("passkey:data=essays" WORDING ",", keys, NULL);
    return open_task(job_with_task(task), TRIMMING_TEMPLATE, 100000);
}

// K stands for the key.
static void assert_hidden(const OpenTask *task, size_t index, const char *id, const char *expected) {
    g_auto(Sample) sample = built(task->set, index, PROTOCOL_BEFORE_QUESTION);
    g_autofree char *marked = marked_prompt(task, &sample);
    g_autoptr(GString) prompt = g_string_new(marked);
    g_string_replace(prompt, sample.answers[0], "K", 0);
    assert_string_equal(prompt->str, expected);
    assert_string_equal(sample.id, id);
}

static void lengths_and_depths_count_words(void **state) {
    (void)state;
    g_auto(OpenTask) task = open_passkey("background_len_min=3,background_len_max=8,n_background_lens=3,"
                                         "n_depths=3,limit=1,instruction=I:");
    assert_int_equal(sample_set_count(task.set), 9);
    assert_hidden(&task, 0, "3-0.0-0", "<|begin|>I: <K|K> a b\nc ^?");
    assert_hidden(&task, 2, "3-1.0-0", "<|begin|>I:a b\nc <K|K>  ^?");
    // Two files' words join, which leaves four.
    assert_hidden(&task, 4, "5-0.5-0", "<|begin|>I:a b <K|K> c\u00a0de ^?");
    assert_hidden(&task, 7, "8-0.5-0", "<|begin|>I:a b\nc\u00a0de <K|K> a b\nc\u00a0d ^?");
}

static void the_key_and_the_instruction_take_their_forms(void **state) {
    (void)state;
    g_auto(OpenTask) task =
        open_passkey("background_len_min=2,background_len_max=2,depth_min=0.5,depth_max=0.5,instruction=I,"
                     "instruction_position=surfix,retrieval_target_wrapper=code,retrieval_target_style=char,"
                     "retrieval_target_len=64");
    assert_int_equal(sample_set_count(task.set), 3);
    assert_hidden(&task, 2, "2-0.5-2", "<|begin|>a <`K`|`K`> b ^I?");
    g_auto(Sample) first = built(task.set, 0, PROTOCOL_WITH_QUESTION);
    g_auto(Sample) second = built(task.set, 1, PROTOCOL_WITH_QUESTION);
    assert_int_equal(strspn(first.answers[0], G_CSET_a_2_z), 64);
    assert_string_not_equal(first.answers[0], second.answers[0]);
}

static void partial_match_is_the_longest_shared_run(void **state) {
    (void)state;
    static const struct {
        const char *output;
        int exact, partial;
    } cases[] = {
        {"it is 90012399.", 100, 100}, {"00,123", 100, 60}, {"0 0123", 0, 80}, {"321", 0, 20}, {"", 0, 0}};
    g_auto(OpenTask) task = open_passkey("limit=1,n_depths=1");
    assert_int_equal(sample_set_count(task.set), 10 * 2);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double scores[2];
        sample_set_score(task.set, &(Sample){.answers = STRINGS("00123")}, &(Output){.text = cases[i].output},
                         scores);
        assert_int_equal(scores[0], cases[i].exact);
        assert_int_equal(scores[1], cases[i].partial);
    }
}

static void bad_grids_and_filler_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"depth_max=0.001", "'n_depths' cannot spread 10 values from 0 to 0.001"},
        {"background_len_min=30000", "ends at 20480, below its start"},
        {"background_len_min=1048576", "below its start, 1048576"},
        {"background_len_max=515", "'n_background_lens' cannot spread"},
        {"retrieval_target_style=city", "unknown retrieval_target_style 'city'"},
        {"retrieval_target_placeholder=KEY", "does not hold"},
        {"depth_num_iterations=20000", "at most 1000000 samples"}};
    GError *error = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *task = g_strconcat("passkey:data=essays" WORDING ",", cases[i][0], NULL);
        assert_null(load_job(NULL, (JobFlags){.models = STRINGS("a/b"), .tasks = STRINGS(task)}, &error));
        assert_error_contains(&error, cases[i][1]);
    }
    g_free(scratch_file("blank.txt", " \n"));
    g_auto(OpenTask) blank = open_task(job_with_task("passkey:data=blank.txt" WORDING), NULL, 1000);
    assert_error_contains(&blank.error, "blank.txt holds no words");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_and_depths_count_words),
        cmocka_unit_test(the_key_and_the_instruction_take_their_forms),
        cmocka_unit_test(partial_match_is_the_longest_shared_run),
        cmocka_unit_test(bad_grids_and_filler_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
