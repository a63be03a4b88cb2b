#include "coordinator/store/lock.h"

#include "coordinator/display/terminal.h"
#include "coordinator/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Claims are numbered files, and the highest counts. Only one rival can create the next.
#define CLAIM_SUFFIX ".json"

enum { CLAIM_BYTES = 512 }; // always, so that rewriting a claim needs no room on the disk
enum { BEAT_MS = 500, SLOWEST_BEAT_MS = 5000, BEATS_OF_GRACE = 3, BEATS_OF_PATIENCE = 30, LOOK_MS = 20 };

struct Lock {
    char *folder, *path, *token;
    Json *claim;
    GThread *thread;
    GMutex mutex;
    GCond wake;
    bool releasing;
};

static GMutex held_mutex;
static GSList *held; // the locks of this process

// Tells a process from others that had its pid. NULL if there is none, or it is hidden.
static char *start_time_of(int pid) {
    enum { STATE = 0, START_TIME = 19 }; // fields after the program's name
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = name_end ? g_strsplit(name_end + 2, " ", -1) : NULL;
    if (!fields || g_strv_length(fields) <= START_TIME)
        return NULL;
    return g_strdup(fields[STATE][0] == 'Z' ? "ended" : fields[START_TIME]);
}

// Equal for two processes only if they share their pids and see the same claim, not a copy of it.
static char *viewpoint(const char *claim_path) {
    g_autofree char *boot = NULL;
    struct stat pids, claim;
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL) ||
        stat("/proc/self/ns/pid", &pids) != 0 || stat(claim_path, &claim) != 0)
        return NULL;
    return g_strdup_printf("%s %s %ju %ju", g_get_host_name(), g_strstrip(boot), (uintmax_t)pids.st_ino,
                           (uintmax_t)claim.st_ino);
}

// Opens the file anew, which is what makes NFS ask the server. Leaves errno set when it fails.
static bool read_claim(const char *path, char text[CLAIM_BYTES + 1]) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, text, CLAIM_BYTES);
    text[MAX(length, 0)] = '\0';
    close(descriptor);
    return length >= 0;
}

static bool is_gone(int cause) {
    return cause == ENOENT || cause == ESTALE;
}

static bool write_claim(const Lock *lock) {
    g_autofree char *json = json_format(lock->claim);
    g_autofree char *text = g_strdup_printf("%-*s\n", CLAIM_BYTES - 1, json);
    int descriptor = open(lock->path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool written = write_all(descriptor, text, CLAIM_BYTES);
    return close(descriptor) == 0 && written;
}

// A read that fails for another reason proves nothing.
static bool is_lost(const Lock *lock) {
    char text[CLAIM_BYTES + 1];
    return read_claim(lock->path, text) ? !strstr(text, lock->token) : is_gone(errno);
}

static void *keep_beating(void *data) {
    Lock *lock = data;
    g_mutex_lock(&lock->mutex);
    for (int64_t beat = 1; !lock->releasing; beat++) {
        g_cond_wait_until(&lock->wake, &lock->mutex,
                          g_get_monotonic_time() + BEAT_MS * G_TIME_SPAN_MILLISECOND);
        if (lock->releasing || is_lost(lock))
            break;
        json_set(lock->claim, "beat", json_new_int(beat));
        write_claim(lock);
    }
    g_mutex_unlock(&lock->mutex);
    return NULL;
}

static bool has_ended(int pid, const Json *claim) {
    g_autofree char *started = start_time_of(pid);
    if (started)
        return g_strcmp0(started, json_string(json_get(claim, "started"))) != 0;
    return kill(pid, 0) != 0 && errno == ESRCH;
}

// Returns true once the claim's holder is known to be gone. Only this host's clock is read.
static bool outlast(const char *folder, const char *path, GError **error) {
    int64_t since = g_get_monotonic_time(), first_beat = -1;
    for (bool announced = false;; g_usleep(LOOK_MS * G_TIME_SPAN_MILLISECOND)) {
        int64_t silent_ms = (g_get_monotonic_time() - since) / G_TIME_SPAN_MILLISECOND;
        char text[CLAIM_BYTES + 1];
        if (!read_claim(path, text))
            return is_gone(errno) || cannot_read(path, error);
        g_autoptr(Json) claim = json_parse(text, strlen(text), path, 1, NULL);
        g_autofree char *here = viewpoint(path);
        bool local = here && g_strcmp0(here, json_string(json_get(claim, "viewpoint"))) == 0;
        int pid = (int)json_int(json_get(claim, "pid"), 0);
        if (json_flag(json_get(claim, "released"), false) || (local && has_ended(pid, claim)))
            return true;

        const char *host = json_string(json_get(claim, "host"));
        int64_t beat = json_int(json_get(claim, "beat"), first_beat);
        int64_t beat_ms = CLAMP(json_int(json_get(claim, "beat_ms"), BEAT_MS), 1, SLOWEST_BEAT_MS);
        bool overdue = silent_ms > BEATS_OF_GRACE * beat_ms; // a killed process takes a moment to end
        first_beat = first_beat < 0 ? beat : first_beat;
        if (beat != first_beat || (local && (overdue || pid == getpid())))
            return bad_input(error,
                             "another longhaul is running in %s (pid %d on %s): wait for it, or choose "
                             "another folder",
                             folder, pid, host ? host : "an unknown host");
        if (silent_ms > BEATS_OF_PATIENCE * beat_ms)
            return true;
        if (overdue && !announced)
            terminal_message("%s was last held by pid %d on %s; taking over if that stays silent for %.0f s",
                             folder, pid, host ? host : "an unknown host",
                             (double)(BEATS_OF_PATIENCE * beat_ms) / 1000);
        announced = overdue;
    }
}

static bool fill_claim(Lock *lock, GError **error) {
    g_autofree char *started = start_time_of(getpid());
    g_autofree char *here = started ? viewpoint(lock->path) : NULL;
    json_set(lock->claim, "token", json_new_string(lock->token));
    json_set(lock->claim, "host", json_new_string(g_get_host_name()));
    json_set(lock->claim, "pid", json_new_int(getpid()));
    json_set(lock->claim, "started", json_new_string(started));
    json_set(lock->claim, "viewpoint", json_new_string(here));
    json_set(lock->claim, "beat_ms", json_new_int(BEAT_MS));
    json_set(lock->claim, "beat", json_new_int(0));
    if (write_claim(lock))
        return true;
    cannot_write(lock->path, error);
    unlink(lock->path);
    return false;
}

// Sets `won` unless a rival was quicker.
static bool contend(Lock *lock, const char *folder, const char *claims, bool *won, GError **error) {
    g_autoptr(GArray) before = list_numbered(claims, CLAIM_SUFFIX, error);
    if (!before)
        return false;
    unsigned last = last_number(before);
    g_autofree char *last_path = numbered_path(claims, last, CLAIM_SUFFIX);
    if (last && !outlast(folder, last_path, error))
        return false;
    g_free(lock->path);
    lock->path = numbered_path(claims, last + 1, CLAIM_SUFFIX);
    int descriptor = open(lock->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return (errno == EEXIST && last < MAX_FILE_NUMBER) || cannot_write(lock->path, error);
    close(descriptor);
    g_autoptr(GArray) after = fill_claim(lock, error) ? list_numbered(claims, CLAIM_SUFFIX, error) : NULL;
    if (!after)
        return false;
    *won = last_number(after) <= last + 1;
    for (unsigned i = 0; i + 1 < after->len; i++) {
        g_autofree char *outranked = numbered_path(claims, g_array_index(after, unsigned, i), CLAIM_SUFFIX);
        unlink(outranked);
    }
    return true;
}

Lock *lock_take(const char *folder, GError **error) {
    g_autofree char *claims = g_build_filename(folder, LOCK_FOLDER, NULL);
    if (mkdir(claims, 0777) != 0 && errno != EEXIST) {
        cannot_write(claims, error);
        return NULL;
    }
    g_autoptr(Lock) lock = g_new0(Lock, 1);
    g_mutex_init(&lock->mutex);
    g_cond_init(&lock->wake);
    lock->folder = g_canonicalize_filename(folder, NULL);
    lock->token = g_uuid_string_random();
    lock->claim = json_new_object();
    for (bool won = false; !won;)
        if (!contend(lock, folder, claims, &won, error))
            return NULL;
    g_mutex_lock(&held_mutex);
    held = g_slist_prepend(held, lock);
    g_mutex_unlock(&held_mutex);
    lock->thread = g_thread_new("lock", keep_beating, lock);
    return g_steal_pointer(&lock);
}

void lock_release(Lock *lock) {
    g_mutex_lock(&held_mutex);
    held = g_slist_remove(held, lock);
    g_mutex_unlock(&held_mutex);
    g_mutex_lock(&lock->mutex);
    lock->releasing = true;
    g_cond_signal(&lock->wake);
    g_mutex_unlock(&lock->mutex);
    g_clear_pointer(&lock->thread, g_thread_join);
    if (lock->path && !is_lost(lock)) {
        json_set(lock->claim, "released", json_new_bool(true));
        write_claim(lock);
    }
    g_cond_clear(&lock->wake);
    g_mutex_clear(&lock->mutex);
    json_unref(lock->claim);
    g_free(lock->token);
    g_free(lock->path);
    g_free(lock->folder);
    g_free(lock);
}

bool lock_verify(const char *folder, GError **error) {
    g_autofree char *canonical = g_canonicalize_filename(folder, NULL);
    bool lost = false;
    g_mutex_lock(&held_mutex);
    for (const GSList *each = held; each && !lost; each = each->next)
        lost = strcmp(((const Lock *)each->data)->folder, canonical) == 0 && is_lost(each->data);
    g_mutex_unlock(&held_mutex);
    return !lost ||
           run_failure(error, "lost the lock on %s: another longhaul took over, or it was removed", folder);
}
