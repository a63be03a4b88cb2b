#include "worker/model/matrices.h"

#include "worker/model/stored_codes.h"

enum { ALIGNMENT = 256, READ_BYTES = 4 << 20, READ_ROWS = 64 };

void *loader_place(Loader *loader, size_t bytes) {
    size_t start = loader->used;
    loader->used += align_up(bytes, ALIGNMENT);
    return loader->device ? loader->memory + start : NULL;
}

static void read_rows(Loader *loader, const Matrix *matrix, int first_output, const Source *source) {
    Dtype stored;
    if (!loader->device || loader->error ||
        !checkpoint_find(loader->checkpoint, &source->tensor, &stored, &loader->error))
        return;
    size_t row_bytes = matrix->inputs * dtype_bytes(stored);
    int step = round_up((int)(READ_BYTES / row_bytes) + 1, READ_ROWS);
    g_autofree char *rows = g_malloc(step * row_bytes);
    for (int done = 0; done < source->region.rows; done += step) {
        Region region = source->region;
        region.first_row += done;
        region.rows = MIN(step, region.rows - done);
        if (!checkpoint_read(loader->checkpoint, &source->tensor, region, rows, &loader->error))
            return;
        loader->ops->matrix_load(loader->device, matrix, first_output + done, region.rows, rows, stored);
    }
}

// The type that the sources are held in together.
static Dtype held_type(Loader *loader, const Source *sources, int count) {
    Dtype first = DTYPE_F32, type = DTYPE_F32;
    for (int i = 0; i < count && !loader->error; i++) {
        if (!checkpoint_find(loader->checkpoint, &sources[i].tensor, i ? &type : &first, &loader->error))
            break;
        if (i && type != first)
            bad_input(&loader->error, "tensors %s and %s have different types, which is not implemented",
                      sources[0].tensor.name, sources[i].tensor.name);
    }
    return loader->ops->one_type ? loader->operand : first;
}

static Matrix load_plain(Loader *loader, const Source *sources, int count) {
    Matrix matrix = {.type = held_type(loader, sources, count), .inputs = sources[0].region.columns};
    for (int i = 0; i < count; i++)
        matrix.outputs += sources[i].region.rows;
    matrix.data = loader_place(loader, loader->ops->matrix_bytes(&matrix));
    for (int i = 0, output = 0; i < count; output += sources[i++].region.rows)
        read_rows(loader, &matrix, output, &sources[i]);
    return matrix;
}

// Where a product that goes slice by slice changes slice. Returns how many slices there are.
static int input_cuts(int *cuts, const Loader *loader, const Source *source) {
    int slices = source->sliced && loader->ops->sliced_linear ? range_length(loader->slices) : 1;
    for (int slice = 0; slice < slices; slice++)
        cuts[slice] = range_length(slices_range(loader->config, source->tensor.columns,
                                                (Range){loader->slices.first, loader->slices.first + slice}));
    cuts[slices] = source->region.columns;
    return slices;
}

static void upload_codes(Loader *loader, const StoredCodes *stored, const Source *source) {
    const Part *part = &stored->part;
    g_autofree int *cuts = g_new(int, range_length(loader->slices) + 1);
    g_autofree void *tables = g_malloc(order_bytes(part)), *packed = g_malloc(code_panel_bytes(part));
    InputOrder order = sort_inputs(tables, part, stored->groups, cuts, input_cuts(cuts, loader, source));
    loader->ops->upload(loader->device, part_order(part).places, tables, order_bytes(part));
    g_autofree void *codes = g_malloc0_n(part->inputs, CODE_PANEL);
    g_autofree void *scales = g_malloc_n(part->groups, sizeof(float[CODE_PANEL]));
    g_autofree void *zeros = g_malloc_n(part->groups, sizeof(float[CODE_PANEL]));
    LoosePanel loose = {codes, scales, zeros};
    for (int panel = 0; panel * CODE_PANEL < part->outputs; panel++) {
        stored_codes_unpack(stored, panel, &loose);
        pack_codes(packed, part, order, &loose);
        loader->ops->upload(loader->device, code_panel(part, panel).scales, packed, code_panel_bytes(part));
    }
}

static bool has_codes(const Loader *loader, const Source *sources, int count) {
    for (int i = 0; i < count; i++)
        if (is_quantised(loader->checkpoint, &loader->config->quant, &sources[i].tensor))
            return true;
    return false;
}

// `groups` holds those of the part before, or NULL, and takes this part's.
static Part load_part(Loader *loader, const Source *source, int32_t **groups) {
    g_autofree int32_t *earlier = g_steal_pointer(groups);
    if (!has_codes(loader, source, 1)) {
        Matrix plain = load_plain(loader, source, 1);
        return plain_part(&plain);
    }
    g_autoptr(StoredCodes) stored = stored_codes_open(loader->checkpoint, &loader->config->quant,
                                                      &source->tensor, source->region, &loader->error);
    if (!stored)
        return (Part){0};
    loader->found_codes = true;
    Part *part = &stored->part;
    part->data = loader_place(loader, quantised_bytes(part));
    part->same_order = earlier && memcmp(earlier, stored->groups, part->inputs * sizeof *earlier) == 0;
    if (loader->device && stored_codes_read(stored, &loader->error))
        upload_codes(loader, stored, source);
    *groups = g_steal_pointer(&stored->groups);
    return *part;
}

Matrix load_stacked(Loader *loader, const Source *sources, int count) {
    if (!has_codes(loader, sources, count))
        return load_plain(loader, sources, count);
    Matrix matrix = {.inputs = sources[0].region.columns, .part_count = count};
    g_autofree int32_t *groups = NULL;
    for (int i = 0; i < count && !loader->error; i++) {
        matrix.parts[i] = load_part(loader, &sources[i], &groups);
        matrix.outputs += matrix.parts[i].outputs;
    }
    return matrix;
}

Matrix load_pair(Loader *loader, const Source sources[2]) {
    if (has_codes(loader, sources, 2)) {
        Matrix both = load_stacked(loader, sources, 2);
        both.outputs /= 2;
        return both;
    }
    Matrix gate = {NULL, held_type(loader, sources, 2), sources[0].region.rows,
                   .inputs = sources[0].region.columns};
    gate.data = loader_place(loader, 2 * loader->ops->matrix_bytes(&gate));
    if (loader->device) {
        Matrix up = matrix_after(loader->ops, &gate);
        read_rows(loader, &gate, 0, &sources[0]);
        read_rows(loader, &up, 0, &sources[1]);
    }
    return gate;
}
