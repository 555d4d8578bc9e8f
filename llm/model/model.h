// The inside of a hone_model.
#pragma once

#include "llm/model/settings.h"

#include <hone/model.h>

struct hone_model {
    source *source; // with its tokenizer's keys, and overrides applied
    model_settings settings;
    weight_list weights;      // every tensor of the source but RoPE's divisors, with its type and data
    model_weight tied_output; // the embedding under the output's name, where the model is tied
    hone_model_info info;
    hone_listener listener;
    hone_tokenizer *tokenizer; // NULL until hone_model_tokenizer builds it
};

// Checks a source and makes a model of it. The source is the model's, or is freed.
hone_model *model_from_source(source *opened, const hone_listener *listener, hone_error *error);

// The matrices that an adapter can change, a tied output among them. NULL past the last one.
const model_weight *model_next_matrix(const hone_model *model, const model_weight *previous);
