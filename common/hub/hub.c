#include "common/hub/hub.h"

#include "common/files.h"
#include "common/hub/checksums.h"
#include "common/hub/repository.h"
#include "common/model/weight_files.h"

#include <string.h>

static const char *const small_files[] = {
    "config.json",         "generation_config.json", "adapter_config.json",
    "tokenizer.json",      "tokenizer_config.json",  "special_tokens_map.json",
    "chat_template.jinja", "quantize_config.json",   NULL};

struct HubModel {
    char *source, *folder;
    Repository *repository; // NULL for a folder
};

bool hub_is_id(const char *source) {
    const char *at = strchr(source, '@');
    g_autofree char *name = g_strndup(source, strcspn(source, "@"));
    return g_str_is_ascii(name) && !strstr(name, "--") && !strstr(name, "..") &&
           g_regex_match_simple("^(\\w[\\w.-]{0,95}/)?\\w[\\w.-]{0,95}\\z", name, 0, 0) &&
           (!at || is_safe_relative_path(at + 1));
}

static bool has_file(const HubModel *model, const char *name) {
    g_autofree char *path = g_build_filename(model->folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static const char *const *listed_files(const HubModel *model) {
    return model->repository ? repository_files(model->repository) : NULL;
}

// Here, or on the hub.
static bool offers_file(const HubModel *model, const char *name) {
    return has_file(model, name) || (listed_files(model) && g_strv_contains(listed_files(model), name));
}

static bool offers_safetensors(const HubModel *model) {
    return offers_file(model, WEIGHTS_FILE) || offers_file(model, SHARD_INDEX_FILE);
}

static bool offers_match(const HubModel *model, const char *pattern) {
    for (const char *const *name = listed_files(model); name && *name; name++)
        if (g_pattern_match_simple(pattern, *name))
            return true;
    g_autoptr(GDir) entries = g_dir_open(model->folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_pattern_match_simple(pattern, name))
            return true;
    return false;
}

static bool refuse_other_formats(const HubModel *model, GError **error) {
    static const char *const formats[][3] = {
        {"pytorch_model*.bin*", "PyTorch's .bin",
         "convert them to safetensors with transformers' save_pretrained"},
        {"consolidated*", "its publisher's consolidated",
         "use the release for transformers, or convert them"},
        {"*.gguf", "the GGUF", "use the original model, or a GPTQ or AWQ copy"}};
    for (size_t i = 0; !offers_safetensors(model) && i < G_N_ELEMENTS(formats); i++)
        if (offers_match(model, formats[i][0]))
            return bad_input(error, "its weights are only in %s format, which is not supported; %s",
                             formats[i][1], formats[i][2]);
    return true;
}

static bool locate(HubModel *model, GError **error) {
    if (g_file_test(model->source, G_FILE_TEST_IS_DIR)) {
        model->folder = g_canonicalize_filename(model->source, NULL);
        return true;
    }
    if (g_file_test(model->source, G_FILE_TEST_EXISTS))
        return bad_input(error, "this is a file; name the folder that holds config.json");
    if (!hub_is_id(model->source))
        return bad_input(error, "there is no such folder");
    model->repository = repository_open(REPOSITORY_MODEL, model->source, error);
    model->folder = model->repository ? g_strdup(repository_snapshot(model->repository)) : NULL;
    return model->repository != NULL;
}

static bool fetch_small_files(const HubModel *model, GError **error) {
    return (!model->repository || repository_fetch_existing(model->repository, small_files, error)) &&
           (has_file(model, "config.json") || has_file(model, "tokenizer.json") ||
            bad_input(error, "%s has no config.json", model->folder));
}

static bool name_model(const HubModel *model, GError **error) {
    g_prefix_error(error, "model '%s': ", model->source);
    return false;
}

HubModel *hub_model_open(const char *source, bool needs_weights, GError **error) {
    g_autoptr(HubModel) model = g_new0(HubModel, 1);
    model->source = g_strdup(source);
    bool opened = locate(model, error) && (!needs_weights || refuse_other_formats(model, error)) &&
                  fetch_small_files(model, error);
    return opened || name_model(model, error) ? g_steal_pointer(&model) : NULL;
}

void hub_model_free(HubModel *model) {
    if (!model)
        return;
    g_clear_pointer(&model->repository, repository_free);
    g_free(model->source);
    g_free(model->folder);
    g_free(model);
}

const char *hub_model_folder(const HubModel *model) {
    return model->folder;
}

const char *hub_model_commit(const HubModel *model) {
    return model->repository ? repository_commit(model->repository) : NULL;
}

static bool is_sharded(const HubModel *model) {
    return !offers_file(model, WEIGHTS_FILE) && offers_file(model, SHARD_INDEX_FILE);
}

bool hub_model_has_weights(const HubModel *model) {
    g_autoptr(GPtrArray) files = weight_files(model->folder, is_sharded(model), NULL);
    for (guint i = 0; files && i < files->len; i++)
        if (!has_file(model, files->pdata[i]))
            return false;
    return files != NULL;
}

static bool fetch_file(HubModel *model, const char *name, GError **error) {
    if (model->repository)
        return repository_fetch(model->repository, name, error);
    return has_file(model, name) ||
           bad_input(error, "the folder lacks %s, which " SHARD_INDEX_FILE " names", name);
}

static bool check_format(const HubModel *model, GError **error) {
    bool unknown = model->repository && !listed_files(model);
    return offers_safetensors(model) || unknown ||
           bad_input(error, "it has neither " WEIGHTS_FILE " nor " SHARD_INDEX_FILE
                            "; to measure speed without weights, give 'weights: random'");
}

bool hub_model_check_listing(const HubModel *model, GError **error) {
    return !model->repository || check_format(model, error) || name_model(model, error);
}

static bool fetch_weights(HubModel *model, GError **error) {
    if (!check_format(model, error) || (is_sharded(model) && !fetch_file(model, SHARD_INDEX_FILE, error)))
        return false;
    g_autoptr(GPtrArray) files = weight_files(model->folder, is_sharded(model), error);
    for (guint i = 0; files && i < files->len; i++)
        if (!fetch_file(model, files->pdata[i], error))
            return false;
    return files != NULL;
}

bool hub_model_fetch_weights(HubModel *model, GError **error) {
    return fetch_weights(model, error) || name_model(model, error);
}

char *hub_model_weights_digest(const HubModel *model, GError **error) {
    g_autoptr(GPtrArray) files = weight_files(model->folder, is_sharded(model), error);
    g_autoptr(GString) digests = g_string_new(NULL);
    for (guint i = 0; files && i < files->len; i++) {
        g_autofree char *path = g_build_filename(model->folder, files->pdata[i], NULL);
        g_autofree char *digest = file_digest(path, error);
        if (!digest)
            return NULL;
        g_string_append_printf(digests, "%s\n", digest);
    }
    return files ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, digests->str, -1) : NULL;
}
