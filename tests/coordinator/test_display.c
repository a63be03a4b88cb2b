#include "coordinator/display/columns.h"
#include "coordinator/display/progress.h"
#include "coordinator/display/terminal.h"
#include "coordinator/report/csv.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

static void control_characters_stay_text(void **state) {
    (void)state;
    static const char text[] = "é\033[2J\n\0\xff\xc2\x9b\xe2\x80\xaf";
    g_autofree char *shown = terminal_escape(text, sizeof text - 2);
    assert_string_equal(shown, "é\\x1b[2J\\n\\x00\\xff\\u009b\\xe2\\x80");
    g_autofree char *excerpt = terminal_excerpt("ééééééé", 14, 6);
    assert_string_equal(excerpt, "é [...] é");
    g_autofree char *whole = terminal_excerpt("\\n\n", 3, 6), *cut = terminal_excerpt("\\n---\n\\", 7, 4);
    assert_string_equal(whole, "\\\\n\\n");
    assert_string_equal(cut, "\\\\n [...] \\n\\\\");
}

static void columns_align_wide_characters(void **state) {
    (void)state;
    g_autoptr(Columns) columns = columns_new((const char *[]){"name", "n", NULL}, 1);
    columns_add(columns, "中文字");
    columns_add(columns, "%d", 100);
    g_autoptr(GString) text = g_string_new(NULL);
    columns_append_to(columns, text);
    assert_string_equal(text->str, "  name      n\n  中文字  100\n");
}

static void labels_cannot_become_formulas(void **state) {
    (void)state;
    static const char rows[] = "[{\"model\": \"=1+1\", \"task\": \"a,\\\"b\\\"\", \"policy\": \" @x\", "
                               "\"value\": 2.5, \"vs_full\": {\"delta\": -1.5}}]";
    g_autoptr(Json) parsed = json_parse(rows, strlen(rows), "rows", 1, NULL);
    g_autofree char *csv = csv_of_rows(parsed);
    assert_contains(csv, "model,task,policy,protocol,metric,value,ci95_low,ci95_high,delta,");
    assert_contains(csv, "\n'=1+1,\"a,\"\"b\"\"\",' @x,,,2.5,,,-1.5,");
}

static void progress_off_a_terminal_is_a_line_now_and_then(void **state) {
    (void)state;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    Progress progress = progress_start(stream, (Workload){8, 4000, 0.5}, 100);
    progress.prompt_tokens = 1000, progress.generated_tokens = 50, progress.results = 2;
    for (int second = 100; second < 120; second++)
        progress_update(&progress, second);
    progress.prompt_tokens = 4000, progress.generated_tokens = 200, progress.results = 8;
    progress_finish(&progress, 200);
    fclose(stream);
    assert_string_equal(text, " 25%  2/8 results, 100+5 tokens/s in+out, 30s left\n"
                              "100%  8/8 results, 40+2 tokens/s in+out, 1m40s\n");
    free(text);
}

static void a_redrawn_line_is_cut_between_characters(void **state) {
    (void)state;
    char *text = NULL;
    size_t size = 0;
    StatusLine line = {open_memstream(&text, &size), .redraws = true};
    g_autofree char *fits = g_strnfill(78, 'x'); // of the 79 bytes that an unknown width allows
    g_autofree char *too_long = g_strconcat(fits, "\u00a0GB", NULL);
    status_line_show(&line, -1, too_long, false);
    fclose(line.stream);
    g_autofree char *expected = g_strconcat("\r", fits, "\033[K", NULL);
    assert_string_equal(text, expected);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_characters_stay_text),
        cmocka_unit_test(columns_align_wide_characters),
        cmocka_unit_test(labels_cannot_become_formulas),
        cmocka_unit_test(progress_off_a_terminal_is_a_line_now_and_then),
        cmocka_unit_test(a_redrawn_line_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
