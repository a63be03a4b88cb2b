// Checks of the products with quantised weights.
#include "kernels/conformance/rig.h"
#include "kernels/host/codes.h"

#include <math.h>

enum { SLICES = 3 };

typedef struct {
    int cuts[SLICES + 1], slices;
    int group_size;
    int32_t *groups; // of the last part's inputs
} Shape;

static void draw_groups(Rig *rig, const Shape *shape, const Part *part) {
    bool shuffled = rig_draw(rig, 0, 1);
    for (int input = 0; input < part->inputs; input++)
        shape->groups[input] = shuffled ? rig_draw(rig, 0, part->groups - 1) : input / shape->group_size;
}

static LoosePanel draw_panel(Rig *rig, const Part *part) {
    size_t level_bytes = sizeof(float) * CODE_PANEL * part->groups;
    LoosePanel loose = {rig_host(rig, (size_t)CODE_PANEL * part->inputs), rig_host(rig, level_bytes),
                        rig_host(rig, level_bytes)};
    int levels = 1 << part->bits;
    for (int column = 0; column < CODE_PANEL; column++) {
        for (int input = 0; input < part->inputs; input++)
            loose.codes[input][column] = rig_draw(rig, 0, levels - 1);
        for (int group = 0; group < part->groups; group++) {
            loose.zeros[group][column] = (float)rig_draw(rig, 0, levels);
            loose.scales[group][column] =
                (float)rig_draw(rig, -1000, 1000) / 400 / (float)levels / sqrtf((float)part->inputs);
        }
    }
    return loose;
}

static Part draw_plain_part(Rig *rig, int outputs, int inputs) {
    Matrix matrix = {.type = rig_type(rig), .outputs = outputs, .inputs = inputs};
    matrix.data = rig_output(rig, rig->ops->matrix_bytes(&matrix));
    load_random(rig, &matrix);
    return plain_part(&matrix);
}

static void add_part(Rig *rig, Matrix *matrix, const Shape *shape, int outputs) {
    Part *part = &matrix->parts[matrix->part_count++];
    bool first = part == matrix->parts;
    if (!first && !rig_draw(rig, 0, 3)) {
        *part = draw_plain_part(rig, outputs, matrix->inputs);
        return;
    }
    *part = (Part){NULL, (Dtype)rig_draw(rig, DTYPE_F32, DTYPE_BF16), outputs, matrix->inputs,
                   .bits = rig->seed % 3 == 1 ? 8 : 4};
    part->groups = divide_up(part->inputs, shape->group_size);
    part->same_order = !first && part[-1].bits && rig_draw(rig, 0, 1);
    if (!part->same_order)
        draw_groups(rig, shape, part);
    char *image = rig_host(rig, quantised_bytes(part));
    InputOrder order =
        sort_inputs(image + order_offset(part), part, shape->groups, shape->cuts, shape->slices);
    for (int panel = 0; panel * CODE_PANEL < outputs; panel++) {
        LoosePanel loose = draw_panel(rig, part);
        pack_codes(image + panel * code_panel_bytes(part), part, order, &loose);
    }
    part->data = rig_upload(rig, image, quantised_bytes(part));
}

void check_quantised(Rig *rig) {
    static const int group_sizes[] = {32, 1000, 3, 128, 20};
    Batch batch = {.rows = rig->seed % 4 == 3 ? rig_draw(rig, 75, 90) : rig_draw(rig, 2, 20)};
    batch.generated = batch.rows - rig_draw(rig, 1, batch.rows > 20 ? 9 : batch.rows - 1);
    int inputs = rig_draw(rig, 130, batch.rows > 20 ? 160 : 400), widest = batch.rows > 20 ? 30 : 140;
    Shape shape = {{0, inputs}, 1, group_sizes[rig->seed % 5], rig_host(rig, inputs * sizeof(int32_t))};

    Matrix stack = {.inputs = inputs}, gate = {.outputs = rig_draw(rig, 1, widest), .inputs = inputs};
    for (int i = 0; i < MAX_PARTS; i++) {
        add_part(rig, &stack, &shape, rig_draw(rig, 1, widest));
        stack.outputs += stack.parts[i].outputs;
    }
    while (gate.part_count < 2)
        add_part(rig, &gate, &shape, gate.outputs);
    const void *in = check_products(rig, batch, &stack, &gate);
    if (!rig->subject->sliced_linear)
        return;

    shape = (Shape){
        {0, rig_draw(rig, 1, inputs - 2), inputs - 1, inputs}, SLICES, shape.group_size, shape.groups};
    Matrix sliced = {.outputs = gate.outputs, .inputs = inputs};
    add_part(rig, &sliced, &shape, sliced.outputs);
    check_sliced(rig, in, batch, &sliced, shape.cuts);
}
