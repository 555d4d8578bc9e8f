// How vocabularies write bytes down. Byte-level ones use GPT-2's alphabet, which has a printable
// character for each byte. SentencePiece writes a mark for a space.
#pragma once

#include <stddef.h>

#define SPACE_MARK "\xe2\x96\x81"
enum { SPACE_MARK_LENGTH = sizeof SPACE_MARK - 1 };

// Writes at most 2 * length bytes, and returns how many.
size_t alphabet_encode(const char *bytes, size_t length, char *written);
// The reverse, in at most `length` bytes. Characters outside the alphabet stand for themselves.
size_t alphabet_decode(const char *written, size_t length, char *bytes);

// Turns marks into spaces, in at most `length` bytes.
size_t alphabet_unmark(const char *written, size_t length, char *bytes);
// The byte that a SentencePiece token such as <0x0A> stands for, or -1.
int alphabet_named_byte(const char *written, size_t length);
