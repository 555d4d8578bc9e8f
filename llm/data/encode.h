// Turns pieces of a file into words and records.
#pragma once

#include "llm/chat/chat.h"
#include "reader.h"
#include "record.h"

// What decides the tokens. It never changes, so threads share one.
typedef struct encoder {
    hone_data_options options;
    const hone_tokenizer *tokenizer;
    int32_t vocabulary;
    bool has_template;
    chat_format *chat;     // NULL where the model has no usable template
    hone_error chat_error; // why not
} encoder;

// One thread's results, with offsets into its own words. Starts zeroed, and ends with encoded_free.
typedef struct encoded {
    word_list words;
    record_list records;
    chat_sequences sequences;
} encoded;

// Appends a row's words and records, or the words alone for plain text.
bool encode_piece(const encoder *rules, const reader *source, const piece *next, encoded *out,
                  hone_error *error);
void encoded_free(encoded *out);
