// A growing string of bytes.
#pragma once

#include "core/support/memory.h"

// Starts zeroed, and ends with free(text.items). After any append, items[count] is a NUL.
typedef LIST(char) text_buffer;

bool text_append(text_buffer *text, const void *bytes, size_t count, hone_error *error);
HONE_PRINTF(3, 4) bool text_printf(text_buffer *text, hone_error *error, const char *format, ...);
// A new string, to free().
HONE_PRINTF(2, 3) char *format_string(hone_error *error, const char *format, ...);
