// Attention for prompt tokens. A block holds a tile of one KV head's query rows and streams its pages past
// them. Grid: tiles, the longest first; KV heads; spans.
#include "kernels/cuda/prefill.cuh"

template <Dtype TYPE, int WIDTH> DEVICE void attend_tile(const AttentionArguments &call) {
    constexpr int ROWS = held_rows(WIDTH), KEYS_A_TILE = streamed_rows(WIDTH), BANDS = ROWS / 4 / MMA_ROWS;
    const Span &span = call.spans[blockIdx.z];
    const Heads &heads = call.heads;
    QueryRows rows(span, heads.group, gridDim.x - 1 - blockIdx.x, ROWS);
    if (rows.first >= span.rows * heads.group)
        return;
    int head = blockIdx.y, warp_row = threadIdx.x / WARP * BANDS * MMA_ROWS, length = span.cache.length;
    float scale = score_scale(heads);

    Tile<WIDTH> queries = {shared_start()};
    auto keys = [&](int stage) { return queries.after(ROWS + stage * 2 * KEYS_A_TILE); };
    load_queries<ROWS, TILE_THREADS>(queries, call, span, head, rows.first);
    uint32_t query_address = row_operand(queries.after(warp_row));
    Softmax<TYPE, BANDS, WIDTH> softmax;
    auto load = [&](int tile, int stage) {
        UNROLLED
        for (int side = KEYS; side <= VALUES; side++)
            load_entries<TYPE, KEYS_A_TILE, TILE_THREADS>(keys(stage).after(side * KEYS_A_TILE), heads,
                                                          span.cache.sides[side], head, tile * KEYS_A_TILE,
                                                          length);
    };
    auto query = [&](uint32_t(&a)[4], int band, int step) {
        ldmatrix_x4(a, Tile<WIDTH>::moved(query_address, band * MMA_ROWS, step));
    };
    // Turing's loads pass through registers, which leaves room for the scores of fewer keys.
    constexpr int KEYS_AT_ONCE = STAGES > 1 ? KEYS_A_TILE : 32;
    auto use = [&](int tile, int stage) {
#pragma unroll 1
        for (int done = 0; done < KEYS_A_TILE; done += KEYS_AT_ONCE) {
            ScoreTile<BANDS, KEYS_AT_ONCE> scores;
            scores.template compute<TYPE>(query, keys(stage).after(done));
            rows.adjust(scores, call, span, head, warp_row, tile * KEYS_A_TILE + done);
            softmax.add(scores, scale, keys(stage).after(KEYS_A_TILE + done));
        }
    };
    if (rows.slots.first < rows.slots.end)
        pipeline(rows.slots.first / KEYS_A_TILE, divide_up(rows.slots.end, KEYS_A_TILE), load, use);
    else
        await_tiles();
    write_rows(softmax, call, span, head, rows.first + warp_row);
}

template <Dtype TYPE, int WIDTH>
static __global__ void __launch_bounds__(TILE_THREADS, 2) prefill(const AttentionArguments call) {
    if constexpr (ON_THIS_TARGET<TYPE>)
        attend_tile<TYPE, WIDTH>(call);
}

EXPORT_TILE_KERNEL(prefill)
