#include "worker/link/link.h"

#include "common/stop_request.h"
#include "common/wire/order.h"
#include "common/wire/socket.h"
#include "worker/link/dial.h"
#include "worker/link/session.h"

#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

enum {
    TICK_MS = 250,
    GOODBYE_MS = 2000,
    LOCATE_MS = 500,
    LONGEST_DIAL_MS = 20000, // ZeroMQ does not try again after some kinds of refusal
    SHORTEST_SILENCE_MS = 6000,
};

struct Link {
    Following following; // for the coordinator of one run, only its patience is set
    GThread *thread;
    int wake; // an eventfd

    // The thread's own.
    void *context, *socket;
    Endpoint endpoint; // the one last tried
    uint64_t joined_start;
    Dial *dial;
    int64_t next_locate, dial_ends;
    int64_t lost_ms, last_turn; // how long it has been without a connection

    GMutex lock; // of the rest
    GCond news;
    Session session;
    GError *failure;
};

static bool locate_coordinator(Link *link, int64_t now, GError **error) {
    Endpoint endpoint;
    KeyPair keys;
    link->next_locate = now + LOCATE_MS;
    if (!link->following.locate(link->following.service, &endpoint, &keys, error)) {
        g_clear_pointer(&link->dial, dial_free);
        return !*error;
    }
    if (link->dial && endpoint.start == link->endpoint.start && now < link->dial_ends)
        return true;
    g_clear_pointer(&link->dial, dial_free);
    link->endpoint = endpoint;
    link->dial_ends = now + LONGEST_DIAL_MS;
    link->dial =
        dial_start(link->context, &endpoint, &keys, MAX(endpoint.lease_ms, SHORTEST_SILENCE_MS), error);
    return link->dial != NULL;
}

static bool seek_coordinator(Link *link, GError **error) {
    g_clear_pointer(&link->socket, zmq_close);
    int64_t now = now_ms();
    if (now >= link->next_locate && !locate_coordinator(link, now, error))
        return false;
    if (link->dial)
        link->socket = dial_wait(link->dial, TICK_MS);
    if (!link->socket)
        return true;
    g_clear_pointer(&link->dial, dial_free);
    link->next_locate = 0;
    if (link->following.on_lease)
        link->following.on_lease(link->following.context, link->endpoint.lease_ms);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (link->session.dismissed || link->joined_start != link->endpoint.start)
        session_renew(&link->session);
    link->session.status_due = true;
    link->joined_start = link->endpoint.start;
    return true;
}

// Time in which the process was suspended does not count.
static bool check_patience(Link *link, bool connected, GError **error) {
    int64_t now = now_ms();
    link->lost_ms = connected ? 0 : link->lost_ms + MIN(now - link->last_turn, 4L * TICK_MS);
    link->last_turn = now;
    double seconds = (double)link->following.patience_ms / 1000;
    if (link->lost_ms < link->following.patience_ms)
        return true;
    if (!link->following.service)
        return run_failure(error, "the connection to the coordinator has been down for %g s", seconds);
    if (link->dial)
        return dial_report_no_answer(&link->endpoint, (int)MIN(link->following.patience_ms, INT_MAX), error);
    return run_failure(
        error, "%s has had no coordinator for %g s: start `longhaul serve` on it, or raise --patience",
        link->following.service, seconds);
}

static void sleep_until_needed(const Link *link) {
    zmq_pollitem_t items[] = {{.fd = link->wake, .events = ZMQ_POLLIN},
                              {.socket = link->socket, .events = ZMQ_POLLIN}};
    eventfd_t count;
    if (zmq_poll(items, link->socket ? 2 : 1, link->dial ? 0 : TICK_MS) > 0 && items[0].revents)
        eventfd_read(link->wake, &count);
}

typedef struct {
    bool connected, dismissed, leaving;
} Standing;

static Standing exchange(Link *link) {
    Session *session = &link->session;
    bool connected = link->socket && dial_is_connected(link->socket);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    // The group may be killed before its step ends, and its samples must not get the blame.
    if (stop_requested() && !session->status.leaving)
        session->status.leaving = session->status_due = true;
    if (link->socket)
        session_exchange(session, link->socket, status_pause_ms(link->endpoint.lease_ms) - TICK_MS / 2);
    if (session->orders.length || session->status.leaving)
        g_cond_signal(&link->news);
    return (Standing){connected, session->dismissed, session->status.leaving};
}

// Closing at once could reset the connection before the server has read that the group is leaving.
static void await_goodbye(Link *link, Standing standing) {
    for (int64_t deadline = now_ms() + GOODBYE_MS;
         standing.connected && !standing.dismissed && now_ms() < deadline;) {
        sleep_until_needed(link);
        standing = exchange(link);
    }
}

static bool keep_going(Link *link, GError **error) {
    for (;;) {
        Standing standing = exchange(link);
        if (standing.leaving) {
            await_goodbye(link, standing);
            return true;
        }
        if (standing.dismissed && !link->following.service)
            return run_failure(error, "the coordinator gave up on this worker after losing its connection");
        if (!check_patience(link, standing.connected, error))
            return false;
        bool seeks = link->following.service && (standing.dismissed || !standing.connected);
        if (seeks && !seek_coordinator(link, error))
            return false;
        if (!seeks || !link->socket)
            sleep_until_needed(link);
    }
}

static void *tend(void *data) {
    Link *link = data;
    GError *failure = NULL;
    keep_going(link, &failure);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    link->failure = failure;
    g_cond_signal(&link->news);
    return NULL;
}

static Link *link_new(Following following, const GroupInfo *info) {
    Link *link = g_new0(Link, 1);
    link->following = following;
    link->context = zmq_ctx_new();
    link->wake = eventfd(0, EFD_CLOEXEC);
    g_mutex_init(&link->lock);
    g_cond_init(&link->news);
    session_init(&link->session, info);
    return link;
}

static Link *start(Link *link) {
    link->last_turn = now_ms();
    link->thread = g_thread_new("link", tend, link);
    return link;
}

Link *link_open(const Endpoint *endpoint, const KeyPair *keys, const GroupInfo *info, int patience_ms,
                GError **error) {
    patience_ms = patience_ms ? patience_ms : DEFAULT_PATIENCE_MS;
    g_autoptr(Link) link = link_new((Following){.patience_ms = patience_ms}, info);
    link->endpoint = *endpoint;
    link->socket = dial(link->context, endpoint, keys, patience_ms, error);
    return link->socket ? start(g_steal_pointer(&link)) : NULL;
}

Link *link_follow(Following following, const GroupInfo *info) {
    return start(link_new(following, info));
}

static void unlock_and_send(Link *link) {
    g_mutex_unlock(&link->lock);
    eventfd_write(link->wake, 1);
}

void link_close(Link *link) {
    if (!link)
        return;
    g_mutex_lock(&link->lock);
    link->session.status.leaving = link->session.status_due = true;
    unlock_and_send(link);
    g_clear_pointer(&link->thread, g_thread_join);
    g_clear_pointer(&link->dial, dial_free);
    g_clear_pointer(&link->socket, zmq_close);
    zmq_ctx_term(link->context);
    close(link->wake);
    session_clear(&link->session);
    g_clear_error(&link->failure);
    g_cond_clear(&link->news);
    g_mutex_clear(&link->lock);
    g_free(link);
}

bool link_receive(Link *link, int timeout_ms, GBytes **order, GError **error) {
    Session *session = &link->session;
    int64_t deadline = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    for (bool waits = timeout_ms > 0;
         waits && !session->orders.length && !link->failure && !session->status.leaving;)
        waits = g_cond_wait_until(&link->news, &link->lock, deadline);
    *order =
        session->status.leaving ? order_encode(&(Order){.type = ORDER_STOP}) : session_take_order(session);
    if (*order || !link->failure)
        return true;
    g_propagate_error(error, g_error_copy(link->failure));
    return false;
}

void link_request_unit(Link *link) {
    Session *session = &link->session;
    g_mutex_lock(&link->lock);
    if (session->orders.length || session->status.orders_wanted > session->orders_taken) {
        g_mutex_unlock(&link->lock);
        return;
    }
    session->status.orders_wanted = session->orders_taken + 1;
    session->status_due = true;
    unlock_and_send(link);
}

void link_queue_result(Link *link, const Result *result) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    session_keep_result(&link->session, result);
}

void link_send_result(Link *link, const Result *result) {
    link_queue_result(link, result);
    eventfd_write(link->wake, 1);
}

void link_add_progress(Link *link, uint64_t prompt_tokens, uint64_t generated_tokens) {
    g_mutex_lock(&link->lock);
    link->session.status.prompt_tokens += prompt_tokens;
    link->session.status.generated_tokens += generated_tokens;
    link->session.progress_unsent = true;
    if (link->session.unsent->len)
        unlock_and_send(link);
    else
        g_mutex_unlock(&link->lock);
}

void link_send_failure(Link *link, const GError *failure, bool final) {
    GroupStatus *status = &link->session.status;
    g_mutex_lock(&link->lock);
    // A coordinator that the group has only just joined did not ask for that model.
    if (final || !link->session.unnumbered_orders) {
        g_free(status->failure);
        status->failure = g_strdup(failure->message);
        status->failures++;
        status->failure_is_bad_input = error_status(failure) == STATUS_BAD_INPUT;
        status->failure_is_final = final;
        link->session.status_due = true;
    }
    unlock_and_send(link);
}
