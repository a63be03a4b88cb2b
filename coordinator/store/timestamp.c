#include "coordinator/store/timestamp.h"

#include <glib.h>

bool parse_time(const char *text, int64_t *time) {
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) parsed = text ? g_date_time_new_from_iso8601(text, utc) : NULL;
    if (parsed)
        *time = g_date_time_to_unix(parsed);
    return parsed != NULL;
}

char *format_time(int64_t time) {
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time);
    return utc ? g_date_time_format(utc, "%Y-%m-%dT%H:%M:%SZ") : g_strdup("an unknown time");
}
