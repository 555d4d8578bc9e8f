// safetensors files of F32, F16 and BF16 tensors.
#pragma once

#include "llm/files/source.h"

// One file, or all the shards that a path ending in .index.json lists. Names are as in the files.
source *safetensors_open(const char *path, hone_error *error);

// Writes one file atomically, marked as PyTorch's.
bool safetensors_write(const char *path, const tensor_stream *stream, hone_error *error);
