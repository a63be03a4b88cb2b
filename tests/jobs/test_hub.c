#include "common/hub/hub.h"
#include "tests/jobs/mock_hub.h"
#include "tests/support/support.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ID "owner/model"
#define INDEX "model.safetensors.index.json"
#define NEW_COMMIT "2222222222222222222222222222222222222222"
// From `git hash-object` of "{}", and `sha256sum` of "abc".
#define CONFIG_ETAG "9e26dfeeb6e641a33dae4961196235bdb965b21b"
#define WEIGHTS_ETAG "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static const char *const single[] = {"config.json", "{}", "tokenizer.json", "[]", "model.safetensors",
                                     "abc",         NULL};

static int start_hub(void **state) {
    mock_hub_setup(state);
    ((MockHub *)*state)->files = single;
    return 0;
}

static char *cached(const char *name) {
    return g_build_filename(g_getenv("XDG_CACHE_HOME"), "huggingface/hub/models--owner--model", name, NULL);
}

static void assert_cached(const char *name, const char *expected) {
    g_autofree char *path = cached(name);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_string_equal(text, expected);
}

static HubModel *opened(const char *source) {
    GError *error = NULL;
    HubModel *model = hub_model_open(source, true, &error);
    assert_no_error(error);
    return model;
}

static char *fetched_digest(const char *source) {
    g_autoptr(HubModel) model = opened(source);
    GError *error = NULL;
    char *digest = hub_model_fetch_weights(model, &error) ? hub_model_weights_digest(model, &error) : NULL;
    assert_no_error(error);
    assert_true(hub_model_has_weights(model));
    return digest;
}

static void assert_refused(const char *source, const char *message) {
    GError *error = NULL;
    g_autoptr(HubModel) model = hub_model_open(source, true, &error);
    assert_false(model && hub_model_fetch_weights(model, &error));
    assert_error_contains(&error, message);
}

static int count_blobs(void) {
    g_autofree char *folder = cached("blobs");
    g_autoptr(GDir) blobs = g_dir_open(folder, 0, NULL);
    int count = 0;
    while (g_dir_read_name(blobs))
        count++;
    return count;
}

static void files_land_in_the_standard_layout_and_weights_wait(void **state) {
    MockHub *hub = *state;
    g_autoptr(HubModel) model = opened(ID);
    g_autofree char *snapshot = cached("snapshots/" MOCK_COMMIT);
    assert_string_equal(hub_model_folder(model), snapshot);
    assert_string_equal(hub_model_commit(model), MOCK_COMMIT);
    assert_cached("refs/main", MOCK_COMMIT);
    assert_cached("blobs/" CONFIG_ETAG, "{}");
    assert_cached(".no_exist/" MOCK_COMMIT "/chat_template.jinja", "");
    assert_false(hub_model_has_weights(model));
    assert_int_equal(hub->storage.requests, 0);

    assert_true(hub_model_fetch_weights(model, NULL));
    g_autofree char *link = cached("snapshots/" MOCK_COMMIT "/model.safetensors");
    g_autofree char *target = g_file_read_link(link, NULL);
    assert_string_equal(target, "../../blobs/" WEIGHTS_ETAG);
    assert_cached("blobs/" WEIGHTS_ETAG, "abc");
    hub_model_free(opened(ID "@refs/pr/1"));
    assert_cached("refs/refs/pr/1", MOCK_COMMIT);
}

static void a_warm_cache_costs_one_request_or_none(void **state) {
    MockHub *hub = *state;
    g_autofree char *cold = fetched_digest(ID);
    hub->api.requests = hub->storage.requests = 0;
    g_autofree char *warm = fetched_digest(ID);
    assert_int_equal(hub->api.requests + hub->storage.requests, 1);
    hub->mode = MOCK_DOWN;
    g_autofree char *unreached = fetched_digest(ID);
    g_setenv("HF_HUB_OFFLINE", "True", TRUE);
    g_autofree char *offline = fetched_digest(ID "@" MOCK_COMMIT);
    assert_int_equal(hub->api.requests + hub->storage.requests, 2);
    assert_string_equal(warm, cold);
    assert_string_equal(unreached, cold);
    assert_string_equal(offline, cold);
}

static void a_new_commit_reuses_unchanged_weights(void **state) {
    MockHub *hub = *state;
    g_autofree char *before = fetched_digest(ID);
    hub->commit = NEW_COMMIT;
    g_autofree char *after = fetched_digest(ID);
    assert_string_equal(after, before);
    assert_cached("refs/main", NEW_COMMIT);
    assert_int_equal(hub->storage.requests, 1);
}

static void the_token_goes_only_to_the_hub(void **state) {
    MockHub *hub = *state;
    hub->mode = MOCK_GATED;
    assert_refused(ID, "the model is gated");
    assert_refused(ID, "set HF_TOKEN to a token that has access");
    hub->api.requests = 0;
    g_autofree char *token = scratch_file("token", MOCK_TOKEN "\n");
    g_setenv("HF_TOKEN_PATH", token, TRUE);
    g_free(fetched_digest(ID));
    assert_int_equal(hub->api.requests_with_token, hub->api.requests);
    assert_int_equal(hub->storage.requests, 1);
    assert_int_equal(hub->storage.requests_with_token, 0);
}

static void damaged_downloads_leave_nothing(void **state) {
    MockHub *hub = *state;
    hub->mode = MOCK_BAD_ETAG;
    assert_refused(ID, "no usable ETag");
    hub->mode = MOCK_CORRUPT;
    assert_refused(ID, "config.json: the content does not match");
    hub->mode = MOCK_SOUND;
    hub_model_free(opened(ID));
    hub->mode = MOCK_CORRUPT;
    assert_refused(ID, "model.safetensors: the content does not match");
    assert_int_equal(count_blobs(), 2);
    hub->mode = MOCK_SOUND;
    g_free(fetched_digest(ID));
}

static void the_next_run_goes_on_with_an_interrupted_download(void **state) {
    MockHub *hub = *state;
    hub_model_free(opened(ID));
    hub->bytes_sent = 0;
    hub->mode = MOCK_CUT_OFF;
    assert_refused(ID, "model.safetensors: the download stopped, and the next run will go on with it");
    hub->mode = MOCK_SOUND;
    g_free(fetched_digest(ID));
    assert_cached("blobs/" WEIGHTS_ETAG, "abc");
    assert_int_equal(hub->bytes_sent, 3);
    assert_int_equal(count_blobs(), 3);
}

static void a_killed_process_leaves_a_file_that_is_used_if_it_is_sound(void **state) {
    static const struct {
        const char *content;
        MockMode mode;
        int bytes_needed;
    } cases[] = {{"a", MOCK_SOUND, 2},   {"abc", MOCK_SOUND, 0},  {"x", MOCK_SOUND, 5},
                 {"xyz", MOCK_SOUND, 3}, {"abcd", MOCK_SOUND, 3}, {"ab", MOCK_NO_RANGES, 3}};
    MockHub *hub = *state;
    hub_model_free(opened(ID));
    g_autofree char *blob = cached("blobs/" WEIGHTS_ETAG),
                    *left = cached("blobs/" WEIGHTS_ETAG ".incomplete");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(g_file_set_contents(left, cases[i].content, -1, NULL));
        hub->mode = cases[i].mode;
        hub->bytes_sent = 0;
        g_free(fetched_digest(ID));
        assert_cached("snapshots/" MOCK_COMMIT "/model.safetensors", "abc");
        assert_int_equal(hub->bytes_sent, cases[i].bytes_needed);
        assert_int_equal(count_blobs(), 3);
        assert_int_equal(unlink(blob), 0);
    }
}

static void processes_that_start_at_once_download_each_file_once(void **state) {
    MockHub *hub = *state;
    GPid children[8];
    hub->busy = 2;
    hub->cuts = 1; // so that one holds its lock through a pause
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
        assert_true(g_spawn_async(NULL, (char *[]){"/proc/self/exe", ID, NULL}, NULL,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                                  &children[i], NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        int status = -1;
        waitpid(children[i], &status, 0);
        assert_int_equal(status, 0);
    }
    assert_int_equal(hub->bytes_sent, strlen("{}[]abc"));
}

static void other_formats_are_named_before_any_download(void **state) {
    static const struct {
        const char *files[5], *cause;
    } cases[] = {
        {{"config.json", "{}", "pytorch_model-00001-of-00002.bin", "x"}, "only in PyTorch's .bin format"},
        {{"config.json", "{}", "consolidated.safetensors", "x"}, "consolidated format"},
        {{"config.json", "{}", "consolidated.00.pth", "x"}, "consolidated format"},
        {{"config.json", "{}", "model-q4.gguf", "x"}, "GGUF format"}};
    MockHub *hub = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        hub->files = cases[i].files;
        assert_refused(ID, cases[i].cause);
    }
    assert_int_equal(hub->api.requests, G_N_ELEMENTS(cases));
    static const char *const quantised[] = {"config.json", "{}", "quantize_config.json", "[]", "model.gguf",
                                            "x",           NULL};
    hub->files = quantised;
    GError *error = NULL;
    g_autoptr(HubModel) model = hub_model_open(ID, false, NULL);
    assert_cached("snapshots/" MOCK_COMMIT "/quantize_config.json", "[]");
    assert_false(hub_model_check_listing(model, &error));
    assert_error_contains(&error, "it has neither model.safetensors nor");
}

static void only_the_shards_that_the_index_names_are_fetched(void **state) {
    static const char index[] = "{\"weight_map\": {\"x\": \"a.safetensors\", \"y\": \"sub/b.safetensors\", "
                                "\"z\": \"a.safetensors\"}}";
    static const char *const sharded[] = {"config.json",
                                          "{}",
                                          INDEX,
                                          index,
                                          "a.safetensors",
                                          "one",
                                          "sub/b.safetensors",
                                          "two",
                                          "consolidated.safetensors",
                                          "three",
                                          NULL};
    MockHub *hub = *state;
    hub->files = sharded;
    g_free(fetched_digest(ID));
    assert_cached("snapshots/" MOCK_COMMIT "/sub/b.safetensors", "two");
    assert_int_equal(hub->storage.requests, 2);
}

static void each_failure_has_its_own_message(void **state) {
    MockHub *hub = *state;
    assert_refused("./absent", "model './absent': there is no such folder");
    assert_refused(ID "@../up", "there is no such folder");
    assert_int_equal(hub->api.requests, 0);
    assert_refused("owner/typo", "the hub does not have it");
    assert_refused(ID "@v9", "no revision 'v9'");
    hub->mode = MOCK_DOWN;
    assert_refused(ID, "cannot reach http://127.0.0.1:");
    hub->mode = MOCK_SOUND;
    hub_model_free(opened(ID));
    g_setenv("HF_HUB_OFFLINE", "1", TRUE);
    assert_refused(ID, "model.safetensors: it is not in the cache, and offline mode is on");
}

static void a_folder_is_checked_and_digested_by_content(void **state) {
    MockHub *hub = *state;
    g_free(scratch_file("local/config.json", "{}"));
    g_autofree char *folder = scratch_path("local");
    assert_refused(folder, "it has neither model.safetensors nor");
    g_free(scratch_file("local/" INDEX, "{\"weight_map\": {\"x\": \"../a.safetensors\"}}"));
    assert_refused(folder, "files inside the model's folder");
    g_free(scratch_file("local/" INDEX, "{\"weight_map\": {\"x\": \"a.safetensors\"}}"));
    assert_refused(folder, "the folder lacks a.safetensors");
    char *digests[3];
    for (int i = 0; i < 3; i++) {
        g_free(scratch_file("local/a.safetensors", i == 1 ? "two" : "one"));
        digests[i] = fetched_digest(folder);
    }
    assert_string_not_equal(digests[0], digests[1]);
    assert_string_equal(digests[0], digests[2]);
    assert_int_equal(hub->api.requests, 0);
    for (int i = 0; i < 3; i++)
        g_free(digests[i]);
}

#define HUB_TEST(test) cmocka_unit_test_setup_teardown(test, start_hub, mock_hub_teardown)

// With a model's id, it is one of the processes that a test starts.
int main(int argc, char **argv) {
    if (argc > 1) {
        g_autoptr(HubModel) model = hub_model_open(argv[1], true, NULL);
        return !model || !hub_model_fetch_weights(model, NULL) || !hub_model_has_weights(model);
    }
    const struct CMUnitTest tests[] = {
        HUB_TEST(files_land_in_the_standard_layout_and_weights_wait),
        HUB_TEST(a_warm_cache_costs_one_request_or_none),
        HUB_TEST(a_new_commit_reuses_unchanged_weights),
        HUB_TEST(the_token_goes_only_to_the_hub),
        HUB_TEST(damaged_downloads_leave_nothing),
        HUB_TEST(the_next_run_goes_on_with_an_interrupted_download),
        HUB_TEST(a_killed_process_leaves_a_file_that_is_used_if_it_is_sound),
        HUB_TEST(processes_that_start_at_once_download_each_file_once),
        HUB_TEST(other_formats_are_named_before_any_download),
        HUB_TEST(only_the_shards_that_the_index_names_are_fetched),
        HUB_TEST(each_failure_has_its_own_message),
        HUB_TEST(a_folder_is_checked_and_digested_by_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
