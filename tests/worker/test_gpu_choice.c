// The decisions about GPUs, as functions of what was observed.
#include "tests/support/support.h"
#include "worker/device.h"
#include "worker/gpu/claims.h"
#include "worker/headroom.h"

#include <unistd.h>

#define CARD "sys/bus/pci/devices/0000:01:00.0/"
#define NVIDIA_CARD CARD "vendor=0x10de " CARD "class=0x030200 "
#define AMD_CARD(bytes) CARD "vendor=0x1002 " CARD "drm/renderD128 " CARD "mem_info_vram_total=" bytes " "

typedef struct {
    const char *name;
    const char *files;  // PATH or PATH=TEXT, separated by spaces
    const char *driver; // that runs the card
    const char *visible;
    GpuHardware expected;
} Host;

static const Host HOSTS[] = {
    {"bare", "dev/null", NULL, NULL, NO_GPU},
    {"server graphics", CARD "vendor=0x1a03 " CARD "class=0x030000", "ast", NULL, NO_GPU},
    {"working", NVIDIA_CARD "dev/nvidia0", "nvidia", NULL, NVIDIA_GPU},
    {"chosen by number", "dev/nvidia3", NULL, "1,0", NVIDIA_GPU},
    {"chosen by id", "dev/nvidia0", NULL, "GPU-8932f937", NVIDIA_GPU},
    {"hidden by the user", NVIDIA_CARD "dev/nvidia0", "nvidia", "", NO_GPU},
    {"hidden by -1", NVIDIA_CARD "dev/nvidia0", "nvidia", "-1", NO_GPU},
    {"hidden by Slurm", NVIDIA_CARD "dev/nvidia0", "nvidia", "NoDevFiles", NO_GPU},
    {"no card's device file", NVIDIA_CARD "dev/nvidiactl", "nvidia", NULL, NO_GPU},
    {"container without it", NVIDIA_CARD ".dockerenv", "nvidia", NULL, NO_GPU},
    {"container on a driverless host", NVIDIA_CARD ".dockerenv", NULL, NULL, NO_GPU},
    {"container with it", NVIDIA_CARD ".dockerenv dev/nvidia2", "nvidia", NULL, NVIDIA_GPU},
    {"lent to a virtual machine", NVIDIA_CARD, "vfio-pci", NULL, NO_GPU},
    {"no driver", NVIDIA_CARD, NULL, NULL, NVIDIA_WITHOUT_DRIVER},
    {"nouveau", NVIDIA_CARD, "nouveau", NULL, NVIDIA_WITHOUT_DRIVER},
    {"NVIDIA's bridge", CARD "vendor=0x10de " CARD "class=0x068000", NULL, NULL, NO_GPU},
    {"WSL", "usr/lib/wsl/lib/libcuda.so.1", NULL, NULL, NVIDIA_GPU},
    {"Instinct", AMD_CARD("68702699520") "dev/kfd dev/dri/renderD128", "amdgpu", NULL, AMD_GPU},
    {"another job's Instinct", AMD_CARD("68702699520") "dev/kfd", "amdgpu", NULL, NO_GPU},
    {"built-in Radeon", AMD_CARD("536870912") "dev/kfd dev/dri/renderD128", "amdgpu", NULL, NO_GPU},
};

static char *lay_out(const Host *host) {
    g_auto(GStrv) files = g_strsplit(host->files, " ", -1);
    for (char **file = files; *file && **file; file++) {
        g_auto(GStrv) pair = g_strsplit(*file, "=", 2);
        g_autofree char *name = g_build_filename(host->name, pair[0], NULL);
        g_free(scratch_file(name, pair[1] ? pair[1] : ""));
    }
    char *root = scratch_path(host->name);
    g_autofree char *link = g_build_filename(root, CARD "driver", NULL),
                    *driver = g_strconcat("../../drivers/", host->driver, NULL);
    if (host->driver)
        assert_int_equal(symlink(driver, link), 0);
    return root;
}

static void hidden_gpus_are_not_present(void **state) {
    (void)state;
    g_unsetenv("ROCR_VISIBLE_DEVICES");
    g_unsetenv("HIP_VISIBLE_DEVICES");
    for (const Host *host = HOSTS; host < HOSTS + G_N_ELEMENTS(HOSTS); host++) {
        g_autofree char *root = lay_out(host);
        g_unsetenv("CUDA_VISIBLE_DEVICES");
        if (host->visible)
            g_setenv("CUDA_VISIBLE_DEVICES", host->visible, true);
        if (gpu_hardware(root) != host->expected)
            fail_msg("%s: found %d, expected %d", host->name, gpu_hardware(root), host->expected);
    }
}

static void assert_stops(const GpuSurvey *survey, const char *cause) {
    GError *error = NULL;
    assert_true(gpu_wanted(survey));
    assert_false(gpu_check_usable(survey, 0, &error));
    assert_int_equal(error_status(error), STATUS_BAD_INPUT);
    assert_contains(error->message, "--device cpu");
    assert_error_contains(&error, cause);
}

static void an_unusable_gpu_stops_the_run(void **state) {
    (void)state;
    assert_false(gpu_wanted(&(GpuSurvey){.hardware = NO_GPU}));
    assert_stops(&(GpuSurvey){.asked = true}, "CUDA_VISIBLE_DEVICES");
    assert_stops(&(GpuSurvey){.hardware = AMD_GPU}, "AMD");
    assert_stops(&(GpuSurvey){.hardware = NVIDIA_WITHOUT_DRIVER}, "driver is not running");
    assert_stops(&(GpuSurvey){.hardware = NVIDIA_GPU, .module_problem = "not built"}, "not built");
    assert_stops(&(GpuSurvey){.hardware = NVIDIA_GPU, .census = {DRIVER_MISSING, 0, "no libcuda"}},
                 "no libcuda");
    assert_stops(&(GpuSurvey){.hardware = NVIDIA_GPU, .census = {DRIVER_BROKEN, 0, "too old"}}, "too old");
    GpuSurvey mixed = {.hardware = NVIDIA_GPU,
                       .census.count = 2,
                       .gpus = {{"V100", .capability = 70}, {"T4", .capability = 75}}};
    assert_stops(&mixed, "(V100) has compute capability 7.0");
    assert_true(gpu_check_usable(&mixed, 1, NULL));
}

typedef struct {
    int capability;
    bool stored_float16;
    int head_size;
    const char *dtype, *attention;
    const char *outcome; // what they resolve to, or the fix that a refusal gives
} Suit;

static void dtype_and_attention_suit_the_card(void **state) {
    (void)state;
    static const Suit cases[] = {
        {75, false, 128, "auto", "auto", "float16 flash"},
        {80, false, 128, "auto", "auto", "bfloat16 flash"},
        {90, true, 128, "auto", "auto", "float16 flash"},
        {90, true, 128, "bfloat16", "eager", "bfloat16 eager"},
        {90, false, 128, "float32", "auto", "float32 eager"},
        {90, false, 100, "auto", "auto", "bfloat16 eager"},
        {75, false, 128, "bfloat16", "auto", "use --dtype float16"},
        {90, false, 128, "float32", "flash", "use --attention eager"},
        {90, false, 100, "auto", "flash", "is 100: use --attention eager"},
        {90, false, 128, "auto", "hopper", "bfloat16 hopper"},
        {89, false, 128, "auto", "hopper", "this GPU has 8.9: use --attention flash"},
        {100, false, 128, "auto", "hopper", "this GPU has 10.0: use --attention flash"},
        {90, false, 128, "float32", "hopper", "hopper attention on a GPU does not take float32"},
        {90, false, 100, "auto", "hopper", "hopper attention on a GPU takes head sizes"},
    };
    for (const Suit *suit = cases; suit < cases + G_N_ELEMENTS(cases); suit++) {
        ModelSetup setup = {.dtype = g_strdup(suit->dtype), .attention = g_strdup(suit->attention)};
        ModelConfig config = {.head_size = suit->head_size, .stored_float16 = suit->stored_float16};
        GError *error = NULL;
        bool served = setup_suit_gpu(&setup, &config, &(GpuInfo){.capability = suit->capability}, &error);
        g_autofree char *resolved = g_strjoin(" ", setup.dtype, setup.attention, NULL);
        if (served)
            assert_string_equal(resolved, suit->outcome);
        else
            assert_error_contains(&error, suit->outcome);
        g_free(setup.dtype);
        g_free(setup.attention);
    }
}

// Each rank sees `visible` cards, starting `stride` cards after the rank before it.
static GpuClaim *settled(int ranks, int tp, int visible, int stride) {
    GpuClaim *claims = g_new0(GpuClaim, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        claims[rank] = (GpuClaim){.rank = rank, .group = rank / tp, .visible = visible};
        for (int i = 0; i < visible; i++)
            g_snprintf(claims[rank].bus_ids[i], sizeof claims->bus_ids[i], "card %d", rank * stride + i);
    }
    claims_settle(claims, ranks);
    return claims;
}

static void ranks_spread_over_the_cards(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        int cards = g_rand_int_range(random, 1, 9), tp = g_rand_int_range(random, 1, 6);
        int ranks = tp * g_rand_int_range(random, 1, 5);
        g_autofree GpuClaim *shared = settled(ranks, tp, cards, 0), *bound = settled(ranks, tp, 1, 1);
        bool rivalry = false;
        for (int rank = 0; rank < ranks; rank++) {
            assert_int_equal(shared[rank].ordinal, rank % cards);
            assert_int_equal(claims_sharers(shared, ranks, rank),
                             ranks / cards + (rank % cards < ranks % cards));
            rivalry |= claims_rival(shared, ranks, rank) != NULL;
            assert_int_equal(claims_sharers(bound, ranks, rank), 1);
            assert_null(claims_rival(bound, ranks, rank));
        }
        assert_int_equal(rivalry, tp > cards);
    }
}

static void the_plan_and_the_worker_agree_on_what_fits(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 1000; round++) {
        Headroom headroom = round % 3 ? gpu_headroom(round % 3) : HOST_HEADROOM;
        MemoryNeed need = {.weights = g_rand_int(random), .scratch = g_rand_int(random)};
        uint64_t cache = g_rand_int(random) + UINT64_C(1), least = bytes_to_hold(headroom, need, cache);
        assert_true(room_for_caches(headroom, need, least) >= cache);
        assert_true(room_for_caches(headroom, need, least - 1) < cache);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hidden_gpus_are_not_present),
        cmocka_unit_test(an_unusable_gpu_stops_the_run),
        cmocka_unit_test(dtype_and_attention_suit_the_card),
        cmocka_unit_test(ranks_spread_over_the_cards),
        cmocka_unit_test(the_plan_and_the_worker_agree_on_what_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
