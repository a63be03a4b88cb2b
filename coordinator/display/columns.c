#include "coordinator/display/columns.h"

#include "coordinator/display/markdown.h"
#include "coordinator/display/terminal.h"

#include <string.h>

enum { GAP = 2 };

struct Columns {
    unsigned count, left_aligned;
    int *widths;
    GPtrArray *cells;
};

Columns *columns_new(const char *const *headings, int left_aligned) {
    Columns *columns = g_new(Columns, 1);
    unsigned count = g_strv_length((char **)headings);
    *columns = (Columns){count, left_aligned, g_new0(int, count), g_ptr_array_new_with_free_func(g_free)};
    for (; *headings; headings++)
        columns_add(columns, "%s", *headings);
    return columns;
}

void columns_free(Columns *columns) {
    g_ptr_array_unref(columns->cells);
    g_free(columns->widths);
    g_free(columns);
}

void columns_add(Columns *columns, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *cell = terminal_escape(text, strlen(text));
    int *width = &columns->widths[columns->cells->len % columns->count];
    *width = MAX(*width, display_width(cell));
    g_ptr_array_add(columns->cells, cell);
}

void columns_append_to(const Columns *columns, GString *text) {
    for (unsigned i = 0; i < columns->cells->len; i++) {
        unsigned column = i % columns->count;
        const char *cell = columns->cells->pdata[i];
        int padding = columns->widths[column] - display_width(cell);
        if (column < columns->left_aligned)
            g_string_append_printf(text, "%*s%s%*s", GAP, "", cell, padding, "");
        else
            g_string_append_printf(text, "%*s%s", GAP + padding, "", cell);
        if (column + 1 == columns->count)
            g_string_append_c(text, '\n');
    }
}

void columns_append_markdown(const Columns *columns, GString *text) {
    for (unsigned i = 0; i < columns->cells->len; i++) {
        markdown_append(g_string_append(text, "| "), columns->cells->pdata[i], true);
        g_string_append(text, (i + 1) % columns->count ? " " : " |\n");
        for (unsigned column = 0; i + 1 == columns->count && column < columns->count; column++)
            g_string_append_printf(text, "|%s%s",
                                   column < columns->left_aligned ? "---" : "--:", column == i ? "|\n" : "");
    }
}
