// The values that templates compute with. They behave as Python's do, and live as long as their run.
#pragma once

#include "llm/template/text.h"
#include <cJSON.h>

typedef enum jinja_kind {
    JINJA_UNDEFINED,
    JINJA_NONE,
    JINJA_BOOLEAN,
    JINJA_INTEGER,
    JINJA_FLOAT,
    JINJA_STRING,
    JINJA_LIST,
    JINJA_TUPLE,
    JINJA_GENERATOR, // what map and select give: a list that is true even when empty
    JINJA_DICT,
    JINJA_NAMESPACE, // the only value that a template can change
    JINJA_LOOP,
    JINJA_MACRO,
    JINJA_FUNCTION,
} jinja_kind;

typedef struct jinja_value jinja_value;

// Both start zeroed.
typedef LIST(jinja_value) jinja_list;
typedef struct jinja_dict {
    struct jinja_member *items;
    size_t count, capacity;
} jinja_dict;

struct jinja_value {
    jinja_kind kind;
    union {
        jinja_text text; // of an undefined value: the name that was missing
        int64_t integer; // of a boolean too
        double real;
        jinja_list list;
        jinja_dict *dict;
        struct {
            const jinja_value *items;
            size_t count, index;
        } loop;
        struct {
            const struct jinja_node *definition;
            struct jinja_scope *scope;
        } macro;
        struct {
            const struct jinja_builtin *builtin;
            const jinja_value *self; // of a method
        } function;
    };
};

typedef struct jinja_member {
    jinja_value key, value;
} jinja_member;

// Sets of kinds, for jinja_among.
enum {
    JINJA_WHOLE = 1 << JINJA_BOOLEAN | 1 << JINJA_INTEGER,
    JINJA_NUMBERS = JINJA_WHOLE | 1 << JINJA_FLOAT,
    JINJA_LISTS = 1 << JINJA_LIST | 1 << JINJA_TUPLE | 1 << JINJA_GENERATOR,
    JINJA_ABSENT = 1 << JINJA_UNDEFINED | 1 << JINJA_NONE,
};

static inline bool jinja_among(jinja_value value, int kinds) {
    return kinds >> value.kind & 1;
}

static inline jinja_value jinja_undefined(jinja_text name) {
    return (jinja_value){JINJA_UNDEFINED, .text = name};
}

static inline jinja_value jinja_none(void) {
    return (jinja_value){JINJA_NONE};
}

static inline jinja_value jinja_boolean(bool truth) {
    return (jinja_value){JINJA_BOOLEAN, .integer = truth};
}

static inline jinja_value jinja_integer(int64_t integer) {
    return (jinja_value){JINJA_INTEGER, .integer = integer};
}

static inline jinja_value jinja_float(double real) {
    return (jinja_value){JINJA_FLOAT, .real = real};
}

static inline jinja_value jinja_string(jinja_text text) {
    return (jinja_value){JINJA_STRING, .text = text};
}

// Borrows the string.
static inline jinja_value jinja_word(const char *string) {
    return jinja_string(jinja_text_of(string));
}

static inline jinja_value jinja_sequence(jinja_kind kind, jinja_list list) {
    return (jinja_value){kind, .list = list};
}

// An empty JINJA_DICT or JINJA_NAMESPACE.
jinja_value jinja_new_dict(jinja_run *run, jinja_kind kind);
// Borrows the document's strings, and gives them the origin. A number is a float if its `valuestring` is
// written as one, or if it is not whole. NULL is none.
jinja_value jinja_from_json(jinja_run *run, const cJSON *json, uint8_t origin);

void jinja_push(jinja_run *run, jinja_list *list, jinja_value item);
// NULL where the key is missing.
jinja_value *jinja_get(jinja_run *run, const jinja_dict *dict, jinja_value key);
void jinja_set(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value);
void jinja_update(jinja_run *run, jinja_dict *dict, const jinja_dict *from);

bool jinja_truth(jinja_value value);
bool jinja_equal(jinja_run *run, jinja_value a, jinja_value b);
// Negative, zero or positive.
int jinja_compare(jinja_run *run, jinja_value a, jinja_value b);

// These fail on a value of another kind.
int64_t jinja_as_integer(jinja_run *run, jinja_value value);
double jinja_as_real(jinja_run *run, jinja_value value);
jinja_text jinja_as_text(jinja_run *run, jinja_value value);
const jinja_dict *jinja_as_dict(jinja_run *run, jinja_value value);
// What a for loop goes through: items, a dict's keys or a string's characters. Not to be pushed to.
jinja_list jinja_as_list(jinja_run *run, jinja_value value);
// Fails with "expected WANTED, not a list", or by naming an undefined value.
_Noreturn void jinja_reject(jinja_run *run, jinja_value value, const char *wanted);
