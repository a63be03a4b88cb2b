#include "worker/parallel/heartbeat.h"

#include "common/error.h"
#include "kernels/peer_timeout.h"

#include <limits.h>
#include <mpi.h>
#include <unistd.h>

// Time is counted in ticks, not read from a clock, so a job that is suspended as a whole can be resumed.
enum { TICK_US = 250000, FEWEST_SILENT_TICKS = 4, LAST_TICK_US = 200 };

typedef struct {
    char host[HOST_NAME_MAX + 1];
    bool last;
} Beat;

struct Heartbeat {
    MPI_Comm comm;
    int previous, next;
    _Atomic double timeout_seconds;
    _Atomic bool under_lease;
    Beat own, heard, arriving;
    MPI_Request sending, receiving; // persistent: one that has not been started counts as done
    GThread *thread;
    GAsyncQueue *stop;
};

GMutex mpi_lock;

static bool is_done(MPI_Request *request) {
    int done;
    WITH_MPI_LOCK(MPI_Test(request, &done, MPI_STATUS_IGNORE));
    return done;
}

static void send_beat(Heartbeat *heartbeat, bool last) {
    if (!is_done(&heartbeat->sending) || heartbeat->own.last)
        return;
    heartbeat->own.last = last;
    WITH_MPI_LOCK(MPI_Start(&heartbeat->sending));
}

static void expect_beat(Heartbeat *heartbeat) {
    WITH_MPI_LOCK(MPI_Start(&heartbeat->receiving));
}

static bool hear_beats(Heartbeat *heartbeat) {
    bool heard = false;
    while (!heartbeat->heard.last && is_done(&heartbeat->receiving)) {
        heard = true;
        heartbeat->heard = heartbeat->arriving;
        if (!heartbeat->heard.last)
            expect_beat(heartbeat);
    }
    return heard;
}

// Nothing gentler works, since every way out of a job is collective.
static void abandon_job(const Heartbeat *heartbeat) {
    g_printerr("longhaul: rank %d on %s has not answered for %g s (%s\n", heartbeat->previous,
               heartbeat->heard.host, heartbeat->timeout_seconds,
               heartbeat->under_lease ? "the service's --lease), so its work goes to the other groups"
                                      : PEER_TIMEOUT_VARIABLE
                   "). Finished results are kept: run the job again to resume");
    _exit(STATUS_INCOMPLETE);
}

static void *keep_beating(void *data) {
    Heartbeat *heartbeat = data;
    for (int64_t silent = 0; !g_async_queue_timeout_pop(heartbeat->stop, TICK_US);) {
        send_beat(heartbeat, false);
        silent = hear_beats(heartbeat) || heartbeat->heard.last ? 0 : silent + 1;
        if ((double)silent >= MAX(heartbeat->timeout_seconds * G_USEC_PER_SEC / TICK_US, FEWEST_SILENT_TICKS))
            abandon_job(heartbeat);
    }
    return NULL;
}

Heartbeat *heartbeat_start(double timeout_seconds) {
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    Heartbeat *heartbeat = g_new(Heartbeat, 1);
    *heartbeat = (Heartbeat){.previous = (rank + ranks - 1) % ranks,
                             .next = (rank + 1) % ranks,
                             .timeout_seconds = timeout_seconds,
                             .stop = g_async_queue_new()};
    g_strlcpy(heartbeat->own.host, g_get_host_name(), sizeof heartbeat->own.host);
    MPI_Comm_dup(MPI_COMM_WORLD, &heartbeat->comm);
    // A rank that freezes before its first beat must have a name too.
    MPI_Sendrecv(&heartbeat->own, sizeof(Beat), MPI_BYTE, heartbeat->next, 0, &heartbeat->heard, sizeof(Beat),
                 MPI_BYTE, heartbeat->previous, 0, heartbeat->comm, MPI_STATUS_IGNORE);
    MPI_Send_init(&heartbeat->own, sizeof(Beat), MPI_BYTE, heartbeat->next, 0, heartbeat->comm,
                  &heartbeat->sending);
    MPI_Recv_init(&heartbeat->arriving, sizeof(Beat), MPI_BYTE, heartbeat->previous, 0, heartbeat->comm,
                  &heartbeat->receiving);
    expect_beat(heartbeat);
    heartbeat->thread = g_thread_new("heartbeat", keep_beating, heartbeat);
    return heartbeat;
}

void heartbeat_follow_lease(Heartbeat *heartbeat, double seconds) {
    heartbeat->timeout_seconds = seconds;
    heartbeat->under_lease = true;
}

void heartbeat_stop(Heartbeat *heartbeat) {
    g_async_queue_push(heartbeat->stop, heartbeat);
    g_thread_join(heartbeat->thread);
    // MPI must not end with a message under way.
    for (;; g_usleep(LAST_TICK_US)) {
        send_beat(heartbeat, true);
        hear_beats(heartbeat);
        if (heartbeat->own.last && heartbeat->heard.last && is_done(&heartbeat->sending))
            break;
    }
    MPI_Request_free(&heartbeat->sending);
    MPI_Request_free(&heartbeat->receiving);
    MPI_Comm_free(&heartbeat->comm);
    g_async_queue_unref(heartbeat->stop);
    g_free(heartbeat);
}
