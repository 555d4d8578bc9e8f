// Filters, tests, methods and global functions. Each is a row in a table.
#pragma once

#include "llm/template/operators.h"

// The ways in which a builtin can be reached.
enum {
    JINJA_FILTER = 1,
    JINJA_TEST = 2,
    JINJA_GLOBAL = 4,
    JINJA_STRING_METHOD = 8,
    JINJA_DICT_METHOD = 16,
    JINJA_METHODS = JINJA_STRING_METHOD | JINJA_DICT_METHOD,
};

enum { JINJA_MAX_PARAMETERS = 4 };

typedef struct jinja_arguments {
    jinja_list positional;
    jinja_dict keywords;
} jinja_arguments;

typedef struct jinja_call {
    jinja_value self;                        // what is filtered, tested or asked
    jinja_value given[JINJA_MAX_PARAMETERS]; // by the row's parameters; undefined where left out
    jinja_arguments arguments;               // as written
    int variant;
} jinja_call;

typedef struct jinja_builtin {
    const char *name;
    int uses;
    jinja_value (*function)(jinja_run *run, const jinja_call *call);
    int variant;                                  // tells apart the rows that share a function
    const char *parameters[JINJA_MAX_PARAMETERS]; // or "*" alone, for a function that takes any arguments
} jinja_builtin;

// Each ends with an empty row.
extern const jinja_builtin jinja_string_builtins[], jinja_list_builtins[];

// NULL if there is none with one of these uses.
const jinja_builtin *jinja_find_builtin(jinja_text name, int uses);
// Fails, naming it, if there is no such filter or test.
const jinja_builtin *jinja_need_builtin(jinja_run *run, jinja_text name, int use);
jinja_value jinja_call_builtin(jinja_run *run, const jinja_builtin *builtin, jinja_value self,
                               jinja_arguments arguments);

// Each item's attribute, which may be a path such as "function.name". Without one, the items themselves.
jinja_list jinja_attributes(jinja_run *run, jinja_list items, jinja_value attribute);
