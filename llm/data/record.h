// How tokens are kept: as 32-bit words, with records that mark out the sequences among them.
#pragma once

#include "core/support/memory.h"

// A word is an id, with this bit where the id is its own label.
#define WORD_LABELLED UINT32_C(0x80000000)

enum {
    RECORD_FIRST = 1,   // the first of its row, or of its file of plain text
    RECORD_PAIRS = 2,   // labels differ from ids, so each id's word is followed by its label's
    RECORD_WINDOWS = 4, // what does not fit the context goes on in further sequences
    RECORD_PLAIN = 8,   // plain text, and no row
    RECORD_CUT = 16,
};

// A sequence. A row with nothing to learn leaves one of no length.
typedef struct record {
    uint64_t offset; // in words
    uint64_t length; // in tokens
    uint64_t line;
    union {
        uint64_t row_hash; // the same for a row's duplicates
        uint64_t to_end;   // in a window of plain text: the labels from its start to the text's end
    };
    uint32_t labelled; // not counted in plain text until it is in windows
    uint32_t prompt_length;
    uint32_t file;
    uint32_t flags;
} record;

typedef LIST(uint32_t) word_list;
typedef LIST(record) record_list;
