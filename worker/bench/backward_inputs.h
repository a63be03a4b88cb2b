// The arrays of a backward point on a device, in several copies that calls take in turn.
#pragma once

#include "kernels/backward.h"
#include "worker/bench/attention_inputs.h"

typedef struct BackwardInputs BackwardInputs;

// Of one copy. The device need not be sound.
double backward_inputs_bytes(const Device *device, const AttentionPoint *point, Dtype type);

// What all the copies need once: the kernel's scratch, or before that the forward pass that gives its inputs.
double backward_inputs_shared_bytes(const Device *device, const Backward *backward,
                                    const AttentionPoint *point, Dtype type);

// Borrows the device and the point. Check the device afterwards.
BackwardInputs *backward_inputs_new(Device *device, const Backward *backward, const AttentionPoint *point,
                                    Dtype type, uint64_t seed, int copies);
void backward_inputs_free(BackwardInputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BackwardInputs, backward_inputs_free)

// Runs the kernel on the next copy. `context` is the inputs.
void backward_inputs_differentiate(void *context);

// Of the last call's three gradients, from float64's on the same inputs.
AttentionError backward_inputs_error(const BackwardInputs *inputs);
