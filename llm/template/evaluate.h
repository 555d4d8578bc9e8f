// Running a template's tree.
#pragma once

#include "llm/template/syntax.h"

// The variables that a template, a macro's call or one turn of a loop has set.
typedef struct jinja_scope {
    struct jinja_scope *parent;
    jinja_dict variables;
} jinja_scope;

jinja_scope *jinja_new_scope(jinja_run *run, jinja_scope *parent);
jinja_value jinja_evaluate(jinja_run *run, jinja_scope *scope, const jinja_node *expression);
// What a chain of statements writes.
jinja_text jinja_execute(jinja_run *run, jinja_scope *scope, const jinja_node *statements);
