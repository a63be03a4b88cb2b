#include "coordinator/store/journal.h"

#include "coordinator/display/terminal.h"
#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

// Where each field of a line starts.
enum {
    CHECKSUM_DIGITS = HEX_DIGITS,
    OUTPUT_AT = CHECKSUM_DIGITS + 1,
    GRADING_AT = OUTPUT_AT + DIGEST_DIGITS + 1,
    STATE_AT = GRADING_AT + DIGEST_DIGITS + 1,
    JSON_AT = STATE_AT + 2,
};
enum { STATE_SUCCESS = '+', STATE_FAILURE = '-' };
enum { OPEN_SEGMENTS = 16, SCAN_BYTES = 1 << 18 };
#define SEGMENT_SUFFIX ".log"

// `length` is the line's, without the newline.
static void format_checksum(const char *line, size_t length, char *digits) {
    format_hex(XXH3_64bits(line + OUTPUT_AT, length - OUTPUT_AT), digits);
}

struct Journal {
    char *folder;
    GArray *entries; // in the order of writing
    // A hash table by output key, of entries' positions from 1. Those in one bucket form a chain, newest
    // first.
    uint32_t *buckets, *earlier;
    size_t bucket_count;
    size_t damaged_lines;
    char *first_damage;
    struct {
        unsigned segment;
        FILE *stream;
    } open[OPEN_SEGMENTS];
};

// `length` leaves out the newline.
static bool parse_line(const char *line, size_t length, JournalEntry *entry) {
    if (length <= JSON_AT || length > UINT32_MAX || line[CHECKSUM_DIGITS] != ' ')
        return false;
    char checksum[CHECKSUM_DIGITS];
    format_checksum(line, length, checksum);
    if (memcmp(line, checksum, CHECKSUM_DIGITS) != 0)
        return false;
    entry->length = length - JSON_AT;
    entry->failed = line[STATE_AT] != STATE_SUCCESS;
    return digest_parse(line + OUTPUT_AT, &entry->key.output) &&
           digest_parse(line + GRADING_AT, &entry->key.grading);
}

// Returns false for damage. A write that a crash lost reads as zeros, and a sound line may follow them.
static bool add_line(Journal *journal, unsigned segment, uint64_t offset, const char *line, size_t length) {
    length -= length > 1 && line[length - 2] == '\r' ? 2 : 1;
    const char *zero = memrchr(line, 0, length);
    size_t start = zero ? zero + 1 - line : 0;
    JournalEntry entry = {.segment = segment, .offset = offset + start + JSON_AT};
    if (!parse_line(line + start, length - start, &entry))
        return false;
    g_array_append_val(journal->entries, entry);
    return !zero;
}

static bool scan_segment(Journal *journal, unsigned segment, GError **error) {
    g_autofree char *path = numbered_path(journal->folder, segment, SEGMENT_SUFFIX);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return cannot_read(path, error);
    g_autofree char *buffer = g_malloc(SCAN_BYTES);
    setvbuf(stream, buffer, _IOFBF, SCAN_BYTES);
    char *line = NULL;
    size_t capacity = 0, number = 1;
    uint64_t offset = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stream)) > 0 && line[length - 1] == '\n';) {
        if (!add_line(journal, segment, offset, line, length) && journal->damaged_lines++ == 0)
            journal->first_damage = g_strdup_printf("%s:%zu", path, number);
        offset += length;
        number++;
    }
    bool sound = !ferror(stream) || cannot_read(path, error);
    free(line);
    fclose(stream);
    return sound;
}

static uint32_t *bucket_of(const Journal *journal, Digest output) {
    return &journal->buckets[output.low % journal->bucket_count];
}

static void chain_entries(Journal *journal) {
    journal->bucket_count = 2 * (size_t)journal->entries->len + 1;
    journal->buckets = g_new0(uint32_t, journal->bucket_count);
    journal->earlier = g_new(uint32_t, journal->entries->len);
    for (uint32_t i = 0; i < journal->entries->len; i++) {
        uint32_t *bucket = bucket_of(journal, g_array_index(journal->entries, JournalEntry, i).key.output);
        journal->earlier[i] = *bucket;
        *bucket = i + 1;
    }
}

Journal *journal_open(const char *run_folder, GError **error) {
    g_autoptr(Journal) journal = g_new0(Journal, 1);
    journal->folder = g_build_filename(run_folder, JOURNAL_FOLDER, NULL);
    journal->entries = g_array_new(false, false, sizeof(JournalEntry));
    g_autoptr(GArray) segments = list_numbered(journal->folder, SEGMENT_SUFFIX, error);
    if (!segments)
        return NULL;
    for (unsigned i = 0; i < segments->len; i++)
        if (!scan_segment(journal, g_array_index(segments, unsigned, i), error))
            return NULL;
    chain_entries(journal);
    return g_steal_pointer(&journal);
}

void journal_free(Journal *journal) {
    for (int i = 0; i < OPEN_SEGMENTS; i++)
        g_clear_pointer(&journal->open[i].stream, fclose);
    g_array_unref(journal->entries);
    g_free(journal->buckets);
    g_free(journal->earlier);
    g_free(journal->first_damage);
    g_free(journal->folder);
    g_free(journal);
}

char *journal_damage(const Journal *journal) {
    if (!journal->damaged_lines)
        return NULL;
    return g_strdup_printf("ignoring %zu damaged line%s in the journal, the first at %s; a run computes "
                           "whatever is missing",
                           journal->damaged_lines, plural((int64_t)journal->damaged_lines),
                           journal->first_damage);
}

// A NULL grading matches any.
static const JournalEntry *find(const Journal *journal, Digest output, const Digest *grading) {
    const JournalEntry *found = NULL;
    for (uint32_t at = *bucket_of(journal, output); at; at = journal->earlier[at - 1]) {
        const JournalEntry *entry = &g_array_index(journal->entries, JournalEntry, at - 1);
        if (digest_compare(entry->key.output, output) == 0 &&
            (!grading || digest_compare(entry->key.grading, *grading) == 0) && (!found || !entry->failed))
            found = entry;
    }
    return found;
}

const JournalEntry *journal_find(const Journal *journal, RecordKey key) {
    return find(journal, key.output, &key.grading);
}

const JournalEntry *journal_find_output(const Journal *journal, Digest output) {
    const JournalEntry *entry = find(journal, output, NULL);
    return entry && !entry->failed ? entry : NULL;
}

// Leaves errno set when it fails.
static FILE *open_segment(Journal *journal, unsigned segment) {
    unsigned slot = segment % OPEN_SEGMENTS;
    FILE **stream = &journal->open[slot].stream;
    if (*stream && journal->open[slot].segment == segment)
        return *stream;
    g_autofree char *path = numbered_path(journal->folder, segment, SEGMENT_SUFFIX);
    g_clear_pointer(stream, fclose);
    journal->open[slot].segment = segment;
    return *stream = fopen(path, "re");
}

bool journal_read_text(Journal *journal, const JournalEntry *entry, GString *text, GError **error) {
    FILE *stream = open_segment(journal, entry->segment);
    size_t start = text->len;
    g_string_set_size(text, start + entry->length);
    ssize_t length =
        stream ? pread(fileno(stream), text->str + start, entry->length, (off_t)entry->offset) : -1;
    if (length == entry->length)
        return true;
    g_autofree char *path = numbered_path(journal->folder, entry->segment, SEGMENT_SUFFIX);
    return length < 0 ? cannot_read(path, error) : run_failure(error, "%s was cut short while in use", path);
}

Json *journal_read(Journal *journal, const JournalEntry *entry, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (!journal_read_text(journal, entry, text, error))
        return NULL;
    g_autofree char *path = numbered_path(journal->folder, entry->segment, SEGMENT_SUFFIX);
    return json_parse(text->str, text->len, path, 1, error);
}

struct JournalWriter {
    char *run_folder, *folder, *path;
    int descriptor;
    GString *unwritten;
};

JournalWriter *journal_writer_new(const char *run_folder) {
    JournalWriter *writer = g_new(JournalWriter, 1);
    *writer = (JournalWriter){g_strdup(run_folder), g_build_filename(run_folder, JOURNAL_FOLDER, NULL), NULL,
                              -1, g_string_new(NULL)};
    return writer;
}

void journal_writer_free(JournalWriter *writer) {
    if (writer->descriptor >= 0)
        close(writer->descriptor);
    g_string_free(writer->unwritten, true);
    g_free(writer->path);
    g_free(writer->folder);
    g_free(writer->run_folder);
    g_free(writer);
}

void journal_append(JournalWriter *writer, RecordKey key, bool failed, const Json *record) {
    g_autofree char *json = json_format(record);
    char head[JSON_AT];
    memset(head, ' ', sizeof head);
    memcpy(head + OUTPUT_AT, digest_format(key.output).text, DIGEST_DIGITS);
    memcpy(head + GRADING_AT, digest_format(key.grading).text, DIGEST_DIGITS);
    head[STATE_AT] = failed ? STATE_FAILURE : STATE_SUCCESS;
    GString *lines = writer->unwritten;
    size_t start = lines->len;
    g_string_append(g_string_append_len(lines, head, sizeof head), json);
    format_checksum(lines->str + start, lines->len - start, lines->str + start);
    g_string_append_c(lines, '\n');
}

static bool start_segment(JournalWriter *writer, GError **error) {
    if (g_mkdir_with_parents(writer->folder, 0777) != 0)
        return cannot_write(writer->folder, error);
    g_autoptr(GArray) segments = list_numbered(writer->folder, SEGMENT_SUFFIX, error);
    if (!segments)
        return false;
    writer->path = numbered_path(writer->folder, last_number(segments) + 1, SEGMENT_SUFFIX);
    writer->descriptor = open(writer->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (writer->descriptor < 0)
        return cannot_write(writer->path, error);
    sync_folder(writer->folder);
    sync_folder(writer->run_folder);
    return true;
}

bool journal_sync(JournalWriter *writer, GError **error) {
    GString *lines = writer->unwritten;
    if (!lines->len)
        return true;
    if (!lock_verify(writer->run_folder, error) || (!writer->path && !start_segment(writer, error)))
        return false;
    if (!write_all(writer->descriptor, lines->str, lines->len))
        return cannot_write(writer->path, error);
    g_string_truncate(lines, 0);
    return fdatasync(writer->descriptor) == 0 || cannot_write(writer->path, error);
}
