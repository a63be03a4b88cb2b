#include "common/hub/repository.h"

#include "common/files.h"
#include "common/hub/download.h"
#include "common/json.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LISTING_BYTES = 64 << 20, MAX_ETAG_BYTES = 200 };

static const struct {
    const char *noun, *plural, *url_prefix, *not_local;
} kinds[] = {[REPOSITORY_MODEL] = {"model", "models", "", "there is no such folder, "},
             [REPOSITORY_DATASET] = {"data set", "datasets", "/datasets", ""}};

struct Repository {
    RepositoryKind kind;
    HubEnvironment environment;
    Http *http;
    char *name, *revision;
    char *folder_name, *folder, *commit, *snapshot;
    char **files;
    GError *unreached; // why `files` is NULL
};

static bool check_status(const Repository *repository, const HttpReply *reply, GError **error) {
    const char *token = repository->environment.token ? "the token in use (HF_TOKEN, or the token file) "
                                                        "must have access"
                                                      : "set HF_TOKEN to a token that has access";
    if (reply->status == 200)
        return true;
    if (g_strcmp0(reply->error_code, "GatedRepo") == 0)
        return bad_input(error, "the %s is gated: accept its terms at %s%s/%s; %s",
                         kinds[repository->kind].noun, repository->environment.endpoint,
                         kinds[repository->kind].url_prefix, repository->name, token);
    if (g_strcmp0(reply->error_code, "RevisionNotFound") == 0)
        return bad_input(error, "the hub has no revision '%s' of it", repository->revision);
    if (reply->status == 401 || reply->status == 403 || reply->status == 404)
        return bad_input(
            error,
            "the hub does not have it or will not serve it (HTTP status %ld); check the spelling, "
            "and if it is private, %s",
            reply->status, token);
    return bad_input(error, "the hub answered with HTTP status %ld; try again later", reply->status);
}

// Many processes that start at once can meet the hub's rate limit.
static bool request(const Repository *repository, HttpRequest wanted, HttpReply *reply, GError **error) {
    for (int failures = 0; http_request(repository->http, &wanted, reply, error); failures++) {
        if (failures == HTTP_RETRIES || !http_is_busy(reply))
            return check_status(repository, reply, error);
        g_usleep((gulong)HTTP_FIRST_PAUSE << failures);
    }
    return false;
}

static bool append_listing(const char *bytes, size_t length, void *data, GError **error) {
    GString *listing = g_string_append_len(data, bytes, (gssize)length);
    return listing->len <= MAX_LISTING_BYTES || bad_input(error, "the hub's list of files is too long");
}

static bool ask_hub(Repository *repository, GError **error) {
    if (repository->environment.offline)
        return bad_input(error, "offline mode is on (HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE)");
    g_autofree char *revision = g_uri_escape_string(repository->revision, NULL, FALSE);
    g_autofree char *path =
        g_strdup_printf("/api/%s/%s/revision/%s", kinds[repository->kind].plural, repository->name, revision);
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(HttpReply) reply = {0};
    repository->http = http_new(&repository->environment);
    if (!request(repository, (HttpRequest){.url = path, .sink = append_listing, .data = text}, &reply, error))
        return false;
    g_autoptr(Json) listing = json_parse(text->str, text->len, path, 1, NULL);
    const char *commit = json_string(json_get(listing, "sha"));
    const Json *siblings = json_get(listing, "siblings");
    if (!commit || !is_hex(commit, SHA1_DIGITS) || json_kind(siblings) != JSON_ARRAY)
        return bad_input(error, "%s did not answer with a commit and a list of files",
                         repository->environment.endpoint);
    repository->commit = g_strdup(commit);
    repository->files = g_new0(char *, json_length(siblings) + 1);
    for (size_t i = 0, count = 0; i < json_length(siblings); i++) {
        const char *name = json_string(json_get(json_at(siblings, i), "rfilename"));
        if (name && is_safe_relative_path(name))
            repository->files[count++] = g_strdup(name);
    }
    return true;
}

static char *ref_path(const Repository *repository) {
    return g_build_filename(repository->folder, "refs", repository->revision, NULL);
}

static char *cached_commit(const Repository *repository) {
    if (is_hex(repository->revision, SHA1_DIGITS))
        return g_strdup(repository->revision);
    g_autofree char *path = ref_path(repository);
    g_autofree char *commit = NULL;
    bool found = g_file_get_contents(path, &commit, NULL, NULL) && is_hex(g_strstrip(commit), SHA1_DIGITS);
    return found ? g_steal_pointer(&commit) : NULL;
}

static bool find_snapshot(Repository *repository, GError **error) {
    bool reached = ask_hub(repository, &repository->unreached);
    if (!reached)
        repository->commit = cached_commit(repository);
    if (repository->commit)
        repository->snapshot = g_build_filename(repository->folder, "snapshots", repository->commit, NULL);
    if (reached)
        return true;
    if (!repository->snapshot || !g_file_test(repository->snapshot, G_FILE_TEST_IS_DIR))
        return bad_input(error, "%sit is not in the cache (%s), and %s", kinds[repository->kind].not_local,
                         repository->environment.cache, repository->unreached->message);
    if (!repository->environment.offline)
        fprintf(stderr, "Using the cached copy of %s (commit %.8s), since %s\n", repository->name,
                repository->commit, repository->unreached->message);
    return true;
}

static bool make_parent(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    return g_mkdir_with_parents(folder, 0777) == 0;
}

// These notes only help later, offline, so a cache that cannot be written is no reason to stop.
static void leave_note(const char *path, const char *text) {
    g_autofree char *present = NULL;
    if ((!g_file_get_contents(path, &present, NULL, NULL) || strcmp(present, text) != 0) && make_parent(path))
        g_file_set_contents(path, text, -1, NULL);
}

bool repository_fetch_existing(Repository *repository, const char *const *files, GError **error) {
    if (!repository->files)
        return true;
    for (const char *const *file = files; *file; file++) {
        g_autofree char *absent =
            g_build_filename(repository->folder, ".no_exist", repository->commit, *file, NULL);
        if (!g_strv_contains(repository_files(repository), *file))
            leave_note(absent, "");
        else if (!repository_fetch(repository, *file, error))
            return false;
    }
    // Last, so that a revision never points at a snapshot that is half there.
    g_autofree char *ref = ref_path(repository);
    if (!is_hex(repository->revision, SHA1_DIGITS) && g_file_test(repository->snapshot, G_FILE_TEST_IS_DIR))
        leave_note(ref, repository->commit);
    return true;
}

Repository *repository_open(RepositoryKind kind, const char *id, GError **error) {
    Repository *repository = g_new0(Repository, 1);
    repository->kind = kind;
    const char *at = strchr(id, '@');
    repository->name = g_strndup(id, strcspn(id, "@"));
    repository->revision = g_strdup(at ? at + 1 : "main");
    GString *folder_name = g_string_new(kinds[kind].plural);
    g_string_append_printf(folder_name, "/%s", repository->name);
    g_string_replace(folder_name, "/", "--", 0);
    repository->folder_name = g_string_free(folder_name, FALSE);
    if (hub_environment_read(&repository->environment, error)) {
        repository->folder = g_build_filename(repository->environment.cache, repository->folder_name, NULL);
        if (find_snapshot(repository, error))
            return repository;
    }
    repository_free(repository);
    return NULL;
}

void repository_free(Repository *repository) {
    g_clear_pointer(&repository->http, http_free);
    hub_environment_clear(&repository->environment);
    g_free(repository->name);
    g_free(repository->revision);
    g_free(repository->folder_name);
    g_free(repository->folder);
    g_free(repository->commit);
    g_free(repository->snapshot);
    g_strfreev(repository->files);
    g_clear_error(&repository->unreached);
    g_free(repository);
}

const char *repository_snapshot(const Repository *repository) {
    return repository->snapshot;
}

const char *repository_commit(const Repository *repository) {
    return repository->commit;
}

const char *const *repository_files(const Repository *repository) {
    return (const char *const *)repository->files;
}

static bool link_blob(const char *path, const char *file, const char *etag, GError **error) {
    g_autoptr(GString) target = g_string_new("../../");
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        g_string_append(target, "../");
    g_string_append_printf(target, "blobs/%s", etag);
    // Another process may be making the same link, so only one whose blob is gone is removed.
    if (g_file_test(path, G_FILE_TEST_IS_SYMLINK) && !g_file_test(path, G_FILE_TEST_EXISTS))
        unlink(path);
    if (make_parent(path) && (symlink(target->str, path) == 0 || errno == EEXIST))
        return true;
    return bad_input(error, "cannot make the link %s: %s", path, g_strerror(errno));
}

static bool fetch_missing(Repository *repository, const char *file, const char *path, GError **error) {
    if (!repository->files)
        return bad_input(error, "it is not in the cache, and %s; 'longhaul fetch' downloads a job's files",
                         repository->unreached->message);
    if (!g_strv_contains(repository_files(repository), file))
        return bad_input(error, "the repository has no such file");
    g_autofree char *escaped = g_uri_escape_string(file, "/", FALSE);
    g_autofree char *url_path = g_strdup_printf("%s/%s/resolve/%s/%s", kinds[repository->kind].url_prefix,
                                                repository->name, repository->commit, escaped);
    g_auto(HttpReply) head = {0};
    if (!request(repository, (HttpRequest){.url = url_path}, &head, error))
        return false;
    if (!head.etag || !is_safe_relative_path(head.etag) || strchr(head.etag, '/') ||
        strlen(head.etag) > MAX_ETAG_BYTES)
        return bad_input(error, "the hub gave no usable ETag");
    g_autofree char *blob = g_build_filename(repository->folder, "blobs", head.etag, NULL);
    g_autofree char *lock = g_strdup_printf("%s/.locks/%s/%s.lock", repository->environment.cache,
                                            repository->folder_name, head.etag);
    Download download = {file, url_path, head.etag, head.size, blob, lock, repository->environment.quiet,
                         false};
    return download_blob(repository->http, &download, error) && link_blob(path, file, head.etag, error);
}

bool repository_fetch(Repository *repository, const char *file, GError **error) {
    g_autofree char *path = g_build_filename(repository->snapshot, file, NULL);
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR) || fetch_missing(repository, file, path, error))
        return true;
    g_prefix_error(error, "%s: ", file);
    return false;
}
