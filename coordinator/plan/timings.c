#include "coordinator/plan/timings.h"

#include "common/byte_size.h"
#include "coordinator/display/terminal.h"

#include <string.h>

enum { MAX_TIMED_ROUNDS = 1000000, USUAL_HEAD_SIZE = 64 };

typedef struct {
    Timings *timings;
    const Job *job;
    const Cli *cli;
    const WorkerFacts *facts;
    Destination destination;
    int workers;
    int64_t rounds;
    GHashTable *answers; // "dtype attention head_size" to a ModelSetup, since asking surveys the GPUs
    uint64_t host_room;  // 0 until it is asked for
} Planner;

static void clear_names(ModelSetup *setup) {
    g_free(setup->device);
    g_free(setup->dtype);
    g_free(setup->attention);
}

static void free_answer(void *setup) {
    clear_names(setup);
    g_free(setup);
}

// What "auto" comes to on the job's device, for heads of this size.
static const ModelSetup *resolve(Planner *planner, const char *dtype, const char *attention, int head_size,
                                 GError **error) {
    char *question = g_strdup_printf("%s %s %d", dtype, attention, head_size);
    ModelSetup *setup = g_hash_table_lookup(planner->answers, question);
    if (setup) {
        g_free(question);
        return setup;
    }
    setup = g_new(ModelSetup, 1);
    *setup = (ModelSetup){
        .device = g_strdup(planner->job->device), .dtype = g_strdup(dtype), .attention = g_strdup(attention)};
    g_hash_table_insert(planner->answers, question, setup);
    if (planner->facts->resolve_device(setup, &(ModelConfig){.head_size = head_size}, planner->destination,
                                       &planner->timings->device, error))
        return setup;
    if (strcmp(attention, planner->job->attention) != 0 || strcmp(dtype, planner->job->dtype) != 0)
        g_prefix_error(error, "its own keys override --attention and --dtype: ");
    return NULL;
}

static Measurement first_round(const Series *series) {
    return round_measurement(&(Round){.series = series});
}

// 0 where it is not known: a service's workers may be on any host.
static uint64_t memory_at_hand(Planner *planner, bool on_gpu) {
    Command command = planner->cli->command;
    if (on_gpu)
        return planner->timings->device.gpu_bytes;
    if (!planner->host_room && !planner->cli->workers.places &&
        (command == COMMAND_PLAN || command == COMMAND_RUN))
        planner->host_room = planner->facts->host_room();
    return planner->host_room;
}

static bool check_attention(Planner *planner, const char *device, AttentionPoint point, GError **error) {
    bool on_gpu = strcmp(device, "cuda") == 0;
    double need, room = (double)memory_at_hand(planner, on_gpu);
    if (!planner->facts->check_attention(device, &point, &need, error))
        return false;
    if (room == 0 || need <= room)
        return true;
    g_autofree char *needed = format_bytes(need), *had = format_bytes(room);
    return bad_input(error, "a batch of %d at %d tokens takes at least %s, and %s %s", point.batch,
                     point.length, needed, on_gpu ? "the GPU has" : "this host has room for", had);
}

static bool settle_attention(Planner *planner, Series *series, GError **error) {
    const char *dtype = json_text_in(series->params, PARAM_DTYPE, planner->job->dtype);
    bool fp8 = strcmp(dtype, FP8_NAME) == 0;
    const ModelSetup *setup =
        resolve(planner, fp8 ? FP8_GIVEN_AS : dtype,
                json_text_in(series->params, PARAM_IMPLEMENTATION, planner->job->attention),
                first_round(series).attention.head_size, error);
    if (!setup)
        return false;
    json_set(series->params, PARAM_DTYPE, json_new_string(fp8 ? FP8_NAME : setup->dtype));
    json_set(series->params, PARAM_IMPLEMENTATION, json_new_string(setup->attention));
    // In a rehearsal the device is the CPU, even for a kernel that only a GPU has.
    const char *device = strcmp(setup->attention, "hopper") == 0 ? "cuda" : setup->device;
    return check_attention(planner, device, first_round(series).attention, error);
}

// A variant borrows everything from its model but the name of its attention.
static void free_variant(void *variant) {
    g_free(((PlannedModel *)variant)->setup.attention);
    g_free(variant);
}

static const PlannedModel *with_attention(GPtrArray *variants, const PlannedModel *model,
                                          const char *attention) {
    if (strcmp(model->setup.attention, attention) == 0)
        return model;
    for (guint i = 0; i < variants->len; i++) {
        const PlannedModel *known = variants->pdata[i];
        if (known->files == model->files && strcmp(known->setup.attention, attention) == 0)
            return known;
    }
    PlannedModel *variant = g_memdup2(model, sizeof *model);
    variant->setup.attention = g_strdup(attention);
    g_ptr_array_add(variants, variant);
    return variant;
}

static bool settle_generation(Planner *planner, Series *series, GError **error) {
    const PlannedModel *model = series->model;
    GenerationPoint point = first_round(series).generation;
    if (point.prompt_tokens + point.new_tokens > model->config.max_positions &&
        !series->benchmark->beyond_window)
        return bad_input(error,
                         "a prompt of %d tokens and %d new ones exceed the window of %s, %d tokens: lower "
                         "'sequence_length', or give 'beyond_window: true'",
                         point.prompt_tokens, point.new_tokens, model->label, model->config.max_positions);
    if (planner->cli->batch && point.batch > planner->cli->batch)
        return bad_input(error, "a 'batch_size' of %d cannot be decoded together under --batch %d",
                         point.batch, planner->cli->batch);
    const ModelSetup *setup = resolve(planner, model->setup.dtype,
                                      json_text_in(series->params, PARAM_ATTENTION, model->setup.attention),
                                      model->config.head_size, error);
    if (!setup)
        return false;
    series->setup = with_attention(planner->timings->variants, model, setup->attention);
    json_set(series->params, PARAM_ATTENTION, json_new_string(setup->attention));
    json_set(series->params, PARAM_DTYPE, json_new_string(setup->dtype));
    return true;
}

static bool settle(Planner *planner, Series *series, GError **error) {
    if (series->benchmark->kind == MEASURE_ATTENTION)
        return settle_attention(planner, series, error);
    if (series->benchmark->kind == MEASURE_GENERATION)
        return settle_generation(planner, series, error);
    return planner->job->tp > 1 ||
           bad_input(error,
                     "a collective is an exchange among the ranks of a group, and at tp 1 there is none: "
                     "give --tp 2 or more, and start that many ranks with mpirun or srun");
}

// Adds it once, or for each worker.
static bool add_series(Planner *planner, Series series, GError **error) {
    g_autoptr(Json) params = series.params = json_new_object();
    json_set_all(params, series.point->params);
    if (!settle(planner, &series, error))
        return false;
    int workers = series.benchmark->every_worker ? planner->workers : 0;
    planner->rounds += (int64_t)series.point->rounds * MAX(1, workers);
    if (planner->rounds > MAX_TIMED_ROUNDS)
        return bad_input(error, "a job may time at most %d rounds, over all its points, models and workers",
                         MAX_TIMED_ROUNDS);
    for (series.worker = workers > 0; series.worker <= workers; series.worker++) {
        json_ref(params);
        g_array_append_val(planner->timings->series, series);
    }
    return true;
}

static bool add_points(Planner *planner, const Benchmark *benchmark, const PlannedModel *model,
                       GError **error) {
    for (guint i = 0; i < benchmark->points->len; i++) {
        Series series = {benchmark, &g_array_index(benchmark->points, BenchmarkPoint, i), .model = model};
        for (guint policy = 0; policy < (model ? benchmark->policies->len : 1); policy++) {
            series.policy = model ? &g_array_index(benchmark->policies, TaskPolicy, policy) : NULL;
            if (!add_series(planner, series, error))
                return false;
        }
    }
    return true;
}

static bool add_benchmark(Planner *planner, const Benchmark *benchmark, const GPtrArray *models,
                          GError **error) {
    bool added = true;
    for (guint i = 0; added && i < (benchmark->policies ? models->len : 1); i++)
        added = add_points(planner, benchmark, benchmark->policies ? models->pdata[i] : NULL, error);
    if (!added)
        g_prefix_error(error, "task %s: ", benchmark->label);
    return added;
}

static bool resolve_without_model(Planner *planner, GError **error) {
    const ModelSetup *setup =
        resolve(planner, planner->job->dtype, planner->job->attention, USUAL_HEAD_SIZE, error);
    if (setup)
        planner->timings->setup = (ModelSetup){.device = g_strdup(setup->device),
                                               .dtype = g_strdup(setup->dtype),
                                               .attention = g_strdup(setup->attention)};
    return setup != NULL;
}

// A service knows where its workers are. A run's have not joined yet, so it goes by how it was started.
static void digest_hardware(Digest *key, const Cli *cli, Destination destination, int ranks) {
    digest_integer(key, ranks);
    digest_texts(key, cli->workers.places);
    digest_text(key, destination.forced_cpu);
    if (cli->workers.places)
        return;
    digest_text(key, g_get_host_name());
    digest_text(key, g_getenv("CUDA_VISIBLE_DEVICES"));
    digest_integer(key, g_get_num_processors());
    digest_integer(key, cli->threads);
}

// Every key depends on the whole job, so that a job that has grown does not pass for an interrupted one.
static void digest_work(Timings *timings, const Job *job) {
    g_autofree char *settings = json_format(job->resolved);
    digest_text(&timings->key, settings);
    digest_integer(&timings->key, timings->device.gpu_bytes);
    for (guint i = 0; i < timings->series->len; i++) {
        const Series *series = &g_array_index(timings->series, Series, i);
        g_autofree char *params = json_format(series->params);
        digest_text(&timings->key, params);
        digest_integer(&timings->key, series->point->warmups);
        digest_integer(&timings->key, series->point->iterations);
        digest_integer(&timings->key, series->point->monitor_gpu);
    }
}

static void clear_series(void *series) {
    json_unref(((Series *)series)->params);
}

Timings *timings_plan(const Job *job, const GPtrArray *models, const Cli *cli, const WorkerFacts *facts,
                      Destination destination, int ranks, GError **error) {
    g_autoptr(Timings) timings = g_new0(Timings, 1);
    timings->series = g_array_new(false, false, sizeof(Series));
    g_array_set_clear_func(timings->series, clear_series);
    timings->variants = g_ptr_array_new_with_free_func(free_variant);
    g_autoptr(GHashTable) answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_answer);
    Planner planner = {timings, job, cli, facts, destination, MAX(1, ranks / job->tp), 0, answers, 0};
    if (models->len)
        timings->device = ((const PlannedModel *)models->pdata[0])->device;
    else if (!resolve_without_model(&planner, error))
        return NULL;
    for (guint i = 0; i < job->benchmarks->len; i++)
        if (!add_benchmark(&planner, &g_array_index(job->benchmarks, Benchmark, i), models, error))
            return NULL;
    digest_hardware(&timings->key, cli, destination, ranks);
    digest_work(timings, job);
    return g_steal_pointer(&timings);
}

void timings_free(Timings *timings) {
    clear_names(&timings->setup);
    g_array_unref(timings->series);
    g_ptr_array_unref(timings->variants);
    g_free(timings);
}

bool timings_use(const Timings *timings, const char *parameter, const char *value) {
    for (guint i = 0; i < timings->series->len; i++)
        if (json_string_is(json_get(g_array_index(timings->series, Series, i).params, parameter), value))
            return true;
    return false;
}

bool timings_bind(Timings *timings, const GPtrArray *models, Digest build, GError **error) {
    digest_bytes(&timings->key, &build, sizeof build);
    for (guint i = 0; i < models->len; i++)
        digest_text(&timings->key, ((const PlannedModel *)models->pdata[i])->setup.identity);
    for (guint i = 0; i < timings->variants->len; i++)
        if (!planned_model_identify(timings->variants->pdata[i], error))
            return false;
    return true;
}

// Whether any round is in the journal, or with `recorded` false, whether any is not. A failure counts as
// recorded, or a point that can never run would keep the others' timings for ever.
static bool has_round(const Timings *timings, const Journal *journal, bool recorded) {
    for (guint i = 0; i < timings->series->len; i++)
        for (int number = 0; number < g_array_index(timings->series, Series, i).point->rounds; number++)
            if ((journal_find(journal, timings_round(timings, i, number).key) != NULL) == recorded)
                return true;
    return false;
}

void timings_choose_attempt(Timings *timings, const Journal *journal) {
    Timings latest = *timings;
    for (; has_round(timings, journal, true); digest_text(&timings->key, "again"))
        latest.key = timings->key;
    if (has_round(&latest, journal, false))
        timings->key = latest.key;
}

GArray *timings_rounds(const Timings *timings) {
    GArray *rounds = g_array_new(false, false, sizeof(Round));
    for (int number = 0, most = 1; number < most; number++) {
        for (guint i = 0; i < timings->series->len; i++) {
            Round round = timings_round(timings, i, number);
            most = MAX(most, round.series->point->rounds);
            if (number < round.series->point->rounds)
                g_array_append_val(rounds, round);
        }
    }
    return rounds;
}

Round timings_round(const Timings *timings, guint series, int number) {
    Round round = {&g_array_index(timings->series, Series, series), number, {.output = timings->key}};
    digest_integer(&round.key.output, series);
    digest_integer(&round.key.output, number);
    return round;
}

Measurement round_measurement(const Round *round) {
    const Series *series = round->series;
    return benchmark_round(series->benchmark, series->point, series->params, series->policy, round->number);
}

Json *series_describe(const Series *series) {
    const Benchmark *benchmark = series->benchmark;
    Json *fields = json_new_object();
    json_set(fields, "model", json_new_string(series->model ? series->model->label : NULL));
    json_set(fields, "task", json_new_string(benchmark->label));
    json_set(fields, "policy", json_new_string(series->policy ? series->policy->label : NULL));
    json_set(fields, "protocol", NULL);
    json_set(fields, "params", json_ref(series->params));
    json_set(fields, "benchmark", json_new_string(benchmark_kinds[benchmark->kind]));
    json_set(fields, "worker", series->worker ? json_new_int(series->worker) : NULL);
    json_set(fields, "limit", benchmark->limit ? json_new_int(benchmark->limit) : NULL);
    json_set(fields, "aliases", json_ref(series->point->aliases));
    return fields;
}
