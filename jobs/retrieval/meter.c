#include "jobs/retrieval/meter.h"

#include "common/byte_size.h"
#include "jobs/settings/document.h"

#include <glib/gstdio.h>
#include <inttypes.h>

Meter meter_start(const char *corpus) {
    g_autofree char *name = g_path_get_basename(corpus);
    g_autofree char *shown = printable(name);
    fprintf(stderr, "Building the BM25 index of %s\n", shown);
    return (Meter){.line = status_line_start(stderr, seconds_now())};
}

void meter_update(Meter *meter, const char *stage, double done) {
    if (!status_line_is_due(&meter->line, seconds_now()))
        return;
    g_autofree char *text = g_strdup_printf("%s, %" PRIu64 " passages", stage, meter->passages);
    status_line_show(&meter->line, done, text, false);
}

void meter_finish(const Meter *meter, const char *path) {
    status_line_erase(&meter->line);
    GStatBuf status;
    if (!path || g_stat(path, &status) != 0)
        return;
    g_autofree char *size = format_bytes((double)status.st_size);
    fprintf(stderr, "Indexed %" PRIu64 " passages in %.1f s: %s in %s\n", meter->passages,
            seconds_now() - meter->line.started, size, path);
}
