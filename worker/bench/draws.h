// The random vectors of an attention point. Each is a run of a small pool, so that a check can find it again.
#pragma once

#include "kernels/backend.h"

// The pools after those of the two sides. Their vectors are operands.
enum { QUERIES = VALUES + 1, OUT_GRADIENTS, POOLS };

typedef struct Draws Draws;

// Even draws with a variance of 1, as the device will hold them. Free with g_free.
Draws *draws_new(uint64_t seed, Dtype operand, Dtype entries);

const float *draws_vector(const Draws *draws, int pool, uint64_t index);

// Writes a pool's first `count` vectors to the device, one after another.
void draws_upload(const Draws *draws, int pool, Device *device, void *to, size_t count, size_t size);

// Outputs start as NaN, so that a kernel that leaves one alone is caught.
void upload_nans(Device *device, void *to, size_t bytes);

// The vectors to check among `count`, with `heads` to a token: those of the first two tokens and the last,
// where a mask or a tile's edge goes wrong, and then any.
size_t draws_sample(const Draws *draws, size_t sample, size_t count, int heads);
