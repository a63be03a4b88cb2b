#include "tests/docs/checks.h"

#include <string.h>

// GitHub's: lower case, with hyphens for spaces, and no other punctuation but underscores.
static char *anchor_of(const char *heading) {
    GString *anchor = g_string_new(NULL);
    for (const char *c = heading; *c; c++)
        if (g_ascii_isalnum(*c) || strchr(" -_", *c))
            g_string_append_c(anchor, *c == ' ' ? '-' : g_ascii_tolower(*c));
    return g_string_free(anchor, FALSE);
}

static bool has_anchor(const Page *page, const char *wanted) {
    for (guint i = 0; i < page->passages->len; i++) {
        g_autofree char *anchor = anchor_of(((Passage *)page->passages->pdata[i])->heading);
        if (strcmp(anchor, wanted) == 0)
            return true;
    }
    return false;
}

static bool leads_somewhere(const Page *page, const char *link) {
    g_auto(GStrv) parts = g_strsplit(link, "#", 2);
    if (!*parts[0])
        return has_anchor(page, parts[1]);
    g_autofree char *folder = g_path_get_dirname(page->name);
    g_autofree char *name = g_build_filename(folder, parts[0], NULL);
    g_autofree char *path = g_build_filename(ROOT, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return false;
    g_autoptr(Page) target = parts[1] ? page_load(name) : NULL;
    return !target || has_anchor(target, parts[1]);
}

void check_links(Page *page) {
    for (guint i = 0; i < page->passages->len; i++) {
        const Passage *passage = page->passages->pdata[i];
        g_auto(GStrv) links =
            find_all("\\]\\((?!https?:)([^) ]+)\\)", passage->language ? "" : passage->text);
        for (char **link = links; *link; link++)
            if (!leads_somewhere(page, *link))
                page_fault(page, passage, "the link %s leads nowhere", *link);
    }
}
