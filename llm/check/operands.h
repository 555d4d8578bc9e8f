// Made-up operands.
#pragma once

#include "cases.h"
#include "llm/base/random.h"
#include <hone/error.h>

// The operand's bytes, to free().
void *operand_make(const check_variant *variant, const check_operand *operand, random_stream random,
                   hone_error *error);
