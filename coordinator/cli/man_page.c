#include "coordinator/cli/man_page.h"

#include "coordinator/cli/usage.h"
#include "coordinator/display/terminal.h"

static const char CLOSING[] =
    ".SH FILES\n"
    "These are under the prefix of the installation, such as \\fI/usr\\fR.\n"
    ".TP\n.I share/doc/longhaul\nThe manual. It starts at \\fIREADME.md\\fR.\n"
    ".TP\n.I share/longhaul/jobs/examples\nExample jobs, and a small model that needs no download.\n"
    ".TP\n.I share/longhaul/cluster/slurm\nBatch scripts for Slurm, one of them for nightly runs.\n"
    ".TP\n.I lib/longhaul\nThe CUDA module, if it was built.\n"
    ".SH SEE ALSO\n.BR mpirun (1),\n.BR sbatch (1)\n";

// Without these escapes, a command that is copied from the page could hold typographic dashes and quotes.
static void append_text(GString *page, const char *font, const char *text) {
    g_string_append_printf(page, "\\f%s", font);
    for (const char *at = text; *at; at++) {
        const char *escape = *at == '-' ? "\\-" : *at == '\'' ? "\\(aq" : *at == '\\' ? "\\e" : NULL;
        g_string_append_len(page, escape ? escape : at, escape ? -1 : 1);
    }
    g_string_append(page, "\\fR");
}

// `value` is NULL or empty for none.
static void append_entry(GString *page, const char *name, const char *value, const char *summary) {
    g_string_append(page, ".TP\n");
    append_text(page, "B", name);
    if (value && *value)
        append_text(g_string_append_c(page, ' '), "I", value);
    append_text(g_string_append_c(page, '\n'), "R", summary);
    g_string_append(page, ".\n");
}

static void append_commands(GString *page) {
    g_string_append(page, ".SH COMMANDS\n");
    for (const CommandUsage *usage = COMMAND_USAGE; usage->name; usage++) {
        append_entry(page, usage->name, usage->operand, usage->summary);
        append_text(g_string_append(page, ".br\nExample: "), "B", usage->example);
        g_string_append_c(page, '\n');
    }
}

static void append_flags(GString *page) {
    g_string_append(page, ".SH FLAGS\n");
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++) {
        append_entry(page, flag->name, flag->value, flag->summary);
        const char *before = ".br\nFor ";
        for (const CommandUsage *usage = COMMAND_USAGE; usage->name; usage++) {
            if (command_takes(usage->command, flag)) {
                append_text(g_string_append(page, before), "B", usage->name);
                before = ", ";
            }
        }
        g_string_append(page, ".\n");
    }
}

bool man_page_print(const PolicyInfo *const *policies, GError **error) {
    g_autoptr(GString) page =
        g_string_new(".TH LONGHAUL 1 \"\" \"longhaul " LONGHAUL_VERSION "\"\n.nh\n.ad l\n"
                     ".SH NAME\nlonghaul \\- " PROGRAM_SUMMARY "\n"
                     ".SH SYNOPSIS\n\\fBlonghaul\\fR \\fICOMMAND\\fR [\\fIFLAGS\\fR]\n"
                     ".br\n\\fBlonghaul\\fR [\\fICOMMAND\\fR] \\fB\\-\\-help\\fR\n"
                     ".br\n\\fBlonghaul \\-\\-version\\fR\n"
                     ".SH DESCRIPTION\nlonghaul " PROGRAM_SUMMARY ".\n" JOB_SUMMARY "\n"
                     "Results go to standard output, and progress and messages to standard error.\n");
    append_commands(page);
    append_flags(page);
    g_string_append(page, ".SH POLICIES\n");
    for (; *policies; policies++)
        append_entry(page, (*policies)->name, NULL, (*policies)->summary);
    g_string_append(page, ".SH EXIT STATUS\n" STATUS_SUMMARY "\n");
    return print_output(g_string_append(page, CLOSING)->str, error);
}
