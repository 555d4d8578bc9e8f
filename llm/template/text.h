// Strings that remember where each of their bytes came from.
//
// An origin is a small number that the caller gives to its input; the template's own text has origin 0.
// It follows a byte through every operation, so that the caller can find its users' text in the output.
#pragma once

#include "llm/template/run.h"

// Never changes, and has no NUL after it.
typedef struct jinja_text {
    const char *bytes;
    size_t length;
    const uint8_t *origins; // one for each byte, or NULL where all have `origin`
    uint8_t origin;
    bool markup; // it comes straight from the `safe` filter, so what is added to it is escaped as HTML
} jinja_text;

// The arguments for "%.*s" in a message.
#define JINJA_SHOW(text) (int)MIN((text).length, 300), (text).bytes
#define JINJA_NOT_FOUND SIZE_MAX

// Borrows the string.
static inline jinja_text jinja_text_of(const char *string) {
    return (jinja_text){string, strlen(string)};
}

static inline jinja_text jinja_slice(jinja_text text, size_t begin, size_t end) {
    return (jinja_text){text.bytes + begin, end - begin, text.origins ? text.origins + begin : NULL,
                        text.origin};
}

static inline bool jinja_same(jinja_text a, jinja_text b) {
    return a.length == b.length && !memcmp(a.bytes, b.bytes, a.length);
}

static inline bool jinja_is(jinja_text text, const char *word) {
    return jinja_same(text, jinja_text_of(word));
}

// The first place at or after `from` where `part` stands, or JINJA_NOT_FOUND.
size_t jinja_find(jinja_run *run, jinja_text text, jinja_text part, size_t from);

// Reads the character at *offset and moves past it. A byte that is not UTF-8 reads as U+FFFD.
int32_t jinja_next_character(jinja_text text, size_t *offset);
size_t jinja_count_characters(jinja_run *run, jinja_text text);
bool jinja_is_space(int32_t character);

enum { JINJA_LEFT = 1, JINJA_RIGHT = 2 };
// Without the characters of `set`, or white space if that is NULL, on the given sides.
jinja_text jinja_strip(jinja_run *run, jinja_text text, const jinja_text *set, int sides);

// Starts zeroed.
typedef struct jinja_buffer {
    char *bytes;
    uint8_t *origins;
    size_t length, capacity;
} jinja_buffer;

void jinja_reserve(jinja_run *run, jinja_buffer *buffer, size_t more);
void jinja_append(jinja_run *run, jinja_buffer *buffer, jinja_text text);
void jinja_append_word(jinja_run *run, jinja_buffer *buffer, const char *word);
// These two append what stands for `source`, such as its escape or its capital, and keep its origin.
void jinja_append_for(jinja_run *run, jinja_buffer *buffer, const char *word, jinja_text source);
void jinja_append_character(jinja_run *run, jinja_buffer *buffer, int32_t character, jinja_text source);

static inline jinja_text jinja_buffer_text(const jinja_buffer *buffer) {
    return (jinja_text){buffer->length ? buffer->bytes : "", buffer->length, buffer->origins};
}
