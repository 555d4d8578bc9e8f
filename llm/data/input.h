// A file or pipe as a stream of valid UTF-8 with \n line ends, however it was saved.
#pragma once

#include "llm/base/text.h"
#include <iconv.h>

enum { INPUT_BLOCK = 1 << 16 };

// Starts zeroed, and ends with input_close.
typedef struct input {
    const char *name;
    uint64_t bytes_read;
    text_buffer text; // what has been decoded; a reader moves `at` past what it has used
    size_t at;
    bool ended; // nothing will be added to the text

    FILE *stream;
    iconv_t decoder;
    bool decoding, after_return;
    uint64_t lines_decoded;
    size_t raw_count;
    char raw[INPUT_BLOCK];
} input;

// What messages call the file at a path, where "-" is standard input.
const char *input_name(const char *path);
// A file that is no text is an error that says what it is.
bool input_open(input *in, const char *path, hone_error *error);
void input_close(input *in);
// Decodes until `count` bytes are unused, or the input ends. They may move, and a NUL follows them.
bool input_need(input *in, size_t count, hone_error *error);

static inline const char *input_text(const input *in) {
    return in->text.items + in->at;
}

static inline size_t input_left(const input *in) {
    return in->text.count - in->at;
}
