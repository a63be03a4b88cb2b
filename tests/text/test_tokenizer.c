#include "tests/text/fixtures.h"

static GString *decode_both_ways(const ModelText *text, const GArray *ids) {
    int32_t *reversed = g_new(int32_t, ids->len);
    for (size_t i = 0; i < ids->len; i++)
        reversed[i] = g_array_index(ids, int32_t, ids->len - 1 - i);
    GString *decoded = model_text_decode(text, (const int32_t *)ids->data, ids->len, true);
    g_autoptr(GString) broken = model_text_decode(text, reversed, ids->len, false);
    g_free(reversed);
    span_append(decoded, span_of_buffer(broken));
    return decoded;
}

static int count_differences(const char *name, const char *folder, const Json *inputs, const Json *expected) {
    g_autoptr(ModelText) text = load_text(folder);
    int differences = 0;
    assert_true(json_length(inputs) > 0);
    for (size_t i = 0; i < json_length(inputs); i++) {
        TextSpan input = span_of_json(json_at(inputs, i));
        g_autoptr(GArray) ids = model_text_encode(text, input.data, input.length, true, NULL);
        g_autoptr(GString) listed = format_ids(ids);
        g_autoptr(GString) decoded = decode_both_ways(text, ids);
        const struct {
            const char *key;
            const GString *outcome;
        } checks[] = {{"ids", listed}, {"decoded", decoded}};
        for (size_t j = 0; j < G_N_ELEMENTS(checks); j++) {
            g_autofree char *digest = short_digest(checks[j].outcome);
            if (g_str_has_prefix(json_string(json_get(expected, checks[j].key)) + i * DIGEST_LENGTH, digest))
                continue;
            print_error("%s: \"%s\" differs for text %zu\n", name, checks[j].key, i);
            differences++;
        }
    }
    return differences;
}

static void every_design_equals_tokenizers(void **state) {
    const Json *inputs = json_get(*state, "texts");
    int differences = 0;
    for (JsonMember design = json_first(json_get(*state, "designs")); design.key;
         design = json_next(design)) {
        g_autofree char *folder =
            write_tokenizer(json_string(json_get(design.value, "base")), json_get(design.value, "changes"));
        differences += count_differences(design.key, folder, inputs, design.value);
    }
    assert_int_equal(differences, 0);
}

static void published_tokenizers_equal_tokenizers(void **state) {
    g_autofree char *root = test_data_path("tokenizers");
    for (JsonMember model = json_first(json_get(*state, "published")); model.key; model = json_next(model)) {
        g_autofree char *folder = g_build_filename(root, model.key, NULL);
        assert_int_equal(count_differences(model.key, folder, json_get(*state, "texts"), model.value), 0);
    }
}

static void damaged_llama2_is_refused_at_its_merge(void **state G_GNUC_UNUSED) {
    g_autofree char *folder = test_data_path("tokenizers/llama2-damaged");
    g_autoptr(GError) error = NULL;
    assert_null(model_text_load(folder, &error));
    assert_error_contains(&error, "tokenizer.json: model: merge 18918, ");
}

static void faults_are_refused_by_name(void **state G_GNUC_UNUSED) {
#define SPLIT(regex)                                                                                         \
    "{'pre_tokenizer': {'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '" regex "'}}}"
    static const char *const cases[][2] = {
        {"{'model': {'type': 'Unigram'}}", "model: type \"Unigram\" is not implemented"},
        {"{'model': {'dropout': 0.1}}", "\"dropout\" is not implemented"},
        {"{'model': {'end_of_word_suffix': '</w>'}}", "\"end_of_word_suffix\" is not implemented"},
        {"{'model': {'unk_token': 'what'}}", "unk_token \"what\" is not in the vocabulary"},
        {"{'model': {'vocab': {'a': 0, 'b': 0}}}", "\"b\" needs an id of its own"},
        {"{'model': {'vocab': {'a': 9999999999}}}", "\"a\" needs an id of its own"},
        {"{'model': {'merges': ['t h', 'a b c']}}", "merge 2, \"a b c\", is damaged: expected two tokens"},
        {"{'model': {'merges': [['q', 'z']]}}", "\"qz\" is not in the vocabulary"},
        {"{'model': {'merges': null}}", "\"merges\" must be a list"},
        {"{'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'Precompiled'}]}}",
         "normalizer: type \"Precompiled\" is not implemented"},
        {"{'normalizer': {'type': 'Prepend'}}", "Prepend: \"prepend\" must be a string"},
        {"{'pre_tokenizer': {'type': 'Whitespace'}}",
         "pre_tokenizer: type \"Whitespace\" is not implemented"},
        {"{'pre_tokenizer': {'type': 'Split', 'behavior': 'Sideways'}}", "behavior \"Sideways\""},
        {SPLIT("(a"), "the regular expression is not valid"},
        {SPLIT("a*"), "can match empty text"},
        {SPLIT("[a[b]]"), "\"[\" at offset 2"},
        {SPLIT("a{1,2}+"), "\"}+\" at offset 5"},
        {"{'post_processor': {'type': 'BertProcessing'}}", "post_processor: type \"BertProcessing\""},
        {"{'post_processor': {'type': 'TemplateProcessing', 'single': []}}", "the sequence A once"},
        {"{'decoder': {'type': 'WordPiece'}}", "decoder: type \"WordPiece\" is not implemented"},
        {"{'decoder': {'type': 'Strip', 'content': ' '}}", "Strip: not implemented at this place"},
        {"{'added_tokens': [{'id': 1}]}", "added token 1: "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *source = g_strdelimit(g_strdup(cases[i][0]), "'", '"');
        g_autoptr(Json) changes = parse_json(source);
        g_autofree char *folder = write_tokenizer("bytes", changes);
        g_autoptr(GError) error = NULL;
        assert_null(model_text_load(folder, &error));
        assert_contains(error->message, "/tokenizer.json: ");
        assert_error_contains(&error, cases[i][1]);
    }
}

static void tokens_may_hold_nuls(void **state G_GNUC_UNUSED) {
    g_autofree char *folder = write_tokenizer("bytes", NULL);
    write_beside(folder, "tokenizer.json",
                 "{\"model\": {\"vocab\": {\"a\": 0, \"\\u0000\": 1, \"a\\u0000\" : 2, \"\\\\u0000\": 3},"
                 " \"merges\": [\"a \\u0000\"], \"ignore_merges\": true}}");
    g_autoptr(ModelText) text = load_text(folder);
    g_autoptr(GArray) nuls = model_text_encode(text, "\0a\0a", 4, true, NULL);
    g_autoptr(GArray) escape = model_text_encode(text, "\\u0000", 6, true, NULL);
    g_autoptr(GString) ids = format_ids(g_array_append_vals(nuls, escape->data, escape->len));
    assert_string_equal(ids->str, "1,2,0,3,");
}

static void assert_round_trip(const ModelText *text, const GString *input) {
    g_autoptr(GArray) ids = model_text_encode(text, input->str, input->len, false, NULL);
    assert_non_null(ids);
    g_autoptr(GString) decoded = model_text_decode(text, (const int32_t *)ids->data, ids->len, true);
    assert_true(g_string_equal(decoded, input));
}

// Quadratic merging or matching would run into the suite's time limit.
static void a_megabyte_word_round_trips(void **state) {
    static const char *const designs[] = {"llama2", "llama3", "nemo"}, *const units[] = {"a", " ", "渡"};
    for (size_t i = 0; i < G_N_ELEMENTS(designs); i++) {
        const Json *design = json_get(json_get(*state, "designs"), designs[i]);
        g_autofree char *folder =
            write_tokenizer(json_string(json_get(design, "base")), json_get(design, "changes"));
        g_autoptr(ModelText) text = load_text(folder);
        for (size_t j = 0; j < G_N_ELEMENTS(units); j++) {
            g_autoptr(GString) input = g_string_new(NULL);
            while (input->len < 1 << 20)
                g_string_append(input, units[j]);
            assert_round_trip(text, input);
        }
    }
}

static void *round_trip_random_texts(void *text) {
    static int next_seed;
    g_autoptr(GRand) random = g_rand_new_with_seed(g_atomic_int_add(&next_seed, 1));
    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) input = g_string_new(NULL);
        for (int length = g_rand_int_range(random, 0, 80); length > 0; length--) {
            gunichar c = g_rand_int_range(random, 0, g_rand_boolean(random) ? 0x80 : 0x110000);
            g_string_append_unichar(input, g_unichar_validate(c) ? c : ' ');
        }
        assert_round_trip(text, input);
    }
    return NULL;
}

static void threads_share_one_tokenizer(void **state G_GNUC_UNUSED) {
    g_autofree char *folder = write_tokenizer("bytes", NULL);
    g_autoptr(ModelText) text = load_text(folder);
    GThread *threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("encode", round_trip_random_texts, text);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        g_thread_join(threads[i]);
}

static void any_ids_decode_to_utf8(void **state G_GNUC_UNUSED) {
    static const char *const bases[] = {"bytes", "pieces"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
        g_autofree char *folder = write_tokenizer(bases[i], NULL);
        g_autoptr(ModelText) text = load_text(folder);
        for (int round = 0; round < 2000; round++) {
            int32_t ids[8];
            for (size_t j = 0; j < G_N_ELEMENTS(ids); j++)
                ids[j] = g_rand_int_range(random, -5, 600);
            g_autoptr(GString) decoded = model_text_decode(text, ids, G_N_ELEMENTS(ids), round % 2);
            assert_int_equal(span_valid_length(span_of_buffer(decoded)), decoded->len);
        }
    }
}

static int load_references(void **state) {
    *state = load_fixture("tokenizer_references");
    return 0;
}

static int free_references(void **state) {
    json_unref(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_design_equals_tokenizers),
        cmocka_unit_test(published_tokenizers_equal_tokenizers),
        cmocka_unit_test(damaged_llama2_is_refused_at_its_merge),
        cmocka_unit_test(faults_are_refused_by_name),
        cmocka_unit_test(tokens_may_hold_nuls),
        cmocka_unit_test(a_megabyte_word_round_trips),
        cmocka_unit_test(threads_share_one_tokenizer),
        cmocka_unit_test(any_ids_decode_to_utf8),
    };
#ifdef __SANITIZE_THREAD__
    cmocka_set_test_filter("threads_*"); // the other cases start none, and are slow
#endif
    return cmocka_run_group_tests(tests, load_references, free_references);
}
