#include "worker/seat.h"

#include "kernels/conformance/conformance.h"
#include "worker/device.h"
#include "worker/free_memory.h"
#include "worker/gpu/claims.h"
#include "worker/parallel/devices.h"

// Returns how many ranks share the card.
static int claim_gpu(Seat *seat, Group *host, const GpuSurvey *survey, int tp, GError **error) {
    GpuClaim own = {.rank = seat->rank, .group = seat->rank / tp, .visible = survey->census.count};
    for (int i = 0; i < own.visible; i++)
        g_strlcpy(own.bus_ids[i], survey->gpus[i].bus_id, sizeof own.bus_ids[i]);
    g_autofree GpuClaim *claims = group_collect(host, &own, sizeof own);
    int count = group_size(host), index = group_rank(host);
    claims_settle(claims, count);
    seat->ordinal = claims[index].ordinal;
    seat->gpu = survey->gpus[seat->ordinal];
    const GpuClaim *rival = claims_rival(claims, count, index);
    // NCCL lets ranks share a card only if it is told that they are on different hosts.
    if (gpu_check_usable(survey, seat->ordinal, error) && rival && !g_getenv("NCCL_HOSTID"))
        bad_input(error,
                  "ranks %d and %d are of one group and would share GPU %d (%s at %s), but --tp %d needs a "
                  "GPU for each rank, and this one sees %d. Lower --tp, or give the job more GPUs",
                  seat->rank, rival->rank, seat->ordinal, seat->gpu.name, seat->gpu.bus_id, tp, own.visible);
    return claims_sharers(claims, count, index);
}

// Every rank has opened its card before any measures, and none loads weights before all have.
static bool measure_gpu(Seat *seat, Group *everyone, int sharers, GError **error) {
    const Backend *backend = gpu_module()->backend;
    Device *device = backend->open(backend, (DeviceOptions){.ordinal = seat->ordinal, .operand = DTYPE_F16});
    if (device_agree(everyone, device, error)) {
        seat->memory = backend->free_bytes(device) / sharers;
        device_agree(everyone, device, error);
    }
    if (device)
        backend->close(device);
    return !*error;
}

bool seat_take(Seat *seat, const World *world, DeviceChoice choice, int tp, GError **error) {
    *seat = (Seat){.rank = group_rank(world->everyone), .on_gpu = choice != ON_CPU};
    if (!seat->on_gpu) {
        seat->memory = free_memory() / group_size(world->host);
        return true;
    }
    g_autofree GpuSurvey *survey = gpu_survey(choice == ON_GPU_AS_ASKED);
    if (!survey->census.count)
        gpu_check_usable(survey, 0, error);
    if (!group_agree(world->everyone, error))
        return false;
    int sharers = claim_gpu(seat, world->host, survey, tp, error);
    return group_agree(world->everyone, error) && measure_gpu(seat, world->everyone, sharers, error);
}

const Backend *seat_backend(const Seat *seat, GError **error) {
    return seat->on_gpu ? gpu_module()->backend : cpu_backend(error);
}

static char *seat_device_name(const Seat *seat) {
    if (seat->on_gpu)
        return g_strdup(seat->gpu.name);
    const Backend *backend = cpu_backend(NULL);
    g_autofree char *model = cpu_model();
    return g_strdup_printf("%s (%s)", model, backend ? backend->name : "no usable kernels");
}

GroupInfo seat_describe_group(const Seat *seat, Group *group, int threads) {
    g_autofree char *device = seat_device_name(seat);
    GroupInfo info = world_describe_group(group, device, threads, seat->on_gpu ? seat->gpu.bus_id : NULL);
    info.capability = (int)group_min(group, seat->on_gpu ? seat->gpu.capability : 0);
    return info;
}

bool seat_test(const Seat *seat, const Backend *backend, Dtype operand, GError **error) {
    Finding finding;
    if (conformance_check_all(backend, (DeviceOptions){.ordinal = seat->ordinal, .operand = operand}, 1,
                              &finding))
        return true;
    g_autofree char *name = seat_device_name(seat);
    if (seat->on_gpu)
        return bad_input(error, "GPU %d (%s at %s) fails its self-test: %s", seat->ordinal, name,
                         seat->gpu.bus_id, finding.text);
    return bad_input(error, "the processor, %s, fails its self-test: %s", name, finding.text);
}

bool seat_test_once(const Seat *seat, const Backend *backend, Dtype operand, GError **error) {
    const char *folder = g_getenv("LONGHAUL_TEST_PASSES");
    if (!folder)
        return seat_test(seat, backend, operand, error);
    g_autofree char *pass =
        g_strdup_printf("%s/%s-%d-%s-%s", folder, backend->name, seat->ordinal, dtype_name(operand),
                        backend->attention == backend->eager_attention    ? "eager"
                        : backend->attention == backend->hopper_attention ? "hopper"
                                                                          : "flash");
    if (g_file_test(pass, G_FILE_TEST_EXISTS))
        return true;
    return seat_test(seat, backend, operand, error) && g_file_set_contents(pass, "", 0, error);
}
