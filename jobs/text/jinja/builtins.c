// Calling a builtin; the global functions; the tests.
#include "jobs/text/jinja/builtins.h"

#include "jobs/text/jinja/operators.h"

#include <locale.h>
#include <time.h>

// Friday 26 July 2024, which Llama 3.1's template also states. Today's date would change prompts daily.
static const struct tm pinned_date = {
    .tm_year = 124, .tm_mon = 6, .tm_mday = 26, .tm_wday = 5, .tm_yday = 207, .tm_isdst = -1};

const Builtin *builtin_find(const Builtin *table, TextSpan name) {
    for (; table->name; table++)
        if (span_equal(name, span_of(table->name)))
            return table;
    return NULL;
}

static bool bind_arguments(Rendering *rendering, const Builtin *builtin, BuiltinCall *call) {
    size_t given = value_count(call->positional), bound = 0;
    for (size_t i = 0; i < BUILTIN_MAX_PARAMETERS && builtin->parameters[i]; i++) {
        const Value *named =
            value_find(rendering, call->keywords, value_string(span_of(builtin->parameters[i])));
        call->arguments[i] = i < given ? value_at(call->positional, i) : named ? *named : value_none();
        bound += i < given || named;
        rendering_spend(rendering, call->arguments[i]); // `select` and `map` pass one value to many calls
    }
    return g_strcmp0(builtin->parameters[0], "*") == 0 || bound == given + value_count(call->keywords) / 2;
}

Value builtin_call(Rendering *rendering, const Builtin *table, const char *family, TextSpan name,
                   BuiltinCall call) {
    const Builtin *builtin = builtin_find(table, name);
    if (builtin && bind_arguments(rendering, builtin, &call)) {
        call.name = builtin->name;
        return rendering->error ? value_none() : builtin->run(rendering, &call);
    }
    g_autofree char *quoted = span_quote(name);
    return rendering_fail(rendering, "the %s %s is not implemented%s", family, quoted,
                          builtin ? " with these arguments" : "");
}

static Value raise_exception(Rendering *rendering, const BuiltinCall *call) {
    g_autofree char *message = span_quote(value_text(rendering, call->arguments[0]));
    return rendering_fail(rendering, "the template raised %s", message);
}

static Value strftime_now(Rendering *rendering, const BuiltinCall *call) {
    TextSpan given = value_expect_string(rendering, call->name, call->arguments[0]);
    g_autofree char *format = g_strndup(given.data, given.length);
    // Python fills in %f itself, and %s depends on the time zone.
    if (strstr(format, "%f") || strstr(format, "%s"))
        return rendering_fail(rendering, "%%f and %%s in strftime_now are not implemented");
    char text[1024];
    locale_t english = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    size_t length = strftime_l(text, sizeof text, format, &pinned_date, english);
    freelocale(english);
    if (given.length && !length)
        return rendering_fail(rendering, "strftime_now must give from 1 to %zu bytes", sizeof text - 1);
    GString *date = rendering_buffer(rendering);
    rendering_write(rendering, date, (TextSpan){text, length});
    return value_string(span_of_buffer(date));
}

// namespace() and dict().
static Value make_map(Rendering *rendering, const BuiltinCall *call) {
    if (value_count(call->positional))
        return rendering_fail(rendering, "%s() is implemented with keyword arguments only", call->name);
    return (Value){.kind = g_str_equal(call->name, "dict") ? VALUE_MAP : VALUE_NAMESPACE,
                   .items = call->keywords.items};
}

static Value make_range(Rendering *rendering, const BuiltinCall *call) {
    size_t given = value_count(call->positional);
    int64_t start = given > 1 ? value_expect_integer(rendering, call->name, call->arguments[0]) : 0;
    int64_t stop = value_expect_integer(rendering, call->name, call->arguments[given > 1]);
    int64_t step = given > 2 ? value_expect_integer(rendering, call->name, call->arguments[2]) : 1;
    if (step == 0)
        return rendering_fail(rendering, "a range's step cannot be zero");
    Value numbers = value_container(rendering, VALUE_LIST);
    for (int64_t i = start; (step > 0 ? i < stop : i > stop) && !rendering->error;) {
        value_push(rendering, numbers, value_integer(i));
        if (__builtin_add_overflow(i, step, &i))
            break;
    }
    return numbers;
}

const Builtin jinja_functions[] = {
    {"raise_exception", raise_exception, {"message"}},
    {"strftime_now", strftime_now, {"format"}},
    {"namespace", make_map, {"*"}},
    {"dict", make_map, {"*"}},
    {"range", make_range, {"", "", ""}},
    {NULL, NULL, {NULL}},
};

#define KIND(name) (1U << VALUE_##name)

static Value test_kind(Rendering *rendering G_GNUC_UNUSED, const BuiltinCall *call) {
    enum { SIZED = KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(MAP) };
    static const struct {
        const char *name;
        unsigned kinds;
    } tests[] = {
        {"defined", ~KIND(UNDEFINED)}, {"undefined", KIND(UNDEFINED)},
        {"none", KIND(NONE)},          {"boolean", KIND(BOOL)},
        {"integer", KIND(INTEGER)},    {"number", KIND(INTEGER) | KIND(BOOL)},
        {"string", KIND(STRING)},      {"mapping", KIND(MAP)},
        {"sequence", SIZED},           {"iterable", SIZED | KIND(GENERATOR) | KIND(LOOP)},
    };
    unsigned kinds = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        kinds |= g_str_equal(call->name, tests[i].name) ? tests[i].kinds : 0;
    return value_bool(kinds >> call->self.kind & 1);
}

static Value test_truth(Rendering *rendering G_GNUC_UNUSED, const BuiltinCall *call) {
    return value_bool(call->self.kind == VALUE_BOOL && call->self.number == g_str_equal(call->name, "true"));
}

static Value test_parity(Rendering *rendering, const BuiltinCall *call) {
    bool odd = value_expect_integer(rendering, call->name, call->self) % 2 != 0;
    return value_bool(odd == g_str_equal(call->name, "odd"));
}

static Value test_equal(Rendering *rendering, const BuiltinCall *call) {
    return value_operate(rendering, "==", call->self, call->arguments[0]);
}

static Value test_unequal(Rendering *rendering, const BuiltinCall *call) {
    return value_operate(rendering, "!=", call->self, call->arguments[0]);
}

static Value test_in(Rendering *rendering, const BuiltinCall *call) {
    return value_operate(rendering, "in", call->self, call->arguments[0]);
}

const Builtin jinja_tests[] = {
    {"defined", test_kind, {NULL}},  {"undefined", test_kind, {NULL}}, {"none", test_kind, {NULL}},
    {"boolean", test_kind, {NULL}},  {"integer", test_kind, {NULL}},   {"number", test_kind, {NULL}},
    {"string", test_kind, {NULL}},   {"mapping", test_kind, {NULL}},   {"sequence", test_kind, {NULL}},
    {"iterable", test_kind, {NULL}}, {"true", test_truth, {NULL}},     {"false", test_truth, {NULL}},
    {"odd", test_parity, {NULL}},    {"even", test_parity, {NULL}},    {"equalto", test_equal, {""}},
    {"eq", test_equal, {""}},        {"==", test_equal, {""}},         {"ne", test_unequal, {""}},
    {"!=", test_unequal, {""}},      {"in", test_in, {"seq"}},         {NULL, NULL, {NULL}},
};
