#include "worker/bench/draws.h"

#include "kernels/integers.h"

#include <glib.h>
#include <math.h>

enum { POOL_PLACES = 1 << 16, POOL_VALUES = POOL_PLACES + MAX_HEAD_SIZE, STAGED_BYTES = 1 << 20 };

struct Draws {
    uint64_t seed;
    Dtype types[POOLS];
    float pools[POOLS][POOL_VALUES];
};

Draws *draws_new(uint64_t seed, Dtype operand, Dtype entries) {
    Draws *draws = g_new(Draws, 1);
    draws->seed = seed;
    for (int pool = 0; pool < POOLS; pool++) {
        Dtype type = draws->types[pool] = pool < QUERIES ? entries : operand;
        uint64_t own = random_bits(~seed, pool);
        for (size_t i = 0; i < POOL_VALUES; i++)
            draws->pools[pool][i] = dtype_round(type, (random_fraction(own, i) - 0.5f) * sqrtf(12));
    }
    return draws;
}

static size_t place_of(const Draws *draws, int pool, uint64_t index) {
    return random_bits(draws->seed + pool, index) % POOL_PLACES;
}

const float *draws_vector(const Draws *draws, int pool, uint64_t index) {
    return draws->pools[pool] + place_of(draws, pool, index);
}

void draws_upload(const Draws *draws, int pool, Device *device, void *to, size_t count, size_t size) {
    size_t unit = dtype_bytes(draws->types[pool]), bytes = size * unit, step = STAGED_BYTES / bytes;
    g_autofree char *typed = g_malloc(POOL_VALUES * unit), *staged = g_malloc(STAGED_BYTES);
    for (size_t i = 0; i < POOL_VALUES; i++)
        dtype_set(typed, draws->types[pool], i, draws->pools[pool][i]);
    for (size_t first = 0; first < count; first += step) {
        size_t now = MIN(step, count - first);
        for (size_t i = 0; i < now; i++)
            memcpy(staged + i * bytes, typed + place_of(draws, pool, first + i) * unit, bytes);
        device->ops->upload(device, (char *)to + first * bytes, staged, now * bytes);
    }
}

void upload_nans(Device *device, void *to, size_t bytes) {
    g_autofree void *staged = memset(g_malloc(STAGED_BYTES), 0xFF, STAGED_BYTES);
    for (size_t done = 0; done < bytes; done += STAGED_BYTES)
        device->ops->upload(device, (char *)to + done, staged, MIN(STAGED_BYTES, bytes - done));
}

size_t draws_sample(const Draws *draws, size_t sample, size_t count, int heads) {
    size_t edges[] = {0, heads % count, count - 1};
    return sample < G_N_ELEMENTS(edges) ? edges[sample] : random_bits(draws->seed - 1, sample) % count;
}
