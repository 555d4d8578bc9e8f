// A model's hyperparameters, read from its metadata and checked.
#pragma once

#include "llm/model/architecture.h"
#include "llm/model/rope.h"

enum { MODEL_MAX_CONTEXT = 1 << 24 };

// Layers with a sliding window may have a RoPE of their own, and some layers have none.
typedef enum rope_kind { ROPE_GLOBAL, ROPE_LOCAL, ROPE_NONE, ROPE_KINDS } rope_kind;

typedef struct layer_settings {
    int window; // 0 where it sees everything
    rope_kind rope;
} layer_settings;

typedef struct model_settings {
    const architecture *kind;
    const struct family *family; // its names in Hugging Face's files
    model_sizes sizes;
    int context;
    double epsilon;
    double attention_scale;
    double attention_cap; // each of these two is 0 for none
    double logit_cap;
    bool interleaved; // RoPE pairs neighbours, and not the two halves of a head
    rope_settings rope[ROPE_KINDS];
    layer_settings layers[MODEL_MAX_LAYERS];
} model_settings;

// The settings point into the source's tensors.
bool settings_read(const source *opened, model_settings *settings, hone_error *error);
// Whether a tensor is one that settings_read takes, and no weight.
bool settings_own_tensor(const char *name);
