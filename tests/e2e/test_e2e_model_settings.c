// What a job says about a model: overrides of its config, a system prompt and template arguments.
#include "tests/e2e/samples.h"

#define TASK "--task needle:lengths=300,depths=1"
#define GQA "--model models/llama-gqa"

static void copy_model(const char *folder, const char *key, Json *value) {
    static const char *const files[] = {"tokenizer.json", "tokenizer_config.json", "model.safetensors"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        copy_model_file("llama-gqa", files[i], folder, G_MAXSIZE);
    g_autoptr(Json) config = json_load(TESTS_DIR "/fixtures/models/llama-gqa/config.json", NULL);
    json_set(config, key, value);
    g_autofree char *name = g_strconcat(folder, "/config.json", NULL), *text = json_format(config);
    write_file(name, "%s", text);
}

static Json *load_results(const char *name) {
    g_autofree char *path = scratch_path(name);
    return json_load(path, NULL);
}

static void an_override_acts_as_an_edited_config(void **state) {
    (void)state;
    copy_model("edited", "rope_theta", json_new_int(500));
    g_autoptr(Json) expected = run_job(ALONE, "--model edited " TASK);
    g_autoptr(Json) both = run_job(RANKS(2), GQA " " GQA ":config.rope_theta=500 --tp 2 " TASK);
    assert_string_equal(sample_text(json_at(both, 1), "model"), "models/llama-gqa:config.rope_theta=500");
    assert_same_output(json_at(both, 1), json_at(expected, 0));
    assert_false(same_output(json_at(both, 0), json_at(expected, 0)));
}

static void overrides_are_recorded_and_key_the_results(void **state) {
    (void)state;
    static const char *const runs[][2] = {{"500", "reused 0"}, {"600", "reused 0"}, {"500", "reused 1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        g_autoptr(Outcome) outcome =
            longhaul(ALONE, "run " GQA ":label=m,config.rope_theta=%s --out keyed " TASK, runs[i][0]);
        assert_status(outcome, 0);
        assert_contains(outcome->err, runs[i][1]);
    }
    g_autoptr(Json) results = load_results("keyed/results.json");
    assert_json(json_get(json_at(json_get(json_get(results, "environment"), "models"), 0), "config"),
                "{\"rope_theta\":500}");
    g_autoptr(Outcome) again = longhaul(ALONE, "run keyed/job.json --out keyed");
    assert_contains(again->err, "reused 1");
}

static void an_override_moves_the_window(void **state) {
    (void)state;
    g_autoptr(Outcome) outcome = longhaul(ALONE, "plan " GQA ":config.max_position_embeddings=200 " TASK);
    assert_status(outcome, 2);
    assert_contains(outcome->err, "window of 200");
    g_autoptr(Outcome) scaled =
        longhaul(ALONE, "plan --model models/rope/dynamic:config.max_position_embeddings=400 " TASK);
    assert_contains(scaled->out, "a window of 400 tokens");
    assert_contains(scaled->err, "changes the dynamic RoPE scaling as well as the window");
}

static void plan_mentions_only_a_sliding_window_that_can_fill(void **state) {
    (void)state;
    const char *model = "--model models/mistral-window:config.sliding_window";
    g_autoptr(Outcome) narrow = longhaul(ALONE, "plan %s=64 " TASK, model);
    assert_contains(narrow->out, "a sliding window of 64 tokens");
    g_autoptr(Outcome) wide = longhaul(ALONE, "plan %s=262144 " TASK, model);
    assert_status(wide, 0);
    assert_null(strstr(wide->out, "sliding window"));
}

// The second model has transformers 5's layout, where the base is one of rope_parameters.
static void longctx_benchs_factor_multiplies_theta(void **state) {
    (void)state;
    write_file("data/qasper.jsonl",
               "{\"context\": \"Some words to read.\", \"input\": \"Who?\", \"answers\": [\"x\"]}\n");
    write_file("eval.json", "{\"eval_params\": {\"dataset\": \"qasper\", \"dataset_path\": \"data\", "
                            "\"max_new_tokens\": 4, \"instruction\": \"{context} {input}\"}}");
    const char *pair = "--pipeline-config pipeline.json --eval-config eval.json";
    const char *pipeline =
        "{\"pipeline_params\": {\"model_name\": \"models/llama-gqa\", \"model_max_len\": 99, "
        "\"method\": \"baseline\", \"rope_theta_factor\": %d}}";
    copy_model("stretched", "rope_theta", json_new_int(3200000));
    write_file("pipeline.json", pipeline, 1);
    g_autoptr(Json) expected = run_job(ALONE, "%s --model stretched --model models/llama-odd", pair);
    write_file("pipeline.json", pipeline, 32);
    g_autoptr(Outcome) first = longhaul(ALONE, "run %s --out factor", pair);
    assert_status(first, 0);
    g_autoptr(Json) again = run_job(ALONE, "factor/job.json");
    assert_string_equal(sample_text(json_at(again, 0), "model"),
                        "models/llama-gqa:config.rope_theta=3200000.0");
    assert_same_output(json_at(again, 0), json_at(expected, 0));
    g_autoptr(Json) replaced = run_job(ALONE, "%s --model models/llama-odd", pair);
    assert_false(same_output(json_at(replaced, 0), json_at(expected, 1)));
}

static void write_chat_model(const char *template) {
    copy_model("chat", "use_cache", NULL);
    write_file("chat/chat_template.jinja", "%s", template);
}

#define THINKING "{{ messages | map(attribute='content') | join('|') }} {{ enable_thinking }} {{ tone }}"

static void chat_settings_are_recorded_and_key_the_results(void **state) {
    (void)state;
    static const char *const runs[][3] = {
        {"", "reused 0", "{\"system\":null,\"template_arguments\":{\"enable_thinking\":false}}"},
        {"--system Hush", "reused 0",
         "{\"system\":\"Hush\",\"template_arguments\":{\"enable_thinking\":false}}"},
        {"--template-argument enable_thinking=true", "reused 0",
         "{\"system\":null,\"template_arguments\":{\"enable_thinking\":true}}"},
        {"--template-argument ton=dry", "no chat template reads the argument 'ton'",
         "{\"system\":null,\"template_arguments\":{\"enable_thinking\":false}}"}};
    write_chat_model(THINKING);
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        g_autoptr(Outcome) outcome =
            longhaul(ALONE, "run --model chat --out chatted " TASK " %s", runs[i][0]);
        assert_status(outcome, 0);
        assert_contains(outcome->err, runs[i][1]);
        g_autoptr(Json) results = load_results("chatted/results.json");
        assert_json(json_get(json_at(json_get(results, "results"), 0), "chat"), runs[i][2]);
        g_autoptr(Outcome) again = longhaul(ALONE, "run chatted/job.json --out chatted");
        assert_contains(again->err, "reused 1");
    }
}

static void tokenize_takes_both(void **state) {
    (void)state;
    write_chat_model(THINKING);
    write_file("message", "hi");
    write_file("rendered", "Hush|hi True dry");
    const Launch message = {.input = "message"};
    g_autoptr(Outcome) expected = longhaul((Launch){.input = "rendered"}, "tokenize --model chat");
    g_autoptr(Outcome) outcome =
        longhaul(message, "tokenize --model chat --chat --system Hush "
                          "--template-argument enable_thinking=true --template-argument tone=dry");
    assert_status(outcome, 0);
    assert_string_equal(outcome->out, expected->out);
    g_autoptr(Outcome) plain = longhaul(message, "tokenize --model chat --system Hush");
    assert_contains(plain->err, "needs --chat");
    write_chat_model("{{ messages[-1].content }}");
    g_autoptr(Outcome) dropped = longhaul(message, "tokenize --model chat --chat --system Hush");
    assert_status(dropped, 2);
    assert_contains(dropped->err, "the chat template leaves it out");
    write_chat_model("{% if %}");
    g_autoptr(Outcome) broken = longhaul(message, "tokenize --model chat --chat --system Hush");
    assert_contains(broken->err, "chat_template.jinja");
    assert_null(strstr(broken->err, "system prompt"));
}

// A first run shows which id to give the token.
static void gemmas_end_of_turn_ends_an_output(void **state) {
    (void)state;
    copy_model("gemma", "eos_token_id", NULL);
    write_file("gemma/tokenizer_config.json", "{\"chat_template\": \"{{ messages[0].content }}\"}");
    write_file("row.jsonl", "{\"id\": 1, \"context\": \"a\", \"question\": \"a\", \"answers\": [\"a\"]}\n");
    write_file("row.yaml",
               "model: ./gemma\ntasks: [{" ROW_KEYS ", data: row.jsonl, chat: false, max_new_tokens: 4}]\n");
    const char *format = "{\"model\": {\"vocab\": {\"a\": 9, \"%s\": %d}, \"merges\": []}}";
    write_file("gemma/tokenizer.json", format, "b", 8);
    g_autoptr(Json) before = run_job(ALONE, "row.yaml");
    assert_string_equal(sample_text(json_at(before, 0), "stop"), "length");
    int last = (int)json_int(json_at(json_get(json_at(before, 0), "output_ids"), 2), 0);
    write_file("gemma/tokenizer.json", format, "<end_of_turn>", last);
    g_autoptr(Json) after = run_job(ALONE, "row.yaml");
    assert_string_equal(sample_text(json_at(after, 0), "stop"), "eos");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_override_acts_as_an_edited_config),
        cmocka_unit_test(overrides_are_recorded_and_key_the_results),
        cmocka_unit_test(an_override_moves_the_window),
        cmocka_unit_test(plan_mentions_only_a_sliding_window_that_can_fill),
        cmocka_unit_test(longctx_benchs_factor_multiplies_theta),
        cmocka_unit_test(chat_settings_are_recorded_and_key_the_results),
        cmocka_unit_test(tokenize_takes_both),
        cmocka_unit_test(gemmas_end_of_turn_ends_an_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
