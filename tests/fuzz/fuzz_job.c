// The input is a job file, read both as YAML and as JSON. What it resolves to must load as itself.
#include "jobs/job.h"
#include "tests/fuzz/facts.h"
#include "tests/fuzz/target.h"

static Job *load(const char *name, TextSpan text, GError **error) {
    fuzz_write(name, text);
    g_autofree char *path = g_build_filename(fuzz_folder(), name, NULL);
    return job_load(path, NULL, fuzz_worker_facts()->policies, error);
}

static void try_as(const char *name, TextSpan input) {
    GError *error = NULL;
    g_autoptr(Job) job = load(name, input, &error);
    if (!fuzz_outcome(job != NULL, &error))
        return;
    g_autofree char *resolved = json_format(job->resolved);
    g_autoptr(Job) again = load("resolved.json", span_of(resolved), &error);
    if (!again)
        g_error("%s", error->message);
    g_autofree char *resolved_again = json_format(again->resolved);
    g_assert_cmpstr(resolved_again, ==, resolved);
}

void fuzz_one(TextSpan input) {
    try_as("job.yaml", input);
    if (memchr(input.data, '"', input.length))
        try_as("job.json", input);
}
