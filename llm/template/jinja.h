// The part of Jinja that chat templates use, set up as transformers sets it up: trim_blocks, lstrip_blocks,
// loop controls, values that cannot be changed, tojson, raise_exception and strftime_now.
// A template never changes, so any number of threads may render one at once.
#pragma once

#include "llm/base/text.h"
#include "llm/template/value.h"

enum { JINJA_MAX_SOURCE = 1 << 20 };

typedef struct jinja_template jinja_template;

// Errors of both functions begin "line N:" where they concern a line.
jinja_template *jinja_compile(const char *source, hone_error *error);
void jinja_free(jinja_template *compiled);

// Starts zeroed, may be used again and again, and ends with jinja_output_free.
typedef struct jinja_output {
    text_buffer text;
    text_buffer origins; // one for each byte of the text
} jinja_output;

// Fills in a render's variables. It may be left at any call of the engine, so it must hold nothing to free.
typedef void jinja_binder(jinja_run *run, jinja_dict *variables, void *user);

// Replaces the output.
bool jinja_render(const jinja_template *compiled, jinja_binder *bind, void *user, jinja_output *output,
                  hone_error *error);
void jinja_output_free(jinja_output *output);
