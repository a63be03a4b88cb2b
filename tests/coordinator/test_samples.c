#include "coordinator/store/samples.h"
#include "tests/support/support.h"

static Json *first_sample(const char *line, GError **error) {
    g_autofree char *path = scratch_file("samples.jsonl", line), *folder = g_path_get_dirname(path);
    g_autoptr(Rows) rows = samples_open(folder, NULL);
    Json *sample = NULL;
    rows_next(rows, &sample, &(RowPlace){0}, error);
    return sample;
}

static void only_the_lists_for_each_token_change(void **state) {
    (void)state;
    static const char *const lines[] = {"{\"output\":\"\\\"output_ids\\\":[7]\",\"output_ids\":[1,23],"
                                        "\"output_logprobs\":[-1,null],\"a\":[4]}",
                                        "{\"output\": \"\\\"output_ids\\\":[7]\", \"output_ids\": [1, 23], "
                                        "\"output_logprobs\": [], \"a\": [4]}"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autoptr(Json) sample = first_sample(lines[i], NULL);
        g_autofree char *text = json_format(sample);
        assert_string_equal(text, "{\"output\":\"\\\"output_ids\\\":[7]\",\"output_ids\":\"1,23\",\"output_"
                                  "logprobs\":\"\",\"a\":[4]}");
    }
}

static void an_error_names_its_place_in_the_file(void **state) {
    (void)state;
    g_autoptr(GError) error = NULL;
    assert_null(first_sample("{\"output_logprobs\":[-1,-2],}", &error));
    assert_error_contains(&error, "samples.jsonl:1:28: ");
    assert_null(first_sample("{\"output_ids\":[1,2", &error));
    assert_error_contains(&error, "ends too early");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_lists_for_each_token_change),
                                       cmocka_unit_test(an_error_names_its_place_in_the_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
