// The tokenizer of a new model.
#pragma once

#include "llm/files/metadata.h"
#include <hone/init.h>

// Sets the tokenizer.* keys, from another model or from data, and counts the tokens. Fails first if `output`
// is one of the inputs.
bool init_vocabulary(const hone_init_options *options, const char *output, const hone_listener *listener,
                     metadata *keys, int *token_count, hone_error *error);
