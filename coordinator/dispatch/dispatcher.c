#include "coordinator/dispatch/dispatcher.h"

#include "common/clock.h"
#include "coordinator/dispatch/handout.h"
#include "coordinator/display/terminal.h"

enum {
    // Between commits: a multiple of what the last one took, within limits.
    COMMIT_PAUSE_FACTOR = 8,
    SHORTEST_COMMIT_PAUSE_MS = 50,
    LONGEST_COMMIT_PAUSE_MS = 400, // well before a group would send its results again
    EVENTS_PER_TURN = 1024,
    LEASES_PER_REFUSAL = 10,
    FIRST_LOAD_PAUSE_MS = 1000,
    LOAD_DEATHS_TO_FAIL = 5
};

struct Dispatcher {
    Server *server;
    bool elastic;
    GPtrArray *duties, *members;
    GHashTable *by_group;
    bool uncommitted; // results have come since the last commit
    int64_t next_commit;
};

static void member_free(Member *member) {
    g_array_unref(member->unacknowledged);
    g_free(member);
}

Dispatcher *dispatcher_new(Server *server, bool elastic) {
    Dispatcher dispatcher = {server, elastic, g_ptr_array_new(),
                             g_ptr_array_new_with_free_func((GDestroyNotify)member_free),
                             .by_group = g_hash_table_new(g_int_hash, g_int_equal)};
    return g_memdup2(&dispatcher, sizeof dispatcher);
}

void dispatcher_free(Dispatcher *dispatcher) {
    while (dispatcher->duties->len)
        dispatcher_remove(dispatcher, dispatcher->duties->pdata[0]);
    g_ptr_array_unref(dispatcher->duties);
    g_ptr_array_unref(dispatcher->members);
    g_hash_table_unref(dispatcher->by_group);
    g_free(dispatcher);
}

void dispatcher_add(Dispatcher *dispatcher, Duty *duty, unsigned position) {
    duty->refused = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    duty->perilous = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    g_ptr_array_insert(dispatcher->duties, (int)position, duty);
    hand_out(dispatcher->server, dispatcher->duties, dispatcher->members);
}

static bool commit_duty(const Dispatcher *dispatcher, Duty *duty, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (duty->journal_failed || ledger_commit(duty->ledger, &failure))
        return true;
    duty->journal_failed = true;
    bool only_this_job = dispatcher->elastic && !error_is_no_room(failure);
    g_clear_error(&duty->failure);
    g_propagate_error(only_this_job ? &duty->failure : error, g_steal_pointer(&failure));
    return only_this_job;
}

void dispatcher_remove(Dispatcher *dispatcher, Duty *duty) {
    commit_duty(dispatcher, duty, &duty->failure);
    for (unsigned i = 0; i < dispatcher->members->len; i++) {
        Member *member = dispatcher->members->pdata[i];
        if (!member->duty || member->duty != duty)
            continue;
        if (member->holding.lots.length)
            server_send_order(dispatcher->server, member->holding.group, &(Order){.type = ORDER_DROP}, NULL);
        ledger_recall(duty->ledger, &member->holding, member->info, NULL, NULL);
        member->duty = NULL;
        member->model = NULL;
    }
    g_ptr_array_remove(dispatcher->duties, duty);
    g_clear_pointer(&duty->refused, g_hash_table_unref);
    g_clear_pointer(&duty->perilous, g_hash_table_unref);
    g_clear_pointer(&duty->trouble, g_free);
}

const GPtrArray *dispatcher_members(const Dispatcher *dispatcher) {
    return dispatcher->members;
}

bool dispatcher_member_is_idle(const Dispatcher *dispatcher, const Member *member) {
    return !member->holding.lots.length && !member->held_back && member_is_ready(dispatcher->server, member);
}

static void welcome(Dispatcher *dispatcher, const ServerEvent *event) {
    Member *member = g_new(Member, 1);
    *member = (Member){.holding.group = event->group,
                       .info = event->info,
                       .idle_since = now_ms(),
                       .unacknowledged = g_array_new(false, false, sizeof(uint64_t))};
    g_ptr_array_add(dispatcher->members, member);
    g_hash_table_insert(dispatcher->by_group, &member->holding.group, member);
    if (dispatcher->elastic)
        terminal_message("Group %d joined: %d rank%s on %s, %s", event->group, event->info->ranks,
                         plural(event->info->ranks), event->info->hosts, event->info->device);
}

// A result that no job awaits is acknowledged too: it is in a journal, or its job is over.
static void take_result(Dispatcher *dispatcher, Member *member, const Result *result) {
    dispatcher->uncommitted = true;
    if (result->measured)
        dispatcher->next_commit = 0; // a later one would disturb the next timing
    g_array_append_val(member->unacknowledged, result->id);
    member->idle_since = now_ms();
    for (unsigned i = 0; i < dispatcher->duties->len; i++) {
        Duty *duty = dispatcher->duties->pdata[i];
        if (ledger_knows(duty->ledger, result->id))
            ledger_receive(duty->ledger, result, &member->holding, member->info,
                           duty->failure ? NULL : &duty->failure);
    }
}

static void note_trouble(const Member *member, const char *what, const GError *cause) {
    g_free(member->duty->trouble);
    member->duty->trouble =
        g_strdup_printf("the group on %s %s its model: %s", member->info->hosts, what, cause->message);
}

static void take_refusal(const Dispatcher *dispatcher, Member *member, const GError *cause) {
    member->model = NULL;
    if (!holding_unsent(&member->holding))
        return;
    int64_t until = now_ms() + (int64_t)LEASES_PER_REFUSAL * server_endpoint(dispatcher->server)->lease_ms;
    g_hash_table_insert(member->duty->refused, member, g_memdup2(&until, sizeof until));
    note_trouble(member, "cannot load", cause);
    terminal_message("Group %d cannot load a model: %s", member->holding.group, cause->message);
    ledger_recall(member->duty->ledger, &member->holding, member->info, NULL, NULL);
}

// Groups that die together, as at a preemption, count once. A place is spared for ever longer, so that a sick
// host leaves the loading to others.
static void take_death_in_loading(const Member *member, const GError *cause) {
    Duty *duty = member->duty;
    int64_t now = now_ms();
    note_trouble(member, "died while loading", cause);
    if (member->loading_since < duty->load_death_at)
        return;
    duty->load_death_at = now;
    int64_t until = now + ((int64_t)FIRST_LOAD_PAUSE_MS << duty->load_deaths++);
    g_hash_table_insert(duty->perilous, g_strdup(group_place(member->info)), g_memdup2(&until, sizeof until));
    if (duty->load_deaths == LOAD_DEATHS_TO_FAIL && !duty->failure)
        run_failure(&duty->failure,
                    "%d groups in a row died while loading its model, the last on %s; they may lack the "
                    "memory for it",
                    LOAD_DEATHS_TO_FAIL, member->info->hosts);
}

static bool others_are_serving(const Dispatcher *dispatcher, const Member *member) {
    for (unsigned i = 0; i < dispatcher->members->len; i++) {
        const Member *other = dispatcher->members->pdata[i];
        if (other != member && other->duty == member->duty && other->model == member->model &&
            !other->loading_since)
            return true;
    }
    return false;
}

static void see_off(Dispatcher *dispatcher, Member *member, const ServerEvent *event) {
    Duty *duty = member->duty;
    if (dispatcher->elastic)
        terminal_message("Group %d left%s%s%s", event->group, event->failure ? ": " : "",
                         event->failure ? event->failure->message : "",
                         member->holding.lots.length ? ". Its work goes to the others" : "");
    if (event->crashed && event->failure && holding_unsent(&member->holding) &&
        !others_are_serving(dispatcher, member))
        take_death_in_loading(member, event->failure);
    if (duty)
        ledger_recall(duty->ledger, &member->holding, member->info, event->crashed ? event->failure : NULL,
                      duty->failure ? NULL : &duty->failure);
    for (unsigned i = 0; i < dispatcher->duties->len; i++)
        g_hash_table_remove(((Duty *)dispatcher->duties->pdata[i])->refused, member);
    g_hash_table_remove(dispatcher->by_group, &event->group);
    g_ptr_array_remove(dispatcher->members, member);
}

static void fail_the_job(const Dispatcher *dispatcher, const ServerEvent *event) {
    Duty *duty = dispatcher->duties->pdata[0];
    if (!duty->failure && event->failure)
        duty->failure = g_error_copy(event->failure);
    else if (!duty->failure)
        run_failure(&duty->failure, "group %d was stopped before the work was done", event->group);
}

static void handle(Dispatcher *dispatcher, const ServerEvent *event) {
    Member *member = g_hash_table_lookup(dispatcher->by_group, &event->group);
    if (!dispatcher->elastic && (event->failure || event->type == EVENT_LEFT)) {
        fail_the_job(dispatcher, event);
    } else if (event->type == EVENT_JOINED) {
        welcome(dispatcher, event);
    } else if (event->type == EVENT_UNIT_WANTED) {
        member->may_be_ready = true;
    } else if (event->type == EVENT_RESULT) {
        take_result(dispatcher, member, event->result);
    } else if (event->type == EVENT_PROGRESS && member->duty) {
        ledger_counts(member->duty->ledger)->prompt_tokens += event->prompt_tokens;
        ledger_counts(member->duty->ledger)->generated_tokens += event->generated_tokens;
    } else if (event->type == EVENT_REFUSAL && event->failure) {
        take_refusal(dispatcher, member, event->failure);
    } else if (event->type == EVENT_LEFT) {
        see_off(dispatcher, member, event);
    }
}

// Results that arrive together share one sync, and are acknowledged only after it.
static bool commit(Dispatcher *dispatcher, GError **error) {
    int64_t start = now_ms();
    for (unsigned i = 0; i < dispatcher->duties->len; i++)
        if (!commit_duty(dispatcher, dispatcher->duties->pdata[i], error))
            return false;
    for (unsigned i = 0; i < dispatcher->members->len; i++) {
        const Member *member = dispatcher->members->pdata[i];
        GArray *ids = member->unacknowledged;
        if (!ids->len)
            continue;
        server_acknowledge(dispatcher->server, member->holding.group, (const uint64_t *)ids->data, ids->len);
        g_array_set_size(ids, 0);
    }
    int64_t now = now_ms();
    if (dispatcher->uncommitted)
        dispatcher->next_commit = now + CLAMP(COMMIT_PAUSE_FACTOR * (now - start), SHORTEST_COMMIT_PAUSE_MS,
                                              LONGEST_COMMIT_PAUSE_MS);
    dispatcher->uncommitted = false;
    return true;
}

// No unit goes out during a sync, so a stream of results must not keep the coordinator syncing.
static bool commit_is_due(const Dispatcher *dispatcher) {
    for (unsigned i = 0; i < dispatcher->duties->len; i++) {
        const Duty *duty = dispatcher->duties->pdata[i];
        if (duty->failure || ledger_is_settled(duty->ledger))
            return true;
    }
    return now_ms() >= dispatcher->next_commit;
}

bool dispatcher_turn(Dispatcher *dispatcher, int wait_ms, GError **error) {
    int64_t until_commit = dispatcher->next_commit - now_ms();
    if (dispatcher->uncommitted)
        wait_ms = (int)CLAMP(until_commit, 0, wait_ms);
    const ServerEvent *event;
    for (int i = 0; i < EVENTS_PER_TURN && (event = server_poll(dispatcher->server, i ? 0 : wait_ms)); i++)
        handle(dispatcher, event);
    if (commit_is_due(dispatcher) && !commit(dispatcher, error))
        return false;
    hand_out(dispatcher->server, dispatcher->duties, dispatcher->members);
    return true;
}
