// GGUF files, versions 2 and 3.
#pragma once

#include "llm/files/source.h"

// Any GGUF as it is, model or not. Any part of a split file stands for them all.
source *gguf_open(const char *path, hone_error *error);

// Writes one file atomically, with keys and tensors as given.
bool gguf_write(const char *path, const metadata *keys, const tensor_stream *stream, hone_error *error);

// Writes a complete model for llama.cpp. With `unpermuted`, the stream's Q and K are in Hugging Face's
// order, and are reordered on their way. Tensors of one row are written as vectors, and
// general.file_type follows from the tensors' types.
bool gguf_write_model(const char *path, const metadata *keys, bool unpermuted, const tensor_stream *stream,
                      hone_error *error);
