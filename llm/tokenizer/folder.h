// The tokenizer files of a Hugging Face folder, to and from GGUF's tokenizer.* keys.
#pragma once

#include "llm/files/metadata.h"

// Sets the keys, chat template included. A vocabulary shorter than `token_count`, the rows of the model's
// embedding, is filled up with unused tokens.
bool tokenizer_read_folder(const char *folder, size_t token_count, metadata *keys, hone_error *error);
// Writes tokenizer.json, tokenizer_config.json and generation_config.json into a folder that exists.
bool tokenizer_write_folder(const metadata *keys, const char *folder, hone_error *error);
