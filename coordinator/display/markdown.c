#include "coordinator/display/markdown.h"

#include <string.h>

// Addresses, mentions, issue numbers and emoji are found after escapes have been undone, but never in code.
static bool needs_code(const char *word) {
    g_autofree char *lower = g_ascii_strdown(word, -1);
    return strpbrk(word, "@#$") || strstr(word, "//") || strstr(lower, "www.") || strstr(lower, "gh-") ||
           strchr(word, ':') != strrchr(word, ':');
}

static void append_code(GString *markdown, const char *word, bool in_table) {
    size_t ticks = 0;
    for (const char *at = word; (at = strchr(at, '`')); at += strspn(at, "`"))
        ticks = MAX(ticks, strspn(at, "`"));
    g_autofree char *fence = g_strnfill(ticks + 1, '`');
    g_autoptr(GString) code = g_string_new(word);
    if (in_table)
        g_string_replace(code, "|", "\\|", 0);
    g_string_append_printf(markdown, ticks ? "%s %s %s" : "%s%s%s", fence, code->str, fence);
}

// A list, a rule or a quotation.
static bool opens_block(const char *word, const char *at) {
    if (at != word + strspn(word, G_CSET_DIGITS))
        return false;
    return at == word ? *at == '>' || (strchr("-+=", *at) && !g_ascii_isdigit(at[1]))
                      : strchr(".)", *at) && !at[1];
}

static void append_escaped(GString *markdown, const char *word, bool first) {
    for (const char *at = word; *at; at++) {
        bool inner_underscore = *at == '_' && at > word && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
        if ((strchr("\\`*_[]<|&~", *at) && !inner_underscore) || (first && opens_block(word, at)))
            g_string_append_c(markdown, '\\');
        g_string_append_c(markdown, *at);
    }
}

void markdown_append(GString *markdown, const char *text, bool in_table) {
    g_autofree char *stripped = g_strstrip(g_strdup(text));
    g_auto(GStrv) words = g_strsplit(stripped, " ", -1);
    for (char **word = words; *word; word++) {
        g_string_append(markdown, word == words ? "" : " ");
        if (needs_code(*word))
            append_code(markdown, *word, in_table);
        else
            append_escaped(markdown, *word, word == words && !in_table);
    }
}
