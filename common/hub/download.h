// Downloads one file into a cache.
#pragma once

#include "common/hub/checksums.h"
#include "common/hub/http.h"

typedef struct {
    const char *name; // for messages
    const char *url;  // see HttpRequest
    const char *etag; // if it has the form of a SHA-256 or of a git blob's id, the content must match
    int64_t size;     // or -1
    const char *blob, *lock;
    bool quiet;
    bool from_web; // the user's address, with the user's checksum or "" for an etag
} Download;

// Does nothing if the blob is there. The blob appears whole and checked, or not at all. A cut
// connection is tried again from where it stopped, and so is an earlier run's file if there is a checksum.
bool download_blob(Http *http, const Download *download, GError **error);
