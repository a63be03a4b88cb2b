#include "coordinator/dispatch/handout.h"

#include "common/clock.h"

#include <string.h>

typedef struct {
    Server *server;
    const GPtrArray *members;
    GPtrArray *timing;           // the members that hold a timed lot
    const PlannedModel *checked; // found unchanged since the last news came
} Handout;

bool member_is_ready(const Server *server, const Member *member) {
    return member->may_be_ready && server_group_is_ready(server, member->holding.group);
}

static bool is_paused(GHashTable *pauses, const void *key) {
    const int64_t *until = g_hash_table_size(pauses) ? g_hash_table_lookup(pauses, key) : NULL;
    return until && now_ms() < *until;
}

bool duty_suits(const Duty *duty, const Member *member) {
    bool has_model = member->duty == duty && member->model;
    return !needs_unmet(&duty->needs, member->info) && !is_paused(duty->refused, member) &&
           (has_model || !is_paused(duty->perilous, group_place(member->info)));
}

static const Lot *first_held(const Member *member) {
    return member->holding.lots.head ? member->holding.lots.head->data : NULL;
}

static bool would_disturb_a_timing(const Handout *handout, const Member *member) {
    for (unsigned i = 0; i < handout->timing->len; i++)
        if (group_disturbs(member->info, ((const Member *)handout->timing->pdata[i])->info))
            return true;
    return false;
}

static bool would_be_disturbed(const Handout *handout, const Member *member) {
    for (unsigned i = 0; i < handout->members->len; i++) {
        const Member *other = handout->members->pdata[i];
        if (other != member && (first_held(other) || !member_is_ready(handout->server, other)) &&
            group_disturbs(other->info, member->info))
            return true;
    }
    return false;
}

// Groups that share a place, such as one for each socket of a host, go by their order of joining.
bool member_is_worker(const Duty *duty, const GPtrArray *members, const Member *member, int worker) {
    if (!duty->places)
        return member->holding.group == worker - 1;
    const char *place = duty->places[worker - 1];
    if (strcmp(place, group_place(member->info)) != 0)
        return false;
    int before = 0;
    for (int i = 0; i < worker - 1; i++)
        before += strcmp(place, duty->places[i]) == 0;
    for (unsigned i = 0; members->pdata[i] != member; i++) {
        const GroupInfo *other = ((const Member *)members->pdata[i])->info;
        before -= strcmp(place, group_place(other)) == 0 && !needs_unmet(&duty->needs, other);
    }
    return before == 0;
}

// A sick host is the first to be empty again, and must not get to condemn a sample by itself.
static bool should_try_elsewhere(const Handout *handout, const Member *member, const Duty *duty,
                                 const Lot *lot) {
    for (unsigned i = 0; !lot->worker && i < handout->members->len && lot_has_killed(lot, member->info);
         i++) {
        const Member *other = handout->members->pdata[i];
        if (!lot_has_killed(lot, other->info) && duty_suits(duty, other))
            return true;
    }
    return false;
}

static bool can_take(const Handout *handout, const Member *member, const Duty *duty, const Lot *lot) {
    const Lot *held = first_held(member);
    if (held && (held->alone || lot->alone || member->duty != duty || member->model != lot->model))
        return false;
    return (!lot->worker || member_is_worker(duty, handout->members, member, lot->worker)) &&
           !would_disturb_a_timing(handout, member) && !(lot->timed && would_be_disturbed(handout, member)) &&
           !should_try_elsewhere(handout, member, duty, lot);
}

static bool is_better(const Member *member, const Member *rival, const Lot *lot) {
    if (member->holding.load != rival->holding.load)
        return member->holding.load < rival->holding.load;
    return member->model == lot->model && rival->model != lot->model;
}

// The index among `ready` of the group to give the lot to, or -1. Groups ask early, to keep their batches
// full, so a busy one is made to wait when the lot would take it well past an even share of all that is left.
static int choose(const Handout *handout, const GPtrArray *ready, int sharers, const Duty *duty,
                  const Lot *lot) {
    int chosen = -1;
    for (unsigned i = 0; i < ready->len; i++)
        if ((chosen < 0 || is_better(ready->pdata[i], ready->pdata[chosen], lot)) &&
            can_take(handout, ready->pdata[i], duty, lot))
            chosen = (int)i;
    const Member *member = chosen < 0 ? NULL : ready->pdata[chosen];
    if (!member || !first_held(member) || sharers == 1)
        return chosen;
    return member->holding.load + lot->cost / 2 <= ledger_cost_left(duty->ledger) / sharers ? chosen : -1;
}

// The files may have changed between the planning and the end of a group's loading.
static bool check_loaded_model(Handout *handout, Member *member) {
    Duty *duty = member->duty;
    if (!member->loading_since || !member->model)
        return true;
    if (handout->checked != member->model && !planned_model_check_unchanged(member->model, &duty->failure))
        return false;
    handout->checked = member->model;
    member->loading_since = 0;
    duty->load_deaths = 0;
    g_clear_pointer(&duty->trouble, g_free);
    return true;
}

// A lot follows only once its model is loaded, so that a death while loading is not held against it.
static void send_assigned(Handout *handout, Member *member) {
    Duty *duty = member->duty;
    const PlannedModel *model = holding_unsent(&member->holding)->model;
    if (model && member->model != model) {
        server_send_order(handout->server, member->holding.group,
                          &(Order){.type = ORDER_MODEL, .model = model->setup}, &duty->failure);
        member->model = model;
        member->loading_since = now_ms();
    } else {
        member->model = model; // with none, the group may unload its own to make room
        if (check_loaded_model(handout, member))
            ledger_send(duty->ledger, &member->holding, handout->server, &duty->failure);
    }
    member->may_be_ready = server_group_is_ready(handout->server, member->holding.group);
}

static bool could_take(const Handout *handout, const Member *member, const Duty *duty, const Lot *lot) {
    return duty_suits(duty, member) &&
           (!lot->worker || member_is_worker(duty, handout->members, member, lot->worker));
}

static bool worker_is_absent(const Handout *handout, const Duty *duty, const Lot *lot) {
    for (unsigned i = 0; lot->worker && duty->places && i < handout->members->len; i++)
        if (could_take(handout, handout->members->pdata[i], duty, lot))
            return false;
    return lot->worker && duty->places;
}

static const Lot *next_lot(const Handout *handout, const Duty *duty) {
    const Lot *lot = ledger_next(duty->ledger);
    for (unsigned left = ledger_lots_waiting(duty->ledger);
         lot && left && worker_is_absent(handout, duty, lot); left--) {
        ledger_postpone_next(duty->ledger);
        lot = ledger_next(duty->ledger);
    }
    return lot;
}

// Later jobs would otherwise keep the timing from ever having a host alone.
static void hold_back_for(const Handout *handout, const Duty *duty, const Lot *lot) {
    Member **members = (Member **)handout->members->pdata;
    g_autoptr(GPtrArray) able = g_ptr_array_new();
    for (unsigned i = 0; i < handout->members->len; i++) {
        if (!could_take(handout, members[i], duty, lot))
            continue;
        members[i]->held_back = true;
        g_ptr_array_add(able, members[i]);
    }
    for (unsigned i = 0; i < handout->members->len; i++)
        for (unsigned a = 0; !members[i]->held_back && a < able->len; a++)
            members[i]->held_back = group_disturbs(members[i]->info, ((const Member *)able->pdata[a])->info);
}

static void serve_duty(Handout *handout, Duty *duty) {
    if (duty->failure || !ledger_next(duty->ledger))
        return;
    g_autoptr(GPtrArray) ready = g_ptr_array_new();
    int sharers = 0;
    for (unsigned i = 0; i < handout->members->len; i++) {
        Member *member = handout->members->pdata[i];
        bool busy = first_held(member) != NULL;
        bool asks = (!busy || member->duty == duty) && !member->held_back &&
                    member_is_ready(handout->server, member) && duty_suits(duty, member);
        if (asks)
            g_ptr_array_add(ready, member);
        sharers += asks || (busy && member->duty == duty);
    }
    const Lot *lot;
    for (int at; (lot = next_lot(handout, duty)) && !duty->failure &&
                 (at = choose(handout, ready, sharers, duty, lot)) >= 0;) {
        Member *member = g_ptr_array_remove_index_fast(ready, at);
        if (lot->timed)
            g_ptr_array_add(handout->timing, member);
        member->duty = duty;
        ledger_assign_next(duty->ledger, &member->holding);
        send_assigned(handout, member);
    }
    if (lot && lot->timed)
        hold_back_for(handout, duty, lot);
}

void hand_out(Server *server, const GPtrArray *duties, const GPtrArray *members) {
    g_autoptr(GPtrArray) timing = g_ptr_array_new();
    Handout handout = {.server = server, .members = members, .timing = timing};
    for (unsigned i = 0; i < members->len; i++) {
        Member *member = members->pdata[i];
        member->held_back = false;
        if (holding_unsent(&member->holding) && !member->duty->failure && member_is_ready(server, member))
            send_assigned(&handout, member);
        if (first_held(member) && first_held(member)->timed)
            g_ptr_array_add(timing, member);
    }
    for (unsigned i = 0; i < duties->len; i++)
        serve_duty(&handout, duties->pdata[i]);
}
