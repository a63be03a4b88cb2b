// What report.html is given. tests/pages/ opens it in a browser.
#include "coordinator/report/page_samples.h"
#include "coordinator/report/page_timeline.h"
#include "coordinator/web/document.h"
#include "tests/support/support.h"

#include <string.h>

static Json *parse(const char *text, size_t length) {
    GError *error = NULL;
    Json *value = json_parse(text, length, "test", 1, &error);
    assert_no_error(error);
    return value;
}

static RecordView view_of(const char *text) {
    return record_view((JsonSlice){text, strlen(text)});
}

static void data_and_title_cannot_become_markup(void **state) {
    (void)state;
    static const char data[] = "[\"</script><!--<script>{{script}}\"]", opening[] = "id=\"page-data\">";
    g_autofree char *document = web_document("report", "</title>{{data}}\xff", data);
    assert_contains(document, "<title>&lt;/title&gt;{{data}}\uFFFD</title>");
    const char *start = strstr(document, opening) + strlen(opening);
    g_autoptr(Json) read_back = parse(start, strcspn(start, "<"));
    assert_json(read_back, data);
}

// Every other sample flips.
static void add_section(Excerpts *excerpts, int samples) {
    g_autofree char *text = g_strdup_printf(
        "{\"policies\":[\"full\",\"p\"],\"baseline\":0,\"metrics\":[\"m\"],\"samples\":%d}", samples);
    g_autoptr(Json) heading = parse(text, strlen(text));
    g_autofree char *output = g_strnfill(2000, 'x');
    static const char format[] = "{\"result\":{\"output\":\"%s\"},\"scores\":{\"m\":%d}}";
    g_autofree char *right = g_strdup_printf(format, output, 100),
                    *wrong = g_strdup_printf(format, output, 0);
    RecordView same[] = {view_of(right), view_of(right)}, flipped[] = {view_of(right), view_of(wrong)};
    excerpts_begin_section(excerpts, heading);
    for (int i = 0; i < samples; i++)
        excerpts_add(excerpts, i % 2 ? same : flipped);
    g_autoptr(Json) counts = excerpts_counts(excerpts);
    assert_int_equal(json_int(json_get(json_at(json_get(counts, "policies"), 1), "down"), 0), samples / 2);
}

static void a_large_section_does_not_crowd_out_a_small_one(void **state) {
    (void)state;
    Excerpts *excerpts = excerpts_new();
    add_section(excerpts, 40000);
    add_section(excerpts, 2000);
    g_autoptr(GString) text = g_string_new(NULL);
    excerpts_append(excerpts, text);
    excerpts_free(excerpts);
    assert_in_range(text->len, 5200000, 5300000);
    g_autoptr(Json) samples = parse(text->str, text->len);
    int flipped[2] = {0}, other = 0;
    for (size_t i = 0; i < json_length(samples); i++) {
        const Json *sample = json_at(samples, i);
        if (json_string_is(json_get(sample, "kind"), "flipped"))
            flipped[json_int(json_get(sample, "section"), 0)]++;
        else
            other++;
    }
    assert_in_range(flipped[1], flipped[0] * 8 / 10, flipped[0] * 12 / 10);
    assert_in_range(flipped[0] + flipped[1], 3 * other, 5 * other);
}

static void add_work(Timeline *timeline, int group, int sent, int finished) {
    g_autofree char *text = g_strdup_printf(
        "{\"work\":{\"hosts\":\"h\",\"group\":%d,\"sent_ms\":%d,\"finished_ms\":%d}}", group, sent, finished);
    RecordView record = view_of(text);
    timeline_add(timeline, &record);
}

static void overlapping_work_counts_once_and_pauses_are_bounded(void **state) {
    (void)state;
    Timeline *timeline = timeline_new();
    add_work(timeline, 0, 500, 600);
    add_work(timeline, 0, 100, 300);
    add_work(timeline, 0, 550, 700);
    add_work(timeline, 0, 100, 200);
    for (int i = 1; i <= 1000; i++)
        add_work(timeline, 1, 10 * i, 10 * i + 4);
    add_work(timeline, 1, 90000, 90004);
    g_autoptr(Json) workers = timeline_workers(timeline), progress = timeline_progress(timeline);
    timeline_free(timeline);
    assert_json(json_get(json_at(workers, 0), "spans"), "[[100,300],[500,700]]");
    assert_json(json_get(json_at(workers, 0), "busy_ms"), "400");
    assert_json(json_get(json_at(workers, 1), "spans"), "[[10,10004],[90000,90004]]");
    assert_json(json_get(json_at(workers, 1), "busy_ms"), "4004");
    assert_json(json_at(progress, json_length(progress) - 1), "[90004,1005]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_and_title_cannot_become_markup),
        cmocka_unit_test(a_large_section_does_not_crowd_out_a_small_one),
        cmocka_unit_test(overlapping_work_counts_once_and_pauses_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
