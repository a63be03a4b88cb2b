#include "worker/bench/attention_kernel.h"

#include "worker/device.h"

// Kernels count positions, rows and tasks in int.
enum { MOST_TOKENS = 1 << 29 };

static bool is(const AttentionPoint *point, const char *implementation) {
    return g_str_equal(point->implementation, implementation);
}

static bool check_options(const AttentionPoint *point, bool on_gpu, bool fp8, GError **error) {
    const char *special = fp8 ? "dtype " FP8_NAME : *point->tile ? "a tile" : NULL;
    if (!is(point, "flash") && !is(point, "eager") && !is(point, "hopper"))
        return bad_input(error, "\"%s\" is not flash, eager or hopper", point->implementation);
    if (special && !is(point, "hopper"))
        return bad_input(error, "%s needs 'implementation: hopper', not %s", special, point->implementation);
    if (is(point, "hopper") && !on_gpu)
        return bad_input(error, "hopper attention needs a Hopper GPU, and the device is a CPU");
    if (special && point->pass != PASS_FORWARD)
        return bad_input(error, "%s is only for 'pass: forward'", special);
    if (point->pass == PASS_BACKWARD && !is(point, "flash"))
        return bad_input(error, "'pass: backward' has no %s kernel: it takes 'implementation: flash'%s",
                         point->implementation,
                         on_gpu ? ", a 16-bit dtype and a head size that is a multiple of 8" : "");
    return true;
}

static bool check_shape(const AttentionPoint *point, const Backend *backend, Dtype type, GError **error) {
    if (point->heads % point->kv_heads)
        return bad_input(error, "%d heads cannot share %d KV heads evenly", point->heads, point->kv_heads);
    if (point->head_size % backend->head_size_unit || point->head_size > MAX_HEAD_SIZE)
        return bad_input(
            error, "%s attention on %s takes head sizes that are multiples of %d up to %d, not %d",
            point->implementation, backend->name, backend->head_size_unit, MAX_HEAD_SIZE, point->head_size);
    if (!is(point, "eager") && backend->one_type && type == DTYPE_F32)
        return bad_input(error, "%s attention on a GPU does not take float32: use eager, or float16",
                         point->implementation);
    if (point->window && !point->causal && point->pass != PASS_DECODE)
        return bad_input(error, "a window needs a causal mask");
    if ((double)point->batch * point->length > MOST_TOKENS)
        return bad_input(error, "the point does not fit: a batch may hold %d tokens", MOST_TOKENS);
    return true;
}

static bool choose_tile(Backend *backend, const AttentionPoint *point, GError **error) {
    AttentionTile tiles[MOST_ATTENTION_TILES];
    g_autoptr(GString) names = g_string_new(NULL);
    for (int i = 0, count = backend->hopper_tiles(tiles, point->head_size, backend->hopper.fp8); i < count;
         i++) {
        g_autofree char *name = g_strdup_printf("%dx%d", tiles[i].rows, tiles[i].keys);
        if (!*point->tile || g_str_equal(point->tile, name)) {
            backend->hopper.tile = tiles[i];
            return true;
        }
        g_string_append_printf(names, "%s%s", i ? ", " : "", name);
    }
    return bad_input(error, "hopper attention has no tile %s at head size %d in %s: it has %s", point->tile,
                     point->head_size, point->dtype, names->str);
}

// Eager attention has one kernel for both its passes, and Hopper's decoding is flash's.
static char *name_of(const AttentionKernel *kernel, const AttentionPoint *point) {
    static const char *const passes[] = {
        [PASS_FORWARD] = "prefill", [PASS_DECODE] = "decode", [PASS_BACKWARD] = "backward"};
    const Backend *backend = &kernel->backend;
    if (backend->attention == backend->eager_attention)
        return g_strdup_printf("%s eager", backend->one_type ? backend->name : "scalar");
    if (kernel->needs_hopper && point->pass == PASS_FORWARD)
        return g_strdup_printf("%s hopper%s %dx%d", backend->name, backend->hopper.fp8 ? " e4m3" : "",
                               backend->hopper.tile.rows, backend->hopper.tile.keys);
    return g_strdup_printf("%s flash %s", backend->name, passes[point->pass]);
}

bool attention_kernel_choose(AttentionKernel *kernel, const AttentionPoint *point, const Backend *backend,
                             const Backward *backward, GError **error) {
    bool fp8 = g_str_equal(point->dtype, FP8_NAME);
    *kernel = (AttentionKernel){*backend, backward, .needs_hopper = is(point, "hopper")};
    if (!dtype_named(fp8 ? FP8_GIVEN_AS : point->dtype, &kernel->type, error) ||
        !check_options(point, backend->one_type, fp8, error))
        return false;
    backend_choose_attention(&kernel->backend, point->implementation);
    kernel->backend.hopper.fp8 = fp8;
    if (!check_shape(point, &kernel->backend, kernel->type, error) ||
        (kernel->needs_hopper && backend->hopper_tiles && !choose_tile(&kernel->backend, point, error)))
        return false;
    g_autofree char *name = name_of(kernel, point);
    g_strlcpy(kernel->name, name, sizeof kernel->name);
    return true;
}
