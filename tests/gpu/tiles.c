// Prints the Hopper kernel's tiles: a line for each head size, with the size and the tiles, the default
// first.
#include "common/measurement.h"
#include "tests/gpu/card.h"

#include <stdio.h>

static bool list_tiles(bool fp8, GError **error) {
    const CudaModule *module = card_module(error);
    if (!module)
        return false;
    if (!module->backend->hopper_tiles)
        return run_failure(error, "this build has no hopper attention");
    for (int size = 64; size <= MAX_HEAD_SIZE; size *= 2) {
        AttentionTile tiles[MOST_ATTENTION_TILES];
        for (int i = 0, count = module->backend->hopper_tiles(tiles, size, fp8); i < count; i++) {
            if (i == 0)
                printf("%d ", size);
            printf("%dx%d%c", tiles[i].rows, tiles[i].keys, i + 1 < count ? ',' : '\n');
        }
    }
    return true;
}

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    if (argc == 2)
        list_tiles(g_str_equal(argv[1], FP8_NAME), &error);
    else
        bad_input(&error, "Usage: gpu_tiles DTYPE");
    return card_status(error);
}
