// Reads one mapping of settings. Asking for a key makes it known and copies its value, or its default, to
// `resolved`. The first problem is kept until fields_finish, so a run of reads needs no checks in between:
// after a problem they return harmless values. A null value counts as not given.
#pragma once

#include "jobs/settings/syntax.h"

typedef struct {
    Document *document;
    Json *given, *resolved;
    Place place;
    GPtrArray *known;
    GError *problem;
} Fields;

// One value of a key that takes one or a list.
typedef struct {
    const char *key;
    Json *value;
    Place place;
} Item;

// Borrows both trees.
Fields fields_begin(Document *document, Json *given, Place place, Json *resolved);

// The first key that is given and has not been asked for, or NULL.
const char *fields_first_unknown(const Fields *fields);

// Reports an unknown key before any other problem, since a misspelt key also shows up as a missing one.
bool fields_finish(Fields *fields, GError **error);

// For a mapping whose keys cannot be known: reports only the problem that stopped the reading.
bool fields_abandon(Fields *fields, GError **error);

void fields_fail(Fields *fields, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);
Place fields_place(const Fields *fields, const char *key);

// The value as given. The caller resolves it.
Item fields_item(Fields *fields, const char *key);
// The items of a list, which may not be empty, or else the one value. None when the key is not given.
GArray *fields_items(Fields *fields, const char *key);

int64_t item_int(Fields *fields, Item item, int64_t min, int64_t max);
double item_number(Fields *fields, Item item, double min, double max);
bool item_flag(Fields *fields, Item item);
const char *item_text(Fields *fields, Item item);                       // not empty, unless it fails
int item_choice(Fields *fields, Item item, const char *const *choices); // an index, or -1
// A mapping, or text in the short form. NULL when it fails.
Json *item_mapping(Fields *fields, Item item, ShortForm form);

// A fallback below `min` means "none", and resolves to null.
int64_t fields_int(Fields *fields, const char *key, int64_t fallback, int64_t min, int64_t max);
double fields_number(Fields *fields, const char *key, double fallback, double min, double max);
bool fields_flag(Fields *fields, const char *key, bool fallback);
int fields_choice(Fields *fields, const char *key, int fallback, const char *const *choices);
// A mapping whose keys are identifiers and whose values are anything. Borrowed; NULL when it is empty.
Json *fields_mapping(Fields *fields, const char *key);
// These return copies.
char *fields_text(Fields *fields, const char *key, const char *fallback);
char *fields_label(Fields *fields, const char *key, const char *fallback); // one short line
char *fields_path(Fields *fields, const char *key);                        // required; absolute
