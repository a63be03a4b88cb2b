#include "jobs/retrieval/saved.h"

#include "common/files.h"
#include "common/partial.h"
#include "jobs/data/formats.h"

#include <errno.h>
#include <xxhash.h>

enum { READ_BYTES = 1 << 16, MAX_ENTRY_BYTES = 256 << 20 };

#define NOT_A_CACHE                                                                                          \
    "a retrieval cache is one JSON mapping from questions to lists of passages; for passages in the rows "   \
    "of 'data', give 'retrieved: field:NAME'"

// Of an entry, from the brace or comma before it to the one after.
typedef struct {
    uint64_t offset;
    size_t length, line;
    uint64_t hash; // of it as a mapping
} Extent;

struct Saved {
    Content *content;
    GHashTable *extents; // by the hash of the question
    Digest bytes;
};

static gpointer question_key(TextSpan question) {
    return GSIZE_TO_POINTER(XXH3_64bits(question.data, question.length));
}

// As a mapping of its own.
static Json *parse_entry(const Saved *saved, char *text, Extent extent, GError **error) {
    text[0] = '{';
    text[extent.length - 1] = '}';
    return json_parse(text, extent.length, saved_name(saved), extent.line, error);
}

// Only finds the entries. Whatever is wrong inside one, the parser names.
typedef struct {
    GString *entry;
    Extent extent;
    uint64_t offset;
    size_t line, depth;
    bool quoted, escaped, ended;
} Scanner;

static bool end_entry(Saved *saved, Scanner *scanner, GError **error) {
    scanner->extent.length = scanner->entry->len;
    g_autoptr(Json) entry = parse_entry(saved, scanner->entry->str, scanner->extent, error);
    if (!entry)
        return false;
    scanner->extent.hash = XXH3_64bits(scanner->entry->str, scanner->entry->len);
    JsonMember member = json_first(entry);
    if (member.key)
        g_hash_table_insert(saved->extents, question_key(span_of(member.key)),
                            g_memdup2(&scanner->extent, sizeof(Extent)));
    g_string_truncate(scanner->entry, 1);
    scanner->extent = (Extent){scanner->offset, .line = scanner->line};
    return true;
}

static bool scan_outside(const Saved *saved, Scanner *scanner, char byte, GError **error) {
    if (g_ascii_isspace(byte))
        return true;
    if (byte != '{' || scanner->ended)
        return bad_input(error, "%s:%zu: " NOT_A_CACHE, saved_name(saved), scanner->line);
    g_string_append_c(scanner->entry, byte);
    scanner->extent = (Extent){scanner->offset, .line = scanner->line};
    scanner->depth = 1;
    return true;
}

static bool scan(Saved *saved, Scanner *scanner, char byte, GError **error) {
    scanner->line += byte == '\n';
    if (!scanner->depth)
        return scan_outside(saved, scanner, byte, error);
    g_string_append_c(scanner->entry, byte);
    bool plain = !scanner->quoted;
    scanner->quoted ^= byte == '"' && !scanner->escaped;
    scanner->escaped = scanner->quoted && byte == '\\' && !scanner->escaped;
    if (!plain)
        return true;
    scanner->depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    scanner->ended = !scanner->depth;
    return !(scanner->ended || (scanner->depth == 1 && byte == ',')) || end_entry(saved, scanner, error);
}

static bool find_entries(Saved *saved, GError **error) {
    g_autoptr(GString) entry = g_string_new(NULL);
    Scanner scanner = {.entry = entry, .line = 1};
    char bytes[READ_BYTES];
    ssize_t count;
    for (uint64_t start = 0; (count = content_next(saved->content, bytes, sizeof bytes, error)) > 0;
         start += count) {
        if (!start && !check_is_text(saved->content, bytes, count, error))
            return false;
        digest_bytes(&saved->bytes, bytes, count);
        for (size_t i = start ? 0 : bom_length(bytes, count); i < (size_t)count; i++) {
            scanner.offset = start + i;
            if (!scan(saved, &scanner, bytes[i], error))
                return false;
        }
        if (entry->len > MAX_ENTRY_BYTES)
            return bad_input(error, "%s:%zu: one question's passages may take at most 256 MiB",
                             saved_name(saved), scanner.extent.line);
    }
    return count == 0 &&
           (scanner.ended ||
            bad_input(error, "%s:%zu: the file ends before its mapping does; it may be cut short",
                      saved_name(saved), scanner.line));
}

Saved *saved_open(const char *location, GError **error) {
    Content *content = content_open(location, NULL, error);
    if (!content)
        return NULL;
    Saved *saved = g_new(Saved, 1);
    *saved = (Saved){content, .extents = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (!find_entries(saved, error))
        g_clear_pointer(&saved, saved_close);
    return saved;
}

void saved_close(Saved *saved) {
    content_close(saved->content);
    g_hash_table_unref(saved->extents);
    g_free(saved);
}

void saved_digest(const Saved *saved, Digest *digest) {
    digest_bytes(digest, &saved->bytes, sizeof saved->bytes);
}

const char *saved_name(const Saved *saved) {
    return content_name(saved->content);
}

bool saved_find(const Saved *saved, TextSpan question, Json **passages, GError **error) {
    const Extent *extent = g_hash_table_lookup(saved->extents, question_key(question));
    if (!extent) {
        g_autofree char *shown = span_quote(question);
        return bad_input(error, "%s has no passages for the question %s", saved_name(saved), shown);
    }
    g_autofree char *text = g_malloc0(extent->length);
    if (content_at(saved->content, extent->offset, text, extent->length, error) < 0)
        return false;
    g_autoptr(Json) entry = parse_entry(saved, text, *extent, NULL);
    JsonMember member = json_first(entry);
    if (XXH3_64bits(text, extent->length) != extent->hash || !member.key ||
        !span_equal(span_of(member.key), question))
        return bad_input(error, "%s changed while the job was using it", saved_name(saved));
    *passages = json_ref(member.value);
    return true;
}

struct Saver {
    Partial file;
    bool any;
};

static bool cannot_save(const char *path, GError **error) {
    return bad_input(error, "cannot write %s: %s", path, g_strerror(errno));
}

Saver *saver_open(const char *path, GError **error) {
    g_autoptr(Saver) saver = g_new0(Saver, 1);
    return partial_open(&saver->file, path) || cannot_save(path, error) ? g_steal_pointer(&saver) : NULL;
}

void saver_add(Saver *saver, TextSpan question, const Json *passages) {
    g_autoptr(Json) key = json_new_string_len(question.data, question.length);
    g_autofree char *left = json_format(key), *right = json_format(passages);
    fprintf(saver->file.stream, "%s\n%s: %s", saver->any ? "," : "{", left, right);
    saver->any = true;
}

bool saver_commit(Saver *saver, GError **error) {
    fputs(saver->any ? "\n}\n" : "{}\n", saver->file.stream);
    return (partial_sync(&saver->file) && partial_commit(&saver->file)) ||
           cannot_save(saver->file.path, error);
}

void saver_free(Saver *saver) {
    partial_clear(&saver->file);
    g_free(saver);
}
