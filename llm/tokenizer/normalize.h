// What is done to text before it is cut into words, keeping track of where each byte came from.
#pragma once

#include "llm/base/text.h"

typedef struct normalize_options {
    bool space_first; // put a space before the text
    bool unmark;      // SentencePiece's space mark is a space
    bool nfc;
    bool track; // fill in the origins
} normalize_options;

// Starts zeroed, may be used again, and ends with normalized_clear.
typedef struct normalized {
    const char *text; // the input itself when nothing changed
    size_t length;
    text_buffer changed;
    LIST(size_t) origins;
} normalized;

bool normalize(normalized *result, const char *text, size_t length, normalize_options options,
               hone_error *error);
void normalized_clear(normalized *result);

// The place in the input of a place in the result, up to and including its end.
static inline size_t normalized_origin(const normalized *result, size_t at) {
    return result->origins.count ? result->origins.items[at] : at;
}
