// FlashRAG's retrieval cache: one JSON mapping from each question to its passages, best first. It is read
// through once and then by question, and never held.
#pragma once

#include "common/digest.h"
#include "jobs/text/span.h"

typedef struct Saved Saved;

Saved *saved_open(const char *location, GError **error);
void saved_close(Saved *saved);

// Sets `passages` to the question's entry, which can be any JSON value. Thread-safe.
bool saved_find(const Saved *saved, TextSpan question, Json **passages, GError **error);

void saved_digest(const Saved *saved, Digest *digest); // folds in the file as it was opened
const char *saved_name(const Saved *saved);            // for messages

// Writes such a file, which appears whole or not at all.
typedef struct Saver Saver;

Saver *saver_open(const char *path, GError **error);
void saver_add(Saver *saver, TextSpan question, const Json *passages);
bool saver_commit(Saver *saver, GError **error);
void saver_free(Saver *saver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Saver, saver_free)
