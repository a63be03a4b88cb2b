// The one file that knows both the coordinator's side and the worker's. Every rank runs it; rank 0 alone
// plans, coordinates and prints.
#include "common/stop_request.h"
#include "common/wire/socket.h"
#include "coordinator/display/terminal.h"
#include "coordinator/run.h"
#include "coordinator/service/access.h"
#include "worker/device.h"
#include "worker/parallel/heartbeat.h"
#include "worker/parallel/launcher.h"
#include "worker/parallel/placement.h"
#include "worker/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

enum { DEFAULT_PATIENCE_SECONDS = 600 };

static bool is_first(const World *world) {
    return group_rank(world->everyone) == 0;
}

// Opens the server on rank 0 and tells every rank where it is. Secret keys stay where they were made.
static Server *open_server(const World *world, const Cli *cli, int tp, const Key *own_key, Endpoint *endpoint,
                           GError **error) {
    int ranks = group_size(world->everyone);
    g_autofree Key *keys = group_collect(world->everyone, own_key, sizeof *own_key);
    Server *server = NULL;
    if (is_first(world) && !*error) {
        for (int rank = 0; rank < ranks; rank += tp)
            keys[rank / tp] = keys[rank];
        ServerOptions options = {.group_count = ranks / tp,
                                 .group_keys = keys,
                                 .other_hosts = group_size(world->host) < ranks,
                                 .interface = cli->interface,
                                 .port = cli->port};
        server = server_open(&options, error);
    }
    if (server)
        *endpoint = *server_endpoint(server);
    group_share(world->everyone, endpoint, sizeof *endpoint);
    return server;
}

// Returns a leader's link, and sets rank 0's server. Afterwards either every rank has an error or none has.
static Link *join(const World *world, const Cli *cli, Group *group, const WorkerOptions *options,
                  Server **server, GError **error) {
    bool leads = group_rank(group) == 0;
    g_auto(GroupInfo) info = seat_describe_group(&options->seat, group, options->threads);
    KeyPair keys = {0};
    Endpoint endpoint = {0};
    if (leads)
        key_pair_new(&keys, error);
    *server = open_server(world, cli, group_size(group), &keys.public_key, &endpoint, error);
    if (!group_agree(world->everyone, error))
        return NULL;
    Link *link = leads ? link_open(&endpoint, &keys, &info, 0, error) : NULL;
    group_agree(world->everyone, error);
    return link;
}

// What every rank must know of rank 0's plan.
typedef struct {
    int tp; // 0 when there is no work
    DeviceChoice device;
} Assignment;

// Afterwards either every rank has an error or none has.
static bool take_seat(const World *world, const Run *run, Assignment assignment, Seat *seat, GError **error) {
    if (!seat_take(seat, world, assignment.device, assignment.tp, error))
        return false;
    uint64_t least_free = group_min(world->everyone, seat->memory);
    if (run && seat->on_gpu)
        run_check_gpu_memory(run, least_free, error);
    return group_agree(world->everyone, error);
}

static WorkerOptions worker_options(const Placement *placement, const Cli *cli) {
    return (WorkerOptions){.threads = placement_threads(placement, cli->threads),
                           .batch = cli->batch,
                           .cache_bytes = cli->cache_bytes};
}

// `run` is NULL on every rank but the first.
static ExitStatus work(const World *world, const Placement *placement, const Cli *cli, Run *run,
                       Assignment assignment) {
    WorkerOptions options = worker_options(placement, cli);
    g_autoptr(GError) failure = NULL;
    g_autoptr(Server) server = NULL;
    g_autoptr(Group) group = world_form_group(world, assignment.tp);
    Link *link = take_seat(world, run, assignment, &options.seat, &failure)
                     ? join(world, cli, group, &options, &server, &failure)
                     : NULL;
    bool joined = !failure;
    stop_requests_catch();
    if (joined && run)
        run_start(run, server); // before binding, so that its thread may use any core
    if (joined) {
        placement_bind(placement, options.threads);
        worker_serve(group, link, &options, &failure);
    }
    link_close(link);
    if (joined)
        group_agree(world->everyone, &failure);
    return run ? run_finish(run, failure) : STATUS_DONE;
}

static ExitStatus run_job(const World *world, const Cli *cli, GError **error) {
    g_autoptr(Placement) placement = placement_new(world);
    g_autoptr(Run) run =
        is_first(world) ? run_prepare(cli, worker_facts(), group_size(world->everyone), error) : NULL;
    Assignment assignment = {0};
    if (run && run_has_work(run))
        assignment = (Assignment){run_tp(run), run_device(run)};
    group_share(world->everyone, &assignment, sizeof assignment);
    if (assignment.tp)
        return work(world, placement, cli, run, assignment);
    return run ? run_finish(run, NULL) : STATUS_DONE;
}

// A frozen rank must end its group as soon as a frozen leader would lose its lease.
static void shorten_heartbeat(void *heartbeat, int lease_ms) {
    if (heartbeat)
        heartbeat_follow_lease(heartbeat, lease_ms / 1000.0);
}

static Link *follow_service(const World *world, const Cli *cli, GroupInfo *info, const char *module,
                            GError **error) {
    Digest build;
    const char *program = program_digest(error);
    if (!program || !digest_build(module, &build, error))
        return NULL;
    g_strlcpy(info->program, program, sizeof info->program);
    g_strlcpy(info->build, digest_format(build).text, sizeof info->build);
    if (!info->capability && g_getenv("LONGHAUL_CPU"))
        g_strlcpy(info->forced_cpu, g_getenv("LONGHAUL_CPU"), sizeof info->forced_cpu);
    info->idle_seconds = cli->idle;
    terminal_message("Working for %s: %d rank%s on %s, %s", cli->operand, info->ranks, plural(info->ranks),
                     info->hosts, info->device);
    int64_t patience_ms = 1000L * (cli->patience ? cli->patience : DEFAULT_PATIENCE_SECONDS);
    return link_follow(
        (Following){cli->operand, access_locate, patience_ms, shorten_heartbeat, world->heartbeat}, info);
}

static void work_for_service(const World *world, const Cli *cli, GError **error) {
    int ranks = group_size(world->everyone), tp = cli->tp ? cli->tp : ranks;
    if (!cli_check_tp_divides(cli, tp, ranks, error))
        return;
    stop_requests_catch();
    g_autoptr(Placement) placement = placement_new(world);
    WorkerOptions options = worker_options(placement, cli);
    options.say = terminal_message;
    DeviceFacts device;
    device_choose(cli->device, &device, error);
    group_share(world->everyone, &device.choice, sizeof device.choice);
    if (!group_agree(world->everyone, error) || !seat_take(&options.seat, world, device.choice, tp, error))
        return;
    g_autoptr(Group) group = world_form_group(world, tp);
    g_auto(GroupInfo) info = seat_describe_group(&options.seat, group, options.threads);

    Link *link = group_rank(group) == 0 ? follow_service(world, cli, &info, device.module, error) : NULL;
    if (group_agree(world->everyone, error)) {
        placement_bind(placement, options.threads);
        // With other groups still at work, it may be long before the first rank prints the error.
        if (!worker_serve(group, link, &options, error) && link && tp < ranks)
            terminal_message("A group on %s has stopped: %s", info.hosts, (*error)->message);
    }
    link_close(link);
    group_agree(world->everyone, error);
}

static void doctor(const World *world, const Cli *cli, GError **error) {
    g_autoptr(Placement) placement = placement_new(world);
    if (!is_first(world))
        return;
    g_autofree char *mpi = world_mpi_version();
    g_autofree char *zeromq = socket_library_version();
    g_autofree char *mpirun = g_find_program_in_path("mpirun");
    printf("MPI          %s\nmpirun       %s\nZeroMQ       %s\n", mpi,
           mpirun ? mpirun : "not found; only running alone works", zeromq);
    KeyPair keys;
    if (worker_doctor(placement_threads(placement, cli->threads), cli->device, error))
        key_pair_new(&keys, error);
}

static ExitStatus execute(const World *world, int argc, char **argv, GError **error) {
    g_autoptr(Cli) cli = cli_parse(argc, argv, error);
    if (!cli)
        return STATUS_BAD_INPUT;
    if (cli->command == COMMAND_RUN)
        return run_job(world, cli, error);
    if (cli->command == COMMAND_WORK)
        work_for_service(world, cli, error);
    else if (cli->command == COMMAND_DOCTOR)
        doctor(world, cli, error);
    else if (is_first(world))
        cli_execute(cli, worker_facts(), error);
    return STATUS_DONE;
}

static ExitStatus report(const GError *error) {
    terminal_message("longhaul: %s", error->message);
    return error_status(error);
}

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    int task;
    signal(SIGXFSZ, SIG_IGN); // so that a limit on file size is reported as a full disk is
    if (!launcher_check(&task, &error))
        return task == 0 ? report(error) : STATUS_DONE;
    World world = world_open();
    ExitStatus status = execute(&world, argc, argv, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !error)
        run_failure(&error, "cannot write to standard output: %s", g_strerror(errno));
    // The launcher passes on rank 0's status. If another rank also failed, it would add messages of its own.
    if (!is_first(&world))
        status = STATUS_DONE;
    else if (error)
        status = report(error);
    world_close(&world);
    return status;
}
