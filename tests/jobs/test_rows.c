// Data files on this host: layouts, packings, folders and what is refused.
#include "jobs/data/content.h"
#include "jobs/data/location.h"
#include "jobs/data/row_set.h"
#include "tests/jobs/jobs_support.h"

#include <archive.h>
#include <archive_entry.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROW "{\"n\": 1}\n"

typedef enum { PLAIN, GZIP, ZSTD, ZIP, FORM_COUNT } Form;

// `files` has names and contents in turn. Only zip keeps names, or more than one file.
static char *packed_file(const char *name, Form form, char **files) {
    if (form == PLAIN)
        return scratch_file(name, files[1]);
    char *path = scratch_file(name, "");
    struct archive *archive = archive_write_new();
    (form == ZIP ? archive_write_set_format_zip : archive_write_set_format_raw)(archive);
    if (form != ZIP)
        (form == GZIP ? archive_write_add_filter_gzip : archive_write_add_filter_zstd)(archive);
    assert_int_equal(archive_write_open_filename(archive, path), ARCHIVE_OK);
    for (; *files; files += 2) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, files[0]);
        archive_entry_set_mode(entry, (g_str_has_suffix(files[0], "/") ? AE_IFDIR : AE_IFREG) | 0644);
        assert_int_equal(archive_write_header(archive, entry), ARCHIVE_OK);
        archive_write_data(archive, files[1], strlen(files[1]));
        archive_entry_free(entry);
    }
    assert_int_equal(archive_write_free(archive), ARCHIVE_OK);
    return path;
}

static char *data_file(Form form, const char *text) {
    return packed_file("data", form, STRINGS("rows.jsonl", (char *)text));
}

static RowSet *opened(const char *location, const char *member) {
    GError *error = NULL;
    RowSet *set = row_set_open(location, member, 0, NULL, NULL, &error);
    assert_no_error(error);
    return set;
}

static void assert_count(const char *location, const char *member, size_t count) {
    g_autoptr(RowSet) set = opened(location, member);
    assert_int_equal(row_set_count(set), count);
}

static void assert_refused(const char *location, const char *member, const char *message) {
    GError *error = NULL;
    assert_null(row_set_open(location, member, 0, NULL, NULL, &error));
    assert_int_equal(error_status(error), STATUS_BAD_INPUT);
    assert_error_contains(&error, message);
}

static const char *pick(GRand *random, char **choices) {
    return choices[g_rand_int_range(random, 0, (int)g_strv_length(choices))];
}

// Full of what could mislead a search for the row's end.
static Json *random_row(GRand *random) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = g_rand_int_range(random, 0, g_rand_int_range(random, 0, 20) ? 60 : 90000); i > 0; i--)
        g_string_append(text, pick(random, STRINGS("\\", "\"", "{", "}", "]", ",", "\n", "é", "word ")));
    Json *row = json_new_object();
    json_set(row, "text", json_new_string(text->str));
    json_set(json_append(json_set(row, "}", json_new_array()), json_new_object()), "n",
             json_new_int(g_rand_int(random)));
    return row;
}

static GString *random_file(GRand *random, bool array, Json *rows, GArray *lines) {
    GString *text = g_string_new(pick(random, STRINGS("", "\xEF\xBB\xBF", "\r\n ")));
    g_string_append(text, array ? "[" : "");
    size_t line = 1, counted = 0;
    for (int i = 0; i < 50; i++) {
        if (i)
            g_string_append(text, pick(random, array ? STRINGS(",", ",\n", " \r\n, ")
                                                     : STRINGS("\n", "\r\n", " \n\n\t", "\n\xEF\xBB\xBF")));
        for (; counted < text->len; counted++)
            line += text->str[counted] == '\n';
        g_array_append_val(lines, line);
        const Json *row = json_append(rows, random_row(random));
        g_autofree char *written =
            array && g_rand_boolean(random) ? json_format_pretty(row) : json_format(row);
        g_string_append(text, written);
    }
    g_string_append(text, array ? "]" : "");
    return g_string_append(text, pick(random, STRINGS("", "\n", "\r\n\r\n")));
}

static void assert_same(Json *taken, const Json *expected) {
    g_autofree char *left = json_format(taken), *right = json_format(expected);
    json_unref(taken);
    assert_true(strcmp(left, right) == 0);
}

static void every_layout_and_packing_gives_the_rows_that_were_written(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 6 * FORM_COUNT; round++) {
        g_autoptr(Json) written = json_new_array();
        g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(size_t));
        g_autoptr(GString) text = random_file(random, round / FORM_COUNT % 2, written, lines);
        g_autofree char *path = data_file(round % FORM_COUNT, text->str);
        g_autoptr(Rows) rows = rows_open(path, NULL, NULL);
        RowPlace places[51];
        for (size_t i = 0; i <= lines->len; i++) {
            Json *row = NULL;
            assert_true(rows_next(rows, &row, &places[i], NULL));
            assert_same(row, json_at(written, i));
        }
        g_autoptr(Rows) again = rows_open(path, NULL, NULL);
        for (size_t i = 0; i < lines->len; i++) {
            size_t index = i * 7 % lines->len;
            assert_int_equal(places[index].line, g_array_index(lines, size_t, index));
            assert_same(rows_read(again, places[index], NULL), json_at(written, index));
        }
    }
}

static void any_byte_may_end_a_read(void **state) {
    (void)state;
    static const char *const tails[] = {"[{\"a\":\"\\\\\",\"b\":\"\\\"}\"} ,\r\n{}]",
                                        "{}\r\n\xEF\xBB\xBF{\"é\":1}"};
    for (size_t i = 0; i < G_N_ELEMENTS(tails); i++)
        for (size_t cut = 0; cut <= strlen(tails[i]); cut++) {
            g_autofree char *padding = g_strnfill((1 << 16) - cut, ' ');
            g_autofree char *text = g_strconcat(padding, tails[i], NULL);
            g_autofree char *path = data_file(PLAIN, text);
            assert_count(path, NULL, 2);
        }
}

static gpointer read_backwards(gpointer set) {
    size_t right = 0;
    for (size_t i = row_set_count(set); i-- > 0;) {
        g_autoptr(Json) row = row_set_read(set, i, NULL);
        right += json_int(json_get(row, "n"), -1) == (int64_t)i;
    }
    return GSIZE_TO_POINTER(right);
}

static char *numbered_rows(Form form, int count) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "{\"n\": %d%200s}\n", i, "");
    return data_file(form, text->str);
}

static void threads_read_a_packed_file_at_once_and_leave_no_file(void **state) {
    (void)state;
    g_autofree char *path = numbered_rows(ZSTD, 5000);
    g_autoptr(RowSet) set = opened(path, NULL);
    GThread *threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("reader", read_backwards, set);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        assert_int_equal(GPOINTER_TO_SIZE(g_thread_join(threads[i])), 5000);
    g_autofree char *folder = cache_folder("unpacked", NULL);
    g_auto(GStrv) left = location_members(folder, NULL);
    assert_null(left[0]);
}

static void only_what_is_read_again_takes_disk(void **state) {
    (void)state;
    g_autofree char *path = numbered_rows(GZIP, 5000);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, before.rlim_max});
    GError *error = NULL;
    g_autoptr(RowSet) set = row_set_open(path, NULL, 0, NULL, NULL, NULL);
    g_autoptr(Json) late = set ? row_set_read(set, 4999, &error) : NULL;
    g_autoptr(Json) early = set ? row_set_read(set, 10, NULL) : NULL;
    setrlimit(RLIMIT_FSIZE, &before);
    assert_true(early && !late);
    assert_error_contains(&error, "longhaul/unpacked: File too large; make room there");
}

// Packed files may be joined, as bgzip and pzstd do.
static char *joined(Form form, const char *text, int count) {
    char *path = data_file(form, text);
    g_autofree char *bytes = NULL;
    gsize length = 0;
    assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    FILE *file = fopen(path, "a");
    assert_non_null(file);
    for (int i = 1; i < count; i++)
        fwrite(bytes, 1, length, file);
    fclose(file);
    return path;
}

static void joined_files_are_read_to_their_end(void **state) {
    (void)state;
    for (Form form = GZIP; form <= ZSTD; form++) {
        g_autofree char *path = joined(form, ROW, 3);
        assert_count(path, NULL, 3);
    }
}

static void bombs_are_refused(void **state) {
    (void)state;
    enum { MIB = 1 << 20 };
    g_autofree char *bytes = g_strnfill(MIB, '{');
    g_autofree char *path = joined(ZSTD, bytes, 3000);
    assert_refused(path, NULL, "data:1: a row may take at most 256 MiB");
    GError *error = NULL;
    g_autoptr(Content) content = content_open(path, NULL, NULL);
    while (content_next(content, bytes, MIB, &error) > 0)
        continue;
    assert_error_contains(&error, "unpacks to more than 2 GiB plus 100 times its size");
}

static void a_packed_file_that_is_cut_short_is_refused(void **state) {
    (void)state;
    for (Form form = GZIP; form < FORM_COUNT; form++)
        for (int sixth = 1; sixth <= 6; sixth++) {
            g_autofree char *path = numbered_rows(form, 5000);
            struct stat status;
            assert_int_equal(stat(path, &status), 0);
            assert_int_equal(truncate(path, status.st_size * sixth / 6 - 1), 0);
            assert_refused(path, NULL, "it may be damaged or cut short");
        }
}

static void a_wrong_gzip_checksum_is_refused(void **state) {
    (void)state;
    g_autofree char *path = data_file(GZIP, ROW), *bytes = NULL;
    gsize length = 0;
    assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    bytes[length - 8] ^= 1;
    assert_true(g_file_set_contents(path, bytes, (gssize)length, NULL));
    assert_refused(path, NULL, "incorrect data check");
}

static void members_are_found_or_listed(void **state) {
    (void)state;
    g_autofree char *one = packed_file("one.zip", ZIP,
                                       STRINGS("d/", "", "README.md", "x", "__MACOSX/d/._a.jsonl", "x",
                                               "d/.DS_Store", "x", "d/A.JSONL", ROW));
    assert_count(one, NULL, 1);
    g_free(packed_file("two/d/b.jsonl", GZIP, STRINGS("", ROW ROW)));
    g_free(scratch_file("two/a.jsonl", ROW));
    g_free(scratch_file("two/.git/c.jsonl", ROW));
    g_autofree char *folder = scratch_path("two");
    g_autofree char *zip = packed_file("two.zip", ZIP, STRINGS("d/b.jsonl", "{}\n{}", "a.jsonl", ROW));
    for (char **both = STRINGS(folder, zip); *both; both++) {
        g_auto(GStrv) names = location_members(*both, NULL);
        assert_true(g_strv_equal((const char **)names, (const char **)STRINGS("a.jsonl", "d/b.jsonl")));
        assert_count(*both, "d/b.jsonl", 2);
        g_autofree char *with_suffix = g_strconcat(*both, "#member=d/b.jsonl", NULL);
        assert_count(with_suffix, NULL, 2);
        g_auto(GStrv) inside = location_members(with_suffix, NULL);
        assert_null(inside[0]);
        assert_refused(*both, NULL, "it holds a.jsonl, d/b.jsonl; choose one by adding #member=NAME");
        assert_refused(*both, "../one.zip",
                       "there is no file '../one.zip' in it; it holds a.jsonl, d/b.jsonl");
    }
    g_autofree char *plain = data_file(GZIP, ROW);
    g_auto(GStrv) none = location_members(plain, NULL);
    assert_null(none[0]);
    assert_refused(plain, "a.jsonl", "neither a folder nor a zip archive");
}

static void bad_files_name_the_place_and_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "has no rows"},
        {" [\n]\n", "has no rows"},
        {"# by hand, 2020\n" ROW, ":1: JSON has no comments"},
        {ROW "  // note\n", ":2: JSON has no comments"},
        {"[" ROW "// note\n]", ":2: JSON has no comments"},
        {"{\n \"data\": []\n}", ":1: a row must be on one line"},
        {ROW "7", ":2: a row must be a JSON object"},
        {"[1, 2]\n[3]", ":1: a row must be a JSON object"},
        {"[" ROW ROW "]", ":2: not valid JSON: a comma or ']' must follow a row"},
        {"[" ROW ",]", ":2: not valid JSON: a comma comes before the closing bracket"},
        {"[" ROW "]\n[" ROW "]", ":3: more text follows the array"},
        {"[" ROW, ":2: the file ends before its array does"},
        {"[" ROW ",", ":2: the file ends before its array does"},
        {"[{}, {\"a\": \"\\", "row 2 of "},
        {"[{},\n{\"a\":\n?}]", ":3:1: not valid JSON"},
        {ROW "{\"a\": \"\xE9\"}", ":2:8: not valid JSON: the text is not UTF-8"},
        {"\xFF\xFE{", "the file is UTF-16"},
        {"PAR1\x15", "the file is Parquet"},
        {"\xEF\xBB\xBFquestion,answers\r\n", "the file is CSV"},
        {"question\tanswers\n", "delimiter=chr(9)"},
        {"BZh91AY&SY", "compressed with bzip2"},
        {"\x1F\x8B!!", "packed twice"},
        {"<!DOCTYPE html>", "a web page"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        for (Form form = *cases[i][0] == '\x1F' ? ZIP : PLAIN; form < FORM_COUNT; form++) {
            g_autofree char *path = data_file(form, cases[i][0]);
            assert_refused(path, NULL, cases[i][1]);
        }
    g_autofree char *pipe = scratch_path("pipe");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    assert_refused(pipe, NULL, "must be a regular file");
}

static void a_conversion_is_one_line_that_quotes_the_name(void **state) {
    (void)state;
    g_autofree char *path = scratch_file("it's $(a) \"b\".csv", "question;answers\n");
    g_autoptr(GError) error = NULL;
    assert_null(rows_open(path, NULL, &error));
    assert_null(strchr(error->message, '\n'));
    g_auto(GStrv) words = NULL;
    assert_true(g_shell_parse_argv(strstr(error->message, "python3 "), NULL, &words, NULL));
    assert_true(g_strv_equal((const char **)words + 3,
                             (const char **)STRINGS(path, ">", "it's $(a) \"b\".csv.jsonl")));
}

static void text_is_read_whole(void **state) {
    (void)state;
    for (Form form = PLAIN; form < FORM_COUNT; form++) {
        g_autofree char *path = data_file(form, "\xEF\xBB\xBFone, two\né");
        g_autoptr(GString) text = location_read_text(path, NULL);
        assert_string_equal(text->str, "one, two\né");
    }
    GError *error = NULL;
    g_autofree char *latin = data_file(PLAIN, "one\n\xE9");
    assert_null(location_read_text(latin, &error));
    assert_error_contains(&error, "data:2: the text is not UTF-8");
}

int main(void) {
    g_autofree char *cache = scratch_path("cache");
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_and_packing_gives_the_rows_that_were_written),
        cmocka_unit_test(any_byte_may_end_a_read),
        cmocka_unit_test(threads_read_a_packed_file_at_once_and_leave_no_file),
        cmocka_unit_test(only_what_is_read_again_takes_disk),
        cmocka_unit_test(joined_files_are_read_to_their_end),
        cmocka_unit_test(bombs_are_refused),
        cmocka_unit_test(a_packed_file_that_is_cut_short_is_refused),
        cmocka_unit_test(a_wrong_gzip_checksum_is_refused),
        cmocka_unit_test(members_are_found_or_listed),
        cmocka_unit_test(bad_files_name_the_place_and_the_cause),
        cmocka_unit_test(a_conversion_is_one_line_that_quotes_the_name),
        cmocka_unit_test(text_is_read_whole),
    };
#ifdef __SANITIZE_THREAD__
    cmocka_set_test_filter("threads_*"); // the other cases start none, and are slow
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
