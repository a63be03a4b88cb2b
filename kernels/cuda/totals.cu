// The attention that each entry receives from prompt tokens, once their log-sum-exps are known. A block holds
// a tile of one KV head's keys and streams the query rows past them, so nothing is added atomically. Grid:
// tiles of keys; KV heads; spans.
#include "kernels/cuda/totals.cuh"

template <Dtype TYPE, int WIDTH> DEVICE void total_tile(const AttentionArguments &call) {
    constexpr int SLOTS = held_rows(WIDTH), ROWS = streamed_rows(WIDTH), BANDS = SLOTS / 4 / MMA_ROWS;
    const Span &span = call.spans[blockIdx.z];
    const LayerCache &cache = span.cache;
    int head = blockIdx.y, group = call.heads.group, first_slot = blockIdx.x * SLOTS;
    if (!gains_totals(span, first_slot, SLOTS))
        return;

    Tile<WIDTH> keys = {shared_start()};
    for (int done = 0; done < SLOTS && first_slot + done < cache.length; done += PAGE_SLOTS)
        load_entries<TYPE, PAGE_SLOTS, TILE_THREADS>(keys.after(done), call.heads, cache.sides[KEYS], head,
                                                     first_slot + done, cache.length);
    await_tiles();
    int warp_slot = threadIdx.x / WARP * BANDS * MMA_ROWS;
    uint32_t held[BANDS][WIDTH / 16][4];
    UNROLLED
    for (int i = 0; i < BANDS * WIDTH / 16; i++)
        ldmatrix_x4(held[i % BANDS][i / BANDS],
                    Tile<WIDTH>::moved(row_operand(keys.after(warp_slot)), i % BANDS * MMA_ROWS, i / BANDS));

    using Weights = ScoreTile<BANDS, ROWS>;
    KeyTotals<BANDS, ROWS> totals(span, head, first_slot + warp_slot);
    float scale = score_scale(call.heads);

    // Tiles are aligned to absolute positions.
    int lead = span.position % PAGE_SLOTS * group, rows = span.rows * group,
        tiles_a_page = PAGE_SLOTS * group / ROWS;
    Readers readers = readers_of(span, first_slot, SLOTS);
    int end_tile = divide_up(lead + readers.end * group, ROWS);
    const float *logs = row_log(call, span.first_row, head, 0);
    auto load = [&](int tile, int stage) {
        load_queries<ROWS, TILE_THREADS>(keys.after(SLOTS + stage * ROWS), call, span, head,
                                         tile * ROWS - lead);
    };
    auto use = [&](int tile, int stage) {
        int first_row = tile * ROWS - lead;
        float column_logs[ROWS / 4];
        UNROLLED
        for (int column = 0; column < ROWS / 4; column++)
            column_logs[column] = logs[min_int(max_int(first_row + Weights::column_of(column), 0), rows - 1)];
        Weights weights;
        weights.template compute<TYPE>(
            [&](uint32_t(&a)[4], int band, int step) { memcpy(a, held[band][step], sizeof a); },
            keys.after(SLOTS + stage * ROWS));
        totals.add(weights, column_logs, call.cap, scale, readers, first_row, group);
        if ((tile + 1) % tiles_a_page == 0 || tile + 1 == end_tile)
            totals.end_page();
    };
    pipeline((lead + readers.first * group) / ROWS, end_tile, load, use);
    totals.store();
}

template <Dtype TYPE, int WIDTH>
static __global__ void __launch_bounds__(TILE_THREADS, 2) totals(const AttentionArguments call) {
    if constexpr (ON_THIS_TARGET<TYPE>)
        total_tile<TYPE, WIDTH>(call);
}

EXPORT_TILE_KERNEL(totals)
