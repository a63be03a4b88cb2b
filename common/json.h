// The one module that knows the JSON library. A NULL Json is JSON's null, and also what a lookup that finds
// nothing returns; every reader accepts it, so lookups chain. Threads may read one tree at once.
#pragma once

#include "common/error.h"

#include <stdint.h>

typedef struct json_object Json;

typedef enum { JSON_NULL, JSON_BOOL, JSON_INT, JSON_REAL, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonType;

// Parses an object or an array, after an optional BOM. Errors read "name:line:column: cause", where the text
// starts on `first_line`.
Json *json_parse(const char *text, size_t length, const char *name, size_t first_line, GError **error);
Json *json_load(const char *path, GError **error);

Json *json_ref(Json *value);
void json_unref(Json *value);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_unref)

JsonType json_kind(const Json *value);
const char *json_kind_name(const Json *value); // "a string", for messages
bool json_is_number(const Json *value);
bool json_equal(const Json *a, const Json *b); // they are written alike

// Readers borrow. They give the fallback, or NULL, for a value of another type.
Json *json_get(const Json *object, const char *key);
bool json_has(const Json *object, const char *key);
Json *json_at(const Json *array, size_t index);
size_t json_length(const Json *value); // items, members or bytes
const char *json_string(const Json *value);
bool json_string_is(const Json *value, const char *text);
bool json_flag(const Json *value, bool fallback);
int64_t json_int(const Json *value, int64_t fallback);
double json_number(const Json *value, double fallback);

// The same for an object's member.
const char *json_text_in(const Json *object, const char *key, const char *fallback);
double json_number_in(const Json *object, const char *key); // or NaN

// Members in file order: for (JsonMember m = json_first(object); m.key; m = json_next(m))
typedef struct {
    const char *key;
    Json *value;
    const void *entry;
} JsonMember;
JsonMember json_first(const Json *object);
JsonMember json_next(JsonMember member);

Json *json_new_object(void);
Json *json_new_array(void);
Json *json_new_keys(const Json *object); // an array of them
Json *json_new_bool(bool value);
Json *json_new_int(int64_t value);
Json *json_new_string(const char *text);       // NULL gives null
Json *json_new_valid_string(const char *text); // the same, with bytes that are not UTF-8 replaced
Json *json_new_string_len(const char *text, size_t length);
// These print with the fewest digits that read back as the same value. Non-finite values become null.
Json *json_new_double(double value);
Json *json_new_float(float value);

// These take the value's reference and return the value.
Json *json_set(Json *object, const char *key, Json *value);
Json *json_append(Json *array, Json *value);

// Shares one member of `from` with `object`; a null if it has none.
void json_set_from(Json *object, const Json *from, const char *key);
// The member, which `make` gives first if there is none.
Json *json_child(Json *object, const char *key, Json *(*make)(void));

// Shares every member of `from` with `object`.
void json_set_all(Json *object, const Json *from);

char *json_format(const Json *value);        // one line
char *json_format_pretty(const Json *value); // indented
char *json_spell(const Json *value);         // a string as it is, and anything else as one line
