#include "worker/parallel/world.h"

#include "kernels/peer_timeout.h"
#include "worker/parallel/heartbeat.h"
#include "worker/parallel/launcher.h"

#include <limits.h>
#include <mpi.h>
#include <string.h>

// Open MPI leaks as it starts and as it ends. Suppressing that by library would also hide our own leaks of
// what those libraries allocate, so LeakSanitizer looks away for the start and does its check before the end.
// These are NULL in a build without it.
// NOLINTBEGIN(bugprone-reserved-identifier)
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));
void __lsan_do_leak_check(void) __attribute__((weak));

// PMIx also leaks whenever a rank first hears of another. Only Open MPI calls it, so this hides nothing of
// ours.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:libpmix.so\n";
}

const char *__lsan_default_options(void);
const char *__lsan_default_options(void) {
    return "print_suppressions=0";
}
// NOLINTEND(bugprone-reserved-identifier)

static void call_if_linked(void (*function)(void)) {
    if (function)
        function();
}

static Group *start_mpi(void) {
    int provided;
    call_if_linked(__lsan_disable);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    call_if_linked(__lsan_enable);
    return group_everyone();
}

World world_open(void) {
    Group *everyone = launcher_present() ? start_mpi() : group_alone();
    Group *host = group_split_by_host(everyone);
    return (World){everyone, host, group_size(everyone) > 1 ? heartbeat_start(peer_timeout()) : NULL};
}

void world_close(World *world) {
    g_autoptr(GError) no_error = NULL;
    group_agree(world->everyone, &no_error); // so that ranks sleep, and do not poll in MPI_Finalize
    g_clear_pointer(&world->heartbeat, heartbeat_stop);
    g_clear_pointer(&world->host, group_free);
    g_clear_pointer(&world->everyone, group_free);
    if (launcher_present()) {
        call_if_linked(__lsan_do_leak_check);
        MPI_Finalize();
    }
}

Group *world_form_group(const World *world, int tp) {
    return tp == 1 ? group_alone() : group_split(world->everyone, group_rank(world->everyone) / tp);
}

static void append_once(GString *list, GHashTable *seen, char *name) {
    if (*name && g_hash_table_add(seen, name))
        g_string_append_printf(list, "%s%s", list->len ? "," : "", name);
}

GroupInfo world_describe_group(Group *group, const char *device, int threads, const char *bus_id) {
    typedef struct {
        char host[HOST_NAME_MAX + 1], card[2 * HOST_NAME_MAX];
        int threads;
    } Member;
    Member own = {.threads = threads};
    g_strlcpy(own.host, g_get_host_name(), sizeof own.host);
    if (bus_id)
        g_snprintf(own.card, sizeof own.card, "%s/%s", own.host, bus_id);
    g_autofree Member *members = group_collect(group, &own, sizeof own);
    GroupInfo info = {.device = g_strdup(device), .ranks = group_size(group)};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GString *hosts = g_string_new(NULL), *cards = g_string_new(NULL);
    for (int r = 0; r < info.ranks; r++) {
        info.threads += members[r].threads;
        append_once(hosts, seen, members[r].host);
        append_once(cards, seen, members[r].card);
    }
    info.hosts = g_string_free(hosts, false);
    info.cards = g_string_free(cards, !bus_id);
    return info;
}

char *world_mpi_version(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    WITH_MPI_LOCK(MPI_Get_library_version(version, &length));
    return g_strndup(version, strcspn(version, ",\n"));
}
