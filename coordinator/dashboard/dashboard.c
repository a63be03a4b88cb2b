#include "coordinator/dashboard/dashboard.h"

#include "coordinator/dashboard/accepted.h"
#include "coordinator/dashboard/findings.h"
#include "coordinator/dashboard/site.h"
#include "coordinator/display/terminal.h"

#include <inttypes.h>
#include <string.h>

enum { FINDINGS_SHOWN = 20 }; // of each kind but notes
static const char DEFAULT_MAX_AGE[] = "2d";

static bool parse_age(const char *text, int64_t *seconds, GError **error) {
    static const char units[] = "smhdw";
    static const double lengths[] = {1, 60, 3600, 86400, 604800};
    if (strcmp(text, "never") == 0)
        return true;
    char *end = NULL;
    double age = g_ascii_strtod(text, &end);
    const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
    age *= unit ? lengths[unit - units] : 0;
    if (!(age >= 1 && age < 1e12))
        return bad_input(error, "--max-age takes a time such as 90m, 36h, 2d or 1w, or never, not '%s'",
                         text);
    *seconds = (int64_t)age;
    return true;
}

// With whole paths, so that it can be pasted anywhere.
static char *command_of(const Cli *cli) {
    g_autofree char *runs = g_canonicalize_filename(cli->operand, NULL),
                    *site = g_canonicalize_filename(cli->out, NULL);
    g_autoptr(GString) command = g_string_new("longhaul dashboard");
    const char *words[] = {runs, "--out", site, cli->max_age ? "--max-age" : NULL, cli->max_age, NULL};
    for (const char **word = words; *word; word++)
        append_shell_word(command, *word);
    return g_utf8_make_valid(command->str, -1);
}

static void append_finding(GString *text, const Json *finding, char **heading) {
    const char *job = json_text_in(finding, "job", NULL), *hardware = json_text_in(finding, "hardware", NULL);
    const char *id = json_text_in(finding, "id", NULL), *subject = json_text_in(finding, "subject", NULL);
    char *place = g_strjoin(" on ", job ? job : "other folders", hardware, NULL);
    if (g_strcmp0(place, *heading) != 0)
        append_line(text, "  %s", place);
    g_free(*heading);
    *heading = place;
    append_line(text, "    %s%s%s%s%s", id ? id : "", id ? "  " : "", subject ? subject : "",
                subject ? ": " : "", json_text_in(finding, "text", NULL));
}

static char *summary_text(const Json *summary) {
    GString *text = g_string_new(NULL);
    const Json *sections = json_get(summary, "sections"), *findings = json_get(summary, "findings");
    int64_t runs = json_int(json_get(summary, "run_count"), 0), first = 0;
    append_line(text, "%" PRId64 " run%s, %" PRId64 " series.%s", runs, plural(runs),
                json_int(json_get(summary, "series_count"), 0),
                json_get(json_at(sections, 0), "accept") ? "" : " All is well.");
    for (size_t i = 0; i < json_length(sections); i++) {
        const Json *section = json_at(sections, i);
        int64_t count = json_int(json_get(section, "count"), 0);
        int64_t shown =
            json_string_is(json_get(section, "kind"), "note") ? count : MIN(count, FINDINGS_SHOWN);
        g_autofree char *heading = NULL;
        append_line(g_string_append_c(text, '\n'), "%s (%" PRId64 ")", json_text_in(section, "title", NULL),
                    count);
        for (int64_t j = 0; j < shown; j++)
            append_finding(text, json_at(findings, first + j), &heading);
        if (shown < count)
            append_line(text, "    and %" PRId64 " more, which the site and --json list", count - shown);
        if (json_text_in(section, "accept", NULL)) {
            append_line(text,
                        count > 1 ? "  To accept all of these (or one, by its own id):" : "  To accept it:");
            append_line(text, "    %s", json_text_in(section, "accept", NULL));
        }
        first += count;
    }
    return g_string_free(text, false);
}

static bool conclude(const Json *summary, GError **error) {
    const Json *sections = json_get(summary, "sections");
    g_autoptr(GString) causes = g_string_new(NULL);
    for (size_t i = 0; json_flag(json_get(json_at(sections, i), "fails"), false); i++)
        g_string_append_printf(causes, "%s%" PRId64 " %s", i ? ", " : "",
                               json_int(json_get(json_at(sections, i), "count"), 0),
                               json_text_in(json_at(sections, i), "kind", NULL));
    bool regressed = json_string_is(json_get(json_at(sections, 0), "kind"), "regressed");
    return !causes->len || (regressed ? regression : run_failure)(error, "the check failed: %s", causes->str);
}

bool dashboard_run(const Cli *cli, GError **error) {
    g_autofree char *command = command_of(cli);
    Inspection inspection = {.now = g_get_real_time() / G_USEC_PER_SEC, .command = command};
    if (!parse_age(cli->max_age ? cli->max_age : DEFAULT_MAX_AGE, &inspection.max_age, error))
        return false;
    g_autoptr(History) history = history_read(cli->operand, cli->out, error);
    g_autoptr(Json) accepted = history ? accepted_read(cli->operand, error) : NULL;
    if (!accepted || !site_claim(cli->out, cli->operand, error))
        return false;
    g_autoptr(GArray) trends = trends_of(history, accepted);
    g_autoptr(Json) summary = summary_of(history, trends, accepted, inspection);
    if (cli->accept) {
        if (!accepted_add(cli->operand, accepted, summary, cli->accept, cli->reason, error))
            return false;
        g_array_unref(trends);
        json_unref(summary);
        trends = trends_of(history, accepted);
        summary = summary_of(history, trends, accepted, inspection);
    }
    g_autofree char *text = cli->json ? json_format_pretty(summary) : summary_text(summary);
    if (!print_output(text, error) || !print_output(cli->json ? "\n" : "", error) ||
        !site_write(cli->out, history, trends, summary, accepted, error))
        return false;
    return !cli->check || conclude(summary, error);
}
