#include "coordinator/display/progress.h"

#include <math.h>

Progress progress_start(FILE *stream, Workload total, double now) {
    return (Progress){.total = total, .line = status_line_start(stream, now)};
}

// Results come in bursts, after whole prompts, so the tokens read keep the estimate moving between them.
static double fraction_done(const Progress *progress) {
    const Workload *total = &progress->total;
    double finished = (double)progress->results / (double)MAX(total->results, 1);
    double read = fmin(1, (double)progress->prompt_tokens / (double)MAX(total->prompt_tokens, 1));
    return finished >= 1 ? 1 : total->prefill_share * read + (1 - total->prefill_share) * finished;
}

static void append_duration(GString *line, double seconds) {
    long whole = lround(seconds);
    if (whole >= 3600)
        g_string_append_printf(line, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    else if (whole >= 60)
        g_string_append_printf(line, "%ldm%02lds", whole / 60, whole % 60);
    else
        g_string_append_printf(line, "%lds", whole);
}

static void show(const Progress *progress, double now, bool last) {
    double done = fraction_done(progress), elapsed = fmax(now - progress->line.started, 1e-3);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_append_printf(line, "%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT, progress->results,
                           progress->total.results);
    g_string_append(line, " results");
    if (progress->total.prompt_tokens)
        g_string_append_printf(line, ", %.0f+%.0f tokens/s in+out", (double)progress->prompt_tokens / elapsed,
                               (double)progress->generated_tokens / elapsed);
    if (last || done > 0) {
        g_string_append(line, ", ");
        append_duration(line, last ? elapsed : elapsed * (1 - done) / done);
        g_string_append(line, last ? "" : " left");
    }
    status_line_show(&progress->line, done, line->str, last);
}

void progress_update(Progress *progress, double now) {
    if (status_line_is_due(&progress->line, now))
        show(progress, now, false);
}

void progress_finish(Progress *progress, double now) {
    show(progress, now, true);
}
