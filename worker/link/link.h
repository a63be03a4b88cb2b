// A group leader's connection to the coordinator. A thread of its own keeps it going while the group
// computes.
#pragma once

#include "common/wire/endpoint.h"
#include "common/wire/group_info.h"
#include "common/work.h"

typedef struct Link Link;

// Joins the coordinator of one run, through whichever of the endpoint's addresses answers first.
// `patience_ms` is how long that, or getting a lost connection back, may take; 0 for the default.
Link *link_open(const Endpoint *endpoint, const KeyPair *keys, const GroupInfo *info, int patience_ms,
                GError **error);

// Says where a service is now. Without an error, false means that it has no coordinator at present.
typedef bool (*Locator)(const char *service, Endpoint *endpoint, KeyPair *keys, GError **error);

typedef struct {
    const char *service;
    Locator locate;
    int64_t patience_ms;
    void (*on_lease)(void *context, int lease_ms); // NULL, or told each coordinator's lease
    void *context;
} Following;

// Returns at once. It joins whichever coordinator the service has, and joins again after a restart or after
// being given up. Each time it delivers the results that it still keeps, and gives the group an ORDER_DROP.
Link *link_follow(Following following, const GroupInfo *info);

// Tells the coordinator that the group is leaving.
void link_close(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_close)

// Waits up to `timeout_ms` for the next order. Sets `order` to its encoded form (see order_decode), or to
// NULL when none came. After stop_requested(), the order is ORDER_STOP.
bool link_receive(Link *link, int timeout_ms, GBytes **order, GError **error);

// Says that the group has obeyed the orders that it took, and is ready for one more. Cheap to repeat.
void link_request_unit(Link *link);

// Keeps the result, and sends it again, until the coordinator has acknowledged it.
void link_send_result(Link *link, const Result *result);

// The same, but it may wait for link_add_progress, so that a step's results wake the link's thread once.
void link_queue_result(Link *link, const Result *result);

// Adds to the tokens read (shared prefixes included) and generated. Cheap enough to call on every step.
void link_add_progress(Link *link, uint64_t prompt_tokens, uint64_t generated_tokens);

// Reports that a model could not be loaded or, if `final`, that the group cannot go on. The coordinator
// answers the latter with ORDER_STOP.
void link_send_failure(Link *link, const GError *failure, bool final);
