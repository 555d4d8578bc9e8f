// The text of -p or -f.
#pragma once

#include "options.h"

// Its bytes as they are and a NUL, to free(). It is empty where neither option was given.
char *prompt_read(const options *given, size_t *length, hone_error *error);
// All that is left of a stream, likewise. `name` is for messages.
char *prompt_read_stream(FILE *stream, const char *name, size_t *length, hone_error *error);
