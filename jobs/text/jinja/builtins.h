// Filters, tests, methods and global functions. They are looked up when they run, so a branch that is not
// taken may use one that is not implemented.
#pragma once

#include "jobs/text/jinja/value.h"

enum { BUILTIN_MAX_PARAMETERS = 4 };

typedef struct {
    const char *name;
    Value self;       // what is filtered or tested, or whose method this is
    Value positional; // a list
    Value keywords;   // a map
    // By parameter, from either of the two; none where the caller gave nothing.
    Value arguments[BUILTIN_MAX_PARAMETERS];
} BuiltinCall;

typedef struct {
    const char *name; // NULL ends a table
    Value (*run)(Rendering *rendering, const BuiltinCall *call);
    // Their names. "*" alone takes any arguments, and leaves them unsorted.
    const char *parameters[BUILTIN_MAX_PARAMETERS];
} Builtin;

extern const Builtin jinja_filters[], jinja_tests[], jinja_functions[], jinja_string_methods[],
    jinja_map_methods[];

const Builtin *builtin_find(const Builtin *table, TextSpan name);

// `family` is "filter", "test" and so on, for the message that refuses a name that the table lacks.
Value builtin_call(Rendering *rendering, const Builtin *table, const char *family, TextSpan name,
                   BuiltinCall call);

// These serve both as filters and as methods.
Value builtin_strip(Rendering *rendering, const BuiltinCall *call);
Value builtin_replace(Rendering *rendering, const BuiltinCall *call);
Value builtin_change_case(Rendering *rendering, const BuiltinCall *call);
Value builtin_items(Rendering *rendering, const BuiltinCall *call);

Value builtin_tojson(Rendering *rendering, const BuiltinCall *call);
Value value_join(Rendering *rendering, Value items, TextSpan separator);
