#include "common/hub/checksums.h"

#include "common/files.h"
#include "common/hub/environment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { CHUNK_BYTES = 1 << 16, XXH128_DIGITS = 32, SETTLED_SECONDS = 2 };

bool is_hex(const char *text, size_t digits) {
    return strlen(text) == digits && strspn(text, "0123456789abcdef") == digits;
}

bool check_sha256(const char *found, const char *expected, GError **error) {
    return strcmp(found, expected) == 0 ||
           bad_input(error, "its SHA-256 is %s, not the expected %s", found, expected);
}

static char *hash_content(const char *path, size_t digits, GError **error) {
    guchar chunk[CHUNK_BYTES];
    g_autoptr(GChecksum) sha256 = digits == SHA256_DIGITS ? g_checksum_new(G_CHECKSUM_SHA256) : NULL;
    XXH3_state_t *state = XXH3_createState();
    XXH3_128bits_reset(state);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = -1;
    while (file >= 0 && (count = read(file, chunk, CHUNK_BYTES)) > 0)
        if (sha256)
            g_checksum_update(sha256, chunk, count);
        else
            XXH3_128bits_update(state, chunk, count);
    if (count < 0)
        cannot_read(path, error);
    XXH128_hash_t hash = XXH3_128bits_digest(state);
    XXH3_freeState(state);
    if (file >= 0)
        close(file);
    return count < 0 ? NULL
           : sha256  ? g_strdup(g_checksum_get_string(sha256))
                     : g_strdup_printf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

// The change time is in the key because a copy can preserve the modification time.
static char *memo_path(const char *path, const struct stat *status, size_t digits) {
    g_autofree char *key =
        g_strdup_printf("%zu %s %jd %jd.%ld %jd.%ld", digits, path, (intmax_t)status->st_size,
                        (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                        (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_autofree char *folder = user_cache_path("longhaul/digests");
    g_mkdir_with_parents(folder, 0700);
    return g_build_filename(folder, name, NULL);
}

static char *digest_of(const char *path, size_t digits, GError **error) {
    g_autofree char *real = realpath(path, NULL);
    struct stat status;
    if (!real || stat(real, &status) != 0) {
        cannot_read(path, error);
        return NULL;
    }
    const char *name = strrchr(real, '/') + 1;
    g_autofree char *folder = g_path_get_dirname(real);
    if (g_str_has_suffix(folder, "/blobs") && is_hex(name, SHA256_DIGITS))
        return g_strdup(name);
    g_autofree char *memo = memo_path(real, &status, digits);
    g_autofree char *remembered = NULL;
    if (g_file_get_contents(memo, &remembered, NULL, NULL) && is_hex(remembered, digits))
        return g_steal_pointer(&remembered);
    // File times are coarse: a file written just now could change again and keep them.
    bool settled = g_get_real_time() / G_USEC_PER_SEC - status.st_ctim.tv_sec >= SETTLED_SECONDS;
    char *digest = hash_content(real, digits, error);
    if (digest && settled)
        g_file_set_contents(memo, digest, -1, NULL);
    return digest;
}

char *file_digest(const char *path, GError **error) {
    return digest_of(path, XXH128_DIGITS, error);
}

char *file_sha256(const char *path, GError **error) {
    return digest_of(path, SHA256_DIGITS, error);
}
