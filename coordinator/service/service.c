#include "coordinator/service/service.h"

#include "common/clock.h"
#include "common/stop_request.h"
#include "coordinator/display/terminal.h"
#include "coordinator/service/access.h"
#include "coordinator/service/board.h"
#include "coordinator/service/posting.h"
#include "coordinator/store/lock.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    DEFAULT_LEASE_SECONDS = 30,
    RECONNECT_MS = 2000, // a group whose connection has closed is dead, unless it is back so soon
    REVIEW_MS = 50,
    THREAD_CHECK_MS = 5, // while a job is being planned or reported
    BOARD_MS = 500,
    RESCAN_MS = 2000,
    SETTLE_MS = 300, // groups that start together all count in a job's plan
    LONGEST_SETTLE_MS = 5000,
};

typedef struct {
    const char *folder;
    const WorkerFacts *facts;
    Lock *lock;
    Server *server;
    Dispatcher *dispatcher;
    GPtrArray *postings; // oldest first
    int64_t stamp, next_review, next_scan, next_board;
    int newest_group;
    int64_t joining_since, joined_at; // the start and the end of the latest run of arrivals
    bool board_failing;
} Service;

static void service_clear(Service *service) {
    g_clear_pointer(&service->dispatcher, dispatcher_free);
    g_clear_pointer(&service->server, server_free);
    g_ptr_array_unref(service->postings);
    g_clear_pointer(&service->lock, lock_release);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Service, service_clear)

static void scan_queue(Service *service) {
    g_autoptr(GPtrArray) entries = queue_list(service->folder);
    g_autoptr(GHashTable) unknown = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < entries->len; i++)
        g_hash_table_add(unknown, &((Entry *)entries->pdata[i])->ticket);
    // An entry that seemed gone and is back gets a new posting, after the old one has been wound up.
    for (unsigned i = 0; i < service->postings->len; i++) {
        Posting *posting = service->postings->pdata[i];
        posting->withdrawn = posting->withdrawn || !g_hash_table_remove(unknown, &posting->entry->ticket);
    }
    for (unsigned i = 0; i < entries->len;) {
        if (g_hash_table_remove(unknown, &((Entry *)entries->pdata[i])->ticket))
            g_ptr_array_add(service->postings, posting_new(service->folder, service->facts,
                                                           g_ptr_array_steal_index(entries, i)));
        else
            i++;
    }
}

static unsigned running_before(const Service *service, unsigned index) {
    unsigned count = 0;
    for (unsigned i = 0; i < index; i++)
        count += ((const Posting *)service->postings->pdata[i])->stage == STAGE_RUNNING;
    return count;
}

// The choice of groups is saved only now, since --fresh has been carried out with it and must not be again.
static bool start_running(Service *service, unsigned index, GError **error) {
    Posting *posting = service->postings->pdata[index];
    if (!posting->run || posting->withdrawn) {
        posting_start_reporting(posting);
        return true;
    }
    posting->entry->fresh = false;
    if (!queue_update(service->folder, posting->entry, error))
        return false;
    posting->stage = STAGE_RUNNING;
    dispatcher_add(service->dispatcher, &posting->duty, running_before(service, index));
    return true;
}

static bool advance_postings(Service *service, GError **error) {
    for (unsigned i = 0; i < service->postings->len; i++) {
        Posting *posting = service->postings->pdata[i];
        if (!posting_is_at_rest(posting, false))
            continue;
        if (posting->stage == STAGE_PLANNING) {
            if (!start_running(service, i, error))
                return false;
        } else if (posting->stage == STAGE_RUNNING) {
            if (!posting->withdrawn && !posting->duty.failure && !ledger_is_settled(posting->duty.ledger))
                continue;
            dispatcher_remove(service->dispatcher, &posting->duty);
            posting_start_reporting(posting);
        } else if (posting->stage == STAGE_REPORTING || posting->withdrawn) {
            if (!posting->withdrawn && error_is_no_room(posting->duty.failure)) {
                g_propagate_error(error, g_steal_pointer(&posting->duty.failure));
                return false;
            }
            if (!posting->withdrawn && !queue_end(service->folder, posting->entry, posting->outcome, error))
                return false;
            g_ptr_array_remove_index(service->postings, i--);
        }
    }
    return true;
}

// An earlier job may be about to use the group, or may still hold the run folder.
static bool must_wait(const Service *service, unsigned index, const Member *member) {
    const Posting *posting = service->postings->pdata[index];
    for (unsigned i = 0; i < service->postings->len; i++) {
        const Posting *other = service->postings->pdata[i];
        if ((other->stage == STAGE_PLANNING && !other->withdrawn &&
             !needs_unmet(&other->entry->needs, member->info)) ||
            (other->stage != STAGE_QUEUED && strcmp(other->entry->name, posting->entry->name) == 0))
            return true;
    }
    return false;
}

// A job that may run anywhere waits for GPUs, if the service has any that suit it.
static const Member *find_first_group(const Service *service, unsigned index, const GPtrArray *idle) {
    Needs needs = ((const Posting *)service->postings->pdata[index])->entry->needs;
    const GPtrArray *members = dispatcher_members(service->dispatcher);
    for (unsigned i = 0; needs.device == ANY_DEVICE && i < members->len; i++) {
        const GroupInfo *info = ((const Member *)members->pdata[i])->info;
        needs.device = info->capability && !needs_unmet(&needs, info) ? GPU_ONLY : ANY_DEVICE;
    }
    for (unsigned i = 0; i < idle->len; i++)
        if (!needs_unmet(&needs, ((const Member *)idle->pdata[i])->info) &&
            !must_wait(service, index, idle->pdata[i]))
            return idle->pdata[i];
    return NULL;
}

static bool groups_are_arriving(Service *service, const GPtrArray *members, int64_t now) {
    int newest = members->len ? ((const Member *)members->pdata[members->len - 1])->holding.group : -1;
    if (newest > service->newest_group) {
        service->newest_group = newest;
        service->joining_since = now - service->joined_at < SETTLE_MS ? service->joining_since : now;
        service->joined_at = now;
    }
    return now - service->joined_at < SETTLE_MS && now - service->joining_since < LONGEST_SETTLE_MS;
}

// A job is planned only once a group has nothing else to do, so a long queue takes no memory.
static void start_a_job(Service *service, const GPtrArray *idle, int64_t now) {
    const GPtrArray *members = dispatcher_members(service->dispatcher);
    if (groups_are_arriving(service, members, now))
        return;
    for (unsigned i = 0; idle->len && i < service->postings->len; i++) {
        Posting *posting = service->postings->pdata[i];
        const Member *first = posting->stage == STAGE_QUEUED ? find_first_group(service, i, idle) : NULL;
        if (!first)
            continue;
        posting_choose_site(posting, first, members);
        posting_start_planning(posting);
        return;
    }
}

// A group stays while any job that it could serve is open: another group may die and leave it work.
static void dismiss_if_unneeded(const Service *service, Member *member, int64_t now) {
    for (unsigned i = 0; i < service->postings->len; i++) {
        const Posting *posting = service->postings->pdata[i];
        if (!needs_unmet(posting->stage == STAGE_RUNNING ? &posting->duty.needs : &posting->entry->needs,
                         member->info))
            member->idle_since = now;
    }
    if (now - member->idle_since >= member->info->idle_seconds * 1000L)
        server_send_order(service->server, member->holding.group, &(Order){.type = ORDER_STOP}, NULL);
}

static Json *describe_group(const Service *service, const Member *member) {
    Json *group = json_new_object();
    json_set(group, "group", json_new_int(member->holding.group));
    json_set(group, "hosts", json_new_valid_string(member->info->hosts));
    json_set(group, "device", json_new_valid_string(member->info->device));
    json_set(group, "ranks", json_new_int(member->info->ranks));
    json_set(group, "job", NULL);
    for (unsigned i = 0; member->holding.lots.length && i < service->postings->len; i++) {
        const Posting *posting = service->postings->pdata[i];
        if (member->duty == &posting->duty)
            json_set(group, "job", json_new_string(posting->entry->name));
    }
    return group;
}

static void update_board(Service *service) {
    const GPtrArray *members = dispatcher_members(service->dispatcher);
    Json *groups = json_new_array(), *jobs = json_new_array();
    for (unsigned i = 0; i < members->len; i++)
        json_append(groups, describe_group(service, members->pdata[i]));
    for (unsigned i = 0; i < service->postings->len; i++)
        json_append(jobs, posting_line(service->postings->pdata[i], members));
    g_autoptr(GError) failure = NULL;
    if (!board_write(service->folder, groups, jobs, &failure) && !service->board_failing)
        terminal_message("warning: `status` will be out of date: %s", failure->message);
    service->board_failing = failure != NULL;
}

static bool review(Service *service, int64_t now, GError **error) {
    int64_t stamp = queue_stamp(service->folder);
    if (stamp != service->stamp || now >= service->next_scan) {
        service->next_board = stamp != service->stamp ? now : service->next_board;
        service->stamp = stamp;
        service->next_scan = now + RESCAN_MS;
        scan_queue(service);
    }
    if (!lock_verify(service->folder, error) || !advance_postings(service, error))
        return false;
    const GPtrArray *members = dispatcher_members(service->dispatcher);
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    for (unsigned i = 0; i < members->len; i++) {
        Member *member = members->pdata[i];
        if (member->info->idle_seconds)
            dismiss_if_unneeded(service, member, now);
        if (dispatcher_member_is_idle(service->dispatcher, member))
            g_ptr_array_add(idle, member);
    }
    start_a_job(service, idle, now);
    if (now >= service->next_board) {
        service->next_board = now + BOARD_MS;
        update_board(service);
    }
    return true;
}

// Groups bring the results that the last coordinator did not acknowledge, so its jobs are ready before they
// can join.
static void resume_jobs(Service *service) {
    scan_queue(service);
    for (unsigned i = 0; i < service->postings->len; i++) {
        Posting *posting = service->postings->pdata[i];
        if (!posting_was_started(posting) || stop_requested())
            continue;
        posting_start_planning(posting);
        while (!posting_is_at_rest(posting, false) && !stop_requested())
            g_usleep(G_USEC_PER_SEC / 200);
    }
}

// Each group takes a descriptor, and the usual soft limit is 1,024.
static void allow_many_connections(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static bool open_service(Service *service, const Cli *cli, GError **error) {
    ServiceKeys keys;
    if (!program_digest(error) || !queue_create(service->folder, error) ||
        !(service->lock = lock_take(service->folder, error)) || !access_keys(service->folder, &keys, error))
        return false;
    access_withdraw(service->folder);
    stop_requests_catch();
    resume_jobs(service);
    if (stop_requested())
        return true;
    allow_many_connections();
    ServerOptions options = {.group_count = 1,
                             .group_keys = &keys.workers.public_key,
                             .keys = &keys.coordinator,
                             .other_hosts = true,
                             .interface = cli->interface,
                             .port = cli->port,
                             .patience_ms = RECONNECT_MS,
                             .lease_ms = 1000 * (cli->lease ? cli->lease : DEFAULT_LEASE_SECONDS)};
    if (!(service->server = server_open(&options, error)))
        return false;
    service->dispatcher = dispatcher_new(service->server, true);
    if (!review(service, now_ms(), error) ||
        !access_publish(service->folder, server_endpoint(service->server), error))
        return false;
    const Endpoint *endpoint = server_endpoint(service->server);
    terminal_message("Serving %s at %s%s", service->folder, endpoint->addresses[0],
                     endpoint->address_count > 1 ? " and others" : "");
    return true;
}

// A planner may be in a download of hours. All that it writes is safe to cut off.
static void leave_planners_behind(const Service *service, const GError *failure) {
    for (unsigned i = 0; i < service->postings->len; i++) {
        Posting *posting = service->postings->pdata[i];
        if (posting->stage != STAGE_PLANNING || posting_is_at_rest(posting, false))
            continue;
        if (failure)
            terminal_message("longhaul: %s", failure->message);
        _exit(failure ? (int)error_status(failure) : STATUS_DONE);
    }
}

// Waits for news. A job that is ready for its next stage brings the review forward.
static bool take_turn(Service *service, GError **error) {
    Posting **postings = (Posting **)service->postings->pdata;
    bool has_threads = false;
    for (unsigned i = 0; i < service->postings->len; i++)
        has_threads |= postings[i]->thread != NULL;
    if (!dispatcher_turn(service->dispatcher, has_threads ? THREAD_CHECK_MS : REVIEW_MS, error))
        return false;
    for (unsigned i = 0; i < service->postings->len; i++)
        if (postings[i]->stage == STAGE_RUNNING ? ledger_is_settled(postings[i]->duty.ledger)
                                                : postings[i]->thread && postings[i]->thread_done)
            service->next_review = 0;
    return true;
}

bool service_run(const Cli *cli, const WorkerFacts *facts, GError **error) {
    g_autofree char *folder = g_canonicalize_filename(cli->operand, NULL); // clients print its paths
    g_auto(Service) service = {.folder = folder,
                               .facts = facts,
                               .postings = g_ptr_array_new_with_free_func((GDestroyNotify)posting_free),
                               .newest_group = -1};
    bool sound = open_service(&service, cli, error);
    while (sound && !stop_requested()) {
        sound = take_turn(&service, error);
        int64_t now = now_ms();
        if (sound && now >= service.next_review) {
            service.next_review = now + REVIEW_MS;
            sound = review(&service, now, error);
        }
    }
    if (service.server && lock_verify(service.folder, NULL)) {
        access_withdraw(service.folder);
        board_remove(service.folder);
        terminal_message("Stopped serving %s. Its queue is kept", service.folder);
    }
    leave_planners_behind(&service, *error);
    return sound;
}
