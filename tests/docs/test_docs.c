// The manual and the example jobs agree with the program.
#include "tests/docs/checks.h"
#include "tests/docs/stand_ins.h"

#include <string.h>

// The folder's files that end so, named from the repository's root.
static GPtrArray *list_files(const char *folder, const char *suffix) {
    g_autofree char *path = g_build_filename(ROOT, folder, NULL);
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(entries));)
        if (g_str_has_suffix(name, suffix))
            g_ptr_array_add(names, g_build_filename(folder, name, NULL));
    assert_true(names->len > 0);
    return names;
}

static GPtrArray *load_manual(void) {
    g_autoptr(GPtrArray) names = list_files("docs", ".md");
    GPtrArray *pages = g_ptr_array_new_with_free_func((GDestroyNotify)page_free);
    g_ptr_array_add(pages, page_load("README.md"));
    g_ptr_array_add(pages, page_load("CHANGELOG.md"));
    for (guint i = 0; i < names->len; i++)
        g_ptr_array_add(pages, page_load(names->pdata[i]));
    return pages;
}

static const char *faults_of(Page *page) {
    check_links(page);
    check_names(page);
    check_commands(page);
    return page->faults->str;
}

// cmocka would cut a long message.
static void assert_none(const char *faults) {
    g_printerr("%s", faults);
    assert_int_equal(strlen(faults), 0);
}

static void every_example_job_plans(void **state) {
    (void)state;
    g_autoptr(GPtrArray) jobs = list_files("jobs/examples", ".yaml");
    g_autoptr(GString) faults = g_string_new(NULL);
    for (guint i = 0; i < jobs->len; i++) {
        g_autofree char *command = g_strconcat("    longhaul plan ", jobs->pdata[i], NULL);
        g_autoptr(Page) page = page_parse(jobs->pdata[i], command);
        g_string_append(faults, faults_of(page));
    }
    assert_none(faults->str);
}

static void every_page_is_right(void **state) {
    (void)state;
    g_autoptr(GPtrArray) pages = load_manual();
    g_autoptr(GString) faults = g_string_new(NULL);
    for (guint i = 0; i < pages->len; i++)
        g_string_append(faults, faults_of(pages->pdata[i]));
    assert_none(faults->str);
}

static void the_readme_links_to_every_page(void **state) {
    (void)state;
    g_autoptr(GPtrArray) names = list_files("docs", ".md");
    g_autofree char *readme = NULL;
    assert_true(g_file_get_contents(ROOT "/README.md", &readme, NULL, NULL));
    for (guint i = 0; i < names->len; i++)
        if (!strstr(readme, names->pdata[i]))
            fail_msg("README.md has no link to %s", (char *)names->pdata[i]);
}

static void every_flag_and_key_is_shown(void **state) {
    (void)state;
    g_autoptr(GPtrArray) pages = load_manual();
    g_autofree char *missing = undocumented_names(pages);
    assert_none(missing);

    g_ptr_array_set_size(pages, 1);
    g_autofree char *missing_from_readme = undocumented_names(pages);
    assert_contains(missing_from_readme, "no page shows --run-noise, of the flags");
    assert_contains(missing_from_readme, "no page shows answer_start, of needle");
    assert_contains(missing_from_readme, "no page shows residual, of kivi");
}

#define SH(command) "```sh\n" command "\n```\n"
#define YAML(job) "```yaml\n" job "\n```\n"

static void a_wrong_page_fails(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"# Title\n\nSee [this\npage](jbos.md).", "docs/wrong.md:3: the link jbos.md leads nowhere"},
        {"[Keys](jobs.md#kyes)", "jobs.md#kyes leads nowhere"},
        {"# Title\n\n[Up](#titel)", "#titel leads nowhere"},
        {"Use `longhaul rnu`.", "no command rnu"},
        {"Use `longhaul report --tp 2`.", "report does not take --tp"},
        {"Use `plan --wait`.", "plan does not take --wait"},
        {"Add `--thraeds N`.", "--thraeds does not exist"},
        {"Set `LONGHAUL_CPUS=avx`.", "LONGHAUL_CPUS does not exist"},
        {"See `jobs/examples/neddle.yaml`.", "jobs/examples/neddle.yaml does not exist"},
        {"| Field | Holds |\n|---|---|\n| `kv_bites` | Bytes |", "docs/wrong.md:3: kv_bites does not exist"},
        {"## needle\n\n| Key | Is |\n|---|---|\n| `depths`, `hops` | 2 |", "hops is not a key of needle"},
        {SH("cluster/gpu-check --tiny-sizes"), "--tiny-sizes does not exist"},
        {SH("longhaul run jobs/examples/smok.yaml"), "smok.yaml does not exist"},
        {SH("longhaul run \"$(longhaul examples smok)\""), "smok.yaml: cannot read"},
        {SH("longhaul rnu job.yaml"), "unknown command 'rnu'"},
        {SH("longhaul run 'job.yaml"), "a shell cannot read"},
        {SH("A=1 mpirun -np 2 \\\n  build/longhaul run job.yaml \\\n  --pt 2"), "unknown flag '--pt'"},
        {SH("cd x && longhaul serve x --fresh &"), "serve does not take --fresh"},
        {SH("longhaul run --model M --task needle:length=512"), "unknown key 'length'"},
        {SH("longhaul run job.yaml --policy h3o:keep=0.5"), "h3o"},
        {SH("longhaul run --model M --task needle:lengths=8"), "needle"},
        {"    longhaul report runs/a --format xls", "xls"},
        {SH("longhaul dashboard nights --out site --max-age soon"), "soon"},
        {YAML("polices: [full]"), "unknown key 'polices'"},
        {YAML("- {kind: rag, data: a.jsonl, topk: 5}"), "unknown key 'topk'"},
        {YAML("model: {path: M, config: {rope_thetta: 1}}"), "rope_thetta"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Page) page = page_parse("docs/wrong.md", cases[i][0]);
        assert_contains(faults_of(page), cases[i][1]);
    }
}

static int set_up(void **state) {
    (void)state;
    stand_ins_make();
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_example_job_plans),
        cmocka_unit_test(every_page_is_right),
        cmocka_unit_test(the_readme_links_to_every_page),
        cmocka_unit_test(every_flag_and_key_is_shown),
        cmocka_unit_test(a_wrong_page_fails),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
