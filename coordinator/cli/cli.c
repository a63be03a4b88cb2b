#include "coordinator/cli/cli.h"

#include "coordinator/cli/usage.h"
#include "coordinator/display/terminal.h"
#include "jobs/settings/nearest.h"

#include <string.h>

enum { MAX_COUNT = 1000000000, MAX_THREADS = 4096, MAX_PORT = 65535, MAX_LEASE = 86400 };

static void *field_of(Cli *cli, const FlagUsage *flag) {
    return G_STRUCT_MEMBER_P(cli, flag->offset);
}

// Takes the list of names.
static bool refuse_unknown(const char *what, const char *name, GPtrArray *known, GError **error) {
    g_ptr_array_add(known, NULL);
    g_autofree char *message = unknown_name(what, name, (const char *const *)known->pdata);
    g_ptr_array_unref(known);
    return bad_input(error, "%s", message);
}

static const CommandUsage *find_command(const char *name, GError **error) {
    if (usage_of_command(name))
        return usage_of_command(name);
    GPtrArray *known = g_ptr_array_new();
    for (const CommandUsage *usage = COMMAND_USAGE; usage->name; usage++)
        g_ptr_array_add(known, (char *)usage->name);
    g_ptr_array_add(known, "--help");
    g_ptr_array_add(known, "--version");
    refuse_unknown("command", name, known, error);
    return NULL;
}

static const FlagUsage *find_flag(const CommandUsage *usage, const char *name, GError **error) {
    if (usage_of_flag(usage->command, name))
        return usage_of_flag(usage->command, name);
    bool of_another = false;
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++)
        of_another |= strcmp(flag->name, name) == 0;
    if (of_another) {
        bad_input(error, "%s does not take %s; see `longhaul %s --help`", usage->name, name, usage->name);
        return NULL;
    }
    GPtrArray *known = g_ptr_array_new();
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++)
        if (command_takes(usage->command, flag))
            g_ptr_array_add(known, (char *)flag->name);
    g_ptr_array_add(known, "--help");
    refuse_unknown("flag", name, known, error);
    return NULL;
}

static bool parse_count(const FlagUsage *flag, const char *text, int *count, GError **error) {
    int most = flag->offset == offsetof(Cli, threads) ? MAX_THREADS
               : flag->offset == offsetof(Cli, port)  ? MAX_PORT
               : flag->offset == offsetof(Cli, lease) ? MAX_LEASE
                                                      : MAX_COUNT;
    gint64 value = 0;
    if (!g_ascii_string_to_signed(text, 10, 1, most, &value, NULL))
        return bad_input(error, "%s takes a whole number from 1 to %d, not '%s'", flag->name, most, text);
    *count = (int)value;
    return true;
}

// K, KB and KiB all mean 1,024 bytes, as they do to Slurm.
static bool parse_size(const FlagUsage *flag, const char *text, uint64_t *bytes, GError **error) {
    static const char prefixes[] = "KMGT";
    char *unit = NULL;
    double size = g_ascii_strtod(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, g_ascii_toupper(*unit)) : NULL;
    if (prefix) {
        size *= (double)(UINT64_C(1) << 10 * (prefix - prefixes + 1));
        unit += g_ascii_strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
    }
    if (!(size >= 1 && size < 0x1p62) || (*unit && g_ascii_strcasecmp(unit, "B") != 0))
        return bad_input(error, "%s takes a size such as 512M or 8G, not '%s'", flag->name, text);
    *bytes = (uint64_t)size;
    return true;
}

static void append_value(char ***list, const char *value) {
    unsigned count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(value);
    (*list)[count + 1] = NULL;
}

// Of a flag that takes one value, the last one given counts.
static bool store_value(Cli *cli, const FlagUsage *flag, const char *value, GError **error) {
    void *field = field_of(cli, flag);
    if (flag->type == FLAG_SWITCH)
        return (*(bool *)field = !value) || bad_input(error, "%s takes no value", flag->name);
    if (!value || !*value)
        return bad_input(error, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
    if (flag->type == FLAG_COUNT)
        return parse_count(flag, value, field, error);
    if (flag->type == FLAG_SIZE)
        return parse_size(flag, value, field, error);
    if (flag->type == FLAG_LIST) {
        append_value(field, value);
    } else {
        g_free(*(char **)field);
        *(char **)field = g_strdup(value);
    }
    return true;
}

// Advances `at` to the flag's value when that is a word of its own.
static bool parse_flag(Cli *cli, const CommandUsage *usage, char ***at, GError **error) {
    const char *word = **at, *equals = strchr(word, '=');
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    const FlagUsage *flag = find_flag(usage, name, error);
    if (!flag)
        return false;
    const char *value = equals ? equals + 1 : NULL, *next = (*at)[1];
    if (!equals && flag->type != FLAG_SWITCH && next && !g_str_has_prefix(next, "--"))
        value = *++*at;
    return store_value(cli, flag, value, error);
}

static bool parse_operand(Cli *cli, const CommandUsage *usage, const char *word, GError **error) {
    char **slot =
        usage->operand && strchr(usage->operand, ' ') && !cli->subject ? &cli->subject : &cli->operand;
    if (!usage->operand || *slot)
        return bad_input(error, "unexpected argument '%s'; see `longhaul %s --help`", word, usage->name);
    *slot = g_strdup(word);
    return true;
}

static bool check_tags(char *const *tags, GError **error) {
    for (; tags && *tags; tags++)
        if (**tags == '=' || !strchr(*tags, '='))
            return bad_input(error, "--tag takes KEY=VALUE, not '%s'", *tags);
    return true;
}

// What a command that takes a job still needs, or NULL.
static const char *lacking_for_job(const Cli *cli) {
    if (!cli->pipeline_config && !cli->eval_config)
        return cli->operand || cli->tasks ? NULL : "a job file, or --model and --task";
    if (!cli->pipeline_config || !cli->eval_config)
        return "both --pipeline-config and --eval-config, or neither";
    return cli->operand || cli->tasks ? "either longctx_bench's configs, or a job file or --task" : NULL;
}

static bool check_whole(const Cli *cli, const CommandUsage *usage, GError **error) {
    const char *lacking = NULL;
    if (cli->command == COMMAND_HELP)
        return !cli->operand || find_command(cli->operand, error);
    if (cli->command == COMMAND_TOKENIZE && !cli->chat && (cli->system || cli->template_arguments))
        lacking = "--chat to use --system or --template-argument";
    else if (cli->command == COMMAND_TOKENIZE)
        lacking = cli->models && !cli->models[1] ? NULL : "one --model";
    else if (cli->command == COMMAND_REPORT)
        lacking = !cli->operand ? "a run folder" : cli->out && !cli->format ? "--format to use --out" : NULL;
    else if (cli->command == COMMAND_COMPARE)
        lacking = cli->operand ? NULL : "two run folders";
    else if (cli->command == COMMAND_DASHBOARD)
        lacking = !cli->operand || !cli->out     ? "a folder of runs, and --out for the site"
                  : !cli->accept != !cli->reason ? "both --accept and --reason, or neither"
                                                 : NULL;
    else if (cli->command == COMMAND_SCORE)
        lacking = cli->operand && g_strcmp0(cli->subject, "longbench") == 0
                      ? NULL
                      : "the word longbench and a folder of predictions";
    else if (cli->command == COMMAND_SERVE || cli->command == COMMAND_WORK || cli->command == COMMAND_STATUS)
        lacking = cli->operand ? NULL : "the service's folder";
    else if (cli->command == COMMAND_CANCEL)
        lacking = cli->operand ? NULL : "the service's folder and a job's name";
    else if (cli->command == COMMAND_SUBMIT && (!cli->subject || lacking_for_job(cli)))
        lacking = "the service's folder, and then a job file, or --model and --task";
    else if (cli->command != COMMAND_DOCTOR && cli->command != COMMAND_EXAMPLES)
        lacking = lacking_for_job(cli);
    if (lacking)
        return bad_input(error, "%s needs %s. For example:\n  %s", usage->name, lacking, usage->example);
    return check_tags(cli->tags, error);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool parse_command(Cli *cli, GError **error) {
    const CommandUsage *usage = find_command(cli->arguments[0], error);
    if (!usage)
        return false;
    cli->command = usage->command;
    bool flags_ended = false;
    for (char **at = cli->arguments + 1; *at; at++) {
        bool is_flag = !flags_ended && **at == '-';
        if (is_flag && asks_for_help(*at)) {
            g_free(cli->operand);
            cli->operand = g_strdup(usage->name);
            cli->command = COMMAND_HELP;
            return true;
        }
        if (is_flag && strcmp(*at, "--") == 0)
            flags_ended = true;
        else if (!(is_flag ? parse_flag(cli, usage, &at, error) : parse_operand(cli, usage, *at, error)))
            return false;
    }
    return check_whole(cli, usage, error);
}

Cli *cli_parse(int argc, char **argv, GError **error) {
    g_autoptr(Cli) cli = g_new0(Cli, 1);
    cli->arguments = g_new0(char *, argc + 1);
    for (int i = 1; i < argc; i++) {
        cli->arguments[i - 1] = g_strdup(argv[i]);
        if (!g_utf8_validate(argv[i], -1, NULL)) {
            bad_input(error, "argument %d is not UTF-8", i);
            return NULL;
        }
    }
    if (argc < 2 || asks_for_help(argv[1]))
        cli->command = COMMAND_HELP;
    else if (strcmp(argv[1], "--version") == 0)
        cli->command = COMMAND_VERSION;
    else if (strcmp(argv[1], "--man") == 0)
        cli->command = COMMAND_MAN;
    else if (strcmp(argv[1], "--complete") == 0)
        cli->command = COMMAND_COMPLETE;
    else if (!parse_command(cli, error))
        return NULL;
    return g_steal_pointer(&cli);
}

void cli_free(Cli *cli) {
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++) {
        if (flag->type == FLAG_TEXT) // a flag has an entry for each of its meanings
            g_clear_pointer((char **)field_of(cli, flag), g_free);
        else if (flag->type == FLAG_LIST)
            g_strfreev(*(char ***)field_of(cli, flag));
    }
    g_strfreev(cli->arguments);
    g_free(cli->operand);
    g_free(cli->subject);
    g_free(cli);
}

void append_shell_word(GString *line, const char *word) {
    bool plain = *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./:=,@+")];
    g_autofree char *quoted = plain ? g_strdup(word) : g_shell_quote(word);
    g_string_append_printf(line, " %s", quoted);
}

char *cli_spell(const Cli *cli) {
    GString *line = g_string_new("longhaul");
    for (char **word = cli->arguments; word && *word; word++)
        append_shell_word(line, *word);
    return g_string_free(line, false);
}

char *cli_with_tp(const Cli *cli, int tp, int ranks) {
    GString *line = g_string_new(NULL);
    int fitting = ranks ? MAX(tp, ranks - ranks % tp) : 0;
    g_string_printf(line, fitting > 1 ? "mpirun -np %d longhaul" : "longhaul", fitting);
    char **at = cli->arguments;
    for (; *at && strcmp(*at, "--") != 0; at++) {
        if (strcmp(*at, "--tp") == 0)
            at++;
        else if (!g_str_has_prefix(*at, "--tp="))
            append_shell_word(line, *at);
    }
    g_string_append_printf(line, " --tp %d", tp);
    for (; *at; at++)
        append_shell_word(line, *at);
    return g_string_free(line, false);
}

bool cli_check_tp_divides(const Cli *cli, int tp, int ranks, GError **error) {
    if (ranks % tp == 0)
        return true;
    g_autofree char *command = cli_with_tp(cli, tp, ranks);
    return bad_input(error, "tp %d does not divide the %d rank%s started. This works:\n  %s", tp, ranks,
                     plural(ranks), command);
}
