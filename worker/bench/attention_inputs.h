// The queries, caches and output of an attention point on a device, in several copies that calls take in
// turn.
#pragma once

#include "common/measurement.h"
#include "worker/bench/attention_error.h"

typedef struct AttentionInputs AttentionInputs;

Heads attention_heads(const AttentionPoint *point, Dtype type);

// Fills `memory` with copies of its first `bytes`.
void repeat_first_copy(Device *device, char *memory, size_t bytes, int copies);

// Of one copy. The device need not be sound.
double attention_inputs_bytes(const Device *device, const AttentionPoint *point, Dtype type);

// What a copy's page tables add. They span the whole length, though a call reads only its window's part.
double attention_inputs_table_bytes(const AttentionPoint *point);

// Borrows the device and the point. Check the device afterwards.
AttentionInputs *attention_inputs_new(Device *device, const AttentionPoint *point, Dtype type, uint64_t seed,
                                      int copies);
void attention_inputs_free(AttentionInputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AttentionInputs, attention_inputs_free)

// Calls the device's attention on the next copy. `context` is the inputs.
void attention_inputs_attend(void *context);
// The same on the last copy, with the results elsewhere.
void attention_inputs_attend_into(const AttentionInputs *inputs, void *out, float *log_sums);

// Of the last call's output.
AttentionError attention_inputs_error(const AttentionInputs *inputs);
