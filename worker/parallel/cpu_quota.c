#include "worker/parallel/cpu_quota.h"

#include "worker/parallel/cgroup.h"

#include <math.h>

// 0 when the file or the number is missing, as it is for "max".
static double number_in(const char *folder, const char *name, guint index) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return 0;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    return index < g_strv_length(words) ? g_ascii_strtod(words[index], NULL) : 0;
}

static double ratio(double quota, double period) {
    return quota > 0 && period > 0 ? quota / period : INFINITY;
}

// Version 2 keeps both numbers in one file, and version 1 in two.
static double quota_in(const char *folder) {
    return fmin(ratio(number_in(folder, "cpu.max", 0), number_in(folder, "cpu.max", 1)),
                ratio(number_in(folder, "cpu.cfs_quota_us", 0), number_in(folder, "cpu.cfs_period_us", 0)));
}

double cpu_quota(const char *root) {
    g_auto(GStrv) folders = cgroup_folders(root, "cpu");
    double quota = INFINITY;
    for (char **folder = folders; *folder; folder++)
        quota = fmin(quota, quota_in(*folder));
    return quota;
}
