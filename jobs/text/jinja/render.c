// Walks a template's tree.
#include "jobs/text/jinja/builtins.h"
#include "jobs/text/jinja/operators.h"

// A loop's turn and a captured block each have their own variables; `if` has none.
typedef struct Scope {
    Rendering *rendering;
    const struct Scope *outer;
    Value variables;
    GString *output;
} Scope;

typedef enum { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE } Flow;

static Value evaluate(const Scope *scope, const Node *node);
static Flow execute(const Scope *scope, const Node *node);

static Scope inner_scope(const Scope *outer) {
    return (Scope){outer->rendering, outer, value_container(outer->rendering, VALUE_MAP), outer->output};
}

static Value function_named(TextSpan name) {
    return (Value){.kind = VALUE_FUNCTION, .text = name};
}

static Value look_up(const Scope *scope, TextSpan name) {
    for (; scope; scope = scope->outer) {
        const Value *found = value_find(scope->rendering, scope->variables, value_string(name));
        if (found)
            return *found;
    }
    return builtin_find(jinja_functions, name) ? function_named(name) : value_undefined(name);
}

// A child's value, or none for one left out. Errors that follow are again placed at the parent.
static Value operand(const Scope *scope, const Node *parent, size_t index) {
    const Node *child = node_child(parent, index);
    Value value = child ? evaluate(scope, child) : value_none();
    scope->rendering->offset = parent->offset;
    return value;
}

static const Builtin *methods_of(Value object) {
    static const Builtin no_methods[] = {{NULL, NULL, {NULL}}};
    return object.kind == VALUE_STRING ? jinja_string_methods
           : object.kind == VALUE_MAP  ? jinja_map_methods
                                       : no_methods;
}

static Value evaluate_attribute(const Scope *scope, const Node *node) {
    Value object = operand(scope, node, 0);
    // After a dot, a method hides an item of the same name.
    if (builtin_find(methods_of(object), node->text))
        return function_named(node->text);
    return value_index(scope->rendering, object, value_string(node->text));
}

static Value evaluate_call(const Scope *scope, const Node *node) {
    Rendering *rendering = scope->rendering;
    bool has_self = node->kind != NODE_CALL;
    BuiltinCall call = {.self = has_self ? operand(scope, node, 0) : value_none()};
    call.positional = value_container(rendering, VALUE_LIST);
    call.keywords = value_container(rendering, VALUE_MAP);
    for (size_t i = has_self; i < node->children->len; i++) {
        const Node *argument = node_child(node, i);
        if (argument->kind == NODE_KEYWORD)
            value_put(rendering, call.keywords, value_string(argument->text), operand(scope, node, i));
        else
            value_push(rendering, call.positional, operand(scope, node, i));
    }
    if (node->kind == NODE_FILTER)
        return builtin_call(rendering, jinja_filters, "filter", node->text, call);
    if (node->kind == NODE_TEST)
        return builtin_call(rendering, jinja_tests, "test", node->text, call);
    if (node->kind == NODE_CALL)
        return builtin_call(rendering, jinja_functions, "function", node->text, call);
    if (call.self.kind == VALUE_UNDEFINED)
        return value_refuse(rendering, "a method", call.self);
    return builtin_call(rendering, methods_of(call.self), "method", node->text, call);
}

static Value evaluate_container(const Scope *scope, const Node *node) {
    Value container = value_container(scope->rendering, node->kind == NODE_MAP ? VALUE_MAP : VALUE_LIST);
    for (size_t i = 0; i < node->children->len; i++) {
        Value item = operand(scope, node, i);
        if (node->kind == NODE_MAP)
            value_put(scope->rendering, container, item, operand(scope, node, ++i));
        else
            value_push(scope->rendering, container, item);
    }
    return container;
}

static Value evaluate_capture(const Scope *scope, const Node *node) {
    Scope inner = inner_scope(scope);
    inner.output = rendering_buffer(scope->rendering);
    execute(&inner, node_child(node, 0));
    return value_string(span_of_buffer(inner.output));
}

static Value evaluate_choice(const Scope *scope, const Node *node) {
    if (value_truth(operand(scope, node, 1)))
        return operand(scope, node, 0);
    return node_child(node, 2) ? operand(scope, node, 2) : value_undefined(span_of("the missing else"));
}

static Value evaluate_operation(const Scope *scope, const Node *node) {
    Value left = operand(scope, node, 0);
    if (node->kind == NODE_KEYWORD)
        return left;
    if (node->kind == NODE_NOT)
        return value_bool(!value_truth(left));
    if (node->kind == NODE_AND || node->kind == NODE_OR)
        return value_truth(left) == (node->kind == NODE_AND) ? operand(scope, node, 1) : left;
    Value right = operand(scope, node, 1);
    if (node->kind == NODE_INDEX)
        return value_index(scope->rendering, left, right);
    if (node->kind == NODE_OPERATOR)
        return value_operate(scope->rendering, node->text.data, left, right);
    Value stop = operand(scope, node, 2);
    return value_slice(scope->rendering, left, right, stop, operand(scope, node, 3));
}

static Value evaluate_by_kind(const Scope *scope, const Node *node) {
    switch (node->kind) {
    case NODE_STRING:
        return value_string(node->text);
    case NODE_INTEGER:
        return value_integer(node->number);
    case NODE_BOOL:
        return value_bool(node->number);
    case NODE_NONE:
        return value_none();
    case NODE_NAME:
        return look_up(scope, node->text);
    case NODE_LIST:
    case NODE_MAP:
        return evaluate_container(scope, node);
    case NODE_ATTRIBUTE:
        return evaluate_attribute(scope, node);
    case NODE_CALL:
    case NODE_METHOD:
    case NODE_FILTER:
    case NODE_TEST:
        return evaluate_call(scope, node);
    case NODE_CAPTURE:
        return evaluate_capture(scope, node);
    case NODE_CHOICE:
        return evaluate_choice(scope, node);
    case NODE_REFUSED:
        return rendering_fail(scope->rendering, "%s is not implemented", node->text.data);
    default:
        return evaluate_operation(scope, node);
    }
}

static Value evaluate(const Scope *scope, const Node *node) {
    scope->rendering->offset = node->offset;
    if (!rendering_enter(scope->rendering))
        return value_none();
    Value value = evaluate_by_kind(scope, node);
    rendering_leave(scope->rendering);
    // Paying here for a string's length covers whatever reads it next.
    return rendering_spend(scope->rendering, value) ? value : value_none();
}

static void assign(const Scope *scope, const Node *target, Value value) {
    Rendering *rendering = scope->rendering;
    if (target->kind == NODE_NAME) {
        value_put(rendering, scope->variables, value_string(target->text), value);
    } else if (target->kind == NODE_ATTRIBUTE) {
        Value object = operand(scope, target, 0);
        if (object.kind == VALUE_NAMESPACE)
            value_put(rendering, object, value_string(target->text), value);
        else
            rendering_fail(rendering, "only a namespace's attributes can be set");
    } else {
        Value items = value_to_list(rendering, value);
        if (value_count(items) != target->children->len)
            rendering_fail(rendering, "cannot unpack %zu values into %u names", value_count(items),
                           target->children->len);
        for (size_t i = 0; i < value_count(items) && !rendering->error; i++)
            assign(scope, node_child(target, i), value_at(items, i));
    }
}

static Value loop_items(const Scope *scope, const Node *node) {
    Value items = value_to_list(scope->rendering, operand(scope, node, 1));
    if (!node_child(node, 2))
        return items;
    Value chosen = value_container(scope->rendering, VALUE_LIST);
    Scope trial = inner_scope(scope);
    for (size_t i = 0; i < value_count(items) && !scope->rendering->error; i++) {
        assign(&trial, node_child(node, 0), value_at(items, i));
        if (value_truth(operand(&trial, node, 2)))
            value_push(scope->rendering, chosen, value_at(items, i));
    }
    return chosen;
}

static Flow execute_for(const Scope *scope, const Node *node) {
    Value items = loop_items(scope, node);
    Scope turn = inner_scope(scope);
    Flow flow = FLOW_NEXT;
    bool any_finished = false; // Jinja runs the else block unless some turn reached its end
    for (size_t i = 0; i < value_count(items) && flow != FLOW_BREAK && !scope->rendering->error; i++) {
        Value loop = {.kind = VALUE_LOOP, .number = (int64_t)i, .items = items.items};
        value_put(scope->rendering, turn.variables, value_string(span_of("loop")), loop);
        assign(&turn, node_child(node, 0), value_at(items, i));
        flow = execute(&turn, node_child(node, 3));
        any_finished |= flow == FLOW_NEXT;
        g_array_set_size(turn.variables.items, 0);
    }
    return !any_finished && node_child(node, 4) ? execute(&turn, node_child(node, 4)) : FLOW_NEXT;
}

static Flow execute_if(const Scope *scope, const Node *node) {
    size_t i = 0;
    for (; node_child(node, i + 1); i += 2)
        if (value_truth(operand(scope, node, i)))
            return execute(scope, node_child(node, i + 1));
    return node_child(node, i) ? execute(scope, node_child(node, i)) : FLOW_NEXT;
}

static Flow execute_block(const Scope *scope, const Node *node) {
    Flow flow = FLOW_NEXT;
    for (size_t i = 0; i < node->children->len && flow == FLOW_NEXT && !scope->rendering->error; i++)
        flow = execute(scope, node_child(node, i));
    return flow;
}

static Flow execute(const Scope *scope, const Node *node) {
    switch (node->kind) {
    case NODE_OUTPUT:
        rendering_write(scope->rendering, scope->output,
                        value_text(scope->rendering, operand(scope, node, 0)));
        return FLOW_NEXT;
    case NODE_SET:
        assign(scope, node_child(node, 0), operand(scope, node, 1));
        return FLOW_NEXT;
    case NODE_IF:
        return execute_if(scope, node);
    case NODE_FOR:
        return execute_for(scope, node);
    case NODE_BREAK:
        return FLOW_BREAK;
    case NODE_CONTINUE:
        return FLOW_CONTINUE;
    default:
        return execute_block(scope, node);
    }
}

GString *jinja_render(const JinjaTemplate *template, const Json *variables, GError **error) {
    Rendering rendering;
    rendering_init(&rendering, template);
    g_autoptr(GString) output = g_string_new(NULL);
    Scope scope = {&rendering, NULL, value_from_json(&rendering, variables), output};
    execute(&scope, template->root);
    bool failed = rendering.error != NULL;
    if (failed)
        g_propagate_error(error, g_steal_pointer(&rendering.error));
    rendering_clear(&rendering);
    return failed ? NULL : g_steal_pointer(&output);
}
