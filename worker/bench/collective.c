// Times the exchange of tensor parallelism: each rank has a share of a message, and all end up with the
// whole.
#include "worker/bench/timing.h"
#include "worker/parallel/devices.h"

static const uint64_t MOST_BYTES = UINT64_C(4) << 30;

enum { FILLED_AT_ONCE = 1 << 20 };

typedef struct {
    CacheStore store; // only its device and its group
    float *message;
    int share; // floats
    int *first;
} Exchange;

static void exchange_once(void *context) {
    Exchange *exchange = context;
    store_gather(&exchange->store, exchange->message, exchange->share * sizeof(float), exchange->first);
}

// A rank's share holds its number, and the others' -1 until they arrive.
static void write_own_share(const Exchange *exchange) {
    Device *device = exchange->store.device;
    const Group *group = exchange->store.group;
    for (int rank = 0; rank < group_size(group); rank++) {
        for (int done = 0; done < exchange->share; done += FILLED_AT_ONCE) {
            int count = MIN(FILLED_AT_ONCE, exchange->share - done);
            Scores piece = {exchange->message + (size_t)rank * exchange->share + done, 1, count, count};
            device->ops->fill(device, piece, rank == group_rank(group) ? (float)rank : -1);
        }
    }
}

static bool check_arrivals(const Exchange *exchange, GError **error) {
    Device *device = exchange->store.device;
    for (int rank = 0; rank < group_size(exchange->store.group) && !*error; rank++) {
        const float *share = exchange->message + (size_t)rank * exchange->share;
        float ends[2] = {0};
        device->ops->download(device, &ends[0], share, sizeof(float));
        device->ops->download(device, &ends[1], share + exchange->share - 1, sizeof(float));
        if (!device->ops->finish(device) && (ends[0] != (float)rank || ends[1] != (float)rank))
            run_failure(error, "the exchange is wrong, so it gets no speed figure: share %d did not arrive",
                        rank);
    }
    return device_agree(exchange->store.group, device, error);
}

static bool time_exchange(const Round *round, Device *device, int share, GError **error) {
    int ranks = group_size(round->group);
    g_autofree int *first = g_new(int, ranks + 1);
    for (int rank = 0; rank <= ranks; rank++)
        first[rank] = rank;
    Exchange exchange = {{.device = device, .group = round->group},
                         device->ops->alloc(device, sizeof(float) * share * ranks),
                         share,
                         first};
    bool done = device_agree(round->group, device, error);
    if (done) {
        write_own_share(&exchange);
        exchange_once(&exchange); // the first one connects the ranks
        done = device_agree(round->group, device, error) &&
               time_calls(round, device, exchange_once, &exchange, error) && check_arrivals(&exchange, error);
    }
    device->ops->free(device, exchange.message);
    return done;
}

bool measure_collective(Round *round, GError **error) {
    const Backend *backend = round->bench->backend;
    uint64_t wanted = round->measurement->collective.bytes, ranks = group_size(round->group);
    if (ranks == 1)
        return bad_input(error, "a group of one rank exchanges nothing: start several, as with mpirun -np 2 "
                                "longhaul run JOB --tp 2");
    if (!wanted || wanted > MOST_BYTES)
        return bad_input(error, "a message may have 1 byte to 4 GiB, not %" G_GUINT64_FORMAT " bytes",
                         wanted);
    uint64_t bytes = align_up(wanted, ranks * sizeof(float)), share_bytes = bytes / ranks;
    if (!check_fits("the message", (double)bytes, group_min(round->group, round_room(round)), error))
        return false;
    json_set(round->out, "kernel", json_new_string(backend->gather ? "nccl gather" : "mpi gather"));
    json_set(round->out, "bytes", json_new_int((int64_t)bytes));
    json_set(round->out, "bus_bytes", json_new_int((int64_t)(bytes - share_bytes)));
    Device *device = round_open_device(round, backend, DTYPE_F32);
    bool done = device_agree(round->group, device, error) && device_join(round->group, device, error) &&
                time_exchange(round, device, (int)(share_bytes / sizeof(float)), error);
    if (device)
        backend->close(device);
    return done;
}
