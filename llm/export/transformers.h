// A model as a folder that transformers loads.
#pragma once

#include "weights.h"

// The weights must have a mix of F32, F16 or BF16.
bool transformers_write(const char *path, const export_weights *weights, const metadata *keys,
                        hone_error *error);
