#include "coordinator/service/queue.h"

#include "coordinator/service/access.h"
#include "coordinator/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUEUE_FOLDER "queue"
#define ENDED_FOLDER "ended"
#define RUNS_FOLDER "runs"
#define ENTRY_FILE "entry.json"
#define JOB_FILE "job.json"
#define REMAINS_PREFIX ".old-"

enum { REMAINS_SECONDS = 3600 };

static const char *const DEVICES[] = {[ANY_DEVICE] = "auto", [CPU_ONLY] = "cpu", [GPU_ONLY] = "cuda"};

void entry_free(Entry *entry) {
    g_free(entry->name);
    g_strfreev(entry->tags);
    g_strfreev(entry->site.places);
    g_free(entry);
}

static Json *texts_to_json(char *const *texts) {
    Json *list = json_new_array();
    for (; texts && *texts; texts++)
        json_append(list, json_new_string(*texts));
    return list;
}

static char **texts_from_json(const Json *list) {
    GPtrArray *texts = g_ptr_array_new();
    for (size_t i = 0; json_string(json_at(list, i)); i++)
        g_ptr_array_add(texts, g_strdup(json_string(json_at(list, i))));
    g_ptr_array_add(texts, NULL);
    return (char **)g_ptr_array_free(texts, false);
}

static Json *entry_to_json(const Entry *entry) {
    Json *file = json_new_object();
    json_set(file, "ticket", json_new_int(entry->ticket));
    json_set(file, "submitted", json_new_int(entry->submitted));
    json_set(file, "tags", texts_to_json(entry->tags));
    json_set(file, "fresh", json_new_bool(entry->fresh));
    json_set(file, "device", json_new_string(DEVICES[entry->needs.device]));
    json_set(file, "ranks", json_new_int(entry->needs.ranks));
    json_set(file, "most_ranks", json_new_int(entry->needs.most_ranks));
    json_set(file, "bfloat16", json_new_bool(entry->needs.bfloat16));
    json_set(file, "hopper", json_new_bool(entry->needs.hopper));
    json_set(file, "program", json_new_string(entry->needs.program));
    json_set(file, "build", json_new_string(entry->needs.build));
    json_set(file, "forced_cpu", json_new_string(entry->needs.forced_cpu));
    Json *site = json_set(file, "site", json_new_object());
    json_set(site, "ranks", json_new_int(entry->site.ranks));
    json_set(site, "capability", json_new_int(entry->site.capability));
    json_set(site, "places", texts_to_json(entry->site.places));
    return file;
}

static int count_in(const Json *object, const char *key) {
    int64_t count = json_int(json_get(object, key), 0);
    return (int)CLAMP(count, 0, INT_MAX);
}

// Names that start with a dot are folders being made or removed. No job has such a name.
static bool is_job_name(const char *name) {
    return *name && *name != '.' && !strchr(name, '/');
}

Entry *queue_read(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, QUEUE_FOLDER, name, ENTRY_FILE, NULL);
    g_autoptr(Json) file = is_job_name(name) ? json_load(path, NULL) : NULL;
    if (!file)
        return NULL;
    const Json *site = json_get(file, "site");
    Entry entry = {.name = g_strdup(name),
                   .ticket = json_int(json_get(file, "ticket"), 0),
                   .submitted = json_int(json_get(file, "submitted"), 0),
                   .tags = texts_from_json(json_get(file, "tags")),
                   .fresh = json_flag(json_get(file, "fresh"), false),
                   .needs = {.ranks = count_in(file, "ranks"),
                             .most_ranks = count_in(file, "most_ranks"),
                             .bfloat16 = json_flag(json_get(file, "bfloat16"), false),
                             .hopper = json_flag(json_get(file, "hopper"), false)},
                   .site = {count_in(site, "ranks"), count_in(site, "capability"),
                            texts_from_json(json_get(site, "places"))}};
    for (size_t i = 0; i < G_N_ELEMENTS(DEVICES); i++)
        if (json_string_is(json_get(file, "device"), DEVICES[i]))
            entry.needs.device = (DeviceNeed)i;
    g_strlcpy(entry.needs.program, json_text_in(file, "program", ""), BUILD_TEXT_SIZE);
    g_strlcpy(entry.needs.build, json_text_in(file, "build", ""), BUILD_TEXT_SIZE);
    g_strlcpy(entry.needs.forced_cpu, json_text_in(file, "forced_cpu", ""), FORCED_CPU_SIZE);
    return g_memdup2(&entry, sizeof entry);
}

bool queue_create(const char *folder, GError **error) {
    static const char *const names[] = {RUNS_FOLDER, ENDED_FOLDER, QUEUE_FOLDER};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        if (g_mkdir_with_parents(path, 0700) != 0)
            return cannot_write(path, error);
    }
    sync_folder(folder);
    return queue_check(folder, error);
}

bool queue_check(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, QUEUE_FOLDER, NULL);
    if (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return bad_input(error, "%s is not a service's folder: `longhaul serve` or `submit` makes one",
                         folder);
    return access_check_private(path, error);
}

char *queue_job_file(const char *folder, const char *name) {
    return g_build_filename(folder, QUEUE_FOLDER, name, JOB_FILE, NULL);
}

char *queue_run_folder(const char *folder, const char *name) {
    return g_build_filename(folder, RUNS_FOLDER, name, NULL);
}

static void remove_place(const char *place) {
    g_autoptr(GDir) listing = g_dir_open(place, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(place, name, NULL);
        unlink(path);
    }
    rmdir(place);
}

// A folder cannot be renamed over one that holds files, so of two submissions under one name only one gets
// in.
bool queue_add(const char *folder, const Entry *entry, const Json *job, bool *taken, GError **error) {
    g_autofree char *queue = g_build_filename(folder, QUEUE_FOLDER, NULL);
    g_autofree char *draft = g_build_filename(queue, ".new-XXXXXX", NULL);
    g_autofree char *place = g_build_filename(queue, entry->name, NULL);
    if (!g_mkdtemp(draft))
        return cannot_write(queue, error);
    g_autoptr(Json) fields = entry_to_json(entry);
    bool written = save_json(draft, JOB_FILE, job, error) && save_json(draft, ENTRY_FILE, fields, error);
    bool added = written && rename(draft, place) == 0;
    *taken = written && !added && (errno == ENOTEMPTY || errno == EEXIST);
    bool sound = added || *taken || (written && cannot_write(place, error));
    if (!added)
        remove_place(draft);
    sync_folder(queue);
    return sound;
}

static int oldest_first(const void *a, const void *b) {
    const Entry *first = *(Entry *const *)a, *second = *(Entry *const *)b;
    return (first->submitted > second->submitted) - (first->submitted < second->submitted);
}

GPtrArray *queue_list(const char *folder) {
    GPtrArray *entries = g_ptr_array_new_with_free_func((GDestroyNotify)entry_free);
    g_autofree char *queue = g_build_filename(folder, QUEUE_FOLDER, NULL);
    g_autoptr(GDir) listing = g_dir_open(queue, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        Entry *entry = queue_read(folder, name);
        if (entry)
            g_ptr_array_add(entries, entry);
    }
    g_ptr_array_sort(entries, oldest_first);
    return entries;
}

int64_t queue_stamp(const char *folder) {
    g_autofree char *queue = g_build_filename(folder, QUEUE_FOLDER, NULL);
    struct stat status;
    return stat(queue, &status) == 0 ? status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec : 0;
}

bool queue_holds(const char *folder, const Entry *entry) {
    g_autoptr(Entry) present = queue_read(folder, entry->name);
    return present && present->ticket == entry->ticket;
}

// The ticket is checked once the draft exists. A draft leaves with its folder, so it cannot replace the entry
// of a later submission.
bool queue_update(const char *folder, const Entry *entry, GError **error) {
    g_autofree char *place = g_build_filename(folder, QUEUE_FOLDER, entry->name, NULL);
    g_autoptr(Json) fields = entry_to_json(entry);
    g_autoptr(AtomicFile) file = atomic_file_open(place, ENTRY_FILE, error);
    if (file && queue_holds(folder, entry)) {
        atomic_file_add_line(file, fields);
        atomic_file_commit(file, error);
    }
    if (!queue_holds(folder, entry))
        g_clear_error(error);
    return !*error;
}

static void remove_old_remains(const char *ended) {
    g_autoptr(GDir) listing = g_dir_open(ended, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(ended, name, NULL);
        struct stat status;
        if (g_str_has_prefix(name, REMAINS_PREFIX) && stat(path, &status) == 0 &&
            g_get_real_time() / G_USEC_PER_SEC - status.st_mtime > REMAINS_SECONDS)
            remove_place(path);
    }
}

// The job's folder is kept for a while under its ticket. Another process that is ending the same submission
// then cannot rename a later one there.
static bool leave_queue(const char *queue, const char *ended, const Entry *entry, GError **error) {
    g_autofree char *place = g_build_filename(queue, entry->name, NULL);
    g_autofree char *remains =
        g_strdup_printf("%s/" REMAINS_PREFIX "%" G_GINT64_FORMAT, ended, entry->ticket);
    remove_old_remains(ended);
    utimensat(AT_FDCWD, place, NULL, 0);
    if (rename(place, remains) != 0 && errno != ENOENT && errno != ENOTEMPTY && errno != EEXIST)
        return cannot_write(place, error);
    sync_folder(queue);
    return true;
}

// The outcome is durable before the job leaves the queue, so a crash in between only runs it again.
bool queue_end(const char *folder, const Entry *entry, Json *outcome, GError **error) {
    if (!queue_holds(folder, entry))
        return true;
    g_autofree char *ended = g_build_filename(folder, ENDED_FOLDER, NULL);
    g_autofree char *name = g_strconcat(entry->name, ".json", NULL);
    g_autofree char *queue = g_build_filename(folder, QUEUE_FOLDER, NULL);
    json_set(outcome, "ended", json_new_int(g_get_real_time() / G_USEC_PER_SEC));
    if (!save_json(ended, name, outcome, error))
        return false;
    return leave_queue(queue, ended, entry, error);
}

Json *queue_outcome(const char *folder, const char *name) {
    g_autofree char *path = g_strdup_printf("%s/" ENDED_FOLDER "/%s.json", folder, name);
    return is_job_name(name) ? json_load(path, NULL) : NULL;
}

static int ended_first(const void *a, const void *b) {
    int64_t first = json_int(json_get(*(Json *const *)a, "ended"), 0),
            second = json_int(json_get(*(Json *const *)b, "ended"), 0);
    return (first > second) - (first < second);
}

Json *queue_outcomes(const char *folder) {
    g_autofree char *ended = g_build_filename(folder, ENDED_FOLDER, NULL);
    g_autoptr(GDir) listing = g_dir_open(ended, 0, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(ended, name, NULL);
        Json *outcome = is_job_name(name) ? json_load(path, NULL) : NULL;
        if (outcome)
            g_ptr_array_add(found, outcome);
    }
    g_ptr_array_sort(found, ended_first);
    Json *outcomes = json_new_array();
    for (unsigned i = 0; i < found->len; i++)
        json_append(outcomes, found->pdata[i]);
    return outcomes;
}
