#include "common/byte_size.h"

#include <glib.h>

char *format_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    return g_strdup_printf("%.*f %s", unit > 0 && bytes < 9.95, bytes, units[unit]);
}
