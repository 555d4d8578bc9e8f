#include "llm/tokenizer/alphabet.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Printable bytes stand for themselves. The others, 0 to 32, 127 to 160 and 173, count up from U+0100.
enum { FIRST_RUN = 0x100, SECOND_RUN = FIRST_RUN + 33, SOFT_HYPHEN = SECOND_RUN + 34 };

static unsigned character_of(unsigned byte) {
    if (byte <= 32)
        return FIRST_RUN + byte;
    if (byte >= 127 && byte <= 160)
        return SECOND_RUN + byte - 127;
    return byte == 173 ? SOFT_HYPHEN : byte;
}

static unsigned byte_of(unsigned character) {
    if (character < FIRST_RUN)
        return character;
    if (character < SECOND_RUN)
        return character - FIRST_RUN;
    return character == SOFT_HYPHEN ? 173 : character - SECOND_RUN + 127;
}

size_t alphabet_encode(const char *bytes, size_t length, char *written) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned character = character_of((unsigned char)bytes[i]);
        if (character >= 0x80)
            written[count++] = (char)(0xc0 | character >> 6);
        written[count++] = (char)(character >= 0x80 ? 0x80 | (character & 0x3f) : character);
    }
    return count;
}

size_t alphabet_decode(const char *written, size_t length, char *bytes) {
    const unsigned char *text = (const unsigned char *)written;
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned byte = text[i];
        if ((byte & 0xe0) == 0xc0 && i + 1 < length) {
            unsigned character = (byte & 0x1f) << 6 | (text[i + 1] & 0x3f);
            if (character <= SOFT_HYPHEN) {
                byte = byte_of(character);
                i++;
            }
        }
        bytes[count++] = (char)byte;
    }
    return count;
}

size_t alphabet_unmark(const char *written, size_t length, char *bytes) {
    size_t count = 0;
    for (size_t i = 0; i < length; count++) {
        int marked = length - i >= SPACE_MARK_LENGTH && !memcmp(written + i, SPACE_MARK, SPACE_MARK_LENGTH);
        bytes[count] = marked ? ' ' : written[i];
        i += marked ? SPACE_MARK_LENGTH : 1;
    }
    return count;
}

int alphabet_named_byte(const char *written, size_t length) {
    if (length != 6 || memcmp(written, "<0x", 3) != 0 || !isxdigit((unsigned char)written[3]) ||
        !isxdigit((unsigned char)written[4]) || written[5] != '>')
        return -1;
    return (int)strtol(written + 3, NULL, 16);
}
