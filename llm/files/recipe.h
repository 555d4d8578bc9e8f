// The kinds of model file, such as Q4_K_M, and the type that llama.cpp gives each tensor in them.
#pragma once

#include <hone/error.h>
#include <hone/tensor.h>

typedef struct recipe {
    const char *name;
    int file_type;  // general.file_type
    hone_type type; // of most matrices
    // For the matrices that lose most by rounding: V and the down projection of some layers, and the output.
    hone_type sensitive, output;
} recipe;

// In either case. The error lists the known names.
const recipe *recipe_find(const char *name, hone_error *error);
// The one in which most matrices have this type, or NULL.
const recipe *recipe_of_type(hone_type type);
// The type of the tensor with GGUF's `name`, in a model that is `tied` if it has no output.weight.
hone_type recipe_type(const recipe *mix, const char *name, hone_shape shape, int layers, bool tied);
