// A model as transformers saves it: config.json and safetensors.
#pragma once

#include "llm/files/source.h"

// With GGUF's keys and names, as source_open describes.
source *hf_folder_open(const char *folder, hone_error *error);

// The files beside the weights that hone reads, whichever exist. NULL ends the list.
extern const char *const hf_folder_files[];
