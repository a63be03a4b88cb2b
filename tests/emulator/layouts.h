// Where Hopper's tensor cores and bulk copies find each element, by the PTX manual.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A wgmma has 64 rows, and each takes 32 bytes of both operands.
enum { WGMMA_ROWS = 64, WGMMA_DEPTH_BYTES = 32, WGMMA_MOST_COLUMNS = 256, UNSWIZZLED = 16 };

// Permutes the 16-byte chunks in each `span` bytes of the shared space: 32, 64, 128 or UNSWIZZLED.
static inline uint32_t swizzled(uint32_t address, uint32_t span) {
    return address ^ (address >> 3 & (span - UNSWIZZLED));
}

// The fields of a matrix descriptor, in bytes.
typedef struct {
    uint32_t start, leading, stride, span;
    uint64_t other_bits; // the base offset, and those with no meaning
} Descriptor;
Descriptor decode_descriptor(uint64_t bits);

// The address of an operand's element. `outer` is its row in A or its column in B, and `inner` runs along K.
uint32_t operand_address(const Descriptor *matrix, bool mn_major, int element_bytes, int outer, int inner);

// The place of a thread's element, counted from the low end of its first register.
typedef struct {
    int row, column;
} Place;

static inline Place fragment_place(int thread, int element, int run) {
    int lane = thread % 32;
    Place place = {thread / 32 * 16 + lane / 4 + element / run % 2 * 8,
                   element / (2 * run) * 4 * run + lane % 4 * run + element % run};
    return place;
}

static inline Place accumulator_place(int thread, int element) {
    return fragment_place(thread, element, 2);
}

static inline Place left_operand_place(int thread, int element, int element_bytes) {
    return fragment_place(thread, element, 4 / element_bytes);
}

#ifdef __cplusplus
}
#endif
