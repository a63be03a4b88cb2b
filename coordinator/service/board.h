// status.json: what a running coordinator says of its groups and jobs, for commands that share only its
// folder.
#pragma once

#include "coordinator/service/queue.h"

// A job's line, on the board and as an outcome. `total` is 0 while it is not known; `note` may be NULL.
Json *board_line(const Entry *entry, const char *state, uint64_t results, uint64_t total, const char *note);

// Takes the two arrays.
bool board_write(const char *folder, Json *groups, Json *jobs, GError **error);
void board_remove(const char *folder);

bool board_is_kept(const char *folder); // by a coordinator that is alive

// {running, host, groups, jobs}: the board if it is current, with every job that is open or has ended.
Json *board_read(const char *folder);

// One job's line, or NULL once it has left the queue. It reads no other job's files.
Json *board_read_line(const char *folder, const Entry *entry);

char *board_format(const Json *board, const char *folder);
