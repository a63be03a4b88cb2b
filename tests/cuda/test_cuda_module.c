// The module that nvcc builds, as far as it can be examined with no GPU.
#include "kernels/cuda/hopper.h"
#include "tests/cuda/emulated.h"

#include <dlfcn.h>

static const int TARGETS[] = {75, 80, 90};
static const char *const ATTENTION_KERNELS[] = {"prefill", "totals", "decode"};

static void it_loads_with_or_without_a_driver(void **state) {
    (void)state;
    GpuCensus census = load_module(REAL_MODULE)->census();
    if (dlopen("libcuda.so.1", RTLD_LAZY)) {
        assert_true(census.state == DRIVER_WORKS || *census.problem);
        return;
    }
    assert_int_equal(census.state, DRIVER_MISSING);
    assert_int_equal(census.count, 0);
    assert_contains(census.problem, "libcuda.so.1");
}

// nvcc embeds a fat binary for each source file: a header, then an entry for each target.
typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes;
} FatHeader;

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t others[3], capability;
} FatEntry;

enum { PTX = 1, MACHINE_CODE = 2 };

static int count_code(const char *file, size_t size, int kind, int capability) {
    static const FatHeader start = {0xBA55ED50, 1, sizeof(FatHeader), 0};
    int count = 0;
    for (const char *at = file; (at = memmem(at, file + size - at, &start, offsetof(FatHeader, bytes)));) {
        FatHeader header;
        memcpy(&header, at, sizeof header);
        at += sizeof header;
        for (const char *end = at + header.bytes; at < end;) {
            FatEntry entry;
            memcpy(&entry, at, sizeof entry);
            count += entry.kind == kind && (int)entry.capability == capability;
            at += entry.header_bytes + entry.bytes;
        }
    }
    return count;
}

static void it_holds_machine_code_for_each_target_and_ptx(void **state) {
    (void)state;
    g_autofree char *file = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(REAL_MODULE, &file, &size, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(TARGETS); i++)
        assert_int_equal(count_code(file, size, MACHINE_CODE, TARGETS[i]),
                         KERNEL_FILES + (TARGETS[i] == HOPPER_CAPABILITY ? HOPPER_FILES : 0));
    // Later cards compile the PTX, so it must have none of the instructions that only Hopper has.
    assert_int_equal(count_code(file, size, PTX, 90), KERNEL_FILES);
}

static char *ptxas_report(const char *target, const char *source) {
    g_autofree char *path = g_strdup_printf(OBJECTS_DIR "/%s.dir/%s.cu.o.ptxas", target, source);
    char *report = NULL;
    assert_true(g_file_get_contents(path, &report, NULL, NULL));
    return report;
}

// The lines on stack, registers and static shared memory that ptxas gave for one kernel. `rest` matches the
// template's further arguments.
static char *usage_in(const char *report, Dtype type, int width, const char *rest, const char *target) {
    g_autofree char *pattern = g_strdup_printf(
        "IL5Dtype%dELi%dE%s\\w*' for 'sm_%s'\\n.*\\n(.*\\n.*registers.*)", type, width, rest, target);
    g_auto(GStrv) parts = g_regex_split_simple(pattern, report, 0, 0);
    if (g_strv_length(parts) != 3)
        fail_msg("ptxas does not report once on %s", pattern);
    return g_strdup(parts[1]);
}

static char *resource_usage(const char *kernel, Dtype type, int width, int target) {
    g_autofree char *report = ptxas_report("longhaul_cuda", kernel), *name = g_strdup_printf("%d", target);
    return usage_in(report, type, width, "", name);
}

static void assert_no_spills(const char *kernel, int target) {
    for (Dtype type = DTYPE_F16; type <= DTYPE_BF16; type++) {
        for (int width = 64; width <= 128; width *= 2) {
            g_autofree char *usage = resource_usage(kernel, type, width, target);
            if (!strstr(usage, " 0 bytes spill stores, 0 bytes spill loads"))
                fail_msg("%s in %s at width %d for sm_%d:\n%s", kernel, dtype_name(type), width, target,
                         usage);
        }
    }
}

static void attention_spills_no_registers_at_widths_64_and_128(void **state) {
    (void)state;
    for (size_t kernel = 0; kernel < G_N_ELEMENTS(ATTENTION_KERNELS); kernel++)
        for (size_t target = 0; target < G_N_ELEMENTS(TARGETS); target++)
            assert_no_spills(ATTENTION_KERNELS[kernel], TARGETS[target]);
}

// Prefill asks for the most dynamic shared memory. The emulated Turing holds every launch to the limit too.
static void attention_fits_turings_shared_memory(void **state) {
    (void)state;
    for (int width = 64; width <= MAX_HEAD_SIZE; width *= 2) {
        assert_in_range(attention_shared_bytes(width, held_rows(width), 2, 75), 1, 64 << 10);
        for (size_t kernel = 0; kernel < G_N_ELEMENTS(ATTENTION_KERNELS); kernel++) {
            g_autofree char *usage = resource_usage(ATTENTION_KERNELS[kernel], DTYPE_F16, width, 75);
            assert_null(strstr(usage, "smem"));
        }
    }
}

// With no stack, the tensor maps cannot have been copied out of the kernel's parameters.
static void assert_all_in_registers(const char *source, Dtype type, int width, const char *rest, int rows) {
    g_autofree char *report = ptxas_report("longhaul_hopper", source),
                    *usage = usage_in(report, type, width, rest, "90a");
    g_autofree char *registers = g_strdup_printf("Used %d registers", hopper_registers(rows));
    assert_contains(usage, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
    assert_contains(usage, registers);
    // Such as that wgmma was serialized, or setmaxnreg ignored.
    if (g_regex_match_simple("C75\\d\\d|serialized|ignored|Performance Loss", report, 0, 0))
        fail_msg("ptxas has a note on %s:\n%s", source, report);
}

static void assert_tile_in_registers(int width, bool fp8, int rows, int keys) {
    g_autofree char *rest = g_strdup_printf("Lb%dELi%dELi%dE", fp8, rows, keys);
    for (Dtype type = fp8 ? DTYPE_BF16 : DTYPE_F16; type <= DTYPE_BF16; type++) {
        assert_all_in_registers("hopper_prefill", type, width, rest, rows);
        assert_all_in_registers("hopper_totals", type, width, "", TOTALS_SLOTS);
    }
}

static void the_hopper_kernels_neither_spill_nor_serialise(void **state) {
    (void)state;
#define CHECK(...) assert_tile_in_registers(__VA_ARGS__);
    HOPPER_TILES(CHECK)
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_loads_with_or_without_a_driver),
        cmocka_unit_test(it_holds_machine_code_for_each_target_and_ptx),
        cmocka_unit_test(attention_spills_no_registers_at_widths_64_and_128),
        cmocka_unit_test(attention_fits_turings_shared_memory),
        cmocka_unit_test(the_hopper_kernels_neither_spill_nor_serialise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
