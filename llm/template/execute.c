// Statements.
#include "llm/template/evaluate.h"
#include "llm/template/print.h"

typedef enum flow { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE } flow;

static flow execute_chain(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_buffer *out);

static void assign(jinja_run *run, jinja_scope *scope, const jinja_node *target, jinja_value value) {
    if (target->kind == NODE_VARIABLE) {
        jinja_set(run, &scope->variables, target->value, value);
    } else if (target->kind == NODE_ATTRIBUTE) {
        jinja_value object = jinja_evaluate(run, scope, target->children[0]);
        if (object.kind != JINJA_NAMESPACE)
            jinja_reject(run, object, "a namespace");
        jinja_set(run, object.dict, target->value, value);
    } else {
        jinja_list items = jinja_as_list(run, value);
        const jinja_node *part = target->children[0];
        size_t used = 0;
        for (; part && used < items.count; part = part->next)
            assign(run, scope, part, items.items[used++]);
        if (part || used < items.count)
            jinja_fail(run, "%zu values do not match the names that they are unpacked into", items.count);
    }
}

// A loop's condition is applied first, so that loop.index and loop.last count only the items that pass.
static jinja_list loop_items(jinja_run *run, jinja_scope *scope, const jinja_node *loop) {
    jinja_list items = jinja_as_list(run, jinja_evaluate(run, scope, loop->children[1])), passed = {0};
    if (!loop->children[2])
        return items;
    jinja_scope *inner = jinja_new_scope(run, scope);
    for (size_t i = 0; i < items.count; i++) {
        assign(run, inner, loop->children[0], items.items[i]);
        if (jinja_truth(jinja_evaluate(run, inner, loop->children[2])))
            jinja_push(run, &passed, items.items[i]);
    }
    return passed;
}

static flow execute_for(jinja_run *run, jinja_scope *scope, const jinja_node *loop, jinja_buffer *out) {
    jinja_list items = loop_items(run, scope, loop);
    jinja_scope *inner = jinja_new_scope(run, scope);
    for (size_t i = 0; i < items.count; i++) {
        inner->variables.count = 0; // what one turn sets, the next does not see
        jinja_set(run, &inner->variables, jinja_word("loop"),
                  (jinja_value){JINJA_LOOP, .loop = {items.items, items.count, i}});
        assign(run, inner, loop->children[0], items.items[i]);
        if (execute_chain(run, inner, loop->children[3], out) == FLOW_BREAK)
            break;
    }
    return items.count ? FLOW_ON : execute_chain(run, inner, loop->children[4], out);
}

static flow execute_node(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_buffer *out) {
    run->line = node->line;
    jinja_spend(run, 1);
    switch (node->kind) {
    case NODE_OUTPUT:
        jinja_append(run, out, jinja_print(run, jinja_evaluate(run, scope, node->children[0])));
        return FLOW_ON;
    case NODE_IF:
        return execute_chain(
            run, scope, node->children[jinja_truth(jinja_evaluate(run, scope, node->children[0])) ? 1 : 2],
            out);
    case NODE_FOR:
        return execute_for(run, scope, node, out);
    case NODE_SET:
        assign(run, scope, node->children[0], jinja_evaluate(run, scope, node->children[1]));
        return FLOW_ON;
    case NODE_MACRO:
        jinja_set(run, &scope->variables, node->value, (jinja_value){JINJA_MACRO, .macro = {node, scope}});
        return FLOW_ON;
    default:
        return node->kind == NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    }
}

static flow execute_chain(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_buffer *out) {
    jinja_enter(run);
    flow next = FLOW_ON;
    for (; node && next == FLOW_ON; node = node->next)
        next = execute_node(run, scope, node, out);
    jinja_leave(run);
    return next;
}

jinja_text jinja_execute(jinja_run *run, jinja_scope *scope, const jinja_node *statements) {
    jinja_buffer out = {0};
    execute_chain(run, scope, statements, &out);
    return jinja_buffer_text(&out);
}
