// Times the attention kernels that evaluation uses, and the backward pass.
#include "worker/bench/attention_kernel.h"
#include "worker/bench/backward_inputs.h"
#include "worker/bench/ceilings.h"
#include "worker/bench/timing.h"
#include "worker/parallel/devices.h"

#include <math.h>

enum { CACHES_ROTATED = 2 };

// By operand type: about ten roundings in 16 bits, and in float32 the drift of a sum over a million entries.
static const double TOLERANCES[] = {[DTYPE_F32] = 1e-3, [DTYPE_F16] = 1e-2, [DTYPE_BF16] = 4e-2};

// The entries that a query sees on average, as FlashAttention counts them.
static double mean_keys(const AttentionPoint *point) {
    double length = point->length, window = point->window ? MIN(point->window, length) : length;
    if (point->pass == PASS_DECODE || !point->causal)
        return window;
    return point->window ? window - window * (window - 1) / 2 / length : length / 2;
}

// Rounding four inputs to e4m3 moves an output by 0.05 on average, and the worst of thousands by four times
// that. A card's FP8 sums are also said to be cut short, by up to 2^-14 for each 32 keys.
static double fp8_tolerance(const AttentionPoint *point) {
    return 0.35 +
           fmin(1, 4 * 0x1p-14 * (point->window ? MIN(point->window, point->length) : point->length) / 32);
}

static void record_work(Json *out, const AttentionPoint *point, const Device *device, Dtype type) {
    bool decodes = point->pass == PASS_DECODE;
    double channels = (double)point->batch * point->head_size;
    double queries = channels * point->heads * (decodes ? 1 : point->length);
    double keys = channels * point->kv_heads * (decodes ? mean_keys(point) : point->length);
    double operand = (double)dtype_bytes(device->operand),
           bytes = 2 * (queries * operand + keys * (double)dtype_bytes(type));
    // Five products for the forward pass's two, and a gradient for each of its four arrays.
    bool backward = point->pass == PASS_BACKWARD;
    json_set(out, "flops", json_new_double((backward ? 10 : 4) * queries * mean_keys(point)));
    json_set(out, "bytes", json_new_double(backward ? bytes + 2 * (queries + keys) * operand : bytes));
}

static bool record_ceilings(const Round *round, Device *device, GError **error) {
    Ceilings ceilings;
    if (!ceilings_of(round, device, &ceilings, error))
        return false;
    Json *out = json_set(round->out, "ceilings", json_new_object());
    json_set(out, "flops_per_s", json_new_float((float)ceilings.flops_per_s));
    json_set(out, "bytes_per_s", json_new_float((float)ceilings.bytes_per_s));
    return true;
}

// The bytes that a point needs.
typedef struct {
    double inputs, tables; // of each copy
    double shared;
} Footprint;

static Footprint footprint_of(const AttentionKernel *kernel, const AttentionPoint *point) {
    Device device = attention_kernel_outline(kernel);
    if (point->pass == PASS_BACKWARD)
        return (Footprint){backward_inputs_bytes(&device, point, kernel->type), 0,
                           backward_inputs_shared_bytes(&device, kernel->backward, point, kernel->type)};
    // The FP8 kernel keeps a byte for each key and value, with heads padded to its widest at worst.
    double converted = 2.0 * point->batch * round_up(point->length, 2 * PAGE_SLOTS) * point->kv_heads *
                       round_up(point->head_size, 2 * PAGE_SLOTS);
    return (Footprint){attention_inputs_bytes(&device, point, kernel->type),
                       attention_inputs_table_bytes(point), kernel->backend.hopper.fp8 ? converted : 0};
}

static bool time_forward(const Round *round, Device *device, const AttentionKernel *kernel, int copies,
                         AttentionError *found, GError **error) {
    g_autoptr(AttentionInputs) inputs = attention_inputs_new(device, &round->measurement->attention,
                                                             kernel->type, round->measurement->seed, copies);
    if (!device_agree(round->group, device, error) ||
        !time_calls(round, device, attention_inputs_attend, inputs, error))
        return false;
    *found = attention_inputs_error(inputs);
    return true;
}

static bool time_backward(const Round *round, Device *device, const AttentionKernel *kernel, int copies,
                          AttentionError *found, GError **error) {
    g_autoptr(BackwardInputs) inputs =
        backward_inputs_new(device, kernel->backward, &round->measurement->attention, kernel->type,
                            round->measurement->seed, copies);
    if (!device_agree(round->group, device, error) ||
        !time_calls(round, device, backward_inputs_differentiate, inputs, error))
        return false;
    *found = backward_inputs_error(inputs);
    return true;
}

static bool time_point(const Round *round, Device *device, const AttentionKernel *kernel, GError **error) {
    const AttentionPoint *point = &round->measurement->attention;
    Footprint bytes = footprint_of(kernel, point);
    double copies = ceil(CACHES_ROTATED * (double)last_cache_bytes(round->bench->seat) / bytes.inputs);
    bool fp8 = kernel->backend.hopper.fp8; // its arithmetic is not bound by the ceiling that can be measured
    AttentionError found;
    if (!check_fits("the point", copies * (bytes.inputs + bytes.tables) + bytes.shared, round_room(round),
                    error) ||
        (!fp8 && !record_ceilings(round, device, error)) ||
        !(point->pass == PASS_BACKWARD ? time_backward : time_forward)(round, device, kernel, (int)copies,
                                                                       &found, error) ||
        !device_agree(round->group, device, error))
        return false;
    double tolerance = fp8 ? fp8_tolerance(point) : TOLERANCES[device->operand];
    if (!(found.relative <= tolerance))
        return run_failure(error,
                           "the kernel \"%s\" is wrong, so it gets no speed figure: its output is %.3g from "
                           "float64's, which is %.3g of its size where %g is allowed",
                           kernel->name, found.absolute, found.relative, tolerance);
    record_work(round->out, point, device, kernel->type);
    json_set(round->out, "max_error", json_new_float((float)found.absolute));
    json_set(round->out, "peak_bytes", json_new_int((int64_t)(bytes.inputs + bytes.shared)));
    return true;
}

bool measure_attention(Round *round, GError **error) {
    const Bench *bench = round->bench;
    const AttentionPoint *point = &round->measurement->attention;
    AttentionKernel kernel;
    if (!attention_kernel_choose(&kernel, point, bench->backend, bench->backward, error))
        return false;
    if (kernel.needs_hopper && bench->seat->gpu.capability != HOPPER_CAPABILITY)
        return bad_input(error, "hopper attention needs a Hopper GPU, and this one is %s",
                         bench->seat->gpu.name);
    if (kernel.needs_hopper && !bench->backend->hopper_attention)
        return bad_input(error, "this build has no hopper attention");
    json_set(round->out, "kernel", json_new_string(kernel.name));
    json_set(round->out, "dtype", json_new_string(point->dtype));
    Device *device = round_open_device(round, &kernel.backend, kernel.type);
    bool done = device_agree(round->group, device, error) && time_point(round, device, &kernel, error);
    if (device)
        kernel.backend.close(device);
    return done;
}

bool bench_check_attention(const char *device, const AttentionPoint *point, double *bytes, GError **error) {
    Backend backend;
    AttentionKernel kernel;
    if (!setup_backend(&(ModelSetup){.device = (char *)device, .attention = "flash"}, &backend, error) ||
        !attention_kernel_choose(&kernel, point, &backend, backward_beside(&backend), error))
        return false;
    Footprint need = footprint_of(&kernel, point);
    *bytes = need.inputs + need.tables + need.shared;
    return true;
}
