// The tokenizer files of a Hugging Face folder, to and from GGUF's tokenizer.* keys.
#pragma once

#include "llm/files/source.h"

// Sets the keys, chat template included; none if the folder has no tokenizer. Unless `token_count`, the
// rows of the model's embedding, is zero, the vocabulary is fitted to it.
bool tokenizer_read_folder(const char *folder, size_t token_count, metadata *keys, hone_error *error);
// Writes tokenizer.json, tokenizer_config.json and generation_config.json into a folder that exists.
bool tokenizer_write_folder(const metadata *keys, const char *folder, hone_error *error);

// source_open, with a folder's tokenizer keys added, and then the overrides.
source *tokenizer_open_source(const char *name, const char *const *overrides, const hone_listener *listener,
                              hone_error *error);
