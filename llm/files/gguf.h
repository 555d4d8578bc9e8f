// GGUF files, versions 2 and 3.
#pragma once

#include "llm/files/source.h"

enum { GGUF_ALIGNMENT = 32 };

// A file's first bytes.
typedef struct gguf_header {
    char magic[4];
    uint32_t version;
    uint64_t tensor_count;
    uint64_t key_count;
} gguf_header;

// How many parts a name such as NAME-00001-of-00003.gguf speaks of; 0 for any other name.
int gguf_part_count(const char *path);
// From such a name, that of the part numbered from 0, to free().
char *gguf_part_path(const char *path, int part, hone_error *error);

// Any GGUF as it is, model or not. Any part of a split file stands for them all.
source *gguf_open(const char *path, hone_error *error);

// Writes one file atomically, with keys and tensors as given.
bool gguf_write(const char *path, const metadata *keys, const tensor_stream *stream, hone_error *error);

// Writes a complete model for llama.cpp. With `unpermuted`, the stream's Q and K are in Hugging Face's
// order, and are reordered on their way. Tensors of one row are written as vectors. Where all
// matrices have one type, general.file_type is set to say so.
bool gguf_write_model(const char *path, const metadata *keys, bool unpermuted, const tensor_stream *stream,
                      hone_error *error);
