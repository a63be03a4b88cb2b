// The files in which a model's folder keeps its weights.
#pragma once

#include "common/error.h"

// As in transformers, the single file comes before an index.
#define WEIGHTS_FILE "model.safetensors"
#define SHARD_INDEX_FILE "model.safetensors.index.json"

// The single file, or else the shards that the index names: relative to the folder, each once, sorted.
GPtrArray *weight_files(const char *folder, bool sharded, GError **error);
