#include "jobs/data/content.h"

#include "common/files.h"
#include "jobs/data/address.h"
#include "jobs/data/location.h"
#include "jobs/data/members.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { SPOOL_STEP = 1 << 16 };

typedef struct {
    GMutex lock;
    Unpacker *unpacker;
    char *folder;
    uint64_t length;
    bool whole;
    GError *failure; // kept, since the unpacker cannot go back
} Spool;

struct Content {
    char *name, *path, *member;
    Packing packing;
    int file; // the plain file, or else the spool's
    uint64_t offset;
    Unpacker *unpacker;
    Spool spool;
};

static bool choose_member(Content *content, const char *wanted, GError **error) {
    content->member = members_choose(content->path, wanted, error);
    if (!content->member)
        return false;
    g_autofree char *outer = content->name;
    g_autofree char *shown = g_utf8_make_valid(content->member, -1);
    content->name = g_build_filename(outer, shown, NULL);
    return true;
}

static bool enter_folder(Content *content, const char *wanted, GError **error) {
    if (!choose_member(content, wanted, error))
        return false;
    g_autofree char *folder = content->path;
    content->path = g_build_filename(folder, content->member, NULL);
    g_clear_pointer(&content->member, g_free);
    return true;
}

static bool start(Content *content, const char *member, GError **error) {
    if (g_file_test(content->path, G_FILE_TEST_IS_DIR) &&
        !enter_folder(content, g_steal_pointer(&member), error))
        return false;
    content->file = open_regular_file(content->path, &content->packing, error);
    if (content->file < 0)
        return false;
    if (member && content->packing != PACKING_ZIP)
        return bad_input(error, "it is neither a folder nor a zip archive, so it has no file '%s'", member);
    if (content->packing == PACKING_NONE)
        return true;
    close(content->file);
    content->file = -1;
    return content->packing != PACKING_ZIP || choose_member(content, member, error);
}

Content *content_open(const char *location, const char *member, GError **error) {
    g_auto(Address) address = {0};
    char *path = address_parse(location, &address, error) ? location_fetch(location, NULL, error) : NULL;
    if (!path)
        return NULL;
    g_autoptr(Content) content = g_new(Content, 1);
    *content = (Content){.name = g_strdup(address.shown), .path = path, .file = -1};
    g_mutex_init(&content->spool.lock);
    if (start(content, member ? member : address.member, error))
        return g_steal_pointer(&content);
    g_prefix_error(error, "%s: ", content->name);
    return NULL;
}

void content_close(Content *content) {
    if (content->file >= 0)
        close(content->file);
    g_clear_pointer(&content->unpacker, unpacker_close);
    g_clear_pointer(&content->spool.unpacker, unpacker_close);
    g_clear_error(&content->spool.failure);
    g_mutex_clear(&content->spool.lock);
    g_free(content->spool.folder);
    g_free(content->name);
    g_free(content->path);
    g_free(content->member);
    g_free(content);
}

const char *content_name(const Content *content) {
    return content->name;
}

const char *content_plain_path(const Content *content) {
    return content->packing == PACKING_NONE ? content->path : NULL;
}

static ssize_t unpack(const Content *content, Unpacker **unpacker, char *bytes, size_t size, GError **error) {
    if (!*unpacker)
        *unpacker = unpacker_open(content->path, content->packing, content->member, error);
    return *unpacker ? unpacker_read(*unpacker, bytes, size, error) : -1;
}

static ssize_t read_file(const Content *content, uint64_t offset, char *bytes, size_t size, GError **error) {
    ssize_t count = pread(content->file, bytes, size, (off_t)offset);
    if (count < 0)
        bad_input(error, "cannot read the data file: %s", g_strerror(errno));
    return count;
}

static ssize_t named(const Content *content, ssize_t count, GError **error) {
    if (count < 0)
        g_prefix_error(error, "%s: ", content->name);
    return count;
}

ssize_t content_next(Content *content, char *bytes, size_t size, GError **error) {
    ssize_t count = content->packing == PACKING_NONE
                        ? read_file(content, content->offset, bytes, size, error)
                        : unpack(content, &content->unpacker, bytes, size, error);
    content->offset += MAX(count, 0);
    return named(content, count, error);
}

static bool cannot_spool(const Spool *spool, GError **error) {
    return bad_input(error,
                     "cannot unpack it into %s: %s; make room there, move it with XDG_CACHE_HOME, or give "
                     "the data unpacked",
                     spool->folder, g_strerror(errno));
}

static bool start_spool(Content *content, GError **error) {
    Spool *spool = &content->spool;
    spool->folder = cache_folder("unpacked", error);
    if (!spool->folder)
        return false;
    g_autofree char *path = g_build_filename(spool->folder, "XXXXXX", NULL);
    content->file = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    return (content->file >= 0 && unlink(path) == 0) || cannot_spool(spool, error);
}

static bool extend_spool(Content *content, GError **error) {
    Spool *spool = &content->spool;
    char bytes[SPOOL_STEP];
    if (content->file < 0 && !start_spool(content, error))
        return false;
    ssize_t count = unpack(content, &spool->unpacker, bytes, sizeof bytes, error);
    if (count > 0 && !write_all(content->file, bytes, count))
        return cannot_spool(spool, error);
    spool->length += MAX(count, 0);
    spool->whole = count == 0;
    return count >= 0;
}

static bool spool_until(Content *content, uint64_t end, GError **error) {
    Spool *spool = &content->spool;
    g_mutex_lock(&spool->lock);
    while (spool->length < end && !spool->whole && !spool->failure)
        extend_spool(content, &spool->failure);
    bool ok = spool->length >= end || spool->whole;
    if (!ok)
        g_propagate_error(error, g_error_copy(spool->failure));
    g_mutex_unlock(&spool->lock);
    return ok;
}

ssize_t content_at(Content *content, uint64_t offset, char *bytes, size_t size, GError **error) {
    bool ready = content->packing == PACKING_NONE || spool_until(content, offset + size, error);
    return named(content, ready ? read_file(content, offset, bytes, size, error) : -1, error);
}
