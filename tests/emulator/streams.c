// Streams and graphs.
#include "tests/emulator/memory.h"
#include "tests/emulator/runtime.h"
#include "tests/emulator/settings.h"

#include <glib.h>
#include <signal.h>

enum { POLL_MICROSECONDS = 20, SLOW_MICROSECONDS = 5000000 };

struct Graph {
    GQueue works;
};

struct Stream {
    int gpu;
    GQueue works;
    cudaGraph_t capture;
    bool capture_spoiled, failed;
};

static void clear_work(void *data) {
    Work *work = data;
    if (work->clear)
        work->clear(work);
}

static void release_work(void *work) {
    g_rc_box_release_full(work, clear_work);
}

static void share_works(GQueue *to, const GQueue *from) {
    for (const GList *link = from->head; link; link = link->next)
        g_queue_push_tail(to, (g_rc_box_acquire)(link->data));
}

static GQueue *destination(cudaStream_t stream) {
    return stream->capture ? &stream->capture->works : &stream->works;
}

int stream_gpu(cudaStream_t stream) {
    return stream->gpu;
}

bool stream_is_capturing(cudaStream_t stream) {
    return stream->capture;
}

void stream_fail(cudaStream_t stream) {
    stream->failed = true;
}

void stream_wait_for_room(cudaStream_t stream) {
    for (guint most = most_waiting_launches(); !stream->capture && stream->works.length >= most;)
        cudaStreamQuery(stream);
}

void stream_add(cudaStream_t stream, const Work *work, size_t bytes) {
    g_queue_push_tail(destination(stream), (g_rc_box_dup)(bytes, work));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    if (flags & ~cudaStreamNonBlocking)
        return cudaErrorInvalidValue;
    static int made;
    if (gpu_is_slow(current_gpu()) && !made++)
        g_usleep(SLOW_MICROSECONDS);
    *stream = g_new0(struct Stream, 1);
    (*stream)->gpu = current_gpu();
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    cudaError_t status = cudaStreamSynchronize(stream);
    if (!stream->capture)
        g_free(stream);
    return status;
}

static cudaError_t idle_status(cudaStream_t stream) {
    return stream->failed ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    if (stream->capture) {
        stream->capture_spoiled = true;
        return cudaErrorStreamCaptureUnsupported;
    }
    if (!stream->works.length)
        return idle_status(stream);
    memory_enter();
    for (const Work *work; (work = g_queue_peek_head(&stream->works)) && work->run(work);)
        release_work(g_queue_pop_head(&stream->works));
    memory_leave();
    if (!stream->works.length)
        return idle_status(stream);
    g_usleep(POLL_MICROSECONDS); // the process that it waits for may need this core
    return cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    cudaError_t status;
    do
        status = cudaStreamQuery(stream);
    while (status == cudaErrorNotReady);
    return status;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    if (stream->capture || mode != cudaStreamCaptureModeRelaxed)
        return cudaErrorIllegalState;
    stream->capture = g_new0(struct Graph, 1);
    stream->capture_spoiled = false;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    if (!stream->capture)
        return cudaErrorIllegalState;
    *graph = g_steal_pointer(&stream->capture);
    if (!stream->capture_spoiled)
        return cudaSuccess;
    cudaGraphDestroy(g_steal_pointer(graph));
    return cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
    if (!graph || flags)
        return cudaErrorInvalidValue;
    *executable = g_new0(struct Graph, 1);
    share_works(&(*executable)->works, &graph->works);
    log_event("capture");
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    if (gpu_is_frozen(stream->gpu))
        raise(SIGSTOP);
    stream_wait_for_room(stream);
    share_works(destination(stream), &executable->works);
    log_event("replay");
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    g_queue_clear_full(&graph->works, release_work);
    g_free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return cudaGraphDestroy(executable);
}
