#include "coordinator/store/program.h"

bool digest_build(const char *module, Digest *build, GError **error) {
    *build = (Digest){0};
    return digest_file(build, "/proc/self/exe", error) && (!module || digest_file(build, module, error));
}

const char *program_digest(GError **error) {
    static DigestText digest;
    static GMutex lock;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    Digest program;
    if (!*digest.text && digest_build(NULL, &program, error))
        digest = digest_format(program);
    return *digest.text ? digest.text : NULL;
}
