// A service's jobs, as files: queue/NAME/ for each that is open, and ended/NAME.json for each that is not.
// Any process of the owner's may change them, with or without a coordinator.
#pragma once

#include "common/json.h"
#include "coordinator/dispatch/needs.h"

typedef struct {
    char *name;
    int64_t ticket;    // tells this submission from others of the same name
    int64_t submitted; // in microseconds since 1970
    char **tags;
    bool fresh;
    Needs needs;
    // The groups that it was planned for. A restarted coordinator plans it the same way.
    struct {
        int ranks; // of each; 0 until it has started
        int capability;
        char **places;
    } site;
} Entry;

void entry_free(Entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_free)

// Makes the service's folders, closed to other users, if they are missing.
bool queue_create(const char *folder, GError **error);
bool queue_check(const char *folder, GError **error);

char *queue_job_file(const char *folder, const char *name);
char *queue_run_folder(const char *folder, const char *name);

// If the name is taken, adds nothing and sets `taken`.
bool queue_add(const char *folder, const Entry *entry, const Json *job, bool *taken, GError **error);

// NULL if no job of that name is open.
Entry *queue_read(const char *folder, const char *name);
bool queue_holds(const char *folder, const Entry *entry); // this very submission
GPtrArray *queue_list(const char *folder);                // of Entry, oldest first

// Changes whenever a job is added or ended, as far as the file system's clock and caches show.
int64_t queue_stamp(const char *folder);

// These two do nothing once the entry's ticket is no longer in the queue. `outcome` is a job's line of the
// board.
bool queue_update(const char *folder, const Entry *entry, GError **error);
bool queue_end(const char *folder, const Entry *entry, Json *outcome, GError **error);

Json *queue_outcome(const char *folder, const char *name); // NULL if there is none
Json *queue_outcomes(const char *folder);                  // an array, oldest first
