// index.jsonl: which of the journal's records make up the job, in what order and under which labels. After
// a header come the sections, each a heading and then a line for each sample, and then a line for each series
// of timings.
#pragma once

#include "common/json_slice.h"
#include "coordinator/store/journal.h"

typedef struct IndexReader IndexReader;

IndexReader *index_open(const char *folder, GError **error);
void index_close(IndexReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IndexReader, index_close)

// {name, started, command, directory, tags, environment, sections: how many, series: how many, unsupported}
const Json *index_header(const IndexReader *reader);

// {model, task, protocol, limit, policies: [labels], baseline: an index or null, metrics, samples: how many}
Json *index_read_heading(IndexReader *reader, GError **error);

// Fills a key for each of the section's policies.
bool index_read_sample(IndexReader *reader, RecordKey *keys, size_t policy_count, GError **error);
// The object that describes the sample just read, until the next read. Earlier releases wrote none.
JsonSlice index_sample_facts(const IndexReader *reader);

// As series_describe gives it. Appends a RecordKey for each of its rounds.
Json *index_read_series(IndexReader *reader, GArray *keys, GError **error);
