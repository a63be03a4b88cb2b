// The ZeroMQ settings and calls that both ends share.
#pragma once

#include "common/clock.h"
#include "common/wire/endpoint.h"

#include <stdint.h>

enum { DEFAULT_PATIENCE_MS = 60000 };

// How often a group sends its status, under a lease or (0) without one.
static inline int status_pause_ms(int lease_ms) {
    return lease_ms ? MIN(lease_ms / 4, 1000) : 1000;
}

// Sets an error from errno and returns false.
bool socket_failure(GError **error, const char *action);

// A socket that queues without limit, drops a silent connection after `patience_ms`, and never lingers.
void *socket_new(void *context, int type, int64_t max_message_bytes, int patience_ms);
bool socket_set_int(void *socket, int option, int value);
bool socket_set_key(void *socket, int option, const Key *key);

// Never blocks. False when the message was not queued.
bool socket_send(void *socket, GBytes *bytes);

// Takes the next frame, or returns NULL when none is waiting. `user_id`, if given, is set to the number that
// the key check gave its sender, or to -1.
GBytes *socket_take(void *socket, int *user_id);

// Drops the frames that are left of the current message, and says whether there were any.
bool socket_drop_rest(void *socket);

// Sleeps until a message is waiting, or at most until now_ms() reaches `deadline`.
void socket_wait(void *socket, int64_t deadline);

// Such as "4.3.4, with CURVE".
char *socket_library_version(void);
