// A model as transformers saves it: config.json and safetensors.
#pragma once

#include "llm/files/source.h"

// With GGUF's keys and names, as source_open describes.
source *hf_folder_open(const char *folder, hone_error *error);

// Whether a tensor of this name plays no part in a text model.
bool hf_folder_ignores(const char *name);

// The files beside the weights that hone reads, whichever exist. NULL ends the list.
extern const char *const hf_folder_files[];
