// A template's source as tokens, with white space around its tags already trimmed.
#pragma once

#include "llm/template/value.h"

typedef enum jinja_token_kind {
    JINJA_TOKEN_END,
    JINJA_TOKEN_TEXT,
    JINJA_TOKEN_NAME,
    JINJA_TOKEN_CONSTANT, // a string or a number
    JINJA_TOKEN_SYMBOL,   // an operator, a bracket, or one of {{ }} {% %}
} jinja_token_kind;

typedef struct jinja_token {
    jinja_token_kind kind;
    int line;
    jinja_value value; // a string, unless it is a number
} jinja_token;

// The last token is JINJA_TOKEN_END. None points into `source`.
const jinja_token *jinja_lex(jinja_run *run, const char *source);
