// What Python's operators, subscripts and sorting do to values.
#pragma once

#include "llm/template/value.h"

typedef enum jinja_operator {
    JINJA_EQUAL,
    JINJA_NOT_EQUAL,
    JINJA_LESS,
    JINJA_LESS_EQUAL,
    JINJA_GREATER,
    JINJA_GREATER_EQUAL,
    JINJA_IN,
    JINJA_NOT_IN,
    JINJA_CONCATENATE,
    JINJA_ADD,
    JINJA_SUBTRACT,
    JINJA_MULTIPLY,
    JINJA_DIVIDE,
    JINJA_FLOOR_DIVIDE,
    JINJA_MODULO,
    JINJA_POWER,
} jinja_operator;

jinja_value jinja_operate(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b);
// container[key], or an undefined value. Methods are not looked for.
jinja_value jinja_item(jinja_run *run, jinja_value container, jinja_value key);
// sequence[start:stop:step], where a bound that was left out is none.
jinja_value jinja_part(jinja_run *run, jinja_value sequence, jinja_value start, jinja_value stop,
                       jinja_value step);

// A (key, value) tuple for each member.
jinja_list jinja_pairs(jinja_run *run, const jinja_dict *dict);
// The items in the order of their keys. Equal ones stay in order.
jinja_list jinja_sort(jinja_run *run, jinja_list items, jinja_list keys, bool reverse);
