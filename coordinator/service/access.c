#include "coordinator/service/access.h"

#include "coordinator/service/board.h"
#include "coordinator/store/files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY_FILE "key"
#define ENDPOINT_FILE "endpoint.json"

bool access_check_private(const char *path, GError **error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return cannot_read(path, error);
    if (status.st_uid != geteuid())
        return bad_input(error, "%s belongs to another user, and a service serves only its owner", path);
    if (!(status.st_mode & (S_IRWXG | S_IRWXO)))
        return true;
    return bad_input(error, "%s is open to other users (mode %03o): %s", path, status.st_mode & 0777,
                     S_ISDIR(status.st_mode) ? "check what it holds, and chmod 700 it"
                                             : "delete it, and `longhaul serve` makes a new key");
}

static bool read_keys(const char *path, ServiceKeys *keys, GError **error) {
    g_autofree char *text = NULL;
    if (!access_check_private(path, error) || !g_file_get_contents(path, &text, NULL, error))
        return false;
    char coordinator[KEY_TEXT_SIZE + 1], workers[KEY_TEXT_SIZE + 1], more;
    return (sscanf(text, "%41s %41s %c", coordinator, workers, &more) == 2 &&
            key_pair_from_secret(&keys->coordinator, coordinator) &&
            key_pair_from_secret(&keys->workers, workers)) ||
           bad_input(error, "%s is not a key file: delete it, and `longhaul serve` makes a new key", path);
}

bool access_keys(const char *folder, ServiceKeys *keys, GError **error) {
    g_autofree char *path = g_build_filename(folder, KEY_FILE, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return read_keys(path, keys, error);
    if (!key_pair_new(&keys->coordinator, error) || !key_pair_new(&keys->workers, error))
        return false;
    g_autofree char *text =
        g_strdup_printf("%s\n%s\n", keys->coordinator.secret_key.text, keys->workers.secret_key.text);
    return g_file_set_contents_full(
               path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error) &&
           access_check_private(path, error);
}

bool access_publish(const char *folder, const Endpoint *endpoint, GError **error) {
    g_autoptr(Json) file = json_new_object();
    Json *addresses = json_set(file, "addresses", json_new_array());
    for (int i = 0; i < endpoint->address_count; i++)
        json_append(addresses, json_new_string(endpoint->addresses[i]));
    json_set(file, "host", json_new_string(g_get_host_name()));
    json_set(file, "start", json_new_int((int64_t)(endpoint->start >> 12)));
    json_set(file, "lease_ms", json_new_int(endpoint->lease_ms));
    json_set(file, "build", json_new_string(program_digest(NULL)));
    return save_json(folder, ENDPOINT_FILE, file, error);
}

void access_withdraw(const char *folder) {
    g_autofree char *path = g_build_filename(folder, ENDPOINT_FILE, NULL);
    unlink(path);
}

// The file is replaced whole, so one that cannot be read is gone or, on NFS, stale. The next look will tell.
bool access_locate(const char *folder, Endpoint *endpoint, KeyPair *keys, GError **error) {
    g_autofree char *path = g_build_filename(folder, ENDPOINT_FILE, NULL);
    g_autofree char *key_path = g_build_filename(folder, KEY_FILE, NULL);
    g_autoptr(GError) unread = NULL;
    g_autoptr(Json) file = json_load(path, &unread);
    if (!file)
        return access(folder, X_OK) != 0 && errno != ENOENT && errno != ESTALE && cannot_read(folder, error);
    ServiceKeys both;
    if (!read_keys(key_path, &both, error))
        return false;
    *keys = both.workers;
    *endpoint = (Endpoint){.server_key = both.coordinator.public_key,
                           .start = json_int(json_get(file, "start"), 0),
                           .lease_ms = (int)CLAMP(json_int(json_get(file, "lease_ms"), 0), 0, INT_MAX)};
    const Json *addresses = json_get(file, "addresses");
    for (size_t i = 0; i < ENDPOINT_MAX_ADDRESSES && json_string(json_at(addresses, i)); i++)
        g_strlcpy(endpoint->addresses[endpoint->address_count++], json_string(json_at(addresses, i)),
                  ADDRESS_SIZE);
    if (!endpoint->address_count || !endpoint->lease_ms)
        return bad_input(error, "%s names no address or no lease: start `longhaul serve` again to rewrite it",
                         path);
    const char *own = program_digest(error);
    if (!own || json_string_is(json_get(file, "build"), own))
        return own != NULL;
    return board_is_kept(folder) &&
           bad_input(error,
                     "the coordinator of %s is another build of longhaul, whose results must not be "
                     "mixed with this one's: start both from the same program",
                     folder);
}
