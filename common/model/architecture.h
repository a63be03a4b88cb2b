// Reads the shape and the arithmetic of a model.
#pragma once

#include "common/model/model_config.h"

// `settings` is from config_flatten, and gains the family's defaults. `own` is the file flattened without
// the job's overrides, and `changes` is those without the file.
void architecture_read(ConfigReader *reader, Json *settings, const Json *own, const Json *changes,
                       ModelConfig *config);
