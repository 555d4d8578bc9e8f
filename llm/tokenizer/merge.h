// BPE on one word, in time n log n, behind a cache of the words seen before.
#pragma once

#include "llm/tokenizer/vocabulary.h"

// A token, and the byte of the word at which it ends.
typedef struct word_token {
    int32_t id;
    uint32_t end;
} word_token;

// One thread at a time may use a merger.
typedef struct merger merger;

// `unknown` stands for characters that a SentencePiece vocabulary cannot spell.
merger *merger_new(const vocabulary *words, bool whole_words, int32_t unknown, hone_error *error);
void merger_free(merger *merge);
// The tokens last until the next call.
bool merger_run(merger *merge, const char *word, size_t length, const word_token **tokens, size_t *count,
                hone_error *error);
