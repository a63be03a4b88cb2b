// A group's loop: the leader passes on the coordinator's orders, and between orders every rank takes a step.
#include "worker/worker.h"

#include "common/byte_size.h"
#include "worker/bench/bench.h"
#include "worker/cache/policy.h"
#include "worker/device.h"
#include "worker/engine/engine.h"
#include "worker/headroom.h"
#include "worker/parallel/devices.h"
#include "worker/pulse.h"

#include <string.h>

enum { DEFAULT_BATCH = 64, IDLE_WAIT_MS = 1000 };

typedef struct {
    Group *group;
    Link *link;
    const WorkerOptions *options;
    GError *failure; // the one that it cannot go on after
    GBytes *model_bytes;
    bool model_vouched_for;
    Order *model_order;
    Backend backend;
    Device *device;
    Model *model;
    EngineLimits limits;
    Engine *engine;
} Worker;

static void unload(Worker *worker) {
    g_clear_pointer(&worker->engine, engine_free);
    g_clear_pointer(&worker->model, model_free);
    if (worker->device)
        worker->backend.close(g_steal_pointer(&worker->device));
    g_clear_pointer(&worker->model_order, order_free);
    g_clear_pointer(&worker->model_bytes, g_bytes_unref);
    worker->model_vouched_for = false;
}

// Sets the bytes that this rank has for caches, or says that not even the weights fit.
static bool plan_memory(const Worker *worker, const ModelSetup *setup, const ModelConfig *config,
                        uint64_t *cache_bytes, GError **error) {
    const Seat *seat = &worker->options->seat;
    int tp = group_size(worker->group);
    MemoryNeed need = worker_facts()->memory_need(setup, config, tp, worker->backend.chunk_tokens);
    Headroom headroom = seat->on_gpu ? gpu_headroom(tp) : HOST_HEADROOM;
    *cache_bytes = worker->options->cache_bytes ? worker->options->cache_bytes
                                                : room_for_caches(headroom, need, seat->memory);
    if (*cache_bytes)
        return true;
    g_autofree char *needed = format_bytes((double)bytes_to_hold(headroom, need, 0)),
                    *room = format_bytes((double)seat->memory);
    return bad_input(
        error,
        "%s needs %s on each rank before any cache, and %s is free for each: start fewer ranks on "
        "a host, or raise --tp",
        setup->folder, needed, room);
}

// In a larger group, group_agree names the rank.
static bool blame_this_rank(const Worker *worker, GError **error) {
    if (group_size(worker->group) == 1)
        g_prefix_error(error, "rank %d on %s: ", worker->options->seat.rank, g_get_host_name());
    return false;
}

static bool open_device(Worker *worker, ModelConfig *config, uint64_t *cache_bytes, GError **error) {
    ModelSetup *setup = &worker->model_order->model;
    const Seat *seat = &worker->options->seat;
    if (strcmp(setup->device, seat->on_gpu ? "cuda" : "cpu") != 0)
        return bad_input(error, "this worker does not run on %s", setup->device);
    // The setup was made for the first rank's GPU, and this one may be older.
    if (!model_config_load(config, setup->folder, setup->overrides, error) ||
        (seat->on_gpu && !setup_suit_gpu(setup, config, &seat->gpu, error)) ||
        !setup_backend(setup, &worker->backend, error) ||
        !plan_memory(worker, setup, config, cache_bytes, error))
        return false;
    DeviceOptions options = {worker->options->threads, seat->ordinal,
                             setup_operand_type(setup, &worker->backend)};
    if (!seat_test_once(seat, &worker->backend, options.operand, error))
        return blame_this_rank(worker, error);
    worker->device = worker->backend.open(&worker->backend, options);
    return true;
}

static bool load(Worker *worker, Order *order, GError **error) {
    unload(worker);
    worker->model_order = order;
    ModelConfig config;
    uint64_t cache_bytes = 0;
    open_device(worker, &config, &cache_bytes, error);
    if (!device_agree(worker->group, worker->device, error) ||
        !device_join(worker->group, worker->device, error))
        return false;
    worker->model = model_load(&order->model, &config, worker->device, setup_cache_type(&order->model),
                               worker->group, error);
    if (!device_agree(worker->group, worker->device, error))
        return false;
    worker->limits =
        (EngineLimits){worker->options->batch ? worker->options->batch : DEFAULT_BATCH,
                       group_min(worker->group, cache_bytes / range_length(worker->model->slices))};
    worker->engine = engine_new(worker->model, &order->model, worker->limits);
    return true;
}

static void drop_work(Worker *worker) {
    if (!worker->engine || engine_idle(worker->engine))
        return;
    engine_free(worker->engine);
    worker->engine = engine_new(worker->model, &worker->model_order->model, worker->limits);
}

// A group that cannot load one job's model may still serve another job.
static void switch_model(Worker *worker, GBytes *bytes, Order **order) {
    // Work comes only after the coordinator has found that the files did not change during the loading.
    if (worker->model_vouched_for && g_bytes_equal(worker->model_bytes, bytes))
        return;
    void (*say)(const char *format, ...) = worker->link ? worker->options->say : NULL;
    if (say)
        say("Loading %s", (*order)->model.folder);
    g_autoptr(GError) failure = NULL;
    if (load(worker, g_steal_pointer(order), &failure)) {
        worker->model_bytes = g_bytes_ref(bytes);
        return;
    }
    unload(worker);
    if (say)
        say("Cannot load it: %s", failure->message);
    if (worker->link)
        link_send_failure(worker->link, failure, false);
}

static bool check_tokens(const Worker *worker, const int32_t *tokens, int count, GError **error) {
    for (int i = 0; i < count; i++)
        if (tokens[i] < 0 || tokens[i] >= worker->model->config.vocab_size)
            return bad_input(error, "token id %d is outside the model's vocabulary", tokens[i]);
    return true;
}

// The coordinator has checked all this, but a wrong id or name must not reach the kernels.
static bool check_unit(const Worker *worker, const Unit *unit, GError **error) {
    if (!worker->engine)
        return run_failure(error, "a unit came before any model");
    for (const UnitSample *sample = unit->samples; sample < unit->samples + unit->sample_count; sample++) {
        if (!check_tokens(worker, sample->tokens, sample->token_count, error) ||
            !check_tokens(worker, sample->continuations.tokens, continuations_length(&sample->continuations),
                          error))
            return false;
        for (int i = 0; i < sample->request_count; i++)
            if (!policy_find(sample->requests[i].policy.name))
                return bad_input(error, "this worker has no policy %s", sample->requests[i].policy.name);
    }
    return true;
}

static void send_result(Link *link, const Result *result) {
    if (link)
        link_send_result(link, result);
}

static void queue_result(void *link, const Result *result) {
    if (link)
        link_queue_result(link, result);
}

// A device that has failed, as by running out of memory, stays so.
static void reload(Worker *worker) {
    g_autoptr(GBytes) bytes = g_steal_pointer(&worker->model_bytes);
    g_autoptr(Order) order = order_decode(bytes, NULL);
    switch_model(worker, bytes, &order);
}

// A point that cannot be measured is no fault of the group's, so its error is a result.
static void measure(Worker *worker, const Measurement *measurement) {
    if (measurement->kind != MEASURE_GENERATION)
        unload(worker);
    const WorkerOptions *options = worker->options;
    g_autoptr(GError) error = NULL;
    const Backend *backend = seat_backend(&options->seat, &error);
    Bench bench = {worker->group,
                   &options->seat,
                   backend,
                   options->threads,
                   worker->model,
                   {options->batch ? options->batch : INT_MAX, worker->limits.cache_bytes},
                   backend ? backward_beside(backend) : NULL};
    g_autoptr(Json) measured =
        group_agree(worker->group, &error) ? bench_measure(&bench, measurement, &error) : NULL;
    g_autofree char *text = measured ? json_format(measured) : NULL;
    send_result(worker->link, &(Result){.id = measurement->id,
                                        .stop = error ? STOP_ERROR : STOP_LENGTH,
                                        .error = error ? error->message : NULL,
                                        .measured = text});
    if (worker->model && store_failed(worker->model->store))
        reload(worker);
}

// May take the order.
static void obey(Worker *worker, GBytes *bytes, Order **order, GError **error) {
    if ((*order)->type == ORDER_UNIT || (*order)->type == ORDER_MEASURE)
        worker->model_vouched_for = worker->model_bytes != NULL;
    if ((*order)->type != ORDER_UNIT)
        drop_work(worker);
    if ((*order)->type == ORDER_MODEL)
        switch_model(worker, bytes, order);
    else if ((*order)->type == ORDER_MEASURE)
        measure(worker, &(*order)->measurement);
    else if ((*order)->type == ORDER_UNIT && check_unit(worker, &(*order)->unit, error))
        engine_add(worker->engine, g_steal_pointer(order));
}

static bool step(Worker *worker, GError **error) {
    StepReport report = {.on_result = queue_result, .context = worker->link};
    bool done = engine_step(worker->engine, &report, error);
    if (worker->link)
        link_add_progress(worker->link, report.prompt_tokens, report.generated_tokens);
    return done || blame_this_rank(worker, error);
}

// A leader that has lost its link tells its group to stop.
static GBytes *next_order(Worker *worker, bool idle, GError **error) {
    GBytes *order = NULL;
    if (worker->link) {
        if (!worker->failure && (idle || engine_hungry(worker->engine)))
            link_request_unit(worker->link);
        if (!link_receive(worker->link, idle ? IDLE_WAIT_MS : 0, &order, error))
            order = order_encode(&(Order){.type = ORDER_STOP});
    }
    g_autoptr(GBytes) own = order;
    return group_broadcast(worker->group, own, idle);
}

bool worker_serve(Group *group, Link *link, const WorkerOptions *options, GError **error) {
    Worker worker = {.group = group, .link = link, .options = options};
    g_autoptr(GError) lost = NULL;
    for (;; pulse()) {
        bool idle = !worker.engine || engine_idle(worker.engine);
        g_autoptr(GError) failure = NULL;
        g_autoptr(GBytes) bytes = next_order(&worker, idle, &lost);
        g_autoptr(Order) order = bytes ? order_decode(bytes, &failure) : NULL;
        if (order && order->type == ORDER_STOP)
            break;
        if (order && !worker.failure)
            obey(&worker, bytes, &order, &failure);
        else if (!bytes && !idle)
            step(&worker, &failure);
        if (failure && !worker.failure) {
            worker.failure = g_steal_pointer(&failure);
            unload(&worker);
            if (link)
                link_send_failure(link, worker.failure, true);
        }
    }
    unload(&worker);
    GError *cause = worker.failure ? worker.failure : g_steal_pointer(&lost);
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}
