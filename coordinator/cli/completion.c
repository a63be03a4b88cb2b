#include "coordinator/cli/completion.h"

#include "coordinator/cli/examples.h"
#include "coordinator/cli/usage.h"
#include "coordinator/compare/compare.h"
#include "coordinator/display/terminal.h"
#include "coordinator/export/export.h"
#include "jobs/job.h"
#include "jobs/tasks/catalog.h"

#include <string.h>

typedef struct {
    const char *typed;
    GString *lines;
} Offers;

static void offer(Offers offers, const char *word, const char *summary) {
    if (g_str_has_prefix(word, offers.typed))
        g_string_append_printf(offers.lines, "%s%s%s\n", word, summary ? "\t" : "", summary ? summary : "");
}

static void offer_each(Offers offers, const char *const *words) {
    for (; words && *words; words++)
        offer(offers, *words, NULL);
}

static void offer_commands(Offers offers) {
    for (const CommandUsage *usage = COMMAND_USAGE; usage->name; usage++)
        offer(offers, usage->name, usage->summary);
}

static void offer_flags(Offers offers, const CommandUsage *usage) {
    for (const FlagUsage *flag = FLAG_USAGE; usage && flag->name; flag++)
        if (command_takes(usage->command, flag))
            offer(offers, flag->name, flag->summary);
    offer(offers, "--help", NULL);
    if (!usage)
        offer(offers, "--version", NULL);
}

static void offer_values(Offers offers, Command command, const FlagUsage *flag,
                         const PolicyInfo *const *policies) {
    switch (flag->offset) {
    case offsetof(Cli, policies):
        for (; *policies; policies++)
            offer(offers, (*policies)->name, (*policies)->summary);
        break;
    case offsetof(Cli, tasks):
        for (const TaskKind *const *kind = task_kinds; *kind; kind++)
            offer(offers, (*kind)->name, NULL);
        offer_each(offers, benchmark_kinds);
        break;
    case offsetof(Cli, protocols):
        for (Protocol protocol = 0; protocol < PROTOCOL_COUNT; protocol++)
            offer(offers, protocol_name(protocol), NULL);
        break;
    case offsetof(Cli, device):
        offer_each(offers, job_devices);
        break;
    case offsetof(Cli, dtype):
        offer_each(offers, job_dtypes);
        break;
    case offsetof(Cli, attention):
        offer_each(offers, job_attentions);
        break;
    case offsetof(Cli, format): {
        g_autofree const char **exports = export_formats();
        offer_each(offers, command == COMMAND_REPORT ? exports : compare_formats);
        break;
    }
    default:
        break;
    }
}

static void offer_first_operands(Offers offers, Command command) {
    if (command == COMMAND_HELP) {
        offer_commands(offers);
    } else if (command == COMMAND_SCORE) {
        offer(offers, "longbench", NULL);
    } else if (command == COMMAND_EXAMPLES) {
        g_auto(GStrv) names = example_names(NULL);
        offer_each(offers, (const char *const *)names);
    }
}

bool completion_print(char **words, const PolicyInfo *const *policies, GError **error) {
    unsigned before = *words ? g_strv_length(words) - 1 : 0;
    g_autoptr(GString) lines = g_string_new(NULL);
    Offers offers = {*words ? words[before] : "", lines};
    const CommandUsage *usage = before ? usage_of_command(words[0]) : NULL;
    const FlagUsage *flag = usage ? usage_of_flag(usage->command, words[before - 1]) : NULL;
    if (flag && flag->type != FLAG_SWITCH)
        offer_values(offers, usage->command, flag, policies);
    else if (*offers.typed == '-')
        offer_flags(offers, usage);
    else if (!before)
        offer_commands(offers);
    else if (usage && before == 1)
        offer_first_operands(offers, usage->command);
    return print_output(lines->str, error);
}
