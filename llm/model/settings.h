// A model's hyperparameters, read from its metadata and checked.
#pragma once

#include "llm/model/architecture.h"

// How RoPE's angles follow from a position: pair j turns by base^(-2j / size) at each, divided by `stretch`
// and by the pair's divisor.
typedef struct rope_settings {
    int size; // the elements of a head that turn
    double base;
    double stretch;
    double magnitude;           // multiplies cosines and sines
    const float *divisors;      // one for each pair, or NULL
    const float *long_divisors; // LongRoPE's: they stand in for sequences longer than the original context
    int original_context;
    bool yarn; // the stretch fades in, from pairs that turn `beta_fast` times in the original context
    double beta_fast;
    double beta_slow;
} rope_settings;

// A layer has a sliding window (local), sees everything (global), or is global and has no RoPE.
typedef enum layer_kind { LAYER_GLOBAL, LAYER_LOCAL, LAYER_UNROTATED, LAYER_KINDS } layer_kind;

enum { MODEL_MAX_LAYERS = 1024 };

typedef struct model_settings {
    const architecture *kind;
    model_sizes sizes;
    int context;
    int window;
    double epsilon;
    double attention_scale;
    double attention_cap; // each of these two is 0 for none
    double logit_cap;
    bool interleaved; // RoPE pairs neighbours, and not the two halves of a head
    rope_settings rope[LAYER_KINDS];
    uint8_t layer_kinds[MODEL_MAX_LAYERS];
} model_settings;

// The settings point into the source's tensors.
bool settings_read(const source *opened, model_settings *settings, hone_error *error);
