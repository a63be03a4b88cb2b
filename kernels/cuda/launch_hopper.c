// Launches attention with the Hopper kernels for prompt tokens.
#include "kernels/cuda/launch_attention.h"
#include "kernels/cuda/module.h"
#include "kernels/cuda/operators.h"
#include "kernels/cuda/tensor_maps.h"

// The part of the 50 MB L2 cache that the streams in progress may fill.
enum { STREAM_CACHE_BYTES = 32 << 20 };

int cuda_hopper_tiles(AttentionTile tiles[MOST_ATTENTION_TILES], int head_size, bool fp8) {
#define ROW(width, fp8, rows, keys) {width, {{rows, keys}, fp8}},
    static const struct {
        int width;
        HopperOptions options;
    } compiled[] = {HOPPER_TILES(ROW)};
    int count = 0;
    for (size_t i = 0; i < sizeof compiled / sizeof *compiled; i++)
        if (compiled[i].width == tile_width(head_size) && compiled[i].options.fp8 == fp8)
            tiles[count++] = compiled[i].options.tile;
    return count;
}

static HopperOptions options_for(const Gpu *gpu, const Heads *heads) {
    HopperOptions options = gpu->device.ops->hopper;
    AttentionTile tiles[MOST_ATTENTION_TILES];
    if (!options.tile.rows && cuda_hopper_tiles(tiles, heads->size, options.fp8))
        options.tile = tiles[0];
    return options;
}

// The most that any of the prompts has.
typedef struct {
    int slots, packed_pages, fp8_tiles;
    bool totals;
} Largest;

static Largest largest_prompt(const Span *spans, int count) {
    Largest most = {0};
    for (const Span *span = spans; span < spans + count; span++) {
        if (span->generated)
            continue;
        const LayerCache *cache = &span->cache;
        int packed = min_int(cache->length, max_int(cache->sides[KEYS].packed, cache->sides[VALUES].packed));
        most.slots = max_int(most.slots, cache->length);
        most.packed_pages = max_int(most.packed_pages, divide_up(packed, PAGE_SLOTS));
        most.fp8_tiles =
            max_int(most.fp8_tiles, divide_up(span->cropped % FP8_KEYS + cache->length, FP8_KEYS));
        most.totals |= cache->totals != NULL;
    }
    return most;
}

static size_t fp8_bytes(const Heads *heads, Largest most, int spans) {
    return (size_t)spans * heads->kv_heads * most.fp8_tiles *
           stage_bytes(FP8_KEYS, tile_width(heads->size), true);
}

static void check_served(Gpu *gpu, const Heads *heads, HopperOptions options, Largest most) {
    if (gpu->capability != HOPPER_CAPABILITY)
        gpu_fail(gpu, "GPU %d: hopper attention needs compute capability 9.0, not %.1f", gpu->ordinal,
                 gpu->capability / 10.0);
    else if (options.fp8 && (heads->type != DTYPE_BF16 || most.totals || most.packed_pages))
        gpu_fail(gpu, "FP8 attention takes plain bfloat16 pages, and adds to no totals");
    else if (!hopper_prefill_kernel(heads->type, tile_width(heads->size), options))
        gpu_fail(gpu, "hopper attention has no tile %dx%d for %s heads of size %d", options.tile.rows,
                 options.tile.keys, options.fp8 ? "FP8" : dtype_name(heads->type), heads->size);
}

static int *stall_flag(Gpu *gpu) {
    if (!gpu->stalled && gpu_check(gpu, cudaMallocHost((void **)&gpu->stalled, sizeof *gpu->stalled),
                                   "allocating pinned memory"))
        *gpu->stalled = 0;
    return gpu->stalled;
}

static Extents schedule(HopperArguments *call, int tiles, size_t stream_bytes) {
    call->tiles = tiles;
    call->together = max_int(1, min_int(call->streams, (int)(STREAM_CACHE_BYTES / (stream_bytes + 1))));
    return extents(call->streams * tiles, 1, 1);
}

// Waiting for registers is the one wait that a kernel cannot bound, so one that would wait for ever is not
// launched.
static void launch_specialised(Gpu *gpu, Kernel kernel, Extents grid, int rows, int shared_bytes,
                               const HopperArguments *call) {
    struct cudaFuncAttributes found;
    if (grid.x && gpu_check(gpu, cudaFuncGetAttributes(&found, kernel), "loading hopper attention") &&
        found.numRegs < hopper_registers(rows))
        gpu_fail(
            gpu,
            "this build's hopper attention has %d registers a thread, and needs %d: use --attention flash",
            found.numRegs, hopper_registers(rows));
    LAUNCH(gpu, kernel, grid, threads(hopper_threads(rows)), shared_bytes, *call);
}

static void attend_prompts(Gpu *gpu, HopperArguments *call, HopperOptions options, const Span *spans,
                           int count) {
    const Heads *heads = &call->attention.heads;
    Staged staged = stage_spans(gpu, heads, spans, count, PROMPTS);
    Largest most = largest_prompt(spans, count);
    int width = tile_width(heads->size), rows = options.tile.rows;
    size_t vector_bytes = heads->size * dtype_bytes(heads->type),
           query_rows = (size_t)staged.most_rows * heads->group;
    call->attention.spans = staged.spans;
    call->streams = staged.count * heads->kv_heads;
    call->fp8_tiles = most.fp8_tiles;
    if (options.fp8)
        LAUNCH(gpu, fp8_tiles_kernel(), extents(most.fp8_tiles, heads->kv_heads, staged.count),
               threads(RESTAGE_THREADS), 0, *call);
    else
        LAUNCH(gpu, unpack_pages_kernel(), extents(most.packed_pages, heads->kv_heads, 2),
               threads(RESTAGE_THREADS), 0, *call);

    Extents grid =
        schedule(call, divide_up((int)query_rows, rows), vector_bytes * most.slots * (options.fp8 ? 1 : 2));
    launch_specialised(gpu, hopper_prefill_kernel(heads->type, width, options), grid, rows,
                       hopper_prefill_shared_bytes(rows, options.tile.keys, width, options.fp8), call);
    grid = schedule(call, divide_up(staged.most_slots_with_totals, TOTALS_SLOTS), vector_bytes * query_rows);
    launch_specialised(gpu, hopper_totals_kernel(heads->type, width), grid, TOTALS_SLOTS,
                       hopper_totals_shared_bytes(width), call);
}

void cuda_hopper_attention(Device *device, void *out, float *log_sums, const void *queries,
                           const Heads *heads, const Span *spans, int count) {
    Gpu *gpu = gpu_of(device);
    HopperOptions options = options_for(gpu, heads);
    Largest most = largest_prompt(spans, count);
    check_served(gpu, heads, options, most);
    HopperArguments call = {.attention = {out, log_sums, queries, .heads = *heads},
                            .stalled = stall_flag(gpu),
                            .scale = scale_for_size(heads->size)};
    call.restaged = prepare_for_tensor_cores(gpu, &call.attention, spans, count,
                                             options.fp8 ? fp8_bytes(heads, most, count) : 0);
    // Not scratch, which stays: the engine counts this only while a quantised prompt is being read.
    if (most.packed_pages)
        call.restaged = cuda_alloc(device, cuda_page_bytes(heads, KEYS, NULL) * 2 * most.packed_pages);
    if (gpu_failed(gpu))
        return;
    if (most.slots)
        map_pages(gpu, &call.page_map, queries,
                  options.fp8 ? PANEL_BYTES : heads->size * (int)dtype_bytes(heads->type));
    if (most.totals)
        map_queries(gpu, &call.query_map, queries, heads, call.attention.batch_rows);
    // Quantised prompts go one by one, so that only one is unpacked at a time.
    for (int done = 0, each = most.packed_pages ? 1 : count; done < count; done += each)
        attend_prompts(gpu, &call, options, spans + done, each);
    attend_generated(gpu, call.attention, stage_spans(gpu, heads, spans, count, GENERATED));
    if (most.packed_pages)
        cuda_free(device, call.restaged);
}
