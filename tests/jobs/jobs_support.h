// Jobs and small tokenizers for this folder's suites.
#pragma once

#include "jobs/job.h"
#include "jobs/text/model_text.h"
#include "tests/support/support.h"

#define STRINGS(...) ((char *[]){__VA_ARGS__, NULL})

// Against a catalog of full, h2o, streaming and kivi.
Job *load_job(const char *path, JobFlags flags, GError **error);

// Writes the text to a scratch file of that name first.
Job *load_job_text(const char *name, const char *text, GError **error);

// A job with this one task, in the short form. Its paths are relative to the scratch folder.
Job *job_with_task(const char *task);

// A byte-level tokenizer that adds BOS, with this chat template or with none.
ModelText *small_text(const char *chat_template);

// A template that trims the message, as Llama 3's does.
#define TRIMMING_TEMPLATE                                                                                    \
    "{{ bos_token }}<|turn|>user\n{{ messages[0]['content'] | trim }}<|done|>\n<|turn|>bot"

// With special tokens spelt out.
char *decoded(const ModelText *text, const int32_t *tokens, int count);

// Checks a task under each of the real tokenizers in LONGHAUL_TEST_DATA, this many times.
void with_real_tokenizers(void (*check)(const ModelText *text, int rounds), int rounds);

SampleSet *opened_set(const Task *task, const ModelText *text, int window);
Sample built(const SampleSet *set, size_t index, Protocol protocol);
