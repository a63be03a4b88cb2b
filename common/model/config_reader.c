#include "common/model/config_reader.h"

#include <math.h>

void reader_refuse(ConfigReader *reader, const char *key, const Json *value, const char *cause) {
    if (reader->error)
        return;
    g_autofree char *shown = json_format(value);
    bad_input(&reader->error, "%s: \"%s\" is %.100s: %s", reader->path, key, value ? shown : "missing",
              cause);
}

int reader_size(ConfigReader *reader, const Json *object, const char *key, int preset, int max) {
    const Json *value = json_get(object, key);
    if (!value && preset != REQUIRED)
        return preset;
    double size = json_number(value, 0);
    if (size >= 1 && size <= max && size == floor(size))
        return (int)size;
    g_autofree char *cause = g_strdup_printf("expected a whole number from 1 to %d", max);
    reader_refuse(reader, key, value, cause);
    return 1;
}

double reader_positive(ConfigReader *reader, const Json *object, const char *key, double preset) {
    const Json *value = json_get(object, key);
    double number = value ? json_number(value, 0) : preset;
    if (!(number > 0 && isfinite(number)))
        reader_refuse(reader, key, value, "expected a positive number");
    return number;
}
