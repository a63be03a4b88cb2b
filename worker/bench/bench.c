// Runs a round, and records what it ran on.
#include "common/byte_size.h"
#include "worker/bench/round.h"
#include "worker/headroom.h"

Device *round_open_device(const Round *round, const Backend *backend, Dtype type) {
    const Bench *bench = round->bench;
    return backend->open(
        backend, (DeviceOptions){bench->threads, bench->seat->ordinal, backend->one_type ? type : DTYPE_F32});
}

uint64_t round_room(const Round *round) {
    const Seat *seat = round->bench->seat;
    Headroom headroom = seat->on_gpu ? gpu_headroom(group_size(round->group)) : HOST_HEADROOM;
    return room_for_caches(headroom, (MemoryNeed){0}, seat->memory);
}

bool check_fits(const char *what, double bytes, uint64_t room, GError **error) {
    if (bytes <= (double)room)
        return true;
    g_autofree char *needed = format_bytes(bytes), *left = format_bytes((double)room);
    return bad_input(error, "%s does not fit in memory: it needs %s, and there is room for %s", what, needed,
                     left);
}

static Json *describe_hardware(const Round *round, const char *driver) {
    const Bench *bench = round->bench;
    const Seat *seat = bench->seat;
    g_autofree char *name = seat->on_gpu ? g_strdup(seat->gpu.name) : cpu_model();
    Json *hardware = json_new_object();
    json_set(hardware, "device", json_new_string(seat->on_gpu ? "cuda" : "cpu"));
    json_set(hardware, "name", json_new_string(name));
    json_set(hardware, "kernels", json_new_string(bench->backend->name));
    json_set(hardware, "threads", json_new_int(seat->on_gpu ? 0 : bench->threads));
    json_set(hardware, "ranks", json_new_int(group_size(round->group)));
    json_set(hardware, "host", json_new_string(g_get_host_name()));
    json_set(hardware, "card", json_new_string(seat->on_gpu ? seat->gpu.bus_id : NULL));
    json_set(hardware, "driver", json_new_string(driver));
    return hardware;
}

static const struct {
    const char *name;
    bool (*measure)(Round *round, GError **error);
    bool leader_only; // while the other ranks sleep
} KINDS[] = {
    [MEASURE_ATTENTION] = {"attention", measure_attention, true},
    [MEASURE_GENERATION] = {"generation", measure_generation, false},
    [MEASURE_COLLECTIVE] = {"collective", measure_collective, false},
};

Json *bench_measure(const Bench *bench, const Measurement *measurement, GError **error) {
    bool leads = group_rank(bench->group) == 0, leader_only = KINDS[measurement->kind].leader_only;
    g_autoptr(Group) alone = group_alone();
    g_autoptr(Monitor) monitor = leads && bench->seat->on_gpu ? monitor_open(bench->seat->gpu.bus_id) : NULL;
    g_autoptr(Json) out = json_new_object();
    Round round = {bench, measurement, leader_only ? alone : bench->group,
                   measurement->monitor_gpu ? monitor : NULL, out};
    json_set(out, "kind", json_new_string(KINDS[measurement->kind].name));
    json_set(out, "hardware", describe_hardware(&round, monitor ? monitor_driver(monitor) : NULL));
    if (leads || !leader_only)
        KINDS[measurement->kind].measure(&round, error);
    // The other kinds have agreed already.
    if (leader_only)
        group_agree(bench->group, error);
    json_set(out, "gpu", round.monitor ? monitor_summary(monitor) : NULL);
    return *error ? NULL : g_steal_pointer(&out);
}
