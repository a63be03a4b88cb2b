#include "jobs/text/jinja/jinja.h"
#include "tests/text/fixtures.h"

static GString *render(TextSpan source, const Json *variables, GError **error) {
    g_autoptr(JinjaTemplate) template = jinja_parse(source, "t", error);
    return template ? jinja_render(template, variables, error) : NULL;
}

static void assert_refused(const char *source, const char *message) {
    g_autoptr(Json) variables = json_new_object();
    g_autoptr(GError) error = NULL;
    assert_null(render(span_of(source), variables, &error));
    assert_error_contains(&error, message);
}

static void snippets_equal_transformers(void **state G_GNUC_UNUSED) {
    g_autoptr(Json) references = load_fixture("template_references");
    const Json *snippets = json_get(references, "snippets");
    assert_true(json_length(snippets) > 0);
    for (size_t i = 0; i < json_length(snippets); i++) {
        TextSpan source = span_of_json(json_at(json_at(snippets, i), 0));
        const Json *expected = json_at(json_at(snippets, i), 1);
        g_autoptr(GError) error = NULL;
        g_autoptr(GString) output = render(source, json_get(references, "snippet_variables"), &error);
        if (output ? !expected || !span_equal(span_of_buffer(output), span_of_json(expected))
                   : expected != NULL)
            fail_msg("%s\ngave: %s\nnot: %s", source.data, output ? output->str : error->message,
                     expected ? json_string(expected) : "an error");
    }
}

static void published_templates_equal_transformers(void **state G_GNUC_UNUSED) {
    g_autofree char *folder = test_data_path("chat_templates");
    g_autoptr(Json) references = load_fixture("template_references");
    for (JsonMember file = json_first(json_get(references, "published")); file.key; file = json_next(file)) {
        g_autofree char *path = g_build_filename(folder, file.key, NULL), *source = NULL;
        assert_true(g_file_get_contents(path, &source, NULL, NULL));
        for (size_t i = 0; i < json_length(file.value); i++) {
            g_autoptr(GError) error = NULL;
            g_autoptr(GString) output =
                render(span_of(source), json_at(json_get(references, "conversations"), i), &error);
            g_autofree char *digest = output ? short_digest(output) : NULL;
            if (g_strcmp0(digest, json_string(json_at(file.value, i))) != 0)
                fail_msg("%s, conversation %zu: %s", file.key, i, output ? output->str : error->message);
        }
    }
}

static void errors_give_the_place_and_the_cause(void **state G_GNUC_UNUSED) {
    assert_refused("a\né {{ x.y }}", "t:2:8: \"x\" is undefined");
    assert_refused("{{ 'a' + 1 }}", "t:1:8: the right side of \"+\" cannot take a number");
    assert_refused("\r\n\r\n{% if 1 %}", "t:3:11: expected \"endif\", not the end of the template");
    assert_refused("{{ 'a }}", "t:1:4: this string is never closed");
    assert_refused("{{ raise_exception('no\\x1b') }}", "t:1:4: the template raised \"no\\u001b\"");
    assert_refused("a\xFF", "t: the template is not UTF-8 at byte 2");
    assert_refused("", "t: the template is empty");
}

static void missing_features_are_refused_by_name(void **state G_GNUC_UNUSED) {
    assert_refused("{% macro a() %}{% endmacro %}", "t:1:4: the statement \"macro\" is not implemented");
    assert_refused("{{ 'a' | wordwrap }}", "t:1:10: the filter \"wordwrap\" is not implemented");
    assert_refused("{{ 1 is callable }}", "the test \"callable\" is not implemented");
    assert_refused("{{ 'a'.zfill(3) }}", "the method \"zfill\" is not implemented");
    assert_refused("{{ lipsum() }}", "the function \"lipsum\" is not implemented");
    assert_refused("{{ 1 | tojson(sort_keys=true) }}", "\"tojson\" is not implemented with these arguments");
    assert_refused("{{ 1 / 2 }}", "the operator \"/\" is not implemented");
    assert_refused("{{ 1.5 }}", "a number other than a whole decimal one");
    assert_refused("{{ 9223372036854775807 + 1 }}", "a number beyond 64 bits");
    assert_refused("{{ 1 < 2 < 3 }}", "a chain of comparisons is not implemented");
    assert_refused("{{ [1] }}", "printing a list is not implemented");
}

static void assert_repeat_refused(const char *start, const char *part, const char *end, const char *message) {
    g_autoptr(GString) source = g_string_new(start);
    for (int i = 0; i < 20000; i++)
        g_string_append(source, part);
    assert_refused(g_string_append(source, end)->str, message);
}

static void limits_stop_runaway_templates(void **state G_GNUC_UNUSED) {
#define GROW(times, start, next)                                                                             \
    "{% set n = namespace(a=" start ") %}{% for i in range(" times ") %}{% set n.a = " next " %}{% endfor "  \
    "%}"
    assert_refused("{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
                   "steps");
    assert_refused("{{ range(9223372036854775807) | length }}", "steps");
    assert_refused("{{ '' * 9223372036854775807 }}", "steps");
    assert_refused("{{ 'a' * 9999 * 9999999 }}", "more than 512 MiB");
    assert_refused(GROW("99", "1", "[n.a, n.a]") "{{ n.a == n.a }}", "steps");
    assert_refused(GROW("999", "1", "[n.a]") "{{ n.a | tojson }}", "nested more than 400 deep");
    assert_repeat_refused("{{ ", "(", " }}", "nested more than 100 deep");
    assert_repeat_refused("{{ ", "not ", " }}", "nested more than 100 deep");
    assert_repeat_refused("", "{% if 1 %}", "", "nested more than 100 deep");
    assert_repeat_refused("{{ 1", " + 1", " }}", "nested more than 400 deep");
    assert_repeat_refused("", "a line of text that is repeated until the template is too long\n", "",
                          "1 MiB");
}

// Splices the ends of two snippets together.
static void damaged_templates_render_or_fail_cleanly(void **state G_GNUC_UNUSED) {
    g_autoptr(Json) references = load_fixture("template_references");
    const Json *snippets = json_get(references, "snippets");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) source = g_string_new(NULL);
        for (int half = 0; half < 2; half++) {
            int choice = g_rand_int_range(random, 0, (int)json_length(snippets));
            TextSpan snippet = span_of_json(json_at(json_at(snippets, choice), 0));
            size_t cut = g_rand_int_range(random, 0, (int)snippet.length + 1);
            span_append(source, half ? span_from(snippet, cut) : span_cut(snippet, 0, cut));
        }
        g_autoptr(GError) error = NULL;
        g_autoptr(GString) output =
            render(span_of_buffer(source), json_get(references, "snippet_variables"), &error);
        if (output)
            assert_int_equal(span_valid_length(span_of_buffer(output)), output->len);
        else
            assert_true(g_str_has_prefix(error->message, "t:"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(snippets_equal_transformers),
        cmocka_unit_test(published_templates_equal_transformers),
        cmocka_unit_test(errors_give_the_place_and_the_cause),
        cmocka_unit_test(missing_features_are_refused_by_name),
        cmocka_unit_test(limits_stop_runaway_templates),
        cmocka_unit_test(damaged_templates_render_or_fail_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
