#include "tests/docs/checks.h"

#include "coordinator/cli/usage.h"
#include "jobs/job.h"
#include "worker/worker.h"

#include <string.h>

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define OTHER_NAMES " (if it is another program's, add it to tests/docs/other_names.txt)"
#define FLAG "(?<![\\w-])(--[a-z][a-z0-9-]*)"
#define VARIABLE "\\b(LONGHAUL_[A-Z0-9_]+)"
#define FOLDERS "(?:\\.ci|cluster|cmake|common|coordinator|docs|jobs|kernels|tests|worker)"
// One with a wildcard or a placeholder in capitals counts up to its last plain folder.
#define PATH "(?<![\\w/.-])(" FOLDERS "/(?:[a-z0-9_.-]+/)*(?:[a-z0-9_.-]*[a-z0-9](?![\\w*.-]))?)"

// Adds each word, and each flag.
static void add_words(GHashTable *words, const char *text) {
    for (const char *at = text; *at;) {
        size_t length = strspn(at, WORD_CHARACTERS);
        if (length)
            g_hash_table_add(words, g_strndup(at, length));
        else if (at[0] == '-' && at[1] == '-' && g_ascii_islower(at[2]))
            g_hash_table_add(words, g_strndup(at, strspn(at, WORD_CHARACTERS "-")));
        at += MAX(length, 1);
    }
}

// Data may hold any word.
static bool is_data(const char *name) {
    return g_regex_match_simple("^(fixtures|inputs|__pycache__|.*\\.(jsonl|safetensors))$", name, 0, 0);
}

static void add_sources(GHashTable *words, const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autofree char *text = NULL;
    if (!folder && g_file_get_contents(path, &text, NULL, NULL))
        add_words(words, text);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (g_str_has_prefix(name, "test_")) // a suite may misspell names on purpose, so only its own counts
            add_words(words, name + strlen("test_"));
        else if (!is_data(name))
            add_sources(words, inner);
    }
}

static bool is_in_sources(const char *word) {
    static const char *const parts[] = {
        ROOT "/.ci",         ROOT "/cluster", ROOT "/cmake",   ROOT "/CMakeLists.txt", ROOT "/common",
        ROOT "/coordinator", ROOT "/jobs",    ROOT "/kernels", ROOT "/tests",          ROOT "/worker"};
    static GHashTable *words;
    if (!words) {
        words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            add_sources(words, parts[i]);
    }
    return g_hash_table_contains(words, word);
}

static bool is_in_repository(const char *name) {
    g_autofree char *path = g_build_filename(ROOT, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

// The names that the program offers in place of the wrong one in this task or policy.
static char **names_offered(const char *task, const char *policy) {
    JobFlags flags = {.models = (char *[]){"M", NULL},
                      .tasks = (char *[]){(char *)task, NULL},
                      .policies = (char *[]){(char *)policy, NULL}};
    g_autoptr(GError) error = NULL;
    assert_null(job_load(NULL, &flags, worker_facts()->policies, &error));
    assert_contains(error->message, "(known: ");
    return find_all("(\\w+)[,)]", strstr(error->message, "(known: "));
}

static char **task_kinds(void) {
    return names_offered("wrong", "full");
}

static char **keys_of_kind(const char *kind) {
    g_autofree char *task = g_strconcat(kind, ":wrong=1", NULL);
    return names_offered(task, "full");
}

static void check_each(Page *page, const Passage *passage, const char *pattern, const char *text,
                       bool (*exists)(const char *)) {
    g_auto(GStrv) names = find_all(pattern, text);
    for (char **name = names; *name; name++)
        if (!exists(*name))
            page_fault(page, passage, "%s does not exist%s", *name,
                       exists == is_in_sources ? OTHER_NAMES : "");
}

static void check_first_column(Page *page, const Passage *row) {
    g_autofree char *cell = g_strndup(row->text + 1, strcspn(row->text + 1, "|"));
    g_auto(GStrv) kinds = strcmp(row->column, "Key") == 0 ? task_kinds() : NULL;
    if (!kinds || !g_strv_contains((const char *const *)kinds, row->heading)) {
        check_each(page, row, "`(\\w+)`", cell, is_in_sources);
        return;
    }
    g_auto(GStrv) shown = code_spans(cell), keys = keys_of_kind(row->heading);
    for (char **key = shown; *key; key++)
        if (!g_strv_contains((const char *const *)keys, *key))
            page_fault(page, row, "%s is not a key of %s", *key, row->heading);
}

static bool takes_flag(const CommandUsage *command, const char *name) {
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++)
        if (strcmp(flag->name, name) == 0 && command_takes(command->command, flag))
            return true;
    return strcmp(name, "--help") == 0;
}

// A command within a sentence may lack its operands, or have placeholders.
static void check_command_span(Page *page, const Passage *passage, const char *span) {
    g_auto(GStrv) name = find_all("^(?:longhaul )?([a-z]+)\\b", span), flags = find_all(FLAG, span);
    const CommandUsage *command = usage_of_command(*name);
    if (!command && *name && strcmp(*name, "longhaul") != 0 && g_str_has_prefix(span, "longhaul "))
        page_fault(page, passage, "longhaul has no command %s", *name);
    for (char **flag = flags; command && *flag; flag++)
        if (!takes_flag(command, *flag))
            page_fault(page, passage, "%s does not take %s", *name, *flag);
}

static void check_code(Page *page, const Passage *passage, const char *code) {
    check_each(page, passage, VARIABLE, code, is_in_sources);
    check_each(page, passage, PATH, code, is_in_repository);
    // The flags that stand alone or follow one of the repository's scripts. Others are another program's.
    g_auto(GStrv) own = find_all("((?:^--|(?<![\\w/.-])" FOLDERS "/[\\w/-]+(?:\\.sbatch)? )[^#|&\n]*)", code);
    for (char **words = own; *words; words++)
        check_each(page, passage, FLAG, *words, is_in_sources);
}

void check_names(Page *page) {
    for (guint i = 0; i < page->passages->len; i++) {
        const Passage *passage = page->passages->pdata[i];
        if (passage->language) {
            if (!*passage->language || strcmp(passage->language, "sh") == 0)
                check_code(page, passage, passage->text);
            continue;
        }
        g_auto(GStrv) spans = code_spans(passage->text);
        for (char **span = spans; *span; span++) {
            check_code(page, passage, *span);
            check_command_span(page, passage, *span);
        }
        if (passage->column)
            check_first_column(page, passage);
    }
}

static GHashTable *words_shown(const GPtrArray *pages) {
    GHashTable *words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < pages->len; i++) {
        const GPtrArray *passages = ((Page *)pages->pdata[i])->passages;
        for (guint j = 0; j < passages->len; j++) {
            const Passage *passage = passages->pdata[j];
            g_auto(GStrv) spans = code_spans(passage->text);
            for (char **span = spans; *span; span++)
                add_words(words, *span);
            if (passage->language)
                add_words(words, passage->text);
        }
    }
    return words;
}

static void expect_shown(GHashTable *shown, const char *owner, char *const *names, GString *missing) {
    for (; *names; names++)
        if (!g_hash_table_contains(shown, *names))
            g_string_append_printf(missing, "no page shows %s, of %s\n", *names, owner);
}

char *undocumented_names(const GPtrArray *pages) {
    g_autoptr(GHashTable) shown = words_shown(pages);
    GString *missing = g_string_new(NULL);
    for (const FlagUsage *flag = FLAG_USAGE; flag->name; flag++)
        expect_shown(shown, "the flags", (char *[]){(char *)flag->name, NULL}, missing);
    g_auto(GStrv) kinds = task_kinds(), policies = names_offered("needle", "wrong");
    expect_shown(shown, "the kinds of task", kinds, missing);
    expect_shown(shown, "the policies", policies, missing);
    for (char **kind = kinds; *kind; kind++) {
        g_auto(GStrv) keys = keys_of_kind(*kind);
        expect_shown(shown, *kind, keys, missing);
    }
    for (char **name = policies; *name; name++) {
        g_autofree char *policy = g_strconcat(*name, ":wrong=1", NULL);
        g_auto(GStrv) parameters = names_offered("needle", policy);
        expect_shown(shown, *name, parameters, missing);
    }
    return g_string_free(missing, FALSE);
}
