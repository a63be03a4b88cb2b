#include "common/wire/socket.h"

#include <errno.h>
#include <zmq.h>

enum { HEARTBEATS_PER_PATIENCE = 6 };

bool socket_failure(GError **error, const char *action) {
    return run_failure(error, "cannot %s: %s", action, zmq_strerror(errno));
}

bool socket_set_int(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

bool socket_set_key(void *socket, int option, const Key *key) {
    return zmq_setsockopt(socket, option, key->text, sizeof key->text) == 0;
}

void *socket_new(void *context, int type, int64_t max_message_bytes, int patience_ms) {
    void *socket = zmq_socket(context, type);
    if (!socket)
        return NULL;
    if (socket_set_int(socket, ZMQ_LINGER, 0) && socket_set_int(socket, ZMQ_SNDHWM, 0) &&
        socket_set_int(socket, ZMQ_RCVHWM, 0) &&
        socket_set_int(socket, ZMQ_HEARTBEAT_IVL, patience_ms / HEARTBEATS_PER_PATIENCE) &&
        socket_set_int(socket, ZMQ_HEARTBEAT_TIMEOUT, patience_ms) &&
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_message_bytes, sizeof max_message_bytes) == 0)
        return socket;
    zmq_close(socket);
    return NULL;
}

bool socket_send(void *socket, GBytes *bytes) {
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    return zmq_send(socket, data, size, ZMQ_DONTWAIT) >= 0;
}

static int sender_of(const zmq_msg_t *frame) {
    const char *text = zmq_msg_gets(frame, "User-Id");
    guint64 number;
    return text && g_ascii_string_to_unsigned(text, 10, 0, INT_MAX, &number, NULL) ? (int)number : -1;
}

GBytes *socket_take(void *socket, int *user_id) {
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    GBytes *bytes = NULL;
    if (zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT) >= 0)
        bytes = g_bytes_new(zmq_msg_data(&frame), zmq_msg_size(&frame));
    if (user_id)
        *user_id = sender_of(&frame);
    zmq_msg_close(&frame);
    return bytes;
}

static bool more_frames(void *socket) {
    int more = 0;
    return zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more}) == 0 && more;
}

bool socket_drop_rest(void *socket) {
    bool any = more_frames(socket);
    while (more_frames(socket) && zmq_recv(socket, NULL, 0, 0) >= 0) {
    }
    return any;
}

void socket_wait(void *socket, int64_t deadline) {
    int64_t left = deadline - now_ms();
    if (left > 0)
        zmq_poll(&(zmq_pollitem_t){.socket = socket, .events = ZMQ_POLLIN}, 1, left);
}

char *socket_library_version(void) {
    int major, minor, patch;
    zmq_version(&major, &minor, &patch);
    return g_strdup_printf("%d.%d.%d, %s CURVE", major, minor, patch, zmq_has("curve") ? "with" : "WITHOUT");
}
