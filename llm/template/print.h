// Values as text, spelled as Python spells them.
#pragma once

#include "llm/template/value.h"

// As str().
jinja_text jinja_print(jinja_run *run, jinja_value value);

typedef struct jinja_json_style {
    jinja_text item_separator, key_separator;
    const jinja_text *indent; // NULL for a single line
    bool ascii, sort_keys;
} jinja_json_style;

// As json.dumps().
jinja_text jinja_print_json(jinja_run *run, jinja_value value, const jinja_json_style *style);
