// The emulated Hopper multiplies what bulk copies bring, and notices what it is meant to.
#include "tests/emulator/arithmetic.h"
#include "tests/emulator/harness.h"
#include "tests/emulator/layout_cases.h"
#include "tests/emulator/pipeline_kernel.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// The last tile's last rows, and the end of every row, are out of bounds.
enum { B_ROWS = TILES * SIDE - 10, B_ROW_BYTES = ROW_BYTES - 16 };

// The check of wgmma.fence needs a kernel's variables on its own stack.
const char *__asan_default_options(void); // NOLINT(bugprone-reserved-identifier)
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "detect_stack_use_after_return=0";
}

typedef struct {
    WgmmaType type;
    Form form;
    int span;
    Slip slip;
    bool reversed;
} Trial;

typedef struct {
    float values[TILES * SIDE][ROW_BYTES];
    void *on_device;
} Operand;

typedef float Results[CONSUMERS][SIDE][SIDE];

static Operand a, b;

static int row_elements(WgmmaType type, int bytes) {
    return type == WGMMA_E4M3 ? bytes : bytes / 2;
}

// Small whole numbers, whose products add up exactly.
static void draw(Operand *operand, WgmmaType type, int rows, int row_bytes) {
    g_autoptr(GRand) random = g_rand_new_with_seed(rows);
    uint16_t data[TILES * TILE_BYTES / 2];
    int columns = row_elements(type, row_bytes);
    memset(operand->values, 0, sizeof operand->values);
    for (int i = 0; i < rows * columns; i++) {
        float value = operand->values[i / columns][i % columns] = (float)g_rand_int_range(random, -15, 16);
        if (type == WGMMA_E4M3)
            ((uint8_t *)data)[i] = narrow_to_e4m3(value);
        else
            dtype_set(data, type == WGMMA_F16 ? DTYPE_F16 : DTYPE_BF16, i, value);
    }
    operand->on_device = allocate((size_t)rows * row_bytes);
    copy(operand->on_device, data, (size_t)rows * row_bytes, cudaMemcpyHostToDevice);
}

typedef struct {
    CUtensorMapDataType type;
    cuuint32_t rank;
    char *address;
    cuuint64_t sizes[6], strides[5];
    cuuint32_t box[6], steps[6];
    CUtensorMapSwizzle swizzle;
    CUtensorMapFloatOOBfill fill;
} Tensor;

static Tensor tensor_of_b(int span) {
    return (Tensor){.rank = 4,
                    .address = b.on_device,
                    .sizes = {B_ROW_BYTES, B_ROWS, 1, 1, 1, 1},
                    .strides = {B_ROW_BYTES, 1 << 20, 1 << 20, 1 << 20, 1 << 20},
                    .box = {span, SIDE, 1, 1, 1, 1},
                    .steps = {1, 1, 1, 1, 1, 1},
                    .swizzle = __builtin_ctz(span / 16)};
}

static CUresult encode(CUtensorMap *map, const Tensor *tensor) {
    return cuTensorMapEncodeTiled(map, tensor->type, tensor->rank, tensor->address, tensor->sizes,
                                  tensor->strides, tensor->box, tensor->steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                  tensor->swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE, tensor->fill);
}

static cudaError_t run(Trial trial, Results results) {
    draw(&a, trial.type, SIDE, ROW_BYTES);
    draw(&b, trial.type, B_ROWS, B_ROW_BYTES);
    PipelineArguments call = {
        .a = a.on_device, allocate(sizeof(Results)), trial.span, trial.form, trial.slip};
    Tensor tensor = tensor_of_b(trial.span);
    assert_int_equal(encode(&call.b, &tensor), CUDA_SUCCESS);
    KernelEntry *kernel = (KernelEntry *)pipeline_kernel(trial.type);
    kernel->launches = trial.reversed;
    cudaStream_t own;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    assert_int_equal(cudaLaunchKernel(kernel, (dim3){2, 1, 1}, (dim3){PIPELINE_THREADS, 1, 1},
                                      (void *[]){&call}, PIPELINE_SHARED_BYTES, own),
                     cudaSuccess);
    cudaError_t status = cudaStreamSynchronize(own);
    assert_int_equal(cudaStreamDestroy(own), status);
    copy(results, call.out, sizeof(Results), cudaMemcpyDeviceToHost);
    cudaFree(call.out);
    cudaFree(a.on_device);
    cudaFree(b.on_device);
    return status;
}

static void assert_exact(Trial trial) {
    Results results;
    assert_int_equal(run(trial, results), cudaSuccess);
    for (int i = 0; i < SIDE * SIDE; i++) {
        int row = i / SIDE, column = i % SIDE;
        float sum = 0;
        for (int top = 0; top < TILES * SIDE; top += SIDE)
            for (int k = 0; k < row_elements(trial.type, ROW_BYTES); k++)
                sum += a.values[row][k] *
                       (trial.form == B_TRANSPOSED ? b.values[top + k][column] : b.values[top + column][k]);
        assert_true(results[0][row][column] == sum && results[1][row][column] == sum);
    }
}

static void products_are_exact_in_every_layout(void **state) {
    (void)state;
    bool reversed = false;
    for (WgmmaType type = WGMMA_F16; type <= WGMMA_E4M3; type++)
        for (Form form = A_IN_SHARED; form <= (type == WGMMA_E4M3 ? A_IN_REGISTERS : B_TRANSPOSED); form++)
            for (int span = 16; span <= 128; span *= 2)
                assert_exact((Trial){type, form, span, SOUND, reversed = !reversed});
}

static void layouts_are_those_of_cutlass(void **state) {
    (void)state;
    FILE *file = fopen(TESTS_DIR "/fixtures/reference/cutlass/layouts.txt", "r");
    assert_non_null(file);
    LayoutCase list;
    int lines = 0;
    for (uint64_t expected; fscanf(file, "%15s %d %d %d %" SCNx64 " %" SCNx64, list.kind, &list.count,
                                   &list.element_bytes, &list.size, &list.where, &expected) == 6;
         lines++) {
        uint64_t digest = 0;
        for (int i = 0; i < list.count; i++)
            digest = add_to_digest(digest, emulated_value(&list, i));
        if (digest != expected)
            fail_msg("line %d, %s, differs", lines + 1, list.kind);
    }
    assert_true(lines > 0 && feof(file));
    fclose(file);
}

static void accumulators_are_nan_until_their_wait(void **state) {
    (void)state;
    Results results;
    assert_int_equal(run((Trial){.span = 128, .slip = EARLY_RESULT}, results), cudaSuccess);
    for (int i = 0; i < SIDE * SIDE; i++)
        assert_true(!isnan(results[0][i / SIDE][i % SIDE]) && isnan(results[1][i / SIDE][i % SIDE]));
}

static void a_bounded_wait_ends_in_an_error(void **state) {
    (void)state;
    Results results;
    g_setenv("LONGHAUL_EMULATOR_STALLED_GPU", "0", true);
    cudaError_t status = run((Trial){.span = 128}, results);
    g_unsetenv("LONGHAUL_EMULATOR_STALLED_GPU");
    assert_int_equal(status, cudaErrorLaunchFailure);
    assert_exact((Trial){.span = 128});
}

// Each slip comes in both orders of the warps.
static void make_slip(int mistake) {
    Results results;
    Slip slip = mistake / 2;
    if (slip == ENDLESS_WAIT)
        g_setenv("LONGHAUL_EMULATOR_STALLED_GPU", "0", true);
    if (slip == COMPILED_WITH_FEWER_REGISTERS)
        g_setenv("LONGHAUL_EMULATOR_REGISTERS", "160", true);
    Form form = slip == A_WRITTEN_IN_FLIGHT || slip == A_WRITTEN_AFTER_FENCE ? A_IN_REGISTERS : A_IN_SHARED;
    run((Trial){WGMMA_F16, form, 128, slip, mistake % 2}, results);
}

static void faults_are_reported(void **state) {
    (void)state;
    const char *const reports[SLIPS] = {
        [ENDLESS_WAIT] = "deadlock, and the kernel does not give up",
        [SCALED_IN_FLIGHT] = "thread 77 .* wrote the accumulators of a wgmma in flight",
        [A_WRITTEN_IN_FLIGHT] = "thread 77 .* wrote the registers of A",
        [NO_COMMIT] = "warpgroup 2 ended with a wgmma in flight",
        [NO_WGMMA_FENCE] = "no wgmma.fence since the kernel started",
        [ONE_WGMMA_FENCE] = "no wgmma.fence since its accumulators came back",
        [SCALED_AFTER_FENCE] = "no wgmma.fence since its accumulators were written",
        [A_WRITTEN_AFTER_FENCE] = "no wgmma.fence since its registers of A were written",
        [MULTIPLIED_BEFORE_FULL] = "a wgmma reads .* without waiting for the bulk copy",
        [LOADED_BEFORE_FULL] = "a load reads .* without waiting|a bulk copy writes .* may still be loading",
        [RELEASED_BEFORE_WAIT] = "a bulk copy writes .* while a wgmma may still be reading",
        [LOADED_AFTER_RELEASE] = "a bulk copy writes .* while a warp may still be loading",
        [STORED_IN_FLIGHT] = "a store writes .* while a wgmma may still be reading",
        [REFILLED_BEFORE_EMPTY] = "an arrival before any wait saw its last phase end",
        [NO_PROXY_FENCE] = "a wgmma reads .* with no proxy fence",
        [NO_NAMED_BARRIER] = "a wgmma reads .* with no barrier since another warp wrote it",
        [SHORT_NAMED_BARRIER] =
            "deadlock.*warp 4 waits at line \\d+ for barrier 1, which has 256 of 384 threads",
        [POINTER_STORE] = "a wgmma reads .* after a write through a pointer",
        [NO_FENCE_AFTER_INIT] = "no fence since it was initialised",
        [NO_BARRIER_AFTER_INIT] = "may not have been initialised yet",
        [TOO_MANY_BYTES] =
            "deadlock.*at line \\d+ for phase 0 .* 0 arrivals and 16 bytes.*kernel pipeline.*block \\(",
        [TOO_FEW_BYTES] = "receives more bytes than it expects",
        [COPY_LEFT_IN_FLIGHT] = "has a bulk copy in flight when the block ends",
        [MISALIGNED_BOX] = "aligned to 128",
        [MISALIGNED_PATTERN] = "where its swizzle pattern does not",
        [UNEVEN_DESCRIPTORS] = "differ in its descriptors",
        [TOO_MANY_REGISTERS] = "deadlock.*more registers a thread",
        [COMPILED_WITH_FEWER_REGISTERS] = "deadlock.*80 more registers a thread, and 56 are free",
        [REGISTERS_BACKWARDS] = "setmaxnreg.dec cannot go from 168 registers to 240",
    };
    for (int mistake = 2 * ENDLESS_WAIT; mistake < 2 * SLIPS; mistake++)
        assert_reported(mistake, reports[mistake / 2]);
}

static void tensor_maps_keep_to_the_limits(void **state) {
    (void)state;
    Tensor sound = tensor_of_b(64), faulty[14];
    for (size_t i = 0; i < G_N_ELEMENTS(faulty); i++)
        faulty[i] = sound;
    faulty[0].rank = 0;
    faulty[1].rank = 6;
    faulty[2].address = (char *)8;
    faulty[3].sizes[1] = 0;
    faulty[4].sizes[2] = (1ull << 32) + 1;
    faulty[5].strides[0] += 8;
    faulty[6].strides[2] = 1ull << 40;
    faulty[7].box[1] = 0;
    faulty[8].box[1] = 257;
    faulty[9].box[0] = 24;
    faulty[10].type = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16; // wider than the swizzle
    faulty[11].steps[1] = 0;
    faulty[12].steps[3] = 9;
    faulty[13].fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA;
    CUtensorMap maps[2];
    assert_int_equal(encode(maps, &sound), CUDA_SUCCESS);
    assert_int_equal(encode((CUtensorMap *)((uintptr_t)maps + 32), &sound), CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < G_N_ELEMENTS(faulty); i++)
        assert_int_equal(encode(maps, &faulty[i]), CUDA_ERROR_INVALID_VALUE);
}

static void a_block_may_have_227_kilobytes(void **state) {
    (void)state;
    enum cudaFuncAttribute limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    assert_int_equal(cudaFuncSetAttribute(pipeline_kernel(WGMMA_F16), limit, 232448), cudaSuccess);
    assert_int_equal(cudaFuncSetAttribute(pipeline_kernel(WGMMA_F16), limit, 232449), cudaErrorInvalidValue);
}

int main(G_GNUC_UNUSED int count, char **arguments) {
    start_harness(arguments, make_slip);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_exact_in_every_layout),
        cmocka_unit_test(layouts_are_those_of_cutlass),
        cmocka_unit_test(accumulators_are_nan_until_their_wait),
        cmocka_unit_test(a_bounded_wait_ends_in_an_error),
        cmocka_unit_test(faults_are_reported),
        cmocka_unit_test(tensor_maps_keep_to_the_limits),
        cmocka_unit_test(a_block_may_have_227_kilobytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
