#include "jobs/data/formats.h"

#include "jobs/data/packed.h"

#include <string.h>

#define PARQUET_COMMAND                                                                                      \
    "python3 -c 'import json, sys, pyarrow.parquet as p; sys.stdout.writelines(json.dumps(r, default=str) "  \
    "+ "                                                                                                     \
    "chr(10) for b in p.ParquetFile(sys.argv[1]).iter_batches(256) for r in b.to_pylist())'"
// The csv module leaves every cell as text, so "007" and "NA" survive.
#define CSV_COMMAND(delimiter)                                                                               \
    "python3 -c 'import csv, json, sys; csv.field_size_limit(2**30); sys.stdout.writelines(json.dumps(r) + " \
    "chr(10) for r in csv.DictReader(open(sys.argv[1], encoding=\"utf-8-sig\", newline=\"\"), "              \
    "delimiter=" delimiter "))'"

size_t count_newlines(const char *text, size_t length) {
    size_t count = 0;
    for (const char *end = text + length; (text = memchr(text, '\n', end - text)); text++)
        count++;
    return count;
}

// The command takes the file and prints the result.
static bool refuse_with_command(const Content *content, const char *format, const char *command,
                                const char *suffix, GError **error) {
    const char *path = content_plain_path(content);
    g_autofree char *name = g_path_get_basename(content_name(content));
    if (!path && (g_str_has_suffix(name, ".gz") || g_str_has_suffix(name, ".zst")))
        *strrchr(name, '.') = '\0';
    g_autofree char *unpacked = g_strconcat("./", name, NULL);
    g_autofree char *converted = g_strconcat(name, suffix, NULL);
    g_autofree char *from = g_shell_quote(path ? path : unpacked), *to = g_shell_quote(converted);
    return bad_input(error, "%s: the file is %s, which is not read; %sconvert it with: %s %s > %s",
                     content_name(content), format, path ? "" : "unpack it, then ", command, from, to);
}

static bool has_at(const char *head, size_t length, size_t offset, const char *magic) {
    return length >= offset + strlen(magic) && memcmp(head + offset, magic, strlen(magic)) == 0;
}

static const char *other_packing(const char *head, size_t length) {
    return packing_of(head, length) != PACKING_NONE                     ? "packed twice"
           : has_at(head, length, 4, "1AY&SY")                          ? "compressed with bzip2"
           : has_at(head, length, 0, "\3757zXZ")                        ? "compressed with xz"
           : has_at(head, length, 257, "ustar") && memchr(head, 0, 257) ? "a tar archive"
                                                                        : NULL;
}

bool check_is_text(const Content *content, const char *head, size_t length, GError **error) {
    if (has_at(head, length, 0, "PAR1"))
        return refuse_with_command(content, "Parquet", PARQUET_COMMAND, ".jsonl", error);
    if (has_at(head, length, 0, "\xFF\xFE") || has_at(head, length, 0, "\xFE\xFF"))
        return refuse_with_command(content, "UTF-16", "iconv -f UTF-16 -t UTF-8", ".utf8", error);
    if (other_packing(head, length))
        return bad_input(error, "%s: the file is %s; unpack it, or use one of gzip, zstd and zip",
                         content_name(content), other_packing(head, length));
    if (has_at(head, length, 0, "version https://git-lfs."))
        return bad_input(error, "%s: the file is only a Git LFS pointer; 'git lfs pull' fetches the data",
                         content_name(content));
    return true;
}

static const char *csv_command(const Content *content, const char *head, size_t length) {
    const char *newline = memchr(head, '\n', length);
    length = newline ? (size_t)(newline - head) : length;
    if (memchr(head, '{', length))
        return NULL;
    bool named = g_regex_match_simple("\\.[ct]sv$", content_name(content), G_REGEX_CASELESS | G_REGEX_RAW, 0);
    return memchr(head, '\t', length)           ? CSV_COMMAND("chr(9)")
           : memchr(head, ';', length)          ? CSV_COMMAND("\";\"")
           : memchr(head, ',', length) || named ? CSV_COMMAND("\",\"")
                                                : NULL;
}

bool check_is_json(const Content *content, const char *head, size_t length, GError **error) {
    if (length == 0 || strchr("{[#/", *head))
        return true;
    if (*head == '<')
        return bad_input(error, "%s: the file is a web page or XML; give the address of the raw data",
                         content_name(content));
    const char *command = csv_command(content, head, length);
    return !command || refuse_with_command(content, "CSV", command, ".jsonl", error);
}
