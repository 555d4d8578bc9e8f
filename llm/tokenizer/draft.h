// A vocabulary on its way from a folder's files to metadata.
#pragma once

#include "llm/base/json.h"
#include "llm/tokenizer/vocabulary.h"

typedef struct draft_token {
    metadata_text text; // in a file's memory, with no NUL after it; empty for a gap in the ids
    token_kind kind;
    float score;
    unsigned flags;
} draft_token;

typedef struct draft {
    LIST(draft_token) tokens;
    bool byte_level;
    bool add_bos;
    metadata *keys;
} draft;

// The token with this id, after making room for it.
draft_token *draft_token_at(draft *found, double id, hone_error *error);
// Adds one of the objects that Hugging Face describes an added token with.
bool draft_add_token(draft *found, double id, const cJSON *added, hone_error *error);

// Each fills in the tokens, and sets the keys that only its kind of file knows.
bool draft_read_json(draft *found, const cJSON *file, hone_error *error);
bool draft_read_sentencepiece(draft *found, const char *bytes, size_t size, hone_error *error);
