#include "worker/device.h"

#include "worker/gpu/survey.h"

#include <string.h>
#include <sys/utsname.h>

const Backend *cpu_backend(GError **error) {
    const char *forced = g_getenv("LONGHAUL_CPU");
    CpuVariant variants[MAX_CPU_VARIANTS];
    const Backend *chosen = NULL;
    g_autoptr(GString) usable = g_string_new(NULL);
    for (int i = 0, count = cpu_variants(variants); i < count; i++) {
        if (!variants[i].supported)
            continue;
        g_string_append_printf(usable, "%s%s", usable->len ? ", " : "", variants[i].backend->name);
        if (!forced || !*forced || g_ascii_strcasecmp(forced, variants[i].backend->name) == 0)
            chosen = variants[i].backend;
    }
    if (!chosen)
        bad_input(error, "LONGHAUL_CPU is \"%s\", but this processor can only run %s", forced, usable->str);
    return chosen;
}

const Backward *backward_beside(const Backend *backend) {
    CpuVariant variants[MAX_CPU_VARIANTS];
    for (int i = 0, count = cpu_variants(variants); i < count; i++)
        if (strcmp(variants[i].backend->name, backend->name) == 0)
            return variants[i].backward;
    return gpu_module() ? gpu_module()->backward : NULL;
}

char *cpu_model(void) {
    g_autofree char *text = NULL;
    g_autoptr(GRegex) pattern = g_regex_new("^model name\\s*: (.+)$", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL) && g_regex_match(pattern, text, 0, &match))
        return g_match_info_fetch(match, 1);
    struct utsname system;
    return g_strdup(uname(&system) ? "unknown" : system.machine);
}

#define HOPPER_ONLY "hopper attention needs a GPU of compute capability 9.0, such as an H100"

static void replace_auto(char **value, const char *resolved) {
    if (strcmp(*value, "auto") != 0)
        return;
    g_free(*value);
    *value = g_strdup(resolved);
}

static Backend gpu_backend(void) {
    if (gpu_module())
        return *gpu_module()->backend;
    Backend outline = *reference_backend();
    outline.chunk_tokens = 4096;
    outline.head_size_unit = 8;
    outline.one_type = true;
    outline.sliced_linear = NULL;
    return outline;
}

bool setup_suit_gpu(ModelSetup *setup, const ModelConfig *config, const GpuInfo *gpu, GError **error) {
    bool has_bfloat16 = gpu->capability >= BFLOAT16_CAPABILITY;
    replace_auto(&setup->dtype, has_bfloat16 && !config->stored_float16 ? "bfloat16" : "float16");
    Dtype type = setup_cache_type(setup);
    if (type == DTYPE_BF16 && !has_bfloat16)
        return bad_input(error, "%s has no bfloat16, which came with Ampere: use --dtype float16", gpu->name);
    int unit = gpu_backend().head_size_unit;
    bool flash_serves = type != DTYPE_F32 && config->head_size % unit == 0;
    replace_auto(&setup->attention, flash_serves ? "flash" : "eager");
    if (strcmp(setup->attention, "hopper") == 0 && gpu->capability != HOPPER_CAPABILITY)
        return bad_input(error, HOPPER_ONLY ", and this GPU has %.1f: use --attention flash",
                         gpu->capability / 10.0);
    if (flash_serves || strcmp(setup->attention, "eager") == 0)
        return true;
    if (config->head_size % unit == 0)
        return bad_input(error,
                         "%s attention on a GPU does not take float32: use --attention eager, or "
                         "--dtype float16",
                         setup->attention);
    return bad_input(error,
                     "%s attention on a GPU takes head sizes that are multiples of %d, and this model's is "
                     "%d: use --attention eager",
                     setup->attention, unit, config->head_size);
}

// Sets `gpu` unless the choice is the CPU. The first rank plans, and takes the first GPU that it sees.
static bool choose(const char *wanted, Destination destination, DeviceFacts *device, GpuInfo *gpu,
                   GError **error) {
    *device = (DeviceFacts){.choice = ON_CPU};
    if (strcmp(wanted, "cpu") == 0)
        return destination.gpu_bytes ? bad_input(error, "--gpu-memory is for GPUs, but the device is cpu")
                                     : cpu_backend(error) != NULL;
    if (destination.capability) {
        device->choice = ON_GPU_AS_ASKED;
        *gpu = (GpuInfo){.name = "Turing", .capability = destination.capability};
        return true;
    }
    g_autofree GpuSurvey *survey = gpu_survey(strcmp(wanted, "cuda") == 0);
    if (!gpu_wanted(survey) && !destination.gpu_bytes)
        return cpu_backend(error) != NULL;
    bool assumed =
        destination.gpu_bytes || (destination.maybe_elsewhere && survey->asked && !survey->census.count);
    if (assumed)
        gpu_module_open(survey->asked, NULL);
    else if (!gpu_check_usable(survey, 0, error))
        return false;
    *gpu = assumed ? (GpuInfo){.capability = BFLOAT16_CAPABILITY, .memory_bytes = destination.gpu_bytes}
                   : survey->gpus[0];
    *device = (DeviceFacts){survey->asked ? ON_GPU_AS_ASKED : ON_GPU_AS_FOUND, gpu_module_path(),
                            gpu->memory_bytes, assumed};
    return true;
}

const char *device_named(const char *wanted, GError **error) {
    static const char *const names[] = {"auto", "cpu", "cuda"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (!wanted || g_ascii_strcasecmp(wanted, names[i]) == 0)
            return names[i];
    bad_input(error, "--device takes auto, cpu or cuda, not '%s'", wanted);
    return NULL;
}

bool device_choose(const char *wanted, DeviceFacts *device, GError **error) {
    *device = (DeviceFacts){.choice = ON_CPU};
    const char *name = device_named(wanted, error);
    return name && choose(name, (Destination){0}, device, &(GpuInfo){0}, error);
}

bool device_resolve(ModelSetup *setup, const ModelConfig *config, Destination destination,
                    DeviceFacts *device, GError **error) {
    GpuInfo gpu = {0};
    if (!choose(setup->device, destination, device, &gpu, error))
        return false;
    replace_auto(&setup->device, device->choice == ON_CPU ? "cpu" : "cuda");
    bool hopper = strcmp(setup->attention, "hopper") == 0;
    if (hopper && (device->assumed || destination.rehearsal))
        gpu.capability = HOPPER_CAPABILITY;
    if (gpu.capability)
        return setup_suit_gpu(setup, config, &gpu, error);
    if (hopper)
        return bad_input(error, HOPPER_ONLY ", and the device is a CPU: use --attention flash");
    replace_auto(&setup->dtype, "float16");
    replace_auto(&setup->attention, "flash");
    return true;
}

bool dtype_named(const char *name, Dtype *type, GError **error) {
    for (Dtype each = DTYPE_F32; each <= DTYPE_BF16; each++) {
        if (strcmp(name, dtype_name(each)) == 0) {
            *type = each;
            return true;
        }
    }
    return bad_input(error, "\"%s\" is not float32, float16 or bfloat16", name);
}

Dtype setup_cache_type(const ModelSetup *setup) {
    Dtype type = DTYPE_F32;
    dtype_named(setup->dtype, &type, NULL);
    return type;
}

void backend_choose_attention(Backend *backend, const char *implementation) {
    if (strcmp(implementation, "hopper") == 0)
        backend->attention = backend->hopper_attention;
    if (strcmp(implementation, "eager") != 0)
        return;
    backend->attention = backend->eager_attention;
    backend->head_size_unit = 2;
}

Dtype setup_operand_type(const ModelSetup *setup, const Backend *backend) {
    return backend->one_type ? setup_cache_type(setup) : DTYPE_F32;
}

bool setup_backend(const ModelSetup *setup, Backend *backend, GError **error) {
    if (strcmp(setup->device, "cuda") == 0) {
        *backend = gpu_backend();
    } else {
        const Backend *chosen = cpu_backend(error);
        if (!chosen)
            return false;
        *backend = *chosen;
    }
    backend_choose_attention(backend, setup->attention);
    return true;
}
