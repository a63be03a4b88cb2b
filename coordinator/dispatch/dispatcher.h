// The coordinator's loop: hands the jobs' units to the groups that ask, and journals what comes back.
#pragma once

#include "coordinator/dispatch/ledger.h"
#include "coordinator/dispatch/needs.h"

typedef struct Dispatcher Dispatcher;

// A job that is being served. The caller fills in the first three and keeps it in place.
typedef struct {
    Ledger *ledger;
    Needs needs;
    char *const
        *places; // NULL, or the group_place of each Parcel.worker; without it they are the groups' numbers
    GError *failure; // after which it gets no more work done; the caller frees it
    char *trouble;   // NULL, or what last went wrong in loading its model
    bool journal_failed;

    // The rest is the dispatcher's.
    GHashTable *refused;  // member to the time until which it is not asked again
    GHashTable *perilous; // the same for each place where a group died while loading
    int load_deaths;      // one after the other, since a group last loaded a model
    int64_t load_death_at;
} Duty;

typedef struct {
    Holding holding;
    const GroupInfo *info;
    Duty *duty;                // whose lots it holds, or last held
    const PlannedModel *model; // that it was last told to load
    int64_t loading_since;     // 0 once that model is known to be the planned one
    bool may_be_ready;
    bool held_back; // for a timing that is waiting
    int64_t idle_since;
    GArray *unacknowledged; // of result ids
} Member;

// In an elastic one groups come and go. In any other, a group's failure is its job's.
Dispatcher *dispatcher_new(Server *server, bool elastic);
void dispatcher_free(Dispatcher *dispatcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dispatcher, dispatcher_free)

// Duties are served in this order.
void dispatcher_add(Dispatcher *dispatcher, Duty *duty, unsigned position);

// Its results so far are synced, and its groups drop what they hold of it.
void dispatcher_remove(Dispatcher *dispatcher, Duty *duty);

// Waits up to `wait_ms` for news, and acts on it. Fails when the disk is full or, unless it is elastic, when
// the journal cannot be written for another reason.
bool dispatcher_turn(Dispatcher *dispatcher, int wait_ms, GError **error);

const GPtrArray *dispatcher_members(const Dispatcher *dispatcher); // in the order of joining

// Whether the member holds nothing, asks for work and could be given some.
bool dispatcher_member_is_idle(const Dispatcher *dispatcher, const Member *member);
