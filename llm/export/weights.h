// The tensors of an exported model, and how each is made from the model's own and its adapters.
#pragma once

#include "llm/files/recipe.h"
#include "llm/model/adapter.h"

#include <hone/export.h>

// Starts zeroed but for the first three, and ends with export_weights_free.
typedef struct export_weights {
    const hone_model *model;
    const hone_export_options *options;
    const recipe *mix; // NULL keeps the types, as hone_export describes
    // Under GGUF's names, in the order of the model's source, and so are their rows. Those that change have
    // no data.
    LIST(source_tensor) tensors;
    bool tied;
} export_weights;

bool export_weights_plan(export_weights *weights, hone_error *error);
void export_weights_free(export_weights *weights);
// A tensor_filler, whose `user` is the export_weights.
bool export_weights_fill(void *user, size_t index, void *data, hone_error *error);
