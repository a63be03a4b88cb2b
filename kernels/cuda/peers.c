// The exchange between the GPUs of a group, through NCCL.
//
// The library is opened only when a group forms, so one GPU works without it. The communicator does not
// block, and every wait has a deadline: a rank that dies fails the others instead of hanging them.
#include "kernels/cuda/operators.h"
#include "kernels/peer_timeout.h"

#include <dlfcn.h>
#include <errno.h>
#include <nccl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

// The alarm leaves this long for a wait to meet its deadline and for NCCL to abort.
enum { GRACE_SECONDS = 5 };

_Static_assert(sizeof(ncclUniqueId) == sizeof(Invitation), "an invitation holds NCCL's id");

// clang-format off
#define NCCL_CALLS(X) \
    X(GetUniqueId) X(CommInitRankConfig) X(CommGetAsyncError) X(CommAbort) X(GetErrorString) \
    X(AllGather) X(Broadcast) X(GroupStart) X(GroupEnd)
// clang-format on

struct Peers {
#define DECLARE(name) __typeof__(nccl##name) *(name);
    NCCL_CALLS(DECLARE)
    ncclComm_t communicator;
    int rank, ranks;
    double deadline_seconds;
    timer_t alarm;
};

// A CUDA call may block behind a kernel that waits for another rank, and aborting NCCL from a second thread
// may block too. The launcher ends the job once this process is gone.
static void abandon_job(union sigval ordinal) {
    fprintf(stderr,
            "longhaul: GPU %d is stuck: the other ranks of its group did not answer in %g s "
            "(" PEER_TIMEOUT_VARIABLE "). Finished results are kept: run the job again to resume\n",
            ordinal.sival_int, peer_timeout());
    _exit(EXIT_FAILURE);
}

void peers_set_alarm(Gpu *gpu, bool on) {
    Peers *peers = gpu->peers;
    if (!peers)
        return;
    struct itimerspec when = {.it_value.tv_sec = on ? (time_t)peers->deadline_seconds + GRACE_SECONDS : 0};
    timer_settime(peers->alarm, 0, &when, NULL);
}

static bool open_library(Gpu *gpu) {
    if (gpu->peers || gpu_failed(gpu))
        return !gpu_failed(gpu);
    void *library = dlopen(NCCL_LIBRARY, RTLD_NOW | RTLD_NODELETE);
    Peers *peers = library ? calloc(1, sizeof *peers) : NULL;
    bool whole = peers;
#define FIND(name) whole = whole && (peers->name = (__typeof__(peers->name))dlsym(library, "nccl" #name));
    NCCL_CALLS(FIND)
    if (!whole) {
        const char *cause = dlerror();
        gpu_fail(gpu, "tensor parallelism on GPUs needs NCCL 2.14 or later: %s",
                 cause ? cause : "out of memory");
        free(peers);
        return false;
    }
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = abandon_job,
                             .sigev_value.sival_int = gpu->ordinal};
    if (timer_create(CLOCK_MONOTONIC, &event, &peers->alarm)) {
        gpu_fail(gpu, "GPU %d: cannot make a timer: %s", gpu->ordinal, strerror(errno));
        free(peers);
        return false;
    }
    peers->deadline_seconds = peer_timeout();
    if (!peers->deadline_seconds)
        gpu_fail(gpu, PEER_TIMEOUT_PROBLEM, getenv(PEER_TIMEOUT_VARIABLE));
    gpu->peers = peers;
    return !gpu_failed(gpu);
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Waits until NCCL has taken up a call that returned `status` and, with `stream_too`, until the stream is
// done.
static void await(Gpu *gpu, ncclResult_t status, bool stream_too) {
    Peers *peers = gpu->peers;
    for (double start = seconds_now(); !gpu_failed(gpu); sched_yield()) {
        if ((status == ncclSuccess || status == ncclInProgress) && peers->communicator)
            peers->CommGetAsyncError(peers->communicator, &status);
        cudaError_t progress = stream_too ? cudaStreamQuery(gpu->stream) : cudaSuccess;
        if (status != ncclSuccess && status != ncclInProgress)
            gpu_fail(gpu, "GPU %d: NCCL: %s", gpu->ordinal, peers->GetErrorString(status));
        else if (progress != cudaErrorNotReady && gpu_check(gpu, progress, "running kernels") &&
                 status == ncclSuccess)
            return;
        else if (seconds_now() - start > peers->deadline_seconds)
            gpu_fail(gpu,
                     "GPU %d: the other ranks of its group did not answer in %g s (" PEER_TIMEOUT_VARIABLE
                     ")",
                     gpu->ordinal, peers->deadline_seconds);
    }
}

void peers_wait(Gpu *gpu) {
    peers_set_alarm(gpu, true); // afresh, so that the deadline comes first
    await(gpu, ncclSuccess, true);
}

// Aborting also ends the kernels that wait for the other ranks.
void peers_free(Gpu *gpu) {
    if (!gpu->peers)
        return;
    if (gpu->peers->communicator)
        gpu->peers->CommAbort(gpu->peers->communicator);
    timer_delete(gpu->peers->alarm);
    free(gpu->peers);
    gpu->peers = NULL;
}

void cuda_invite(Device *device, Invitation *invitation) {
    Gpu *gpu = gpu_of(device);
    if (open_library(gpu))
        await(gpu, gpu->peers->GetUniqueId((ncclUniqueId *)invitation), false);
}

void cuda_join(Device *device, const Invitation *invitation, int rank, int ranks) {
    Gpu *gpu = gpu_of(device);
    if (!open_library(gpu))
        return;
    Peers *peers = gpu->peers;
    peers->rank = rank;
    peers->ranks = ranks;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    await(gpu,
          peers->CommInitRankConfig(&peers->communicator, ranks, *(const ncclUniqueId *)invitation, rank,
                                    &config),
          false);
}

// The ranks only exchange bytes. Each then adds the float32 parts itself, in rank order, which an all-reduce
// would not promise.
typedef struct {
    char *data;
    size_t bytes;
    int64_t root; // of a broadcast, or EVERY_RANK when each has `bytes` to give
} Exchange;

enum { EVERY_RANK = -1, MOST_RANKS = 128 };

static void run_exchanges(Gpu *gpu, const void *arguments) {
    Peers *peers = gpu->peers;
    const Exchange *exchanges = arguments;
    if (exchanges->root == EVERY_RANK) {
        await(gpu,
              peers->AllGather(exchanges->data + peers->rank * exchanges->bytes, exchanges->data,
                               exchanges->bytes, ncclChar, peers->communicator, gpu->stream),
              false);
        return;
    }
    // A group reports the errors of its calls when it ends.
    peers->GroupStart();
    for (const Exchange *each = exchanges; each < exchanges + peers->ranks; each++)
        peers->Broadcast(each->data, each->data, each->bytes, ncclChar, (int)each->root, peers->communicator,
                         gpu->stream);
    await(gpu, peers->GroupEnd(), false);
}

void cuda_gather(Device *device, void *items, size_t item_bytes, const int *first) {
    Gpu *gpu = gpu_of(device);
    int ranks = gpu->peers ? gpu->peers->ranks : 0;
    if (ranks < 1 || ranks > MOST_RANKS)
        gpu_fail(gpu, "an exchange needs a group of 1 to %d GPUs", MOST_RANKS);
    if (gpu_failed(gpu))
        return;
    Exchange exchanges[MOST_RANKS] = {0};
    bool even = true;
    for (int rank = 0; rank < ranks; rank++) {
        exchanges[rank] = (Exchange){(char *)items + first[rank] * item_bytes,
                                     (first[rank + 1] - first[rank]) * item_bytes, rank};
        even &= exchanges[rank].bytes == exchanges[0].bytes;
    }
    if (even)
        exchanges[0].root = EVERY_RANK;
    enqueue_exchange(gpu, run_exchanges, exchanges, (even ? 1 : ranks) * sizeof *exchanges);
}
