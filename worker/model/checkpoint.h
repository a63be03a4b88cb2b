// A model's weights, as safetensors files or as seeded random numbers.
#pragma once

#include "common/model/model_config.h"
#include "common/work.h"
#include "kernels/dtype.h"

typedef struct Checkpoint Checkpoint;

// Reads and checks the files' headers.
Checkpoint *checkpoint_open(const ModelSetup *setup, const ModelConfig *config, GError **error);
void checkpoint_free(Checkpoint *checkpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkpoint, checkpoint_free)

// A tensor of `rows` x `columns`, or a vector when `rows` is 0.
typedef struct {
    char name[96];
    int rows, columns;
    bool words; // of 32-bit integers
} TensorName;

typedef struct {
    int first_row, rows, first_column, columns;
} Region;

bool checkpoint_is_random(const Checkpoint *checkpoint);

// Whether the files hold the tensor. Random weights hold none, but can be read under any name.
bool checkpoint_stores(const Checkpoint *checkpoint, const char *name);

const char *checkpoint_folder(const Checkpoint *checkpoint);

// For messages: the file of a tensor that is stored.
const char *checkpoint_path(const Checkpoint *checkpoint, const char *name);

// Checks that the tensor exists with this shape, and gives its type unless it holds words.
bool checkpoint_find(Checkpoint *checkpoint, const TensorName *tensor, Dtype *type, GError **error);

// Counts the tensors whose names start with `prefix` as looked for.
void checkpoint_pass_over(Checkpoint *checkpoint, const char *prefix);

// Refuses a stored tensor that was never looked for: the model that was saved is then not the one that would
// run.
bool checkpoint_check_all_used(const Checkpoint *checkpoint, GError **error);

// Reads a region of a tensor that was found, as packed rows in the stored type.
bool checkpoint_read(Checkpoint *checkpoint, const TensorName *tensor, Region region, void *out,
                     GError **error);
