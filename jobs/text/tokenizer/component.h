// Reads the parts of tokenizer.json that name their "type": normalizers, pre-tokenizers, and so on.
#pragma once

#include "jobs/text/span.h"

typedef struct {
    const char *type;                                                  // NULL ends the list
    bool (*read)(void *target, const Json *component, GError **error); // NULL when it changes no id or text
} ComponentReader;

typedef struct {
    const char *key;          // in tokenizer.json
    const char *sequence_key; // of the list in a "Sequence"
    const ComponentReader *readers;
} ComponentFamily;

// Reads the family's component in `file`, or each one of its Sequence in order. Refuses unknown types by
// name.
bool components_read(const ComponentFamily *family, const Json *file, void *target, GError **error);

// The string under `key`, borrowed.
bool component_text(const Json *component, const char *key, TextSpan *text, GError **error);

// The index in `names`, a NULL-terminated list, of the string under `key`; -1 on error.
int component_choice(const Json *component, const char *key, const char *const *names, GError **error);

// The settings of a Metaspace pre-tokenizer or decoder.
typedef enum { METASPACE_ALWAYS, METASPACE_FIRST, METASPACE_NEVER } MetaspaceScheme;
bool component_metaspace(const Json *component, TextSpan *replacement, MetaspaceScheme *scheme,
                         GError **error);
