// Chooses a token from logits, as hone_answer_options says. The vocabulary is sorted only in small part.
#pragma once

#include "llm/base/random.h"
#include "llm/tokenizer/tokenizer.h"

#include <hone/generate.h>

typedef struct sampler sampler;

// Fails for options that are out of range.
sampler *sampler_new(const hone_answer_options *options, int vocabulary, hone_error *error);
void sampler_free(sampler *choose);

// `before` is the sequence so far, for the repeat penalty, which changes the logits in place.
bool sampler_next(sampler *choose, float *logits, const token_list *before, random_stream *random,
                  int32_t *id, hone_error *error);
