#include "jobs/settings/nearest.h"
#include "tests/support/support.h"

static void assert_hint(const char *name, const char *const *known, const char *hint) {
    g_autofree char *message = unknown_name("key", name, known);
    assert_contains(message, hint);
}

static void only_a_close_name_is_a_guess(void **state) {
    (void)state;
    const char *const known[] = {"label", "seed", "max_new_tokens", "float16", "budget", NULL};
    assert_hint("lable", known, "did you mean 'label'?");
    assert_hint("BUDGET", known, "did you mean 'budget'?");
    assert_hint("max_tokens", known, "did you mean 'max_new_tokens'?");
    assert_hint("fp16", known, "did you mean 'float16'?");
    assert_hint("budget_per_head", known, "did you mean 'budget'?");
    assert_hint("keep", known, "unknown key 'keep'; the nearest is 'seed' (known: label, seed,");
    assert_hint("rouge", (const char *[]){"contains", NULL}, "the nearest is 'contains'");
    assert_hint("GPU", (const char *[]){"auto", "cpu", "cuda", NULL}, "did you mean 'cuda'?");
    assert_hint("", known, "the nearest is");
}

static void the_compression_ratio_of_kvpress_is_explained(void **state) {
    (void)state;
    assert_hint("compression_ratio", (const char *[]){"recent", "keep", NULL},
                "use 'keep': kvpress's compression_ratio is 1 - keep");
    assert_hint("compression_ratio", (const char *[]){"bits", NULL}, "the nearest is 'bits'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_close_name_is_a_guess),
        cmocka_unit_test(the_compression_ratio_of_kvpress_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
