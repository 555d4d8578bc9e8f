// An opened model or adapter: metadata, and tensors that stay in their mapped files.
#pragma once

#include "llm/base/file.h"
#include "llm/files/metadata.h"

#include <hone/tensor.h>

// A tensor's name, with room for the longest that a file may use.
typedef struct tensor_name {
    char text[160];
} tensor_name;

typedef struct source_tensor {
    tensor_name name;
    hone_shape shape; // dimensions past the second are folded into the rows
    bool vector;      // it has one dimension in the file, and so one row
    const void *data; // aligned to its elements
} source_tensor;

typedef struct source_file {
    char *path;
    file_mapping mapping;
} source_file;

// It owns everything in it.
typedef struct source {
    char *path;   // of the file or folder, for messages
    char *folder; // of a Hugging Face model, else NULL
    // The rows of Q and K are in Hugging Face's order although this family's GGUF interleaves them.
    // So RoPE is not interleaved, and what is written to a GGUF needs family_reorder.
    bool unpermuted;
    metadata metadata;
    LIST(source_tensor) tensors; // in the files' order
    LIST(source_file) files;     // every file that it came from
    LIST(void *) buffers;        // the data of tensors that are not as their file has them
    size_t unclaimed_bytes;      // of the files; tensors that overlap could otherwise claim any amount
} source;

// Opens a model: a GGUF file, a Hugging Face folder, hf:owner/name[/file][:tag] or ollama:name[:tag].
// Keys and tensors are named as in GGUF, general.architecture is present, and vectors are F32. A model
// from a folder lacks the tokenizer.* keys, which llm/tokenizer adds.
source *source_open(const char *name, const hone_listener *listener, hone_error *error);
void source_free(source *opened);

// NULL where there is none.
const source_tensor *source_find(const source *opened, const char *name);
// Fails if `path` is one of the source's files, or cannot be written.
bool source_check_output(const source *opened, const char *path, hone_error *error);

// Gives a writer the bytes of tensor number `index`, whose `data` is NULL, by filling in `data`.
typedef bool tensor_filler(void *user, size_t index, void *data, hone_error *error);

// Tensors to write. Only one at a time is ever in memory.
typedef struct tensor_stream {
    const source_tensor *tensors;
    size_t count;
    tensor_filler *fill; // may be NULL when every tensor has its data
    void *user;
    const hone_listener *listener; // for progress
} tensor_stream;

// ---- For the readers ----

source *source_new(const char *path, hone_error *error);
// Maps a file for as long as the source lives.
bool source_add_file(source *opened, const char *path, file_mapping *mapping, hone_error *error);
// Zeroed memory that lives as long as the source.
void *source_add_buffer(source *opened, size_t bytes, hone_error *error);
// Checks the name and sizes, and that the data lies within `room` bytes. Misaligned data is copied.
bool source_add_tensor(source *opened, source_tensor tensor, size_t room, hone_error *error);
// Adds a dimension to a tensor that starts zeroed, innermost first. False if that is absurdly large or 0.
bool source_add_dimension(source_tensor *tensor, uint64_t size);
// Replaces a tensor's data with a copy in F32, and returns that.
float *source_widen(source *opened, source_tensor *tensor, hone_error *error);

// ---- For the writers ----

// Writes each tensor's bytes, followed by zeros up to a multiple of `alignment`.
bool tensor_stream_write(const tensor_stream *stream, file_output *output, size_t alignment,
                         hone_error *error);
