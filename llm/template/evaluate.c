// Expressions.
#include "llm/template/evaluate.h"

#include "llm/template/builtins.h"

jinja_scope *jinja_new_scope(jinja_run *run, jinja_scope *parent) {
    jinja_scope *scope = jinja_allocate(run, 1, sizeof *scope);
    *scope = (jinja_scope){parent};
    return scope;
}

static jinja_value look_up(jinja_run *run, const jinja_scope *scope, const jinja_node *variable) {
    for (; scope; scope = scope->parent) {
        const jinja_value *found = jinja_get(run, &scope->variables, variable->value);
        if (found)
            return *found;
    }
    if (variable->builtin)
        return (jinja_value){JINJA_FUNCTION, .function = {variable->builtin}};
    return jinja_undefined(variable->value.text);
}

static int method_use(jinja_value object) {
    return object.kind == JINJA_STRING ? JINJA_STRING_METHOD
           : object.kind == JINJA_DICT ? JINJA_DICT_METHOD
                                       : 0;
}

static jinja_value bind_method(jinja_run *run, const jinja_builtin *method, jinja_value object) {
    jinja_value *self = jinja_allocate(run, 1, sizeof *self);
    *self = object;
    return (jinja_value){JINJA_FUNCTION, .function = {method, self}};
}

// a.b is a method before it is an item, and a['b'] the other way round. Templates that ask a JSON schema for
// its "items" depend on both.
static jinja_value get_attribute(jinja_run *run, jinja_value object, const jinja_node *attribute) {
    if (attribute->builtin && attribute->builtin->uses & method_use(object))
        return bind_method(run, attribute->builtin, object);
    return jinja_item(run, object, attribute->value);
}

static jinja_value get_item(jinja_run *run, jinja_value object, jinja_value key) {
    jinja_value item = jinja_item(run, object, key);
    if (item.kind != JINJA_UNDEFINED || key.kind != JINJA_STRING)
        return item;
    const jinja_builtin *method = jinja_find_builtin(key.text, method_use(object));
    return method ? bind_method(run, method, object) : item;
}

static jinja_arguments evaluate_chain(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
    jinja_arguments arguments = {0};
    for (; node; node = node->next) {
        if (node->kind == NODE_KEYWORD)
            jinja_set(run, &arguments.keywords, node->value, jinja_evaluate(run, scope, node->children[0]));
        else if (node->kind == NODE_KEYWORDS)
            jinja_update(run, &arguments.keywords,
                         jinja_as_dict(run, jinja_evaluate(run, scope, node->children[0])));
        else
            jinja_push(run, &arguments.positional, jinja_evaluate(run, scope, node));
    }
    return arguments;
}

static jinja_value make_dict(jinja_run *run, jinja_list keys_and_values) {
    jinja_value dict = jinja_new_dict(run, JINJA_DICT);
    for (size_t i = 0; i + 1 < keys_and_values.count; i += 2)
        jinja_set(run, dict.dict, keys_and_values.items[i], keys_and_values.items[i + 1]);
    return dict;
}

static jinja_value call_macro(jinja_run *run, jinja_value macro, jinja_arguments arguments) {
    const jinja_node *definition = macro.macro.definition;
    jinja_scope *scope = jinja_new_scope(run, macro.macro.scope);
    size_t matched = 0;
    for (const jinja_node *parameter = definition->children[0]; parameter; parameter = parameter->next) {
        const jinja_value *given = matched < arguments.positional.count
                                       ? &arguments.positional.items[matched]
                                       : jinja_get(run, &arguments.keywords, parameter->value);
        jinja_value value = given ? *given : jinja_undefined(parameter->value.text);
        if (!given && parameter->children[0])
            value = jinja_evaluate(run, scope, parameter->children[0]);
        jinja_set(run, &scope->variables, parameter->value, value);
        matched += given != NULL;
    }
    if (matched < arguments.positional.count + arguments.keywords.count)
        jinja_fail(run, "the macro '%.*s' is given an argument that it lacks",
                   JINJA_SHOW(definition->value.text));
    return jinja_string(jinja_execute(run, scope, definition->children[1]));
}

// A call, filter or test, given the value of its first child.
static jinja_value call(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_value first) {
    jinja_arguments arguments = evaluate_chain(run, scope, node->children[1]);
    run->line = node->line;
    if (node->kind != NODE_CALL) {
        int use = node->kind == NODE_TEST ? JINJA_TEST : JINJA_FILTER;
        return jinja_call_builtin(
            run, node->builtin ? node->builtin : jinja_need_builtin(run, node->value.text, use), first,
            arguments);
    }
    if (first.kind == JINJA_MACRO)
        return call_macro(run, first, arguments);
    if (first.kind == JINJA_FUNCTION)
        return jinja_call_builtin(run, first.function.builtin,
                                  first.function.self ? *first.function.self : jinja_none(), arguments);
    if (first.kind == JINJA_UNDEFINED && node->children[0]->kind == NODE_ATTRIBUTE)
        jinja_fail(run, "the method '%.*s' is not supported on this value",
                   JINJA_SHOW(node->children[0]->value.text));
    jinja_reject(run, first, "something to call");
}

// A node that begins by evaluating its first child.
static jinja_value apply(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_value first) {
    const jinja_node *second = node->children[1];
    switch (node->kind) {
    case NODE_ATTRIBUTE:
        return get_attribute(run, first, node);
    case NODE_ITEM:
        return get_item(run, first, jinja_evaluate(run, scope, second));
    case NODE_SLICE: {
        jinja_value start = jinja_evaluate(run, scope, second);
        jinja_value stop = jinja_evaluate(run, scope, node->children[2]);
        return jinja_part(run, first, start, stop, jinja_evaluate(run, scope, node->children[3]));
    }
    case NODE_NOT:
        return jinja_boolean(!jinja_truth(first));
    case NODE_AND:
    case NODE_OR:
        return jinja_truth(first) == (node->kind == NODE_OR) ? first : jinja_evaluate(run, scope, second);
    case NODE_OPERATOR:
        return jinja_operate(run, node->operation, first, jinja_evaluate(run, scope, second));
    case NODE_CONDITIONAL: {
        const jinja_node *chosen = jinja_truth(first) ? second : node->children[2];
        return chosen ? jinja_evaluate(run, scope, chosen) : jinja_undefined(jinja_text_of(""));
    }
    default:
        return call(run, scope, node, first);
    }
}

static jinja_value evaluate_node(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
    const jinja_node *first = node->children[0];
    switch (node->kind) {
    case NODE_CONSTANT:
        return node->value;
    case NODE_VARIABLE:
        return look_up(run, scope, node);
    case NODE_LIST:
    case NODE_TUPLE:
        return jinja_sequence(node->kind == NODE_LIST ? JINJA_LIST : JINJA_TUPLE,
                              evaluate_chain(run, scope, first).positional);
    case NODE_DICT:
        return make_dict(run, evaluate_chain(run, scope, first).positional);
    case NODE_CAPTURE:
        return jinja_string(jinja_execute(run, jinja_new_scope(run, scope), first));
    default:
        return apply(run, scope, node, jinja_evaluate(run, scope, first));
    }
}

jinja_value jinja_evaluate(jinja_run *run, jinja_scope *scope, const jinja_node *expression) {
    int outer_line = run->line;
    run->line = expression->line;
    jinja_enter(run);
    jinja_value value = evaluate_node(run, scope, expression);
    jinja_leave(run);
    run->line = outer_line;
    return value;
}
