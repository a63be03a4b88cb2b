// How workers find a service's coordinator and prove that they may join: the folder's key and endpoint files.
#pragma once

#include "common/wire/endpoint.h"
#include "coordinator/store/program.h"

typedef struct {
    KeyPair coordinator, workers;
} ServiceKeys;

// Makes the key file if there is none. Refuses one that anyone else could have read or written.
bool access_keys(const char *folder, ServiceKeys *keys, GError **error);

// Fails unless the file or folder is this user's, and closed to all others.
bool access_check_private(const char *path, GError **error);

bool access_publish(const char *folder, const Endpoint *endpoint, GError **error);
void access_withdraw(const char *folder);

// Reads both files. Returns false without an error while there is no endpoint, and with one if the
// coordinator is another build.
bool access_locate(const char *folder, Endpoint *endpoint, KeyPair *keys, GError **error);
