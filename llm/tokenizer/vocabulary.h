// The tokens and merges of a tokenizer, indexed. Tokens are held as the bytes that they stand for.
#pragma once

#include "llm/tokenizer/tokenizer.h"

enum { VOCABULARY_MAX_TOKENS = 1 << 22, VOCABULARY_MAX_SPECIAL_LENGTH = 256 };

typedef enum token_flags { TOKEN_ENDS = 1, TOKEN_STRIPS_BEFORE = 2, TOKEN_STRIPS_AFTER = 4 } token_flags;

typedef struct token_entry {
    const char *bytes; // followed by a NUL
    uint32_t length;
    float score;
    uint8_t kind;
    uint8_t flags;
} token_entry;

// Two tokens that merge into a third. The lowest rank merges first.
typedef struct token_pair {
    int32_t left, right, merged;
    float rank;
} token_pair;

typedef struct vocabulary {
    bool byte_level; // or else SentencePiece
    int32_t count;
    token_entry *tokens;
    char *bytes;
    int32_t byte_tokens[256];

    // Hash tables of a power of two slots, empty where the token is NO_TOKEN.
    int32_t *words;
    size_t word_slots;
    token_pair *pairs; // NULL where tokens merge by their scores
    size_t pair_slots;

    LIST(const token_entry *) specials; // control, unknown and added tokens, sorted by their bytes
    bool starts_special[256];
    uint8_t neighbours[256][32]; // bit b of row a: some token has byte b right after byte a
} vocabulary;

// `words` starts zeroed, and ends with vocabulary_clear even after a failure.
bool vocabulary_read(vocabulary *words, const metadata *keys, hone_error *error);
void vocabulary_clear(vocabulary *words);

// The normal or added token with these bytes, or NO_TOKEN. So merging never makes a control token.
int32_t vocabulary_word(const vocabulary *words, const char *bytes, size_t length);
// NULL where the two do not merge.
const token_pair *vocabulary_pair(const vocabulary *words, int32_t left, int32_t right);
// The longest special token that the text begins with, or NO_TOKEN. One that is not TOKEN_ADDED must
// also be no longer than `control_length`.
int32_t vocabulary_special(const vocabulary *words, const char *text, size_t length, size_t control_length);

static inline bool vocabulary_joins(const vocabulary *words, unsigned char first, unsigned char second) {
    return words->neighbours[first][second / 8] >> second % 8 & 1;
}
