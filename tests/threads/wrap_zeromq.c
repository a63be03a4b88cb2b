// A ZeroMQ socket is for one thread at a time, so each use counts as a write to it. Messages order nothing:
// our threads must not share memory on the strength of one.
#include "tests/threads/wrap.h"

#include <zmq.h>

WRAP(zmq_bind, int, void *socket, const char *address) {
    note_write(socket);
    return real_zmq_bind(socket, address);
}

WRAP(zmq_connect, int, void *socket, const char *address) {
    note_write(socket);
    return real_zmq_connect(socket, address);
}

WRAP(zmq_close, int, void *socket) {
    note_write(socket);
    return real_zmq_close(socket);
}

WRAP(zmq_send, int, void *socket, const void *data, size_t size, int flags) {
    note_write(socket);
    return real_zmq_send(socket, data, size, flags);
}

WRAP(zmq_recv, int, void *socket, void *data, size_t size, int flags) {
    note_write(socket);
    return real_zmq_recv(socket, data, size, flags);
}

WRAP(zmq_msg_recv, int, zmq_msg_t *message, void *socket, int flags) {
    note_write(socket);
    return real_zmq_msg_recv(message, socket, flags);
}

WRAP(zmq_poll, int, zmq_pollitem_t *items, int count, long timeout) {
    for (int i = 0; i < count; i++)
        if (items[i].socket)
            note_write(items[i].socket);
    return real_zmq_poll(items, count, timeout);
}
