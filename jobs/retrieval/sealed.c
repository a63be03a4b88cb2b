#include "jobs/retrieval/sealed.h"

#include "common/partial.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { BLOCK_BYTES = 1 << 16, ALIGNMENT = 8 };

// The file holds the content, a checksum for each block of it, and this.
typedef struct {
    uint64_t size, checksum; // the content's size, and the checksum of the checksums
} Seal;

struct Sealer {
    Partial file;
    int failure; // the errno of the first write that failed
    uint64_t size;
    GArray *checksums;
    char block[BLOCK_BYTES];
};

bool cannot_write_cache(const char *path, GError **error) {
    return bad_input(error, "cannot write %s: %s (XDG_CACHE_HOME moves the cache)", path, g_strerror(errno));
}

Sealer *sealer_open(const char *path, GError **error) {
    g_autoptr(Sealer) sealer = g_new0(Sealer, 1);
    sealer->checksums = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return partial_open(&sealer->file, path) || cannot_write_cache(path, error) ? g_steal_pointer(&sealer)
                                                                                : NULL;
}

void sealer_free(Sealer *sealer) {
    partial_clear(&sealer->file);
    g_array_unref(sealer->checksums);
    g_free(sealer);
}

static void write_out(Sealer *sealer, const void *bytes, size_t length) {
    if (!sealer->failure && fwrite(bytes, 1, length, sealer->file.stream) != length)
        sealer->failure = errno;
}

static void write_block(Sealer *sealer, size_t length) {
    uint64_t checksum = XXH3_64bits(sealer->block, length);
    g_array_append_val(sealer->checksums, checksum);
    write_out(sealer, sealer->block, length);
}

void sealer_append(Sealer *sealer, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        size_t used = sealer->size % BLOCK_BYTES, more = MIN(length - done, BLOCK_BYTES - used);
        memcpy(sealer->block + used, (const char *)bytes + done, more);
        done += more;
        sealer->size += more;
        if (used + more == BLOCK_BYTES)
            write_block(sealer, BLOCK_BYTES);
    }
}

uint64_t sealer_align(Sealer *sealer) {
    static const char zeros[ALIGNMENT];
    sealer_append(sealer, zeros, -sealer->size % ALIGNMENT);
    return sealer->size;
}

bool sealer_check(const Sealer *sealer, GError **error) {
    errno = sealer->failure;
    return !sealer->failure || cannot_write_cache(sealer->file.path, error);
}

bool sealer_commit(Sealer *sealer, GError **error) {
    if (sealer_align(sealer) % BLOCK_BYTES)
        write_block(sealer, sealer->size % BLOCK_BYTES);
    size_t length = sealer->checksums->len * sizeof(uint64_t);
    Seal seal = {sealer->size, XXH3_64bits_withSeed(sealer->checksums->data, length, sealer->size)};
    write_out(sealer, sealer->checksums->data, length);
    write_out(sealer, &seal, sizeof seal);
    return sealer_check(sealer, error) && ((partial_sync(&sealer->file) && partial_commit(&sealer->file)) ||
                                           cannot_write_cache(sealer->file.path, error));
}

struct Sealed {
    char *path;
    GMappedFile *map;
    const char *bytes;
    uint64_t size;
    const uint64_t *checksums;
    atomic_bool *tested; // for each block
};

Sealed *sealed_open(const char *path) {
    g_autoptr(GMappedFile) map = g_mapped_file_new(path, FALSE, NULL);
    size_t length = map ? g_mapped_file_get_length(map) : 0;
    if (length < sizeof(Seal) || length % ALIGNMENT)
        return NULL;
    const char *bytes = g_mapped_file_get_contents(map);
    Seal seal = *(const Seal *)(bytes + length - sizeof seal);
    uint64_t blocks = (seal.size + BLOCK_BYTES - 1) / BLOCK_BYTES, table = blocks * sizeof(uint64_t);
    if (seal.size > length || seal.size + table + sizeof seal != length ||
        XXH3_64bits_withSeed(bytes + seal.size, table, seal.size) != seal.checksum)
        return NULL;
    Sealed file = {g_strdup(path),
                   g_steal_pointer(&map),
                   bytes,
                   seal.size,
                   (const uint64_t *)(bytes + seal.size),
                   g_new0(atomic_bool, blocks)};
    return g_memdup2(&file, sizeof file);
}

void sealed_close(Sealed *file) {
    g_mapped_file_unref(file->map);
    g_free(file->tested);
    g_free(file->path);
    g_free(file);
}

uint64_t sealed_size(const Sealed *file) {
    return file->size;
}

static bool block_is_sound(const Sealed *file, uint64_t block) {
    if (atomic_load_explicit(&file->tested[block], memory_order_relaxed))
        return true;
    uint64_t start = block * BLOCK_BYTES;
    bool sound =
        XXH3_64bits(file->bytes + start, MIN(BLOCK_BYTES, file->size - start)) == file->checksums[block];
    atomic_store_explicit(&file->tested[block], sound, memory_order_relaxed);
    return sound;
}

const void *sealed_view(const Sealed *file, uint64_t offset, uint64_t length, GError **error) {
    bool sound = offset <= file->size && length <= file->size - offset;
    for (uint64_t block = offset / BLOCK_BYTES; sound && block * BLOCK_BYTES < offset + length; block++)
        sound = block_is_sound(file, block);
    if (sound)
        return file->bytes + offset;
    unlink(file->path);
    run_failure(error, "the cached file %s is damaged; run the same command to make it again", file->path);
    return NULL;
}
