// The tokens of some files at their full length, whatever the context: words, then records, then a footer.
#pragma once

#include "encode.h"
#include "spool.h"

// Raise this whenever the layout changes, or the same input would give other tokens.
#define STORE_VERSION "hone tokens 1"

typedef struct store_footer {
    char version[16];
    uint64_t words, records;
    uint64_t word_hash; // of the words alone
    uint64_t record_hash;
} store_footer;

// Starts zeroed but for the spool's choices, and ends with spool_free.
typedef struct store {
    spool bytes;
    store_footer footer;
} store;

// Tokenizes the encoder's files in one pass, on its threads. `size` is their total, or 0 if that is unknown.
bool store_fill(store *tokens, const encoder *rules, uint64_t size, const hone_listener *listener,
                hone_error *error);
// Ends a store whose spool holds its words.
bool store_seal(store *tokens, spool *records, hone_error *error);
// Whether the spool holds a whole store of this version. It reads the footer.
bool store_is_sound(store *tokens);

// As store_fill, but from the cache where that has these tokens, and into it where they are many.
bool store_open(store *tokens, const encoder *rules, const metadata *keys, const hone_listener *listener,
                hone_error *error);

bool store_record(store *tokens, uint64_t index, record *entry, hone_error *error);
// The ids and labels of a record's tokens. `labels` may be NULL.
bool store_tokens(store *tokens, const record *entry, int32_t *ids, int32_t *labels, hone_error *error);
