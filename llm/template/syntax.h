// A template as a tree, and the parser that builds it.
#pragma once

#include "llm/template/lexer.h"
#include "llm/template/operators.h"

// Each comment lists the node's children. One in brackets may be NULL, and one with dots is a chain.
typedef enum jinja_node_kind {
    NODE_CONSTANT,    // none; has `value`
    NODE_VARIABLE,    // none; `value` is its name, and `builtin` the function of that name, if any
    NODE_LIST,        // items...
    NODE_TUPLE,       // items...
    NODE_DICT,        // key, value...
    NODE_KEYWORD,     // [value]; an argument or a parameter, whose name is `value`
    NODE_KEYWORDS,    // dict; arguments written as **dict
    NODE_ATTRIBUTE,   // object; `value` is its name, and `builtin` the method of that name, if any
    NODE_ITEM,        // object, key
    NODE_SLICE,       // object, start, stop, step
    NODE_CALL,        // callee, arguments...
    NODE_FILTER,      // subject, arguments...; `value` is its name, and `builtin` NULL if it is unknown
    NODE_TEST,        // as a filter
    NODE_NOT,         // operand
    NODE_AND,         // left, right
    NODE_OR,          // left, right
    NODE_OPERATOR,    // left, right; has `operation`
    NODE_CONDITIONAL, // condition, value, [other value]
    NODE_CAPTURE,     // statements...; its value is what they write

    NODE_OUTPUT, // value
    NODE_IF,     // condition, statements..., statements of else...
    NODE_FOR,    // target, items, [condition], statements..., statements of else...
    NODE_SET,    // target, value
    NODE_MACRO,  // parameters..., statements...; `value` is its name
    NODE_BREAK,
    NODE_CONTINUE,
} jinja_node_kind;

typedef struct jinja_node {
    jinja_node_kind kind;
    int line;
    jinja_operator operation;
    jinja_value value;
    const struct jinja_builtin *builtin;
    struct jinja_node *children[5];
    struct jinja_node *next; // in its chain
} jinja_node;

// The chain of a whole template's statements.
const jinja_node *jinja_parse(jinja_run *run, const char *source);

// ---- Shared by the two halves of the parser ----

typedef struct jinja_parser {
    jinja_run *run;
    const jinja_token *token;
    int open_loops;
} jinja_parser;

jinja_node *jinja_new_node(jinja_parser *parser, jinja_node_kind kind, jinja_node *first, jinja_node *second);
// Whether the next token is this name or symbol. The second takes it if so, and the third fails if not.
bool jinja_sees(const jinja_parser *parser, const char *word);
bool jinja_accept(jinja_parser *parser, const char *word);
void jinja_expect(jinja_parser *parser, const char *word);
// A node whose value is the name that comes next.
jinja_node *jinja_parse_name(jinja_parser *parser, jinja_node_kind kind, jinja_node *child);

jinja_node *jinja_parse_expression(jinja_parser *parser);
// An expression that stops before `if`.
jinja_node *jinja_parse_unconditional(jinja_parser *parser);
// One item, or a tuple of several with commas between.
jinja_node *jinja_parse_tuple(jinja_parser *parser, jinja_node *(*parse_item)(jinja_parser *parser));
// A chain of items with commas between, and perhaps after, up to and including `closer`.
jinja_node *jinja_parse_items(jinja_parser *parser, const char *closer,
                              jinja_node *(*parse_item)(jinja_parser *parser));
// A filter's name and arguments.
jinja_node *jinja_parse_filter(jinja_parser *parser, jinja_node *subject);
