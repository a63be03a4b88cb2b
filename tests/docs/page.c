#include "tests/docs/page.h"

#include <string.h>

static void passage_free(void *data) {
    Passage *passage = data;
    g_free(passage->text);
    g_free(passage->language);
    g_free(passage->heading);
    g_free(passage->column);
    g_free(passage);
}

static bool is_indented(const char *line) {
    return g_str_has_prefix(line, "    ");
}

static bool is_fence(const char *line) {
    return g_str_has_prefix(line + strspn(line, " "), "```");
}

static bool is_not_fence(const char *line) {
    return !is_fence(line);
}

static bool is_paragraph(const char *line) {
    return *line && !strchr("#|", *line) && !is_fence(line);
}

// Joins the lines from `at` on that belong together, and moves `at` past them.
static char *take_lines(char ***at, bool (*belongs)(const char *)) {
    GString *text = g_string_new(NULL);
    for (; **at && belongs(**at); ++*at)
        g_string_append_printf(text, "%s\n", **at);
    return g_string_free(text, FALSE);
}

static void take_passage(char ***at, Passage *passage) {
    if (is_fence(**at)) {
        passage->language = g_strdup(**at + strspn(**at, " `"));
        ++*at;
        passage->text = take_lines(at, is_not_fence);
        *at += **at != NULL;
    } else if (is_indented(**at)) {
        passage->language = g_strdup("");
        passage->text = take_lines(at, is_indented);
    } else if (is_paragraph(**at)) {
        passage->text = g_strdelimit(take_lines(at, is_paragraph), "\n", ' ');
    } else {
        passage->text = g_strdup(*(*at)++);
    }
}

Page *page_parse(const char *name, const char *text) {
    Page *page = g_new(Page, 1);
    *page = (Page){g_strdup(name), g_ptr_array_new_with_free_func(passage_free), g_string_new(NULL)};
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    const Passage *last = &(Passage){.heading = ""};
    for (char **at = lines; *at;) {
        if (!**at) {
            at++;
            continue;
        }
        bool is_heading = **at == '#', is_row = **at == '|', same_table = at > lines && *at[-1] == '|';
        Passage *passage = g_new0(Passage, 1);
        passage->line = (int)(at - lines) + 1;
        passage->heading = g_strdup(is_heading ? *at + strspn(*at, "# ") : last->heading);
        if (is_row && same_table)
            passage->column = g_strdup(last->column);
        else if (is_row)
            passage->column = g_strstrip(g_strndup(*at + 1, strcspn(*at + 1, "|")));
        take_passage(&at, passage);
        g_ptr_array_add(page->passages, passage);
        last = passage;
    }
    return page;
}

Page *page_load(const char *name) {
    g_autofree char *path = g_build_filename(ROOT, name, NULL), *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return page_parse(name, text);
}

void page_free(Page *page) {
    g_free(page->name);
    g_ptr_array_unref(page->passages);
    g_string_free(page->faults, TRUE);
    g_free(page);
}

void page_fault(Page *page, const Passage *place, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    g_string_append_printf(page->faults, "%s:%d: %s\n", page->name, place->line, text);
}

char **find_all(const char *pattern, const char *text) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *group = g_match_info_fetch(match, 1);
        g_strv_builder_add(found, group);
    }
    return g_strv_builder_end(found);
}

char **code_spans(const char *prose) {
    return find_all("`([^`]+)`", prose);
}
