// The layouts are those of the PTX manual, whose terms these are: a lane's group is lane / 4, and its thread
// in the group is lane % 4. The element with the lower index is in the low half of a register.
#include "tests/emulator/warp.h"

#include "tests/emulator/arithmetic.h"
#include "tests/emulator/ordering.h"

enum { M = 16, N = 8, MOST_K = 16 };

void warp_shuffle(void *const operands[]) {
    for (int lane = 0; lane < WARP_LANES; lane++) {
        Shuffle *own = operands[lane];
        own->taken = ((const Shuffle *)operands[own->source % WARP_LANES])->given;
    }
}

void warp_ballot(void *const operands[]) {
    uint32_t votes = 0;
    for (int lane = 0; lane < WARP_LANES; lane++)
        votes |= (uint32_t)(*(const uint32_t *)operands[lane] != 0) << lane;
    for (int lane = 0; lane < WARP_LANES; lane++)
        *(uint32_t *)operands[lane] = votes;
}

// Lane 8m + r gives the address of row r of matrix m, which goes to register m. A group receives a row, or
// transposed a column, two elements to a thread.
void warp_ldmatrix(void *const operands[]) {
    uint16_t matrices[4][8][8];
    for (int lane = 0; lane < WARP_LANES; lane++)
        shared_load(matrices[lane / 8][lane % 8], ((const MatrixLoad *)operands[lane])->address, CHUNK_BYTES);
    for (int lane = 0; lane < WARP_LANES; lane++) {
        const MatrixLoad *own = operands[lane];
        int group = lane / 4, first = lane % 4 * 2;
        for (int m = 0; m < 4; m++)
            own->out[m] = own->transposed
                              ? matrices[m][first][group] | (uint32_t)matrices[m][first + 1][group] << 16
                              : matrices[m][group][first] | (uint32_t)matrices[m][group][first + 1] << 16;
    }
}

static uint16_t element(const uint32_t *registers, int i) {
    return (uint16_t)(registers[i / 2] >> i % 2 * 16);
}

// The fragments of m16n8k8 are the first halves of those of m16n8k16.
void warp_mma(void *const operands[]) {
    const Mma *first = operands[0];
    const float *widened = widening_table(first->type);
    float a[M][MOST_K], b[MOST_K][N], product[M][N];
    for (int lane = 0; lane < WARP_LANES; lane++) {
        const Mma *own = operands[lane];
        int group = lane / 4, thread = lane % 4;
        for (int i = 0; i < 8; i++)
            a[group + i / 2 % 2 * 8][thread * 2 + i % 2 + i / 4 * 8] = widened[element(own->a, i)];
        for (int i = 0; i < 4; i++)
            b[thread * 2 + i % 2 + i / 2 * 8][group] = widened[element(own->b, i)];
    }
    for (int row = 0; row < M; row += PATCH_ROWS)
        multiply_patch(product + row, a[row], MOST_K, b[0], N, first->depth);
    for (int lane = 0; lane < WARP_LANES; lane++)
        for (int i = 0; i < 4; i++)
            ((const Mma *)operands[lane])->c[i] += product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
}
