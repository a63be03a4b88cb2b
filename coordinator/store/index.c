#include "coordinator/store/index.h"

#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "jobs/tasks/bench/benchmark.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct IndexReader {
    char *path;
    FILE *stream;
    char *line;
    size_t capacity, line_number;
    Json *header;
    JsonSlice facts;
};

static bool damaged(const IndexReader *reader, const char *expected, GError **error) {
    return bad_input(error, "%s:%zu: expected %s. The file is damaged; running the job again rewrites it",
                     reader->path, reader->line_number, expected);
}

// The next line that is not blank, if there is one.
static JsonSlice read_text(IndexReader *reader) {
    ssize_t length;
    do {
        length = getline(&reader->line, &reader->capacity, reader->stream);
        reader->line_number++;
    } while (length > 0 && strspn(reader->line, " \t\r\n") == (size_t)length);
    return (JsonSlice){reader->line, MAX(length, 0)};
}

// NULL when the line is missing or is not JSON.
static Json *read_line(IndexReader *reader) {
    JsonSlice line = read_text(reader);
    return line.length ? json_parse(line.text, line.length, reader->path, reader->line_number, NULL) : NULL;
}

IndexReader *index_open(const char *folder, GError **error) {
    g_autoptr(IndexReader) reader = g_new0(IndexReader, 1);
    reader->path = g_build_filename(folder, INDEX_FILE, NULL);
    reader->stream = fopen(reader->path, "re");
    if (!reader->stream) {
        cannot_read(reader->path, error);
        return NULL;
    }
    reader->header = read_line(reader);
    bool sound = (json_int(json_get(reader->header, "sections"), 0) > 0 ||
                  json_int(json_get(reader->header, "series"), 0) > 0) &&
                 json_kind(json_get(reader->header, "environment")) == JSON_OBJECT;
    return sound || damaged(reader, "the run's header", error) ? g_steal_pointer(&reader) : NULL;
}

void index_close(IndexReader *reader) {
    g_clear_pointer(&reader->stream, fclose);
    json_unref(reader->header);
    free(reader->line);
    g_free(reader->path);
    g_free(reader);
}

const Json *index_header(const IndexReader *reader) {
    return reader->header;
}

static bool is_list_of_names(const Json *list, size_t most) {
    size_t names = 0;
    while (json_string(json_at(list, names)))
        names++;
    return names > 0 && names <= most && names == json_length(list);
}

Json *index_read_heading(IndexReader *reader, GError **error) {
    g_autoptr(Json) heading = read_line(reader);
    const Json *policies = json_get(heading, "policies");
    bool sound = json_string(json_get(heading, "model")) && json_string(json_get(heading, "task")) &&
                 json_string(json_get(heading, "protocol")) && is_list_of_names(policies, INT_MAX) &&
                 is_list_of_names(json_get(heading, "metrics"), TASK_MAX_METRICS) &&
                 json_at(policies, json_int(json_get(heading, "baseline"), 0)) &&
                 json_int(json_get(heading, "samples"), 0) > 0;
    return sound || damaged(reader, "a section's heading", error) ? g_steal_pointer(&heading) : NULL;
}

static bool read_digest(JsonSlice string, Digest *digest) {
    JsonSlice digits = slice_inside(string);
    return digits.length == DIGEST_DIGITS && digest_parse(digits.text, digest);
}

static bool is_closed(JsonSlice object) {
    return object.length && object.text[object.length - 1] == '}';
}

bool index_read_sample(IndexReader *reader, RecordKey *keys, size_t policy_count, GError **error) {
    JsonSlice line = read_text(reader), grading = {0}, outputs = {0};
    reader->facts = (JsonSlice){0};
    const SliceField fields[] = {{"grading", &grading}, {"outputs", &outputs}, {"facts", &reader->facts}};
    JsonSlice whole = slice_take(&line);
    slice_pick(whole, fields, G_N_ELEMENTS(fields));
    if (!is_closed(whole) || (reader->facts.length && !is_closed(reader->facts)))
        return damaged(reader, "a sample's keys", error);
    outputs = slice_inside(outputs);
    for (size_t i = 0; i < policy_count; i++)
        if (!read_digest(grading, &keys[i].grading) || !read_digest(slice_take(&outputs), &keys[i].output))
            return damaged(reader, "a sample's keys", error);
    return true;
}

JsonSlice index_sample_facts(const IndexReader *reader) {
    return reader->facts;
}

Json *index_read_series(IndexReader *reader, GArray *keys, GError **error) {
    g_autoptr(Json) line = read_line(reader);
    Json *series = json_get(line, "series"), *outputs = json_get(line, "outputs");
    const char *kind = json_string(json_get(series, "benchmark"));
    bool sound = kind && g_strv_contains(benchmark_kinds, kind) && json_string(json_get(series, "task")) &&
                 json_kind(json_get(series, "params")) == JSON_OBJECT && json_at(outputs, 0);
    for (size_t i = 0; sound && i < json_length(outputs); i++) {
        RecordKey key = {0};
        sound = digest_parse(json_string(json_at(outputs, i)), &key.output);
        g_array_append_val(keys, key);
    }
    return sound || damaged(reader, "a series of timings", error) ? json_ref(series) : NULL;
}
