#include "tests/jobs/jobs_support.h"

static int streaming_protected(const PolicySetting *setting) {
    return (int)setting->values[0] + 1;
}

static const char *kivi_objection(const PolicySetting *setting) {
    return setting->values[0] == 3 ? "bits must be 2 or 4" : NULL;
}

static const PolicyInfo full = {.name = "full"};
static const PolicyInfo h2o = {.name = "h2o", .budgeted = true, .parameters = {{"recent", 0.5, 0, 1, false}}};
static const PolicyInfo streaming = {.name = "streaming",
                                     .budgeted = true,
                                     .parameters = {{"sinks", 4, 0, 1000, true}},
                                     .protected_entries = streaming_protected};
static const PolicyInfo kivi = {.name = "kivi",
                                .parameters = {{"bits", 2, 2, 4, true}, {"group", 32, 1, 128, true}},
                                .objection = kivi_objection};
static const PolicyInfo *const catalog[] = {&full, &h2o, &streaming, &kivi, NULL};

Job *load_job(const char *path, JobFlags flags, GError **error) {
    return job_load(path, &flags, catalog, error);
}

Job *load_job_text(const char *name, const char *text, GError **error) {
    g_autofree char *path = scratch_file(name, text);
    return load_job(path, (JobFlags){0}, error);
}

Job *job_with_task(const char *task) {
    g_autoptr(Json) root = json_new_object();
    json_set(root, "model", json_new_string("owner/model"));
    json_set(root, "tasks", json_new_string(task));
    g_autofree char *text = json_format(root);
    GError *error = NULL;
    Job *job = load_job_text("task.json", text, &error);
    assert_no_error(error);
    return job;
}

ModelText *small_text(const char *chat_template) {
    g_autofree char *tokenizer = NULL;
    assert_true(g_file_get_contents(TESTS_DIR "/fixtures/models/mistral-window/tokenizer.json", &tokenizer,
                                    NULL, NULL));
    g_free(scratch_file("text/tokenizer.json", tokenizer));
    g_autoptr(Json) config = json_new_object();
    json_set(config, "bos_token", json_new_string("<|begin|>"));
    if (chat_template)
        json_set(config, "chat_template", json_new_string(chat_template));
    g_autofree char *written = json_format(config);
    g_free(scratch_file("text/tokenizer_config.json", written));
    g_autofree char *folder = scratch_path("text");
    GError *error = NULL;
    ModelText *text = model_text_load(folder, &error);
    assert_no_error(error);
    return text;
}

char *decoded(const ModelText *text, const int32_t *tokens, int count) {
    return g_string_free(model_text_decode(text, tokens, count, true), FALSE);
}

Sample built(const SampleSet *set, size_t index, Protocol protocol) {
    Sample sample;
    GError *error = NULL;
    sample_set_build(set, index, protocol, &sample, &error);
    assert_no_error(error);
    return sample;
}

SampleSet *opened_set(const Task *task, const ModelText *text, int window) {
    GError *error = NULL;
    SampleSet *set = sample_set_open(task, text, window, &error);
    assert_no_error(error);
    return set;
}

void with_real_tokenizers(void (*check)(const ModelText *text, int rounds), int rounds) {
    const char *names[] = {"tokenizers/phi-2", "tokenizers/phi-3-mini"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *folder = test_data_path(names[i]);
        GError *error = NULL;
        g_autoptr(ModelText) text = model_text_load(folder, &error);
        assert_no_error(error);
        check(text, rounds);
    }
}
