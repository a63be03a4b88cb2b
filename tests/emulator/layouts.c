#include "tests/emulator/layouts.h"

enum { FIELD = 0x3FFF, LEADING_BIT = 16, STRIDE_BIT = 32, MODE_BIT = 62 };

Descriptor decode_descriptor(uint64_t bits) {
    static const uint32_t spans[] = {UNSWIZZLED, 128, 64, 32};
    uint64_t known =
        FIELD | (uint64_t)FIELD << LEADING_BIT | (uint64_t)FIELD << STRIDE_BIT | 3ull << MODE_BIT;
    return (Descriptor){(bits & FIELD) << 4, (bits >> LEADING_BIT & FIELD) << 4,
                        (bits >> STRIDE_BIT & FIELD) << 4, spans[bits >> MODE_BIT], bits & ~known};
}

// The manual's canonical layouts. All are made of atoms: eight rows of one span, which runs along the major
// dimension. Swizzling K-major atoms are at least as wide as an instruction is deep.
uint32_t operand_address(const Descriptor *matrix, bool mn_major, int element_bytes, int outer, int inner) {
    uint32_t span = matrix->span, along = (mn_major ? outer : inner) * element_bytes,
             row = mn_major ? inner : outer;
    bool exchanged = mn_major && span == UNSWIZZLED;
    uint32_t next_span = exchanged ? matrix->stride : matrix->leading,
             next_rows = exchanged ? matrix->leading : matrix->stride;
    return swizzled(matrix->start + (along >> __builtin_ctz(span)) * next_span + row / 8 * next_rows +
                        row % 8 * span + (along & (span - 1)),
                    span);
}
