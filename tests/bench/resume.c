// Times `longhaul run` on a large job that is nearly finished, and then on the finished one. The results in
// its journal are invented, but pass through the coordinator's own scoring and writing, which is timed too.
#include "coordinator/plan/plan.h"
#include "coordinator/store/files.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/index.h"
#include "coordinator/store/record.h"
#include "worker/worker.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { NEW_TOKENS = 32, RESULTS_PER_SYNC = 1000, VOCABULARY = 20000, GROUPS = 1000 };

typedef struct {
    const char *folder, *model;
    int rows, policies, words;
    char *job, *out;
} Bench;

static double seconds_now(void) {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

// Made-up words, whose frequencies follow Zipf's law.
static void append_words(GString *text, int count, GRand *random) {
    static const char *const syllables[] = {"the", "an", "in", "er", "on", "at", "or", "st", "al", "ing",
                                            "re",  "ed", "it", "ar", "ou", "es", "to", "is", "en", "ly"};
    for (int i = 0; i < count; i++) {
        g_string_append(text, i % 16 == 15 ? ". " : " ");
        for (size_t rank = (size_t)pow(VOCABULARY, g_rand_double(random)); rank;
             rank /= G_N_ELEMENTS(syllables))
            g_string_append(text, syllables[rank % G_N_ELEMENTS(syllables)]);
    }
}

static bool write_rows(const Bench *bench, GError **error) {
    g_autoptr(AtomicFile) file = atomic_file_open(bench->folder, "rows.jsonl", error);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) line = g_string_new(NULL);
    for (int row = 0; file && row < bench->rows; row++) {
        append_words(g_string_assign(line, "{\"context\": \""), bench->words, random);
        append_words(g_string_append(line, "\", \"question\": \"What is"), 6, random);
        append_words(g_string_append(line, "?\", \"answers\": [\""), 2, random);
        g_string_append(line, "\"]}\n");
        atomic_file_add(file, line->str, line->len);
    }
    return file && atomic_file_commit(file, error);
}

static bool write_job(const Bench *bench, GError **error) {
    g_autoptr(GString) job = g_string_new(NULL);
    g_autofree char *model = g_file_test(bench->model, G_FILE_TEST_IS_DIR)
                                 ? g_canonicalize_filename(bench->model, NULL)
                                 : g_strdup(bench->model);
    g_string_printf(
        job,
        "model: %s\ntasks: [{kind: custom, data: rows.jsonl, max_new_tokens: %d}]\npolicies:\n  - full\n",
        model, NEW_TOKENS);
    for (int i = 1; i < bench->policies; i++)
        g_string_append_printf(job, "  - {name: h2o, keep: %.4f}\n", (double)i / bench->policies);
    return save_text(bench->folder, "job.yaml", job->str, error);
}

static bool start_run(const Bench *bench, GPid *pid, GError **error) {
    char *arguments[] = {LONGHAUL_PROGRAM, "run", bench->job, "--out", bench->out, NULL};
    return g_spawn_async(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                         NULL, pid, error);
}

// Only the program can make its keys, so it runs until it has written them.
static bool make_index(const Bench *bench, GError **error) {
    g_autofree char *index = g_build_filename(bench->out, INDEX_FILE, NULL);
    GPid pid = 0;
    if (!start_run(bench, &pid, error))
        return false;
    for (; !g_file_test(index, G_FILE_TEST_EXISTS); g_usleep(10000))
        if (waitpid(pid, NULL, WNOHANG) != 0)
            return run_failure(error, "longhaul wrote no index");
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return true;
}

// Returns the seconds that the coordinator would have spent.
static double add_result(JournalWriter *writer, RecordKey key, const Section *section, const Sample *sample,
                         GRand *random) {
    int32_t tokens[NEW_TOKENS];
    float logprobs[NEW_TOKENS];
    for (int i = 0; i < NEW_TOKENS; i++) {
        tokens[i] = sample->tokens[g_rand_int_range(random, 0, sample->token_count)];
        logprobs[i] = (float)-exp(g_rand_double_range(random, -12, 2));
    }
    Result result = {.stop = STOP_LENGTH,
                     .token_count = NEW_TOKENS,
                     .tokens = tokens,
                     .logprobs = logprobs,
                     .kv_bytes = g_rand_int(random),
                     .kv_bytes_prefill = g_rand_int(random),
                     .kept = g_rand_double(random),
                     .prefill_seconds = g_rand_double(random),
                     .own_seconds = g_rand_double(random)};
    GroupInfo group = {.hosts = "node0123", .device = "NVIDIA H100 80GB HBM3", .ranks = 1, .threads = 1};
    double start = seconds_now();
    Json *record = record_new(&result, sample, section->model->text, &group);
    // Each result has a span of its own, which is the most that the report's timeline can be asked to sort.
    record_stamp(record, (Stint){.group = g_rand_int_range(random, 0, GROUPS)});
    record_grade(record, section->task, section->samples, sample);
    journal_append(writer, key, false, record);
    json_unref(record);
    return seconds_now() - start;
}

// Leaves out the last row.
static bool fill_journal(const Bench *bench, const Section *section, GError **error) {
    g_autoptr(IndexReader) index = index_open(bench->out, error);
    g_autoptr(Json) heading = index ? index_read_heading(index, error) : NULL;
    g_autoptr(JournalWriter) writer = journal_writer_new(bench->out);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree RecordKey *keys = g_new(RecordKey, bench->policies);
    double seconds = 0, tokens = 0;
    int64_t results = 0;
    if (!heading)
        return false;
    for (int row = 0; row < bench->rows - 1; row++) {
        g_auto(Sample) sample = {0};
        if (!index_read_sample(index, keys, bench->policies, error) ||
            !prompt_load(&section->prompts[row], &sample, error))
            return false;
        tokens += sample.token_count;
        for (int policy = 0; policy < bench->policies; policy++) {
            seconds += add_result(writer, keys[policy], section, &sample, random);
            if (++results % RESULTS_PER_SYNC == 0 && !journal_sync(writer, error))
                return false;
        }
    }
    printf("%d rows of %.0f tokens x %d policies; scoring and formatting: %.0f results a second\n",
           bench->rows, tokens / (bench->rows - 1), bench->policies, (double)results / seconds);
    return journal_sync(writer, error);
}

static bool prepare(const Bench *bench, GError **error) {
    if (g_mkdir_with_parents(bench->folder, 0777) != 0)
        return cannot_write(bench->folder, error);
    if (!write_rows(bench, error) || !write_job(bench, error) || !make_index(bench, error))
        return false;
    // Under the job's own name, this program's manifest would replace longhaul's.
    char *arguments[] = {"longhaul", "run", bench->job, "--name", "bench_resume", NULL};
    g_autoptr(Cli) cli = cli_parse(G_N_ELEMENTS(arguments) - 1, arguments, error);
    g_autoptr(Plan) plan = cli ? plan_make(cli, worker_facts(), 1, error) : NULL;
    return plan && fill_journal(bench, plan->sections->pdata[0], error);
}

static bool time_run(const Bench *bench, const char *label, GError **error) {
    double start = seconds_now();
    GPid pid = 0;
    int status = 0;
    struct rusage usage;
    if (!start_run(bench, &pid, error))
        return false;
    if (wait4(pid, &status, 0, &usage) != pid || status != 0)
        return run_failure(error, "the %s run failed", label);
    printf("%s: %.1f s, %.0f MB at most\n", label, seconds_now() - start,
           (double)usage.ru_maxrss * 1024 / 1e6);
    return true;
}

int main(int argc, char **argv) {
    int counts[3] = {0};
    for (int i = 0; argc == 6 && i < 3; i++)
        counts[i] = (int)strtol(argv[3 + i], NULL, 10);
    if (counts[0] < 2 || counts[1] < 1 || counts[2] < 1) {
        fputs("usage: bench_resume FOLDER MODEL ROWS POLICIES WORDS_PER_ROW\n"
              "A folder from an earlier call is timed again as it is.\n",
              stderr);
        return STATUS_BAD_INPUT;
    }
    g_autofree char *job = g_build_filename(argv[1], "job.yaml", NULL);
    g_autofree char *out = g_build_filename(argv[1], "run", NULL);
    Bench bench = {argv[1], argv[2], counts[0], counts[1], counts[2], job, out};
    g_autoptr(GError) error = NULL;
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool is_new = !g_file_test(job, G_FILE_TEST_EXISTS);
    if ((!is_new || (prepare(&bench, &error) && time_run(&bench, "nearly finished", &error))) &&
        time_run(&bench, "finished", &error))
        return STATUS_DONE;
    fprintf(stderr, "bench_resume: %s\n", error->message);
    return error_status(error);
}
