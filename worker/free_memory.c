#include "worker/free_memory.h"

#include "worker/parallel/cgroup.h"

#include <glib.h>
#include <string.h>

// The number after `key` in a file, or UINT64_MAX if there is none.
static uint64_t read_figure(const char *folder, const char *name, const char *key) {
    g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, key) : NULL;
    char *end = NULL;
    uint64_t figure = found ? g_ascii_strtoull(found + strlen(key), &end, 10) : 0;
    return found && end > found + strlen(key) ? figure : UINT64_MAX;
}

// Cached files do not count as used.
static uint64_t room_in_cgroup(const char *folder, const char *limit_file, const char *used_key) {
    uint64_t limit = read_figure(folder, limit_file, ""), used = read_figure(folder, "memory.stat", used_key);
    return limit == UINT64_MAX || used == UINT64_MAX ? UINT64_MAX : limit - MIN(limit, used);
}

uint64_t free_memory(void) {
    uint64_t kilobytes = read_figure("/proc", "meminfo", "MemAvailable:");
    uint64_t room = kilobytes == UINT64_MAX ? kilobytes : kilobytes * 1024;
    g_auto(GStrv) folders = cgroup_folders("/", "memory");
    for (char **folder = folders; *folder; folder++) {
        uint64_t version_1 = room_in_cgroup(*folder, "memory.limit_in_bytes", "total_rss "),
                 version_2 = room_in_cgroup(*folder, "memory.max", "anon ");
        room = MIN(room, MIN(version_1, version_2));
    }
    return room;
}
