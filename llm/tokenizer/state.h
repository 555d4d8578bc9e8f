// The inside of a tokenizer, for this folder's files.
#pragma once

#include "llm/tokenizer/split.h"
#include "llm/tokenizer/vocabulary.h"

#include <pthread.h>

// Where SentencePiece puts a space before text. Special tokens cut a text into stretches.
typedef enum space_prefix {
    PREFIX_NONE,
    PREFIX_EVERY,         // before every stretch
    PREFIX_MISSING,       // before every stretch that does not begin with one
    PREFIX_FIRST_MISSING, // likewise, but only at the start of the text
} space_prefix;

// What one thread needs to encode. Those not in use wait in a pool, with their caches warm.
typedef struct encoder encoder;
typedef struct encoder_pool {
    pthread_mutex_t lock;
    encoder *idle;
} encoder_pool;

struct hone_tokenizer {
    tokenizer_info info;
    vocabulary words;
    split_rule rule;
    space_prefix prefix;
    metadata patterns; // owns the rule's patterns, where they came from the file
    encoder_pool *pool;
};

encoder_pool *encoder_pool_new(hone_error *error);
void encoder_pool_free(encoder_pool *pool);
