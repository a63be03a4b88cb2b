// The emulated Turing notices what it is meant to.
#include "tests/emulator/faulty_kernels.h"
#include "tests/emulator/harness.h"

#include <cublasLt.h>
#include <math.h>

#ifdef __SANITIZE_ADDRESS__
#define OVERRUN "use-after-poison"
#else
#define OVERRUN "a write overflowed"
#endif

static const dim3 ONE = {1, 1, 1}, BLOCK = {FAULTY_THREADS, 1, 1};

static cudaError_t try_launch(Mistake mistake, dim3 grid, dim3 block, size_t shared_bytes, float *results) {
    FaultyArguments call = {allocate(FAULTY_THREADS * sizeof(float)), mistake};
    cudaError_t status =
        cudaLaunchKernel(faulty_kernel(), grid, block, (void *[]){&call}, shared_bytes, stream);
    copy(results, call.data, FAULTY_THREADS * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(call.data);
    return status;
}

static int count_nans(Mistake mistake) {
    float results[FAULTY_THREADS];
    assert_int_equal(try_launch(mistake, ONE, BLOCK, FAULTY_SHARED_BYTES, results), cudaSuccess);
    int count = 0;
    for (int i = 0; i < FAULTY_THREADS; i++)
        count += isnan(results[i]) != 0;
    return count;
}

static void a_missing_barrier_or_wait_gives_nan(void **state) {
    (void)state;
    assert_int_equal(count_nans(NO_MISTAKE) + count_nans(NO_MISTAKE), 0);
    assert_int_equal(count_nans(MISSING_BARRIER) + count_nans(MISSING_BARRIER), FAULTY_THREADS / 2);
    assert_int_equal(count_nans(MISSING_WAIT), FAULTY_THREADS / 2);
}

static void faults_are_reported(void **state) {
    (void)state;
    const char *const reports[] = {
        [SKIPPED_BARRIER] = "deadlock: part of a block",
        [SPLIT_BARRIER] = "divergence: parts of a block",
        [SKIPPED_SHUFFLE] = "deadlock: part of a warp",
        [SHARED_OVERRUN] = OVERRUN,
        [DEVICE_OVERRUN] = OVERRUN,
        [MISALIGNED_MATRIX] = "offset 8 is not an aligned chunk",
        [AMPERE_COPY] = "cp.async needs sm_80\n  in kernel faulty",
        [AMPERE_PRODUCT] = "mma.m16n8k16 needs sm_80",
        [HOPPER_BARRIER] = "mbarrier.init needs sm_90",
        [HOPPER_PRODUCT] = "wgmma.mma_async needs sm_90",
    };
    for (Mistake mistake = SKIPPED_BARRIER; mistake < G_N_ELEMENTS(reports); mistake++)
        assert_reported(mistake, reports[mistake]);
}

static void launches_keep_to_the_limits(void **state) {
    (void)state;
    float results[FAULTY_THREADS];
    const dim3 grids[] = {{0, 1, 1}, {1, 65536, 1}, {1, 1, 65536}},
               blocks[] = {{1025, 1, 1}, {64, 17, 1}, {1, 1, 65}};
    for (size_t i = 0; i < G_N_ELEMENTS(grids); i++) {
        assert_int_equal(try_launch(NO_MISTAKE, grids[i], BLOCK, 0, results), cudaErrorInvalidConfiguration);
        assert_int_equal(try_launch(NO_MISTAKE, ONE, blocks[i], 0, results), cudaErrorInvalidConfiguration);
    }
    assert_true(isnan(results[0]));
    enum cudaFuncAttribute limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    assert_int_equal(try_launch(NO_MISTAKE, ONE, BLOCK, (48 << 10) + 1, results), cudaErrorInvalidValue);
    assert_int_equal(cudaFuncSetAttribute(faulty_kernel(), limit, (64 << 10) + 1), cudaErrorInvalidValue);
    assert_int_equal(cudaFuncSetAttribute(faulty_kernel(), limit, 64 << 10), cudaSuccess);
    assert_int_equal(try_launch(NO_MISTAKE, ONE, BLOCK, 64 << 10, results), cudaSuccess);
    for (int i = 0; i < FAULTY_THREADS; i++)
        assert_float_equal(results[i], i, 0);
}

enum { OUTPUTS = 12, DEPTH = 200, MOST_COLUMNS = 40 };

// The first column of A x B, with the algorithm left to the library. B starts where A does.
static void first_column(float *column, const float *values, int columns) {
    cublasLtHandle_t library;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayoutOpaque_t a, b, d;
    cublasLtCreate(&library);
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutInit(&a, CUDA_R_32F, OUTPUTS, DEPTH, OUTPUTS);
    cublasLtMatrixLayoutInit(&b, CUDA_R_32F, DEPTH, columns, DEPTH);
    cublasLtMatrixLayoutInit(&d, CUDA_R_32F, OUTPUTS, columns, OUTPUTS);
    float *out = allocate(sizeof(float) * OUTPUTS * columns), one = 1, zero = 0;
    for (int shift = 1; shift >= 0; shift--)
        assert_int_equal(cublasLtMatmul(library, operation, &one, values + shift, &a, values, &b, &zero, out,
                                        &d, out, &d, NULL, NULL, 0, stream),
                         shift ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS);
    copy(column, out, OUTPUTS * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(out);
    cublasLtMatmulDescDestroy(operation);
    cublasLtDestroy(library);
}

static void products_are_column_major_and_vary_unless_pinned(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    float values[DEPTH * MOST_COLUMNS], alone[OUTPUTS], together[OUTPUTS];
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        values[i] = (float)g_rand_double_range(random, -1, 1);
    float *on_device = allocate(sizeof values);
    copy(on_device, values, sizeof values, cudaMemcpyHostToDevice);
    first_column(alone, on_device, 1);
    first_column(together, on_device, MOST_COLUMNS);
    cudaFree(on_device);
    for (int i = 0; i < OUTPUTS; i++) {
        double expected = 0;
        for (int k = 0; k < DEPTH; k++)
            expected += (double)values[k * OUTPUTS + i] * values[k];
        assert_true(fabs(alone[i] - expected) < 1e-4 && fabs(together[i] - expected) < 1e-4);
    }
    assert_memory_not_equal(alone, together, sizeof alone);
}

static void make_mistake(int mistake) {
    count_nans(mistake);
}

int main(G_GNUC_UNUSED int count, char **arguments) {
    start_harness(arguments, make_mistake);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_barrier_or_wait_gives_nan),
        cmocka_unit_test(faults_are_reported),
        cmocka_unit_test(launches_keep_to_the_limits),
        cmocka_unit_test(products_are_column_major_and_vary_unless_pinned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
