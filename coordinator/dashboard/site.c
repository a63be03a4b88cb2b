#include "coordinator/dashboard/site.h"

#include "common/files.h"
#include "coordinator/compare/compare.h"
#include "coordinator/compare/text.h"
#include "coordinator/dashboard/past_run.h"
#include "coordinator/dashboard/site_data.h"
#include "coordinator/dashboard/trend.h"
#include "coordinator/display/terminal.h"
#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "coordinator/web/document.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SITE_MARKER ".longhaul-site"
#define INDEX_PAGE "index.html"
#define REPORTS "reports"
#define COMPARISONS "comparisons"

// Pairing samples is slow, so a build over a long history leaves older comparisons to later builds.
enum { MOST_NEW_COMPARISONS = 64, MOST_COMPARED_BYTES = 8 << 20 };
enum { NAME_BYTES = 80, NAME_DIGITS = 12 };

typedef struct {
    const char *folder;
    const History *history;
    Json *runs;       // the page's, which get their links here
    GHashTable *kept; // paths within the site
    int64_t compared, compared_bytes;
} Site;

bool site_claim(const char *site, const char *runs_folder, GError **error) {
    static const char *const written[] = {INDEX_PAGE, REPORTS, COMPARISONS, NULL};
    if (same_file(site, runs_folder) || folder_holds(site, MARKER_FILE))
        return bad_input(error, "%s holds runs; give the site a folder of its own with --out", site);
    if (folder_holds(site, SITE_MARKER))
        return true;
    for (const char *const *name = written; *name; name++)
        if (folder_holds(site, *name))
            return bad_input(
                error, "%s has no " SITE_MARKER ", and the site would replace its %s: choose another --out",
                site, *name);
    return (g_mkdir_with_parents(site, 0777) == 0 || cannot_write(site, error)) &&
           save_text(site, SITE_MARKER, "", error);
}

// Any run's name becomes a file name that needs no escapes in an address.
static char *page_name(const PastRun *run, Digest distinction) {
    digest_text(&distinction, run->name);
    g_autofree char *plain = g_strndup(run->name, NAME_BYTES);
    g_strcanon(plain, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_');
    return g_strdup_printf("%s-%.*s.html", plain, NAME_DIGITS, digest_format(distinction).text);
}

static void link_page(Site *site, const PastRun *run, const char *field, const char *folder,
                      const char *name) {
    char *address = g_build_filename(folder, name, NULL);
    json_set(json_at(site->runs, run->index), field, json_new_string(address));
    g_hash_table_add(site->kept, address);
}

static bool copy_file(const char *from, const char *folder, const char *name, GError **error) {
    g_autoptr(GMappedFile) source = g_mapped_file_new(from, false, error);
    g_autoptr(AtomicFile) copy = source ? atomic_file_open(folder, name, error) : NULL;
    if (!copy)
        return false;
    atomic_file_add(copy, g_mapped_file_get_contents(source), g_mapped_file_get_length(source));
    return atomic_file_commit(copy, error);
}

// Reports are replaced whole and never edited, so a hard link serves as a copy.
static bool add_report(Site *site, const PastRun *run, GError **error) {
    g_autofree char *source = g_build_filename(run->folder, PAGE_FILE, NULL),
                    *name = page_name(run, (Digest){0});
    g_autofree char *folder = g_build_filename(site->folder, REPORTS, NULL),
                    *path = g_build_filename(folder, name, NULL);
    struct stat original, copy;
    if (lstat(source, &original) != 0 || !S_ISREG(original.st_mode) || access(source, R_OK) != 0)
        return true;
    link_page(site, run, "report", REPORTS, name);
    if (stat(path, &copy) == 0 &&
        (same_file(source, path) || (copy.st_size == original.st_size && copy.st_mtime > original.st_ctime)))
        return true;
    unlink(path);
    return link(source, path) == 0 || copy_file(source, folder, name, error);
}

static int64_t size_of(const PastRun *run, const char *name) {
    g_autofree char *path = g_build_filename(run->folder, name, NULL);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

// A pair that cannot be compared gets a page that says why.
static bool write_comparison(const PastRun *run, const char *folder, const char *name, GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(Json) report =
        compare_report(run->previous->folder, run->folder, (CompareOptions){0}, &failure);
    g_autofree char *text = report ? comparison_text(report) : g_utf8_make_valid(failure->message, -1);
    g_autofree char *title = g_strdup_printf("%s against %s", run->name, run->previous->name);
    g_autoptr(Json) data = json_new_object();
    json_set(data, "title", json_new_string(title));
    json_set_from(data, report, "verdict");
    json_set(data, "text", json_new_string(text));
    g_autofree char *json = json_format(data), *page = web_document("comparison", title, json);
    return save_text(folder, name, page, error);
}

static bool add_comparison(Site *site, const PastRun *run, GError **error) {
    if (!run->previous || json_get(json_at(site->runs, run->index), "comparison"))
        return true;
    const PastRun *pair[] = {run->previous, run};
    Digest inputs = {0};
    int64_t bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(pair); i++) {
        bytes += size_of(pair[i], RESULTS_FILE) + size_of(pair[i], SAMPLES_FILE);
        digest_text(&inputs, pair[i]->name);
        digest_bytes(&inputs, &pair[i]->digest, sizeof(Digest));
    }
    digest_integer(&inputs, bytes);
    g_autofree char *name = page_name(run, inputs),
                    *folder = g_build_filename(site->folder, COMPARISONS, NULL);
    if (!folder_holds(folder, name)) {
        if (site->compared >= MOST_NEW_COMPARISONS || site->compared_bytes >= MOST_COMPARED_BYTES)
            return true;
        site->compared++;
        site->compared_bytes += bytes;
        if (!write_comparison(run, folder, name, error))
            return false;
    }
    link_page(site, run, "comparison", COMPARISONS, name);
    return true;
}

// First those that a reader will look for: the newest run's, and where a regression began.
static bool add_comparisons(Site *site, const GArray *trends, GError **error) {
    const GPtrArray *runs = site->history->runs;
    bool done = add_comparison(site, runs->pdata[runs->len - 1], error);
    site->compared_bytes = 0; // or large runs would never catch up
    for (unsigned i = 0; done && i < trends->len; i++)
        if (g_array_index(trends, Trend, i).regressed)
            done = add_comparison(site, g_array_index(trends, Trend, i).regressed_since, error);
    for (unsigned i = runs->len; done && i-- > 0;)
        done = add_comparison(site, runs->pdata[i], error);
    return done;
}

// As page_name gives. A page that the user put there stays.
static bool is_page_name(const char *name) {
    g_autofree char *pattern = g_strdup_printf("-[0-9a-f]{%d}\\.html$", NAME_DIGITS);
    return g_regex_match_simple(pattern, name, G_REGEX_RAW, 0);
}

static void remove_unlinked(const Site *site, const char *subfolder) {
    g_autofree char *folder = g_build_filename(site->folder, subfolder, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *address = g_build_filename(subfolder, name, NULL);
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!g_hash_table_contains(site->kept, address) && is_page_name(name))
            unlink(path);
    }
}

static bool make_subfolder(const char *site, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(site, name, NULL);
    return g_mkdir_with_parents(path, 0777) == 0 || cannot_write(path, error);
}

bool site_write(const char *folder, const History *history, const GArray *trends, Json *summary,
                Json *accepted, GError **error) {
    g_autoptr(Json) data = site_data(history, trends, summary, accepted);
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Site site = {folder, history, json_get(data, "runs"), .kept = kept};
    bool done = make_subfolder(folder, REPORTS, error) && make_subfolder(folder, COMPARISONS, error);
    for (unsigned i = 0; done && i < history->runs->len; i++)
        done = add_report(&site, history->runs->pdata[i], error);
    if (!done || !add_comparisons(&site, trends, error))
        return false;
    g_autofree char *json = json_format(data);
    g_autofree char *page = web_document("dashboard", json_string(json_get(data, "title")), json);
    if (!save_text(folder, INDEX_PAGE, page, error))
        return false;
    remove_unlinked(&site, REPORTS);
    remove_unlinked(&site, COMPARISONS);
    terminal_message("The site is %s/" INDEX_PAGE, folder);
    return true;
}
