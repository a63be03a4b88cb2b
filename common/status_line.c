#include "common/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 16, DEFAULT_COLUMNS = 80 };

static const double REDRAW_PAUSE = 0.2, SHORTEST_LINE_PAUSE = 10, LONGEST_LINE_PAUSE = 300;

StatusLine status_line_start(FILE *stream, double now) {
    bool redraws = isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return (StatusLine){stream, redraws, now, redraws ? now : now + SHORTEST_LINE_PAUSE};
}

bool status_line_is_due(StatusLine *line, double now) {
    if (now < line->next_update)
        return false;
    double line_pause = CLAMP((now - line->started) / 5, SHORTEST_LINE_PAUSE, LONGEST_LINE_PAUSE);
    line->next_update = now + (line->redraws ? REDRAW_PAUSE : line_pause);
    return true;
}

static int terminal_columns(FILE *stream) {
    struct winsize size = {0};
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
}

static void append_share(GString *text, double done, bool with_bar) {
    g_string_append_printf(text, "%3d%% ", (int)(100 * done));
    for (int i = 0; with_bar && i < BAR_WIDTH; i++)
        g_string_append_c(text, i < (int)(done * BAR_WIDTH) ? '#' : '.');
    g_string_append_c(text, ' ');
}

// A line that wrapped could not be drawn over. No character has more columns than bytes.
static int bytes_that_fit(const GString *text, FILE *stream) {
    const char *end = NULL;
    g_utf8_validate_len(text->str, MIN(text->len, (size_t)terminal_columns(stream) - 1), &end);
    return (int)(end - text->str);
}

void status_line_show(const StatusLine *line, double done, const char *text, bool last) {
    g_autoptr(GString) whole = g_string_new(NULL);
    if (done >= 0 && done <= 1)
        append_share(whole, done, line->redraws);
    g_string_append(whole, text);
    if (line->redraws)
        fprintf(line->stream, "\r%.*s\033[K%s", bytes_that_fit(whole, line->stream), whole->str,
                last ? "\n" : "");
    else
        fprintf(line->stream, "%s\n", whole->str);
    fflush(line->stream);
}

void status_line_erase(const StatusLine *line) {
    if (line->redraws)
        fputs("\r\033[K", line->stream);
}
