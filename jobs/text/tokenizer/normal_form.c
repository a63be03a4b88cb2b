#include "jobs/text/tokenizer/normal_form.h"

#include <utf8proc.h>

enum { LONGEST_DECOMPOSITION = 18 };

static int combining_class(int32_t c) {
    return utf8proc_get_property(c)->combining_class;
}

static int compare_classes(const void *a, const void *b) {
    return combining_class(*(const int32_t *)a) - combining_class(*(const int32_t *)b);
}

// utf8proc's own ordering takes quadratic time on a long run of marks. GLib's sort is stable.
static void flush_marks(GArray *marks, GArray *chars) {
    if (!marks->len)
        return;
    g_array_sort(marks, compare_classes);
    g_array_append_vals(chars, marks->data, marks->len);
    g_array_set_size(marks, 0);
}

static void decompose(TextSpan text, bool compatible, GArray *chars) {
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(int32_t));
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0);
    for (size_t i = 0; i < text.length; i += span_char_length(text, i)) {
        int32_t parts[LONGEST_DECOMPOSITION];
        utf8proc_ssize_t count = utf8proc_decompose_char((int32_t)g_utf8_get_char(text.data + i), parts,
                                                         LONGEST_DECOMPOSITION, options, NULL);
        for (utf8proc_ssize_t j = 0; j < count; j++) {
            bool is_mark = combining_class(parts[j]) != 0;
            if (!is_mark)
                flush_marks(marks, chars);
            g_array_append_vals(is_mark ? marks : chars, &parts[j], 1);
        }
    }
    flush_marks(marks, chars);
}

void normal_form_append(NormalForm form, TextSpan text, GString *output) {
    g_autoptr(GArray) decomposed = g_array_new(FALSE, FALSE, sizeof(int32_t));
    decompose(text, form.compatible, decomposed);
    int32_t *chars = (int32_t *)decomposed->data;
    utf8proc_ssize_t count = decomposed->len;
    if (form.composed)
        count = utf8proc_normalize_utf32(chars, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    for (utf8proc_ssize_t i = 0; i < count; i++)
        g_string_append_unichar(output, chars[i]);
}
