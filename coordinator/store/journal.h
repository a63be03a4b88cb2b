// The append-only record of results: numbered segments of lines "CHECKSUM OUTPUT_KEY GRADING_KEY STATE JSON".
#pragma once

#include "common/digest.h"
#include "common/json.h"

typedef struct {
    Digest output;  // all that decides the generated tokens
    Digest grading; // all else that a record depends on, such as answers and metrics
} RecordKey;

typedef struct {
    RecordKey key;
    uint64_t offset; // of the JSON in its segment
    uint32_t length;
    uint32_t segment : 31;
    uint32_t failed : 1;
} JournalEntry;

// Where each sound record was when the journal was opened. It holds none of their contents.
typedef struct Journal Journal;

Journal *journal_open(const char *run_folder, GError **error);
void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

// A message on the lines that were passed over as damaged, or NULL. A torn last line is not damage.
char *journal_damage(const Journal *journal);

// The first success with this key, or else the latest failure, or NULL.
const JournalEntry *journal_find(const Journal *journal, RecordKey key);

// A success with this output, however it was graded, or NULL.
const JournalEntry *journal_find_output(const Journal *journal, Digest output);

Json *journal_read(Journal *journal, const JournalEntry *entry, GError **error);
// Appends the same to `text`, unparsed.
bool journal_read_text(Journal *journal, const JournalEntry *entry, GString *text, GError **error);

// Writes a segment of its own, made on first use. The caller holds the folder's lock.
typedef struct JournalWriter JournalWriter;

JournalWriter *journal_writer_new(const char *run_folder);
void journal_writer_free(JournalWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JournalWriter, journal_writer_free)

// A record is durable once journal_sync has succeeded. After a failure, use the writer no more.
void journal_append(JournalWriter *writer, RecordKey key, bool failed, const Json *record);
bool journal_sync(JournalWriter *writer, GError **error);
