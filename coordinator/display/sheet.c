#include "coordinator/display/sheet.h"

#include "coordinator/display/markdown.h"
#include "coordinator/display/terminal.h"

#include <string.h>

enum { INDENT = 2 };

void sheet_gap(Sheet sheet) {
    if (sheet.text->len &&
        !g_str_has_suffix(sheet.text->str + sheet.text->len - MIN(sheet.text->len, 2), "\n\n"))
        g_string_append_c(sheet.text, '\n');
}

G_GNUC_PRINTF(2, 0) static void add_text(Sheet sheet, const char *format, va_list arguments) {
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    g_autofree char *shown = terminal_escape(line, strlen(line));
    if (sheet.markdown)
        markdown_append(sheet.text, shown, false);
    else
        g_string_append(sheet.text, shown);
    g_string_append_c(sheet.text, '\n');
}

void sheet_title(Sheet sheet, const char *format, ...) {
    sheet_gap(sheet);
    g_string_append(sheet.text, sheet.markdown ? "### " : "");
    va_list arguments;
    va_start(arguments, format);
    add_text(sheet, format, arguments);
    va_end(arguments);
}

void sheet_line(Sheet sheet, const char *format, ...) {
    int indent = (int)strspn(format, " ");
    if (sheet.markdown && indent)
        g_string_append_printf(sheet.text, "%*s- ", MAX(0, indent - INDENT), "");
    else if (sheet.markdown)
        sheet_gap(sheet);
    va_list arguments;
    va_start(arguments, format);
    add_text(sheet, format, arguments);
    va_end(arguments);
}

void sheet_table(Sheet sheet, const Columns *columns) {
    if (!sheet.markdown) {
        columns_append_to(columns, sheet.text);
        return;
    }
    sheet_gap(sheet);
    columns_append_markdown(columns, sheet.text);
    sheet_gap(sheet);
}
