// GLib synchronises through futexes and atomics of its own. These say what each call orders.
#include "tests/threads/wrap.h"

#include <glib.h>

// For a call whose memory is GLib's own and under GLib's lock. This orders nothing, so it hides no race of
// ours.
#define UNWATCHED(statement)                                                                                 \
    do {                                                                                                     \
        look_away(__FILE__, __LINE__);                                                                       \
        statement;                                                                                           \
        look_back(__FILE__, __LINE__);                                                                       \
    } while (0)

WRAP(g_mutex_lock, void, GMutex *mutex) {
    real_g_mutex_lock(mutex);
    acquire(mutex);
}

WRAP(g_mutex_unlock, void, GMutex *mutex) {
    release(mutex);
    real_g_mutex_unlock(mutex);
}

WRAP(g_cond_wait_until, gboolean, GCond *condition, GMutex *mutex, gint64 end) {
    release(mutex);
    gboolean signalled = real_g_cond_wait_until(condition, mutex, end);
    acquire(mutex);
    return signalled;
}

WRAP(g_async_queue_push, void, GAsyncQueue *queue, void *item) {
    release(queue);
    UNWATCHED(real_g_async_queue_push(queue, item));
}

WRAP(g_async_queue_timeout_pop, void *, GAsyncQueue *queue, guint64 timeout) {
    void *item = real_g_async_queue_timeout_pop(queue, timeout);
    if (item)
        acquire(queue);
    return item;
}

WRAP(g_intern_string, const char *, const char *text) {
    const char *interned;
    UNWATCHED(interned = real_g_intern_string(text));
    return interned;
}

WRAP(g_quark_from_static_string, GQuark, const char *text) {
    GQuark quark;
    UNWATCHED(quark = real_g_quark_from_static_string(text));
    return quark;
}

WRAP(g_strerror, const char *, int number) {
    const char *text;
    UNWATCHED(text = real_g_strerror(number));
    return text;
}

WRAP(g_get_host_name, const char *, void) {
    const char *name;
    UNWATCHED(name = real_g_get_host_name());
    return name;
}

// A push comes before its task, and every task before the pool's end. Tasks stay unordered among themselves.
typedef struct {
    GFunc run;
    void *shared;
    void *pushed, *finished; // only their addresses matter
} Pool;

static void run_task(void *item, void *data) {
    Pool *pool = data;
    acquire(&pool->pushed);
    pool->run(item, pool->shared);
    release(&pool->finished);
}

WRAP(g_thread_pool_new, GThreadPool *, GFunc run, void *shared, int most, gboolean exclusive,
     GError **error) {
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){.run = run, .shared = shared};
    GThreadPool *threads;
    UNWATCHED(threads = real_g_thread_pool_new(run_task, pool, most, exclusive, error));
    return threads;
}

static Pool *pool_of(const GThreadPool *threads) {
    return threads->user_data;
}

WRAP(g_thread_pool_push, gboolean, GThreadPool *threads, void *item, GError **error) {
    release(&pool_of(threads)->pushed);
    gboolean pushed;
    UNWATCHED(pushed = real_g_thread_pool_push(threads, item, error));
    return pushed;
}

WRAP(g_thread_pool_free, void, GThreadPool *threads, gboolean immediate, gboolean wait) {
    Pool *pool;
    UNWATCHED(pool = pool_of(threads));
    UNWATCHED(real_g_thread_pool_free(threads, immediate, wait));
    if (!wait)
        return;
    acquire(&pool->finished);
    g_free(pool);
}
