#include "coordinator/store/folder.h"
#include "coordinator/store/journal.h"
#include "tests/support/support.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

enum { RECORDS = 20 };

static RecordKey key_of(int output, int grading) {
    RecordKey key = {0};
    digest_integer(&key.output, output);
    digest_integer(&key.grading, grading);
    return key;
}

static void append_number(JournalWriter *writer, RecordKey key, bool failed, int number) {
    g_autoptr(Json) record = json_new_object();
    json_set(record, "number", json_new_int(number));
    json_set(record, "text", json_new_string("two\nlines"));
    journal_append(writer, key, failed, record);
}

static void write_segment(const char *folder, RecordKey key, bool failed, int number) {
    g_autoptr(JournalWriter) writer = journal_writer_new(folder);
    append_number(writer, key, failed, number);
    assert_true(journal_sync(writer, NULL));
}

// -1 for no entry.
static int number_at(Journal *journal, const JournalEntry *entry) {
    g_autoptr(Json) record = entry ? journal_read(journal, entry, NULL) : NULL;
    assert_true(!entry || record);
    return (int)json_int(json_get(record, "number"), -1);
}

static void the_first_success_outranks_the_latest_failure(void **state) {
    (void)state;
    g_autofree char *folder = scratch_path("ranking");
    write_segment(folder, key_of(1, 0), true, 1);
    write_segment(folder, key_of(1, 0), false, 2);
    write_segment(folder, key_of(1, 0), false, 3);
    write_segment(folder, key_of(1, 0), true, 4);
    write_segment(folder, key_of(1, 1), false, 5);
    for (int number = 6; number <= 40; number++)
        write_segment(folder, key_of(2, 0), true, number);
    g_autoptr(Journal) journal = journal_open(folder, NULL);
    assert_int_equal(number_at(journal, journal_find(journal, key_of(1, 0))), 2);
    assert_int_equal(number_at(journal, journal_find(journal, key_of(1, 1))), 5);
    assert_int_equal(number_at(journal, journal_find(journal, key_of(2, 0))), 40);
    assert_null(journal_find(journal, key_of(1, 2)));
    assert_int_equal(number_at(journal, journal_find_output(journal, key_of(1, 2).output)), 2);
    assert_null(journal_find_output(journal, key_of(2, 0).output));
}

// Returns the text of a segment that holds RECORDS records.
static char *sound_segment(const char *name) {
    g_autofree char *folder = scratch_path(name);
    g_autoptr(JournalWriter) writer = journal_writer_new(folder);
    for (int i = 0; i < RECORDS; i++)
        append_number(writer, key_of(i, 0), false, i);
    assert_true(journal_sync(writer, NULL));
    g_autofree char *path = g_build_filename(folder, "journal", "00000001.log", NULL);
    char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

// How many records survive in a segment with this text. None may come back changed.
static int survivors(const char *text, char **damage) {
    g_free(scratch_file("altered/journal/00000001.log", text));
    g_autofree char *folder = scratch_path("altered");
    g_autoptr(Journal) journal = journal_open(folder, NULL);
    int count = 0;
    for (int i = 0; i < RECORDS; i++) {
        int number = number_at(journal, journal_find(journal, key_of(i, 0)));
        assert_true(number == i || number == -1);
        count += number == i;
    }
    *damage = journal_damage(journal);
    return count;
}

static int count_lines(const char *text, size_t length) {
    int lines = 0;
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    return lines;
}

static void a_torn_tail_costs_only_its_own_record(void **state) {
    (void)state;
    g_autofree char *text = sound_segment("torn");
    for (size_t length = 0; length <= strlen(text); length += 13) {
        g_autofree char *torn = g_strndup(text, length);
        g_autofree char *damage = NULL;
        assert_int_equal(survivors(torn, &damage), count_lines(text, length));
        assert_null(damage);
    }
}

static void damage_is_reported_by_line_and_spares_the_rest(void **state) {
    (void)state;
    g_autofree char *text = sound_segment("damaged");
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int trial = 0; trial < 200; trial++) {
        int at = g_rand_int_range(random, 0, (int)strlen(text) - 1);
        g_autofree char *altered = g_strdup(text);
        altered[at] = '#';
        g_autofree char *damage = NULL;
        g_autofree char *place = g_strdup_printf("00000001.log:%d;", count_lines(text, at) + 1);
        assert_int_equal(survivors(altered, &damage), RECORDS - (text[at] == '\n' ? 2 : 1));
        assert_contains(damage, place);
    }
}

static void a_full_disk_is_an_error_that_leaves_the_journal_usable(void **state) {
    (void)state;
    g_autofree char *folder = scratch_path("full");
    g_autoptr(JournalWriter) writer = journal_writer_new(folder);
    for (int i = 0; i < RECORDS; i++)
        append_number(writer, key_of(i, 0), false, i);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, usual.rlim_max});
    g_autoptr(GError) error = NULL;
    bool synced = journal_sync(writer, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(synced);
    assert_int_equal(error_status(error), STATUS_INCOMPLETE);
    assert_error_contains(&error, "Make room");
    write_segment(folder, key_of(5, 0), false, 5);
    g_autoptr(Journal) journal = journal_open(folder, NULL);
    assert_int_equal(number_at(journal, journal_find(journal, key_of(0, 0))), 0);
    assert_int_equal(number_at(journal, journal_find(journal, key_of(5, 0))), 5);
    assert_null(journal_damage(journal));
}

static void a_folder_has_one_writer(void **state) {
    (void)state;
    g_autofree char *folder = scratch_path("locked/deep");
    g_autoptr(GError) error = NULL;
    Lock *first = folder_lock(folder, &error);
    assert_no_error(error);
    assert_null(folder_lock(folder, &error));
    assert_error_contains(&error, "another longhaul is running");
    lock_release(first);
    g_autoptr(Lock) second = folder_lock(folder, &error);
    assert_non_null(second);
}

static void foreign_and_newer_folders_are_refused(void **state) {
    (void)state;
    g_free(scratch_file("foreign/results.csv", "mine"));
    g_free(scratch_file("newer/longhaul-run.json", "{\"format\": 2}"));
    g_autofree char *foreign = scratch_path("foreign");
    g_autofree char *newer = scratch_path("newer");
    g_autoptr(GError) error = NULL;
    assert_null(folder_lock(foreign, &error));
    assert_error_contains(&error, "would overwrite its results.csv");
    assert_false(folder_check(foreign, &error));
    assert_error_contains(&error, "not a run folder");
    assert_null(folder_lock(newer, &error));
    assert_error_contains(&error, "needs a later longhaul");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_success_outranks_the_latest_failure),
        cmocka_unit_test(a_torn_tail_costs_only_its_own_record),
        cmocka_unit_test(damage_is_reported_by_line_and_spares_the_rest),
        cmocka_unit_test(a_full_disk_is_an_error_that_leaves_the_journal_usable),
        cmocka_unit_test(a_folder_has_one_writer),
        cmocka_unit_test(foreign_and_newer_folders_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
