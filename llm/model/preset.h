// The shapes of some published models.
#pragma once

#include "llm/model/architecture.h"

// True in a model whose weights are still random.
#define MODEL_UNTRAINED_KEY "hone.untrained"

typedef struct model_preset {
    const char *name;
    const char *architecture;
    model_sizes sizes;
    int context;
    double rope_base;
    int window; // of the layers that its architecture gives one; 0 for the usual
} model_preset;

// The error lists the known names.
const model_preset *preset_find(const char *name, hone_error *error);
// Checks a preset, which may be the caller's own, and sets all the keys that its architecture needs.
// architecture_weights gives its tensors.
bool preset_metadata(const model_preset *preset, metadata *keys, hone_error *error);
