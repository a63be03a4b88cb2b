#include "worker/bench/ceilings.h"

#include "worker/bench/timing.h"
#include "worker/parallel/devices.h"

#include <hwloc.h>

enum { ASSUMED_CACHE_BYTES = 64 << 20, CACHES_READ = 8, SMALLEST_PRODUCT = 128, LARGEST_PRODUCT = 8192 };

static const double TRIAL_SECONDS = 0.1, LARGE_ENOUGH_SECONDS = 1e-3;

static uint64_t host_cache_bytes(void) {
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return ASSUMED_CACHE_BYTES;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    bool known = !hwloc_topology_load(topology) && !hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD);
    uint64_t bytes = 0;
    for (hwloc_obj_type_t level = HWLOC_OBJ_L5CACHE; known && !bytes && level >= HWLOC_OBJ_L2CACHE; level--)
        for (hwloc_obj_t cache = NULL;
             (cache = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, level, cache));)
            bytes += cache->attr->cache.size;
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
    return bytes ? bytes : ASSUMED_CACHE_BYTES;
}

uint64_t last_cache_bytes(const Seat *seat) {
    static uint64_t of_host;
    if (!seat->on_gpu && !of_host)
        of_host = host_cache_bytes();
    return seat->on_gpu ? seat->gpu.cache_bytes : of_host;
}

typedef struct {
    Device *device;
    double amount; // of one call: operations or bytes
    Matrix matrix;
    void *in, *out;
} Trial;

// Raises `rate` to that of the quickest lap.
static bool try_out(const Round *round, Trial *trial, void (*call)(void *), double *rate, GError **error) {
    Stopwatch watch = {round->group, trial->device, call, .context = trial};
    double start = host_seconds(), seconds;
    for (int lap = 0; lap < 2 || host_seconds() - start < TRIAL_SECONDS; lap++) {
        if (!stopwatch_lap(&watch, true, &seconds, error))
            return false;
        *rate = MAX(*rate, trial->amount / seconds);
    }
    return true;
}

static void spin(void *context) {
    Trial *trial = context;
    trial->amount = trial->device->ops->spin_arithmetic(trial->device);
}

static void multiply(void *context) {
    Trial *trial = context;
    trial->device->ops->linear(trial->device, trial->out, trial->in, (Batch){.rows = trial->matrix.inputs},
                               &trial->matrix);
}

static void read_through(void *context) {
    Trial *trial = context;
    trial->device->ops->read_through(trial->device, trial->in, (size_t)trial->amount);
}

// Of a square matrix with its spare rows, in any type.
static size_t square_bytes(int size) {
    return sizeof(float) * (size + SPARE_ROWS) * size;
}

// On random numbers, since a GPU multiplies zeros with less power and so at a higher clock.
static bool try_product(const Round *round, Device *device, int size, double *rate, GError **error) {
    const Backend *ops = device->ops;
    Trial trial = {device,
                   2.0 * size * size * size,
                   {.type = device->operand, size, size},
                   ops->alloc(device, square_bytes(size)),
                   ops->alloc(device, square_bytes(size))};
    trial.matrix.data = ops->alloc(device, ops->matrix_bytes(&trial.matrix));
    size_t count = (size_t)SMALLEST_PRODUCT * size, bytes = count * dtype_bytes(device->operand);
    g_autofree void *rows = g_malloc(bytes);
    for (size_t i = 0; i < count; i++)
        dtype_set(rows, device->operand, i, random_fraction(size, i) - 0.5f);
    for (int row = 0; row < size && !ops->finish(device); row += SMALLEST_PRODUCT) {
        ops->matrix_load(device, &trial.matrix, row, SMALLEST_PRODUCT, rows, device->operand);
        ops->upload(device, operand_at(device, trial.in, (size_t)row * size), rows, bytes);
    }
    bool done = device_agree(round->group, device, error) && try_out(round, &trial, multiply, rate, error);
    ops->free(device, trial.matrix.data);
    ops->free(device, trial.in);
    ops->free(device, trial.out);
    return done;
}

static bool try_arithmetic(const Round *round, Device *device, double *rate, GError **error) {
    if (device->ops->spin_arithmetic)
        return try_out(round, &(Trial){.device = device}, spin, rate, error);
    for (int size = SMALLEST_PRODUCT;; size *= 4) {
        if (!try_product(round, device, size, rate, error))
            return false;
        if (size == LARGEST_PRODUCT || 2.0 * size * size * size / *rate > LARGE_ENOUGH_SECONDS ||
            3 * square_bytes(4 * size) > round_room(round))
            return true;
    }
}

static bool try_reading(const Round *round, Device *device, double *rate, GError **error) {
    uint64_t wanted = MIN(CACHES_READ * last_cache_bytes(round->bench->seat), round_room(round));
    int units = (int)MAX(1, wanted / READ_UNIT), floats = READ_UNIT / sizeof(float);
    Trial trial = {device, (double)units * READ_UNIT,
                   .in = device->ops->alloc(device, (size_t)units * READ_UNIT)};
    // Memory that was never written is one shared page of zeros.
    device->ops->fill(device, (Scores){trial.in, units, floats, floats}, 1);
    bool done = try_out(round, &trial, read_through, rate, error);
    device->ops->free(device, trial.in);
    return done;
}

bool ceilings_of(const Round *round, Device *device, Ceilings *ceilings, GError **error) {
    static GHashTable *known;
    if (!known)
        known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *key = g_strdup_printf("%s %d %d %s", device->ops->name, round->bench->seat->ordinal,
                                           round->bench->threads, dtype_name(device->operand));
    const Ceilings *found = g_hash_table_lookup(known, key);
    *ceilings = found ? *found : (Ceilings){0};
    if (found)
        return true;
    if (!try_arithmetic(round, device, &ceilings->flops_per_s, error) ||
        !try_reading(round, device, &ceilings->bytes_per_s, error))
        return false;
    g_hash_table_insert(known, g_steal_pointer(&key), g_memdup2(ceilings, sizeof *ceilings));
    return true;
}
