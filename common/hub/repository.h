// One revision of a hub repository, and its snapshot in the cache that huggingface_hub also uses:
//     models--OWNER--NAME/blobs/ETAG, snapshots/COMMIT/FILE (links to blobs), refs/REVISION, .no_exist/
// A data set's folder starts with "datasets--".
#pragma once

#include "common/error.h"

typedef struct Repository Repository;

typedef enum { REPOSITORY_MODEL, REPOSITORY_DATASET } RepositoryKind;

// Asks the hub, in one request, which commit and files `id` has. Where that fails, and in offline mode, it
// takes the snapshot that the cache has.
Repository *repository_open(RepositoryKind kind, const char *id, GError **error);
void repository_free(Repository *repository);

const char *repository_snapshot(const Repository *repository);
const char *repository_commit(const Repository *repository);

// The names that the hub lists, or NULL when it was not reached.
const char *const *repository_files(const Repository *repository);

// Fetches those of `files` that the hub lists, and then points the revision at the snapshot.
bool repository_fetch_existing(Repository *repository, const char *const *files, GError **error);

// Does nothing if the snapshot has the file.
bool repository_fetch(Repository *repository, const char *file, GError **error);
