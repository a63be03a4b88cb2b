#include "tests/docs/stand_ins.h"

#include "tests/docs/page.h"
#include "tests/e2e/harness.h"

#include <string.h>
#include <unistd.h>

// Fields for every kind that reads rows, but for the two on which LongBench v2 differs.
#define ROW                                                                                                  \
    "\"_id\": \"0\", \"context\": \"Ada rowed to the island.\", \"question\": \"Who rowed?\", "              \
    "\"input\": \"Who rowed?\", \"answers\": [\"Paragraph 1\"], \"outputs\": [\"Ada\"], \"pred\": \"Ada\", " \
    "\"all_classes\": [\"Ada\"], \"choices\": [\"Ada rowed\", \"Bo rowed\"], "

// The first row that suits a task's key gives its stand-in. No kind means any.
static const struct {
    const char *kind, *key, *file;
} files[] = {
    {"longbench", "data", "longbench"},
    {"longbench_v2", "data", "longbench_v2.jsonl"},
    {"longbench_v2", "prompts", "0shot.txt"},
    {"perplexity", "data", "text.jsonl"},
    {"passkey", "data", "text.txt"},
    {"rag", "data", "jobs/examples/rag_questions.jsonl"},
    {"rag", "corpus", "jobs/examples/rag_corpus.jsonl"},
    {"needle", "filler", "text.txt"},
    {NULL, "data", "rows.jsonl"},
};

static void write_model(void) {
    write_file(STAND_IN_MODEL "/config.json",
               "{\"model_type\": \"llama\", \"hidden_size\": 128, \"intermediate_size\": 128, "
               "\"num_hidden_layers\": 2, \"num_attention_heads\": 8, \"num_key_value_heads\": 8, "
               "\"vocab_size\": 1024, \"max_position_embeddings\": 131072}");
    copy_model_file("llama-gqa", "tokenizer.json", STAND_IN_MODEL, SIZE_MAX);
    copy_model_file("llama-gqa", "tokenizer_config.json", STAND_IN_MODEL, SIZE_MAX);
}

static void write_row(const char *name) {
    write_file(name, "{" ROW "\"answer\": 0, \"length\": 5}\n");
}

static void write_data(void) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append_printf(text, "The ferry %d is late. ", i);
    write_file("text.txt", "%s", text->str);
    write_file("text.jsonl", "{\"text\": \"%s\"}\n", text->str);
    const char *const rows[] = {"rows.jsonl", STAND_IN_PREDICTIONS "/qasper.jsonl",
                                "ruler-data/4096/vt.jsonl", "ruler-data/4096/niah_single_1.jsonl"};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        write_row(rows[i]);
    write_file("longbench_v2.jsonl",
               "{" ROW "\"answer\": \"A\", \"length\": \"short\", \"difficulty\": \"easy\", "
               "\"choice_A\": \"a\", \"choice_B\": \"b\", \"choice_C\": \"c\", "
               "\"choice_D\": \"d\"}\n");
    write_file("0shot.txt", "$DOC$ $Q$ $C_A$ $C_B$ $C_C$ $C_D$");
    write_file(STAND_IN_PIPELINE, "{\"pipeline_params\": {\"method\": \"baseline\", \"model_name\": \"M\", "
                                  "\"model_max_len\": 7500}}");
    write_file(STAND_IN_EVAL,
               "{\"eval_params\": {\"dataset\": \"qasper\", \"instruction\": \"{context}{input}\", "
               "\"max_new_tokens\": 8}}");
}

void stand_ins_make(void) {
    g_autofree char *folder = scratch_path("."), *cache = scratch_path("cache");
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(symlink(ROOT "/jobs", "jobs"), 0);
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    g_setenv("HF_HUB_CACHE", cache, TRUE);
    g_setenv("HF_HUB_OFFLINE", "1", TRUE);
    g_setenv("CUDA_VISIBLE_DEVICES", "", TRUE);
    write_model();
    write_data();
    g_autoptr(Outcome) run =
        longhaul(ALONE, "run " STAND_IN_JOB " --out " STAND_IN_RUN " --threads 1 --task "
                        "'longbench:qasper,data=rows.jsonl,prompt={context}{input},max_new_tokens=4'");
    assert_status(run, 0);
}

static bool names_nothing_here(const Json *location) {
    return json_string(location) && !g_file_test(json_string(location), G_FILE_TEST_EXISTS);
}

static void replace_files(Json *task) {
    const Json *kind = json_get(task, "kind");
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if ((!files[i].kind || json_string_is(kind, files[i].kind)) &&
            names_nothing_here(json_get(task, files[i].key)))
            json_set(task, files[i].key, json_new_string(files[i].file));
    if (json_string_is(kind, "longbench") && !json_get(task, "prompt")) {
        json_set(task, "prompts", NULL);
        json_set(task, "prompt", json_new_string("{context}\n{input}"));
    }
    if (json_string_is(kind, "longbench_v2") && !json_get(task, "prompts"))
        json_set(task, "prompts", json_new_string("0shot.txt"));
}

char *plan_on_stand_ins(const Job *job) {
    const Json *models = json_get(job->resolved, "models"), *tasks = json_get(job->resolved, "tasks");
    for (size_t i = 0; i < json_length(models); i++) {
        Json *model = json_at(models, i);
        if (names_nothing_here(json_get(model, "path"))) {
            json_set(model, "path", json_new_string(STAND_IN_MODEL));
            json_set(model, "weights", json_new_string("random"));
        }
    }
    for (int i = 0; i < job->task_count; i++) {
        g_auto(GStrv) subset = find_all("^longbench:(.*)", job->tasks[i].label);
        g_autofree char *file = g_strconcat("longbench/", *subset, ".jsonl", NULL);
        if (*subset)
            write_row(file);
    }
    for (size_t i = 0; i < json_length(tasks); i++)
        replace_files(json_at(tasks, i));
    g_autofree char *text = json_format(job->resolved);
    write_file("planned.json", "%s", text);
    g_autoptr(Outcome) plan = longhaul(ALONE, "plan planned.json --limit 1 %s",
                                       strcmp(job->device, "cuda") == 0 ? "--gpu-memory 80G" : "");
    return plan->status == 0 ? NULL : g_strdup(g_strchomp(plan->err));
}
