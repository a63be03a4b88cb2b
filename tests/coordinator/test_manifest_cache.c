#include "coordinator/plan/manifest_cache.h"
#include "coordinator/plan/plan.h"
#include "tests/support/support.h"
#include "worker/worker.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

#define EVERY_TASK                                                                                           \
    "custom choice longbench:qasper longbench_v2 ruler:vt bm25 dense needle passkey synthetic:multi_key "
#define LARGE_JOB                                                                                            \
    "--model model:config.max_position_embeddings=2000 --task custom:data=large.jsonl,beyond_window=true"

enum { LARGE_ROWS = 40, WORDS_PER_ROW = 1000 };

static const char *const FILES[][2] = {
    {"job.yaml",
     "model: {path: model, system: '', template_arguments: {tone: dry}}\nseed: 1\ndtype: float32\n"
     "protocol: with_question\npolicies: [full, {name: h2o, keep: 0.5}]\ntasks:\n"
     "- {kind: custom, data: rows.jsonl, stop: x}\n"
     "- {kind: choice, data: rows.jsonl, shots: 1, shots_data: shots.jsonl, choices: options}\n"
     "- {kind: longbench, subsets: qasper, data: rows.jsonl, prompts: .}\n"
     "- {kind: longbench_v2, data: rows.jsonl, prompts: 0shot.txt}\n"
     "- {kind: ruler, data: rows.jsonl, task: vt}\n"
     "- {kind: rag, label: bm25, data: rows.jsonl, corpus: corpus.jsonl, top_k: 1, stem: false}\n"
     "- {kind: rag, label: dense, data: rows.jsonl, retrieved: retrieved.json, top_k: 1}\n"
     "- {kind: needle, lengths: 400, depths: 1, filler: filler.txt}\n"
     "- {kind: passkey, data: filler.txt, background_len_min: 9, background_len_max: 9, limit: 1,\n"
     "   retrieval_target_template: '{key}', retrieval_question: '?'}\n"
     "- {kind: synthetic, subsets: multi_key, lengths: 800, repeats: 1}\n"},
    {"rows.jsonl", "{\"_id\": 1, \"context\": \"red\", \"question\": \"why\", \"input\": \"So. Question: "
                   "why\", \"answers\": \"a\", "
                   "\"outputs\": \"a\", \"answer\": \"A\", \"difficulty\": \"easy\", \"length\": \"long\", "
                   "\"choice_A\": 1, \"choice_B\": 2, \"choice_C\": 3, \"choice_D\": 4, \"options\": "
                   "[\"yes\", \"never\"]}\n"},
    {"shots.jsonl", "{\"question\": \"how\", \"options\": [\"yes\", \"never\"], \"answer\": \"A\"}\n"},
    {"dataset2prompt.json", "{\"qasper\": \"Read {context} {input}\"}"},
    {"dataset2maxlen.json", "{\"qasper\": 11}"},
    {"0shot.txt", "Read $DOC$ $Q$ $C_A$ $C_B$ $C_C$ $C_D$"},
    {"corpus.jsonl", "{\"contents\": \"Title\\nwhy not\"}\n"},
    {"retrieved.json", "{\"why\": [\"Title\\nwhy not\"]}"},
    {"filler.txt", "Grass is green. "},
    {"model/chat_template.jinja", "{{ tone }}{% for m in messages %}[{{ m.content }}]{% endfor %}"},
};

static char *read_file(const char *path) {
    char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static void edit(const char *name, const char *from, const char *to) {
    g_autofree char *before = read_file(name);
    g_autoptr(GString) text = g_string_new(before);
    assert_int_equal(g_string_replace(text, from, to, 1), 1);
    g_free(scratch_file(name, text->str));
}

static void write_large_rows(void) {
    g_autoptr(GString) rows = g_string_new(NULL);
    for (int row = 0; row < LARGE_ROWS; row++) {
        g_string_append(rows, "{\"context\": \"");
        for (int word = 0; word < WORDS_PER_ROW + row; word++)
            g_string_append_printf(rows, "%d ", word * (row % 3));
        g_string_append_printf(rows, "\", \"question\": \"why %d\", \"answers\": \"a\"}\n", row);
    }
    g_free(scratch_file("large.jsonl", rows->str));
}

static int write_inputs(void **state) {
    (void)state;
    static const char *const copied[] = {"config.json", "tokenizer.json", "tokenizer_config.json"};
    g_autofree char *folder = scratch_path("");
    assert_int_equal(chdir(folder), 0);
    g_setenv("XDG_CACHE_HOME", folder, true);
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++)
        g_free(scratch_file(FILES[i][0], FILES[i][1]));
    for (size_t i = 0; i < G_N_ELEMENTS(copied); i++) {
        g_autofree char *from = g_strconcat(TESTS_DIR "/fixtures/models/llama-gqa/", copied[i], NULL);
        g_autofree char *text = read_file(from), *to = g_strconcat("model/", copied[i], NULL);
        g_free(scratch_file(to, text));
    }
    g_free(scratch_file("model/model.safetensors", "")); // planning does not open it
    write_large_rows();
    return 0;
}

static Plan *plan_of(const char *arguments) {
    g_autofree char *line = g_strconcat("longhaul run --device cpu ", arguments, NULL);
    g_auto(GStrv) argv = g_strsplit(line, " ", -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(Cli) cli = cli_parse((int)g_strv_length(argv), argv, &error);
    Plan *plan = cli ? plan_make(cli, worker_facts(), 1, &error) : NULL;
    assert_no_error(error);
    return plan;
}

// The labels of the tasks whose keys differ.
static char *changed_tasks(const Plan *before, const Plan *after) {
    GString *labels = g_string_new(NULL);
    for (unsigned i = 0; i < after->sections->len; i++) {
        const Section *section = after->sections->pdata[i];
        g_auto(ManifestCache) old = manifest_cache_find(before->sections->pdata[i], "job");
        g_auto(ManifestCache) new = manifest_cache_find(section, "job");
        if (digest_compare(old.key, new.key) != 0)
            g_string_append_printf(labels, "%s ", section->task->label);
    }
    return g_string_free(labels, false);
}

static void the_key_follows_all_that_decides_a_prompt(void **state) {
    (void)state;
    static const struct {
        const char *file, *from, *to, *changes;
    } edits[] = {
        {"job.yaml", "keep: 0.5", "keep: 0.25", ""},
        {"job.yaml", "float32", "float16", ""},
        {"job.yaml", "stop: x", "stop: y", "custom "},
        {"job.yaml", "seed: 1", "seed: 2", EVERY_TASK},
        {"job.yaml", "tone: dry", "tone: wry", EVERY_TASK},
        {"job.yaml", "with_question", "before_question", EVERY_TASK},
        {"rows.jsonl", "red", "tan", "custom choice longbench:qasper longbench_v2 ruler:vt bm25 dense "},
        {"shots.jsonl", "how", "who", "choice "},
        {"dataset2prompt.json", "Read", "Scan", "longbench:qasper "},
        {"dataset2maxlen.json", "11", "12", "longbench:qasper "},
        {"0shot.txt", "Read", "Scan", "longbench_v2 "},
        {"corpus.jsonl", "not", "now", "bm25 "},
        {"retrieved.json", "not", "now", "dense "},
        {"filler.txt", "green", "brown", "needle passkey "},
        {"model/chat_template.jinja", "[", "(", EVERY_TASK},
        {"model/tokenizer.json", "\"1.0\"", "\"1.1\"", EVERY_TASK},
        {"model/tokenizer_config.json", "{", "{\"pad_token\": \"x\",", EVERY_TASK},
        {"model/config.json", "65536", "4096", EVERY_TASK},
        {"model/config.json", "384", "512", EVERY_TASK},
    };
    g_autoptr(Plan) before = plan_of("job.yaml");
    for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
        edit(edits[i].file, edits[i].from, edits[i].to);
        Plan *after = plan_of("job.yaml");
        g_autofree char *changed = changed_tasks(before, after);
        plan_free(before);
        before = after;
        if (strcmp(changed, edits[i].changes) != 0)
            fail_msg("'%s' in %s changed '%s'", edits[i].to, edits[i].file, changed);
    }
    assert_false(g_file_test("longhaul/manifests", G_FILE_TEST_EXISTS)); // none is worth keeping
}

static char *manifest_path(const Plan *plan) {
    g_auto(ManifestCache) cache = manifest_cache_find(plan->sections->pdata[0], plan->job->name);
    return g_build_filename("longhaul/manifests", cache.name, NULL);
}

static void assert_same_manifest(const Section *a, const Section *b) {
    assert_int_equal(a->prompt_count, b->prompt_count);
    for (size_t i = 0; i < a->prompt_count; i++) {
        const Prompt *first = &a->prompts[i], *second = &b->prompts[i];
        assert_ptr_equal(first->section, a);
        assert_int_equal(first->token_count, second->token_count);
        assert_int_equal(first->hash, second->hash);
        assert_int_equal(digest_compare(first->input, second->input), 0);
        assert_int_equal(digest_compare(first->grading, second->grading), 0);
        assert_int_equal(prefixes_compare(first->prefixes, second->prefixes), 0);
    }
    g_autoptr(Json) heading = json_new_object(), other = json_new_object();
    sample_set_describe(a->samples, heading);
    sample_set_describe(b->samples, other);
    g_autofree char *text = json_format(heading), *other_text = json_format(other);
    assert_string_equal(text, other_text);
    assert_contains(text, "beyond_window");
}

// Returns whether planning left the file in its place. Either way, the plan must be that of a fresh start.
static bool is_reused(const char *path) {
    GStatBuf before, after;
    assert_int_equal(g_stat(path, &before), 0);
    g_autoptr(Plan) plan = plan_of(LARGE_JOB);
    assert_int_equal(g_stat(path, &after), 0);
    g_autoptr(Plan) fresh = plan_of(LARGE_JOB " --fresh");
    assert_same_manifest(plan->sections->pdata[0], fresh->sections->pdata[0]);
    return before.st_ino == after.st_ino;
}

static void a_manifest_is_reused_only_while_it_is_current_and_sound(void **state) {
    (void)state;
    g_autoptr(Plan) plan = plan_of(LARGE_JOB);
    g_autofree char *path = manifest_path(plan), *bytes = NULL;
    assert_true(is_reused(path));
    edit("large.jsonl", "why 3", "how 3");
    assert_false(is_reused(path));

    gsize length = 0;
    assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    for (int part = 0; part < 2; part++) {
        assert_true(g_file_set_contents(path, bytes, (gssize)length * part / 2, NULL));
        assert_false(is_reused(path));
    }
    bytes[length / 2] ^= 1;
    assert_true(g_file_set_contents(path, bytes, (gssize)length, NULL));
    assert_false(is_reused(path));
}

static void saving_removes_unused_manifests(void **state) {
    (void)state;
    g_autofree char *old = scratch_file("longhaul/manifests/old", "");
    g_autofree char *recent = scratch_file("longhaul/manifests/recent", "");
    assert_int_equal(g_utime(old, &(struct utimbuf){1, 1}), 0);
    plan_free(plan_of(LARGE_JOB " --fresh"));
    assert_false(g_file_test(old, G_FILE_TEST_EXISTS));
    assert_true(g_file_test(recent, G_FILE_TEST_EXISTS));
}

static void planning_needs_no_cache(void **state) {
    (void)state;
    g_autofree char *not_a_folder = scratch_file("file", "");
    g_setenv("XDG_CACHE_HOME", not_a_folder, true);
    g_autoptr(Plan) plan = plan_of(LARGE_JOB);
    assert_int_equal(((const Section *)plan->sections->pdata[0])->prompt_count, LARGE_ROWS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_key_follows_all_that_decides_a_prompt),
        cmocka_unit_test(a_manifest_is_reused_only_while_it_is_current_and_sound),
        cmocka_unit_test(saving_removes_unused_manifests), cmocka_unit_test(planning_needs_no_cache)};
    return cmocka_run_group_tests(tests, write_inputs, NULL);
}
