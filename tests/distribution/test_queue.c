// The service's queue, as several processes change and read it.
#include "coordinator/service/board.h"
#include "tests/support/support.h"

#include <glib/gstdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <utime.h>

static char *folder;

static int make_queue(void **state) {
    (void)state;
    static int count;
    g_autofree char *name = g_strdup_printf("service-%d", ++count);
    folder = scratch_path(name);
    return !queue_create(folder, NULL);
}

static int forget_queue(void **state) {
    (void)state;
    g_clear_pointer(&folder, g_free);
    return 0;
}

static void submit(const Entry *entry) {
    g_autoptr(Json) job = json_new_object();
    bool taken = false;
    assert_true(queue_add(folder, entry, job, &taken, NULL));
    assert_false(taken);
}

static void end(const Entry *entry) {
    g_autoptr(Json) outcome = board_line(entry, "cancelled", 0, 0, NULL);
    assert_true(queue_end(folder, entry, outcome, NULL));
}

static const Entry FIRST = {.name = "job", .ticket = 1}, SECOND = {.name = "job", .ticket = 3};
static bool rival_is_due;

// Replaces GLib's, to let another process cancel and resubmit the job just as a file is about to be written.
gint g_mkstemp_full(gchar *path, gint flags, gint mode) {
    (void)mode;
    if (rival_is_due) {
        rival_is_due = false;
        end(&FIRST);
        submit(&SECOND);
    }
    return mkostemp(path, flags);
}

static void a_late_end_spares_the_next_submission(void **state) {
    (void)state;
    submit(&FIRST);
    rival_is_due = true;
    end(&FIRST);
    assert_false(rival_is_due);
    assert_true(queue_holds(folder, &SECOND));
}

static void a_late_update_spares_the_next_submission(void **state) {
    (void)state;
    submit(&FIRST);
    rival_is_due = true;
    g_autoptr(GError) error = NULL;
    assert_true(queue_update(folder, &FIRST, &error));
    assert_false(rival_is_due);
    assert_true(queue_holds(folder, &SECOND));
}

static void an_ended_job_is_removed_by_a_much_later_end(void **state) {
    (void)state;
    g_autofree char *remains = g_build_filename(folder, "ended/.old-1", NULL);
    submit(&FIRST);
    end(&FIRST);
    assert_int_equal(g_utime(remains, &(struct utimbuf){0}), 0);
    submit(&SECOND);
    end(&SECOND);
    assert_false(g_file_test(remains, G_FILE_TEST_EXISTS));
}

static void watching_a_job_reads_no_other(void **state) {
    (void)state;
    submit(&FIRST);
    submit(&(Entry){.name = "other", .ticket = 2});
    g_autofree char *other = g_build_filename(folder, "queue/other", NULL);
    int watcher = inotify_init1(IN_NONBLOCK);
    assert_true(inotify_add_watch(watcher, other, IN_OPEN) >= 0);
    char events[4096];
    g_autoptr(Json) line = board_read_line(folder, &FIRST);
    assert_true(json_string_is(json_get(line, "state"), "queued"));
    assert_int_equal(read(watcher, events, sizeof events), -1);
    json_unref(board_read(folder));
    assert_true(read(watcher, events, sizeof events) > 0);
    close(watcher);
    end(&FIRST);
    assert_null(board_read_line(folder, &FIRST));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(watching_a_job_reads_no_other, make_queue, forget_queue),
        cmocka_unit_test_setup_teardown(a_late_end_spares_the_next_submission, make_queue, forget_queue),
        cmocka_unit_test_setup_teardown(a_late_update_spares_the_next_submission, make_queue, forget_queue),
        cmocka_unit_test_setup_teardown(an_ended_job_is_removed_by_a_much_later_end, make_queue,
                                        forget_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
