// A file is a Header, then each Prompt followed by its prefixes' hashes. They are stored as they lie in
// memory, since only the build that wrote a file can match its key.
#include "coordinator/plan/manifest_cache.h"

#include "common/hub/environment.h"
#include "coordinator/store/program.h"
#include "jobs/data/location.h"
#include "jobs/text/span.h"

#include <glib/gstdio.h>
#include <string.h>
#include <time.h>
#include <utime.h>

#define FOLDER "manifests"

enum {
    TOKENS_WORTH_KEEPING = 1 << 17, // fewer are built in a few hundredths of a second
    UNUSED_DAYS = 14,
};

typedef struct {
    Digest key, checksum;
} Header;

ManifestCache manifest_cache_find(const Section *section, const char *job_name) {
    Digest key, name = {0};
    const char *program = program_digest(NULL);
    if (!program || !sample_set_digest(section->samples, &key))
        return (ManifestCache){0};
    digest_text(&key, program);
    digest_integer(&key, section->protocol);
    digest_integer(&key, section->model->config.vocab_size); // that the ids were checked against
    digest_text(&name, job_name);
    digest_text(&name, section->model->label);
    digest_text(&name, section->task->label);
    digest_integer(&name, section->protocol);
    return (ManifestCache){g_strdup(digest_format(name).text), key};
}

void manifest_cache_clear(ManifestCache *cache) {
    g_free(cache->name);
}

static Header header_of(const ManifestCache *cache, TextSpan file) {
    Header header = {.key = cache->key};
    digest_bytes(&header.checksum, file.data + sizeof header, file.length - sizeof header);
    return header;
}

static bool is_current(const ManifestCache *cache, TextSpan file) {
    if (file.length < sizeof(Header))
        return false;
    Header header = header_of(cache, file);
    return memcmp(file.data, &header, sizeof header) == 0;
}

static bool read_prompts(TextSpan rest, Section *section) {
    size_t count = sample_set_count(section->samples);
    section->prompts = g_new0(Prompt, count);
    while (section->prompt_count < count && rest.length >= sizeof(Prompt)) {
        Prompt *prompt = memcpy(&section->prompts[section->prompt_count], rest.data, sizeof *prompt);
        size_t hash_bytes = (unsigned)prompt->prefixes.count * sizeof *prompt->prefixes.hashes;
        if (hash_bytes > rest.length - sizeof *prompt)
            return false;
        prompt->section = section;
        prompt->prefixes.hashes = g_memdup2(rest.data + sizeof *prompt, hash_bytes);
        rest = span_from(rest, sizeof *prompt + hash_bytes);
        section->prompt_count++;
    }
    return section->prompt_count == count && !rest.length;
}

// This also tells the sample set whether any prompt passes the model's window.
static bool longest_is_unchanged(const Section *section) {
    const Prompt *longest = section->prompts;
    for (size_t i = 1; i < section->prompt_count; i++)
        longest = section->prompts[i].token_count > longest->token_count ? &section->prompts[i] : longest;
    g_auto(Sample) sample = {0};
    return prompt_load(longest, &sample, NULL);
}

bool manifest_cache_load(const ManifestCache *cache, Section *section) {
    if (!cache->name)
        return false;
    g_autofree char *folder = user_cache_path("longhaul/" FOLDER), *bytes = NULL;
    g_autofree char *path = g_build_filename(folder, cache->name, NULL);
    gsize length = 0;
    if (!g_file_get_contents(path, &bytes, &length, NULL) || !is_current(cache, (TextSpan){bytes, length}))
        return false;
    if (!read_prompts(span_from((TextSpan){bytes, length}, sizeof(Header)), section) ||
        !longest_is_unchanged(section)) {
        section_clear(section);
        return false;
    }
    g_utime(path, NULL);
    return true;
}

static void remove_unused(const char *folder) {
    time_t oldest = time(NULL) - UNUSED_DAYS * (G_TIME_SPAN_DAY / G_TIME_SPAN_SECOND);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        GStatBuf status;
        if (g_stat(path, &status) == 0 && status.st_mtime < oldest)
            g_unlink(path);
    }
}

static bool is_worth_keeping(const Section *section) {
    int64_t tokens = 0;
    for (size_t i = 0; i < section->prompt_count; i++)
        tokens += section->prompts[i].token_count;
    return tokens >= TOKENS_WORTH_KEEPING;
}

void manifest_cache_save(const ManifestCache *cache, const Section *section) {
    g_autofree char *folder = cache->name && is_worth_keeping(section) ? cache_folder(FOLDER, NULL) : NULL;
    if (!folder)
        return;
    remove_unused(folder);
    g_autoptr(GString) file = g_string_set_size(g_string_new(NULL), sizeof(Header));
    for (size_t i = 0; i < section->prompt_count; i++) {
        Prompt prompt = section->prompts[i];
        TextSpan hashes = {(const char *)g_steal_pointer(&prompt.prefixes.hashes),
                           prompt.prefixes.count * sizeof *prompt.prefixes.hashes};
        prompt.section = NULL;
        span_append(file, (TextSpan){(const char *)&prompt, sizeof prompt});
        span_append(file, hashes);
    }
    Header header = header_of(cache, span_of_buffer(file));
    memcpy(file->str, &header, sizeof header);
    g_autofree char *path = g_build_filename(folder, cache->name, NULL);
    g_file_set_contents_full(path, file->str, (gssize)file->len, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}
