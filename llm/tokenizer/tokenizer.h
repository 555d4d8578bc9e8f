// Text to token ids and back, as the tokenizer.* keys of a GGUF file describe it.
// A tokenizer never changes, so any number of threads may use one at once.
#pragma once

#include "llm/base/text.h"
#include "llm/files/metadata.h"
#include <hone/tokenizer.h>

enum { NO_TOKEN = -1 };

// Numbered as in tokenizer.ggml.token_type.
typedef enum token_kind {
    TOKEN_NORMAL = 1,
    TOKEN_UNKNOWN,
    TOKEN_CONTROL, // such as <|im_end|>: a token in raw text, and text inside a message
    TOKEN_ADDED,   // such as <think>: a token everywhere
    TOKEN_UNUSED,
    TOKEN_BYTE,
} token_kind;

typedef struct tokenizer_info {
    int32_t token_count;
    int32_t bos, eos, pad, unknown; // each may be NO_TOKEN
    bool add_bos;                   // the model expects BOS at the start of a sequence
} tokenizer_info;

// Copies what it needs of the metadata. End with hone_tokenizer_free.
hone_tokenizer *tokenizer_new(const metadata *keys, const hone_listener *listener, hone_error *error);
const tokenizer_info *tokenizer_describe(const hone_tokenizer *tokenizer);

// ---- Single tokens. An id outside the vocabulary is TOKEN_UNUSED, and its text is empty. ----

token_kind tokenizer_kind(const hone_tokenizer *tokenizer, int32_t id);
// The bytes that a token stands for, followed by a NUL; they may be part of a character. `length` may be
// NULL.
const char *tokenizer_piece(const hone_tokenizer *tokenizer, int32_t id, size_t *length);
// The token that stands for exactly this text, or NO_TOKEN.
int32_t tokenizer_find(const hone_tokenizer *tokenizer, const char *text);
// Whether the token ends an answer: EOS, or the end of a turn.
bool tokenizer_is_end(const hone_tokenizer *tokenizer, int32_t id);

// ---- Encoding ----

typedef struct byte_range {
    size_t begin, end;
} byte_range;

typedef LIST(int32_t) token_list;
typedef LIST(byte_range) range_list;

typedef struct tokenizer_input {
    const char *text; // any bytes; those that are not UTF-8 become byte tokens
    size_t length;
    // In rising order. A control token that overlaps one of these stays text.
    const byte_range *literal;
    size_t literal_count;
    bool add_bos;   // start with BOS if the model expects it and the text does not begin with it
    bool continues; // the text follows a tokenizer_cut, so no space is put before it
} tokenizer_input;

// Appends the ids. Unless `offsets` is NULL, it gets each token's bytes in the text: in order, without
// overlap, and empty for a token that the text does not spell, such as an added BOS.
bool tokenizer_encode(const hone_tokenizer *tokenizer, const tokenizer_input *input, token_list *ids,
                      range_list *offsets, hone_error *error);

// The last place, well before `length`, where the text and whatever follows it can be cut so that the two
// parts give the ids of the whole. Zero if there is none.
size_t tokenizer_cut(const hone_tokenizer *tokenizer, const char *text, size_t length);

// ---- Decoding ----

// Starts zeroed but for the two choices.
typedef struct tokenizer_decoder {
    bool show_control; // write control tokens out, instead of leaving them out
    bool at_start;     // the tokens begin a text, so drop the space that encoding puts before one
    uint8_t held_count;
    uint8_t held[4]; // the start of a character that the next token may finish
} tokenizer_decoder;

// Appends whole characters only, with U+FFFD for bytes that are not UTF-8. NO_TOKEN ends the stream.
bool tokenizer_decode(const hone_tokenizer *tokenizer, tokenizer_decoder *decoder, int32_t id,
                      text_buffer *text, hone_error *error);
