#include "coordinator/plan/model.h"

#include "coordinator/display/terminal.h"
#include "jobs/text/byte_text.h"

// A link to nothing, as a damaged hub cache has, counts: reading it gives the better message.
static bool has_file(const PlannedModel *model, const char *name) {
    g_autofree char *path = g_build_filename(model->setup.folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK);
}

// transformers would apply it.
static bool refuse_adapter(const PlannedModel *model, GError **error) {
    return model->setup.random_weights || !has_file(model, "adapter_config.json") ||
           bad_input(error,
                     "%s/adapter_config.json: PEFT adapters are not implemented; merge it into the weights "
                     "with PEFT's merge_and_unload, and save them to a new folder",
                     model->setup.folder);
}

static ModelText *load_text(const PlannedModel *model, GError **error) {
    const char *folder = model->setup.folder;
    if (has_file(model, "tokenizer.json"))
        return model_text_load(folder, error);
    if (!model->setup.random_weights) {
        bad_input(error,
                  "%s has no tokenizer.json, which turns the tasks' text into tokens; transformers writes "
                  "one with AutoTokenizer's save_pretrained",
                  folder);
        return NULL;
    }
    if (model->config.vocab_size < BYTE_TOKENS) {
        bad_input(error,
                  "%s has no tokenizer.json, and its %d ids are too few to give each byte of text a token; "
                  "add that file, or raise vocab_size to %d",
                  folder, model->config.vocab_size, BYTE_TOKENS);
        return NULL;
    }
    terminal_message("%s has no tokenizer.json, so each byte of text is one token", model->label);
    return byte_text_new(error);
}

static void add_eos_id(PlannedModel *model, int32_t id) {
    ModelSetup *setup = &model->setup;
    bool wanted = id >= 0 && id < model->config.vocab_size;
    for (int i = 0; i < setup->eos_count; i++)
        wanted = wanted && setup->eos_ids[i] != id;
    if (wanted)
        setup->eos_ids[setup->eos_count++] = id;
}

static void collect_eos_ids(PlannedModel *model) {
    ModelSetup *setup = &model->setup;
    setup->eos_ids = g_new(int32_t, model->config.eos_count + 2);
    setup->eos_count = model->config.eos_count;
    memcpy(setup->eos_ids, model->config.eos_ids, setup->eos_count * sizeof *setup->eos_ids);
    add_eos_id(model, model_text_eos_id(model->text));
    add_eos_id(model, model_text_turn_end_id(model->text));
}

static void warn_of_changed_scaling(const PlannedModel *model) {
    for (int i = 0; i < model->config.rope_count; i++) {
        const RopeConfig *rope = &model->config.ropes[i];
        if (rope->follows_length)
            terminal_message("%s: max_position_embeddings changes the %s RoPE scaling as well as the window; "
                             "to move only the window, %s",
                             model->label, rope_type_name(rope->type),
                             rope->type == ROPE_DYNAMIC
                                 ? "set max_sequence_length instead"
                                 : "give the scaling both a factor and an original_max_position_embeddings");
    }
}

static PlannedModel *open_model(const Job *job, int index, Destination destination, const WorkerFacts *facts,
                                GError **error) {
    const JobModel *wanted = &job->models[index];
    g_autoptr(PlannedModel) model = g_new0(PlannedModel, 1);
    model->label = wanted->label;
    model->forced_cpu = destination.forced_cpu;
    model->files = hub_model_open(wanted->source, !wanted->random_weights, error);
    if (!model->files)
        return NULL;
    const char *folder = hub_model_folder(model->files);
    model->setup = (ModelSetup){.folder = g_strdup(folder),
                                .random_weights = wanted->random_weights,
                                .seed = wanted->random_weights ? job->seed : 0,
                                .device = g_strdup(job->device),
                                .dtype = g_strdup(job->dtype),
                                .attention = g_strdup(job->attention),
                                .overrides = wanted->overrides};
    if (!refuse_adapter(model, error) ||
        !model_config_load(&model->config, folder, wanted->overrides, error) ||
        !facts->resolve_device(&model->setup, &model->config, destination, &model->device, error))
        return NULL;
    if (*model->config.unapplied)
        terminal_message("%s: generation_config.json sets %s, which longhaul does not apply; transformers' "
                         "output may differ",
                         model->label, model->config.unapplied);
    warn_of_changed_scaling(model);
    model->text = load_text(model, error);
    if (!model->text || (!wanted->random_weights && !hub_model_check_listing(model->files, error)))
        return NULL;
    model_text_set_chat(model->text, &wanted->chat);
    model_text_warn_of_unused(model->text, &wanted->chat, model->label);
    collect_eos_ids(model);
    TokenBytes table = model_text_token_bytes(model->text);
    model->setup.token_count = table.count;
    model->setup.token_offsets = (uint32_t *)table.offsets;
    model->setup.token_bytes = (char *)table.bytes;
    return g_steal_pointer(&model);
}

GPtrArray *planned_models_open(const Job *job, Destination destination, const WorkerFacts *facts,
                               GError **error) {
    g_autoptr(GPtrArray) models = g_ptr_array_new_with_free_func((GDestroyNotify)planned_model_free);
    if (!job_uses_models(job)) {
        if (job->model_count)
            terminal_message("No task of this job runs a model, so %s is not loaded", job->models->label);
        return g_steal_pointer(&models);
    }
    for (int i = 0; i < job->model_count; i++) {
        PlannedModel *model = open_model(job, i, destination, facts, error);
        if (!model)
            return NULL;
        g_ptr_array_add(models, model);
    }
    return g_steal_pointer(&models);
}

void planned_model_free(PlannedModel *model) {
    g_free(model->setup.folder);
    g_free(model->setup.device);
    g_free(model->setup.dtype);
    g_free(model->setup.attention);
    g_free(model->setup.eos_ids);
    g_clear_pointer(&model->text, model_text_free);
    g_clear_pointer(&model->files, hub_model_free);
    g_free(model);
}

bool planned_model_fetch(PlannedModel *model, const WorkerFacts *facts, GError **error) {
    return model->setup.random_weights || (hub_model_fetch_weights(model->files, error) &&
                                           facts->check_checkpoint(&model->setup, &model->config, error));
}

bool planned_model_needs_download(const PlannedModel *model) {
    return !model->setup.random_weights && hub_model_commit(model->files) &&
           !hub_model_has_weights(model->files);
}

static bool digest_weights(const PlannedModel *model, Digest *digest, GError **error) {
    if (model->setup.random_weights) {
        digest_integer(digest, model->setup.seed);
        return true;
    }
    g_autofree char *weights = hub_model_weights_digest(model->files, error);
    digest_text(digest, weights);
    return weights != NULL;
}

static bool digest_model(const PlannedModel *model, Digest *contents, Digest *digest, GError **error) {
    static const char *const names[] = {"config.json", "generation_config.json", "quantize_config.json",
                                        "tokenizer.json"};
    const ModelSetup *setup = &model->setup;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(setup->folder, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS) && !digest_file(contents, path, error))
            return false;
    }
    if (!digest_weights(model, contents, error))
        return false;
    *digest = *contents;
    digest_text(digest, setup->overrides);
    digest_text(digest, setup->device);
    digest_text(digest, model->forced_cpu);
    digest_text(digest, setup->dtype);
    digest_text(digest, setup->attention);
    digest_bytes(digest, setup->eos_ids, setup->eos_count * sizeof *setup->eos_ids);
    digest_bytes(digest, setup->token_bytes, setup->token_offsets[setup->token_count]);
    return true;
}

bool planned_model_identify(PlannedModel *model, GError **error) {
    Digest contents = {0}, digest = {0};
    if (!digest_model(model, &contents, &digest, error))
        return false;
    model->contents = contents;
    g_strlcpy(model->setup.identity, digest_format(digest).text, sizeof model->setup.identity);
    return true;
}

bool planned_model_check_unchanged(const PlannedModel *model, GError **error) {
    Digest contents = {0}, digest = {0};
    return digest_model(model, &contents, &digest, error) &&
           (strcmp(digest_format(digest).text, model->setup.identity) == 0 ||
            run_failure(error, "the files of %s changed during the run: run the job again",
                        model->setup.folder));
}
