// Reads the values of a model's config.json. It keeps the first error, so that a list of reads needs one
// check.
#pragma once

#include "common/json.h"

enum { REQUIRED = -1 }; // as a preset

typedef struct {
    const char *path;
    GError *error;
} ConfigReader;

void reader_refuse(ConfigReader *reader, const char *key, const Json *value, const char *cause);

// An absent key and a null give the preset.
int reader_size(ConfigReader *reader, const Json *object, const char *key, int preset, int max);
double reader_positive(ConfigReader *reader, const Json *object, const char *key, double preset);
