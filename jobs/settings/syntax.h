// The three ways to write settings. Each builds the same tree, and records places in the document.
#pragma once

#include "jobs/settings/document.h"

// `text` is UTF-8 and starts at `place`.
bool syntax_read_yaml(Document *document, const char *text, Place place, Json **value, GError **error);
bool syntax_read_json(Document *document, const char *text, Place place, Json **value, GError **error);

// How to read "NAME:key=value,key=item,item".
typedef struct {
    const char *name_key;         // gets NAME
    const char *const *text_keys; // NULL, or more keys that hold one text; ends with NULL
    const char *leading_key;      // NULL, or the key that gets the words before the first key
} ShortForm;

Json *syntax_read_short(Document *document, const char *text, ShortForm form, Place place, GError **error);

// An unquoted scalar, typed by the YAML 1.2 core rules for decimal numbers, booleans and null.
Json *syntax_scalar(const char *text);
