// GPT-2's alphabet, in which byte-level vocabularies are written: a printable character for each byte.
#pragma once

#include <stddef.h>

// Writes at most 2 * length bytes, and returns how many.
size_t alphabet_encode(const char *bytes, size_t length, char *written);
// The reverse, in at most `length` bytes. Characters outside the alphabet stand for themselves.
size_t alphabet_decode(const char *written, size_t length, char *bytes);
