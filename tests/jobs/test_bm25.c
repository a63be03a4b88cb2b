#include "jobs/data/location.h"
#include "jobs/data/row_set.h"
#include "jobs/retrieval/bm25.h"
#include "tests/jobs/jobs_support.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXAMPLE_CORPUS TESTS_DIR "/../jobs/examples/rag_corpus.jsonl"
#define TWO_PASSAGES                                                                                         \
    "{\"id\": 7, \"contents\": \"red fox\"}\n{\"title\": \"Owl\", \"text\": \"grey\\u0000owl\"}\n"

enum { PASSAGES = 2 * SEGMENT_PASSAGES + 1000, WORDS = 40, QUERIES = 40 };

static Bm25Index *opened(const char *corpus, bool stems) {
    GError *error = NULL;
    Bm25Index *index = bm25_open(corpus, stems, &error);
    assert_no_error(error);
    return index;
}

static Hit *searched(const Bm25Index *index, bool stems, const char *question, size_t count) {
    g_autoptr(GArray) terms = text_terms(stems, span_of(question));
    GError *error = NULL;
    Hit *hits = bm25_search(index, terms, count, &error);
    assert_no_error(error);
    return hits;
}

static void assert_passage(const Bm25Index *index, uint64_t number, const char *expected) {
    g_autoptr(Json) passage = bm25_passage(index, number, NULL);
    g_autofree char *text = json_format(passage);
    assert_string_equal(text, expected);
}

static char *index_path(const Bm25Index *index, const char *suffix) {
    g_autofree char *folder = cache_folder("bm25", NULL);
    return g_strdup_printf("%s/%016" G_GINT64_MODIFIER "x.index%s", folder, index->footer.key, suffix);
}

static void scores_equal_those_of_bm25s(void **state) {
    (void)state;
    g_autoptr(RowSet) cases = row_set_open(TESTS_DIR "/jobs/bm25_scores.jsonl", NULL, 0, NULL, NULL, NULL);
    assert_non_null(cases);
    for (size_t i = 0; i < row_set_count(cases); i++) {
        g_autoptr(Json) row = row_set_read(cases, i, NULL);
        bool stems = json_flag(json_get(row, "stem"), false);
        if (stems && !stemmer_is_built_in())
            continue;
        const Json *scores = json_get(row, "scores");
        g_autoptr(Bm25Index) index = opened(EXAMPLE_CORPUS, stems);
        g_autofree Hit *hits =
            searched(index, stems, json_string(json_get(row, "question")), json_length(scores));
        for (size_t k = 0; k < json_length(scores); k++)
            assert_float_equal(hits[k].score, json_number(json_at(scores, hits[k].passage), -1), 1e-5);
    }
}

static void words_follow_pythons_rules(void **state) {
    (void)state;
    TextSpan text = span_of("It's x_1, a É-ÉTÉ İz Aİz ΟΔΟΣ 水车—3½");
    g_autoptr(GString) word = g_string_new(NULL);
    g_autoptr(GString) all = g_string_new(NULL);
    while (next_word(&text, word))
        g_string_append_printf(all, "%s|", word->str);
    assert_string_equal(all->str, "it|x_1|été|ai|οδος|水车|3½|");
}

typedef struct {
    uint16_t counts[PASSAGES][WORDS];
    int lengths[PASSAGES], holders[WORDS];
    double mean_length;
} Counts;

// Word 0 is in most passages, and the last in a handful.
static int draw_word(GRand *random) {
    return (int)fmin(WORDS - 1, -3.5 * log(1 - g_rand_double(random)));
}

static char *draw_corpus(GRand *random, Counts *corpus) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < PASSAGES; i++) {
        g_string_append(text, "{\"contents\": \"");
        int length = i % 9000 == 1 ? g_rand_int_range(random, 900, 3000) : g_rand_int_range(random, 0, 9);
        for (int k = 0; k < length; k++) {
            int word = draw_word(random);
            g_string_append_printf(text, "w%d ", word);
            corpus->holders[word] += !corpus->counts[i][word]++;
        }
        g_string_append(text, "\"}\n");
        corpus->lengths[i] = MAX(length, 1);
        corpus->mean_length += (double)corpus->lengths[i] / PASSAGES;
    }
    return scratch_file("drawn.jsonl", text->str);
}

static void add_naive_scores(const Counts *corpus, int word, double *scores) {
    double idf = log(1 + (PASSAGES - corpus->holders[word] + 0.5) / (corpus->holders[word] + 0.5));
    for (int i = 0; i < PASSAGES; i++) {
        double count = corpus->counts[i][word];
        scores[i] += idf * count / (count + 1.5 * (0.25 + 0.75 * corpus->lengths[i] / corpus->mean_length));
    }
}

static void assert_best(const Hit *hits, size_t count, double *scores) {
    double last = scores[hits[count - 1].passage];
    for (size_t k = 0; k < count; k++) {
        assert_float_equal(hits[k].score, scores[hits[k].passage], 1e-4);
        assert_true(!k || hits[k - 1].score > hits[k].score ||
                    (hits[k - 1].score == hits[k].score && hits[k - 1].passage < hits[k].passage));
        scores[hits[k].passage] = -1;
    }
    int better = 0;
    for (size_t i = 0; i < PASSAGES; i++)
        better += scores[i] > last + 1e-4 || (scores[i] == last && i < hits[count - 1].passage);
    assert_int_equal(better, 0);
}

static void pruning_finds_what_a_full_scan_does(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autofree Counts *corpus = g_new0(Counts, 1);
    g_autofree char *path = draw_corpus(random, corpus);
    g_autoptr(Bm25Index) index = opened(path, false);
    assert_int_equal(index->footer.segment_count, 3);
    for (int i = 0; i < QUERIES; i++) {
        g_autofree double *scores = g_new0(double, PASSAGES);
        g_autoptr(GString) question = g_string_new("the unheard");
        for (int k = 0; k < i % 7; k++) {
            int word = k % 2 ? draw_word(random) : g_rand_int_range(random, 0, WORDS);
            g_string_append_printf(question, " W%d", word);
            add_naive_scores(corpus, word, scores);
        }
        size_t count = (size_t[]){1, 5, 300}[i % 3];
        g_autofree Hit *hits = searched(index, false, question->str, count);
        assert_best(hits, count, scores);
    }
    g_autoptr(Json) last = bm25_passage(index, PASSAGES - 1, NULL);
    assert_int_equal(g_ascii_strtoll(json_string(json_get(last, "id")), NULL, 10), PASSAGES - 1);
}

static char *gzip_file(const char *name, const char *text) {
    char *path = scratch_path(name);
    struct archive *archive = archive_write_new();
    archive_write_add_filter_gzip(archive);
    archive_write_set_format_raw(archive);
    assert_int_equal(archive_write_open_filename(archive, path), ARCHIVE_OK);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_write_header(archive, entry);
    archive_write_data(archive, text, strlen(text));
    archive_entry_free(entry);
    archive_write_free(archive);
    return path;
}

static void passages_come_from_plain_and_packed_files(void **state) {
    (void)state;
    g_autofree char *plain = scratch_file("two.jsonl", "\xEF\xBB\xBF\r\n" TWO_PASSAGES);
    g_autofree char *packed = gzip_file("two.jsonl.gz", TWO_PASSAGES);
    for (int i = 0; i < 4; i++) { // the second time, from the cache
        g_autoptr(Bm25Index) index = opened(i % 2 ? packed : plain, false);
        assert_passage(index, 0, "{\"id\":\"7\",\"contents\":\"red fox\"}");
        assert_passage(index, 1, "{\"id\":\"1\",\"contents\":\"Owl\\ngrey\\u0000owl\"}");
    }
}

static ino_t index_inode(const char *corpus) {
    g_autoptr(Bm25Index) index = opened(corpus, false);
    g_autofree char *path = index_path(index, "");
    GStatBuf status;
    assert_int_equal(g_stat(path, &status), 0);
    return status.st_ino;
}

static void an_index_is_kept_until_its_corpus_changes(void **state) {
    (void)state;
    g_autofree char *path = scratch_file("kept.jsonl", "{\"contents\": \"one\"}");
    ino_t first = index_inode(path);
    assert_int_equal(index_inode(path), first);
    g_free(scratch_file("kept.jsonl", "{\"contents\": \"two\"}"));
    assert_int_not_equal(index_inode(path), first);
}

static void damage_is_never_taken_for_data(void **state) {
    (void)state;
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 20000; i++)
        g_string_append_printf(text, "{\"contents\": \"w%d all\"}\n", i);
    g_autofree char *corpus = scratch_file("damaged.jsonl", text->str);
    Bm25Index *index = opened(corpus, false);
    g_autofree char *path = index_path(index, "");
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *partial = g_strdup_printf("%s/.%s.part-a1b2c3", folder, name);
    bm25_close(index);
    assert_int_equal(truncate(path, 4096), 0);
    assert_true(g_file_set_contents(partial, "left by a build that was killed", -1, NULL));
    bm25_close(opened(corpus, false));
    assert_false(g_file_test(partial, G_FILE_TEST_EXISTS));

    int file = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(file, "x", 1, 100), 1);
    close(file);
    g_autoptr(Bm25Index) damaged = opened(corpus, false);
    g_autoptr(GArray) terms = text_terms(false, span_of("w25"));
    GError *error = NULL;
    assert_null(bm25_search(damaged, terms, 1, &error));
    assert_error_contains(&error, "is damaged; run the same command");
    g_autoptr(Bm25Index) again = opened(corpus, false);
    g_autofree Hit *hits = searched(again, false, "w25", 1);
    assert_int_equal(hits->passage, 25);
}

static void processes_can_start_at_once(void **state) {
    (void)state;
    g_autofree char *corpus = scratch_file("shared.jsonl", TWO_PASSAGES "\n");
    pid_t children[4];
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
        if ((children[i] = fork()) == 0) {
            Bm25Index *index = bm25_open(corpus, false, NULL);
            _exit(!index || !bm25_passage(index, 1, NULL));
        }
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        int status = -1;
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_int_equal(status, 0);
    }
}

static void a_bad_corpus_names_its_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {TWO_PASSAGES "{\"body\": 1}", "bad.jsonl:3: the field 'contents' is missing (the row has: body)"},
        {TWO_PASSAGES "{\"id\": [], \"contents\": \"\"}", "bad.jsonl:3: the field 'id' must be"},
        {TWO_PASSAGES "{\"contents\": ", "bad.jsonl:3:"},
        {"[]", "bad.jsonl has no passages"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = scratch_file("bad.jsonl", cases[i][0]);
        GError *error = NULL;
        assert_null(bm25_open(path, false, &error));
        assert_error_contains(&error, cases[i][1]);
    }
}

static void a_corpus_may_have_no_terms(void **state) {
    (void)state;
    g_autofree char *path = scratch_file("bare.jsonl", "{\"contents\": \"\"}\n{\"contents\": \"the\"}");
    g_autoptr(Bm25Index) index = opened(path, false);
    g_autofree Hit *hits = searched(index, false, "anything", 2);
    assert_true(hits[0].passage == 0 && hits[1].passage == 1 && hits[0].score == 0);
}

int main(void) {
    g_autofree char *cache = scratch_path("cache");
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_equal_those_of_bm25s),
        cmocka_unit_test(words_follow_pythons_rules),
        cmocka_unit_test(pruning_finds_what_a_full_scan_does),
        cmocka_unit_test(passages_come_from_plain_and_packed_files),
        cmocka_unit_test(an_index_is_kept_until_its_corpus_changes),
        cmocka_unit_test(damage_is_never_taken_for_data),
        cmocka_unit_test(processes_can_start_at_once),
        cmocka_unit_test(a_bad_corpus_names_its_line),
        cmocka_unit_test(a_corpus_may_have_no_terms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
