// Rewrites cache entries into scratch memory, in a form that bulk copies can bring to wgmma.
#include "kernels/cuda/hopper.cuh"

// The quantised pages of the first span. Grid: pages; KV heads; sides.
static __global__ void __launch_bounds__(RESTAGE_THREADS)
    unpack_pages(const __grid_constant__ HopperArguments call) {
    const Span &span = *call.attention.spans;
    const Heads &heads = call.attention.heads;
    const PageTable &table = span.cache.sides[blockIdx.z];
    int first = blockIdx.x * PAGE_SLOTS, head = blockIdx.y;
    if (first >= table.packed)
        return;
    int values = needed_rows(visible_slots(&span, 0, span.rows - 1), first) * heads.size;
    uint16_t *out = (uint16_t *)unpacked_page(call, (Side)blockIdx.z, first) + entry_index(&heads, head, 0);
    for (int at = threadIdx.x * CHUNK; at < values; at += RESTAGE_THREADS * CHUNK) {
        float x[CHUNK];
        read_chunk(x, heads, table, head, first + at / heads.size, at % heads.size);
        *(uint4 *)(out + at) = pack_chunk(heads.type, x);
    }
}

EXPORT_KERNEL(unpack_pages)

// One side of a tile of bfloat16 entries.
struct Fp8Source {
    const Heads &heads;
    const PageTable &table;
    Slots slots;
    int head, first_slot;

    // NULL where zeros stand in. The keys that follow in the page are `heads.size` apart.
    __device__ const uint16_t *at(int key, int channel) const {
        int slot = first_slot + key;
        if (slot < slots.first / PAGE_SLOTS * PAGE_SLOTS || slot >= slots.end || channel >= heads.size)
            return nullptr;
        return (const uint16_t *)table.pages[slot / PAGE_SLOTS] + entry_index(&heads, head, slot) + channel;
    }
};

DEVICE void write_keys(char *out, const Fp8Source &keys, int width) {
    for (int at = threadIdx.x * CHUNK; at < FP8_KEYS * width; at += RESTAGE_THREADS * CHUNK) {
        int key = at / width, channel = at % width;
        const uint16_t *from = keys.at(key, channel);
        *(uint2 *)(out + (channel / PANEL_BYTES * FP8_KEYS + key) * PANEL_BYTES + channel % PANEL_BYTES) =
            chunk_as_e4m3(from, from);
    }
}

// wgmma cannot transpose 8-bit operands, so each channel becomes a row. A thread takes two channels of 16
// keys, and orders the keys as the lanes hold their weights: 0, 1, 8, 9, then 2, 3, 10, 11, and so on.
DEVICE void write_values(char *out, const Fp8Source &values, int width) {
    constexpr int RUN = 16;
    for (int at = threadIdx.x * 2; at < FP8_KEYS / RUN * width; at += RESTAGE_THREADS * 2) {
        int first = at / width * RUN, channel = at % width,
            present = values.slots.end - values.first_slot - first;
        const uint16_t *from = values.at(first, channel);
        uint32_t words[RUN];
        UNROLLED
        for (int key = 0; key < RUN; key++)
            words[key] = from && key < present ? *(const uint32_t *)(from + key * values.heads.size) : 0;
        UNROLLED
        for (int half = 0; half < 2; half++) {
            auto four = [&](int key) {
                return pack_e4m3(bf16_half(words[key], half), bf16_half(words[key + 1], half),
                                 bf16_half(words[key + 8], half), bf16_half(words[key + 9], half));
            };
            *(uint4 *)(out + (channel + half) * FP8_KEYS + first) = {four(0), four(2), four(4), four(6)};
        }
    }
}

// Grid: tiles; KV heads; spans.
static __global__ void __launch_bounds__(RESTAGE_THREADS)
    fp8_tiles(const __grid_constant__ HopperArguments call) {
    const Span &span = call.attention.spans[blockIdx.z];
    const Heads &heads = call.attention.heads;
    int head = blockIdx.y, tile = blockIdx.x, stream = blockIdx.z * heads.kv_heads + head,
        width = tile_width(heads.size);
    auto source = [&](Side side) {
        return Fp8Source{heads, span.cache.sides[side], visible_slots(&span, 0, span.rows - 1), head,
                         tile_origin(span, FP8_KEYS) + tile * FP8_KEYS};
    };
    write_keys(fp8_tile(call, stream, tile, KEYS, width), source(KEYS), width);
    write_values(fp8_tile(call, stream, tile, VALUES, width), source(VALUES), width);
}

EXPORT_KERNEL(fp8_tiles)
