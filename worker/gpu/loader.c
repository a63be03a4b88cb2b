#include "worker/gpu/loader.h"

#include "common/installation.h"

#include <dlfcn.h>

#define MODULE_FILE "liblonghaul_cuda.so"

static const CudaModule *opened;
static char *opened_path;

static char *find_module(bool asked, GError **error) {
    const char *named = asked ? g_getenv("LONGHAUL_CUDA_MODULE") : NULL;
    if (named && *named)
        return g_canonicalize_filename(named, NULL);
    char *path = installation_find("lib/longhaul/" MODULE_FILE, MODULE_FILE, error);
    if (!path)
        g_prefix_error(error,
                       "this longhaul was built without its CUDA module, which needs the CUDA toolkit: ");
    return path;
}

static bool load(const char *path, GError **error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    __typeof__(longhaul_cuda_module) *entry =
        library ? (__typeof__(entry))dlsym(library, "longhaul_cuda_module") : NULL;
    if (!entry)
        return bad_input(error, "the CUDA module cannot be loaded: %s", dlerror());
    if (entry()->backend_bytes != sizeof(Backend))
        return bad_input(error, "%s is from another version of longhaul: build both again", path);
    opened = entry();
    opened_path = g_strdup(path);
    return true;
}

const CudaModule *gpu_module_open(bool asked, GError **error) {
    g_autofree char *path = opened ? NULL : find_module(asked, error);
    if (path)
        load(path, error);
    return opened;
}

const CudaModule *gpu_module(void) {
    return opened;
}

const char *gpu_module_path(void) {
    return opened_path;
}
